//! What a template in a rule's `values` makes of one resource.

use super::{
    receiver::{Receiver, Route},
    sources::{Offer, Source},
};
use crate::{
    config::{TemplatePart, ValueTemplate},
    model::{GroupRef, Seen},
    policy::Context,
};

const MAX_CHARACTERS: usize = 63;

/// There is no value if a placeholder has none.
pub fn render<'a>(
    cx: &Context<'a>,
    template: &'a ValueTemplate,
    receiver: &Receiver<'a>,
    route: &Route<'a>,
) -> Seen<Option<Offer<'a>>> {
    let vm = route.vm.filter(|_| !template.is_the_same_for_every_vm());
    let location = vm.map_or(&receiver.subject.location, |vm| &vm.name.location);
    let creator =
        if template.parts().contains(&TemplatePart::Creator) { creator_of(cx, receiver, route)? } else { None };
    let mut text = String::new();
    for part in template.parts() {
        let piece = match part {
            TemplatePart::Text(text) => Some(text.as_str()),
            TemplatePart::Project => Some(receiver.subject.project.as_str()),
            TemplatePart::Creator => creator.as_deref(),
            TemplatePart::Zone => location.zone(),
            TemplatePart::Region => location.region(),
            TemplatePart::Name => vm.map(|vm| vm.name.name()),
            TemplatePart::Group => vm.map(|vm| cx.group_of(vm)).transpose()?.flatten().map(GroupRef::name),
            TemplatePart::CustomHostname => vm.and_then(|vm| vm.hostname.as_deref()).map(|it| it.trim_end_matches('.')),
            TemplatePart::Label(key) => vm.and_then(|vm| vm.labels.get(key)).map(String::as_str),
        };
        let Some(piece) = piece.filter(|piece| !piece.is_empty()) else { return Ok(None) };
        text.push_str(piece);
    }
    Ok(Some(Offer { value: as_label_value(&text).into(), source: Source::Template(vm), field: template.as_str() }))
}

/// A disk's creator is not that of the VM which happens to use it.
fn creator_of(cx: &Context<'_>, receiver: &Receiver<'_>, route: &Route<'_>) -> Seen<Option<String>> {
    match (receiver.disk_in_use(), route.vm) {
        (Some(in_use), _) => Ok(cx.provenance_of_disk(in_use.disk)?.creator),
        (None, Some(vm)) => Ok(cx.provenance_of_vm(vm)?.creator),
        (None, None) => Ok(None),
    }
}

/// In lower case, with a hyphen for each character that Google would refuse, and no longer than it allows.
fn as_label_value(text: &str) -> String {
    let is_legal = |c: char| c.is_alphanumeric() && !c.is_uppercase() || c == '_';
    text.to_lowercase().chars().map(|c| if is_legal(c) { c } else { '-' }).take(MAX_CHARACTERS).collect()
}

#[cfg(test)]
mod tests {
    use super::{MAX_CHARACTERS, as_label_value};

    #[test]
    fn any_text_becomes_a_valid_value() {
        assert_eq!(as_label_value("example.com:R&D_Été 部門"), "example-com-r-d_été-部門");
        assert_eq!(as_label_value(&"É".repeat(100)), "é".repeat(MAX_CHARACTERS));
    }
}

//! What a rule's template makes of one VM.

use crate::{
    config::{Hostname, TemplatePart},
    model::{DnsName, FindingCode, GroupRef, Instance, Reason, Seen, Zone, is_host_label},
    policy::{Context, recorder::Objection},
};

/// RFC 1035's 255 bytes, as text with the final dot.
const MAX_NAME_BYTES: usize = 254;

pub enum Rendered {
    Valid(DnsName),
    /// The VM has no custom hostname under the zone, as most have not.
    NoCustomHostname,
    /// The VM lacks a label or a group.
    Incomplete(Objection),
    Invalid(Objection),
}

pub fn render(cx: &Context<'_>, template: &Hostname, zone: &Zone, vm: &Instance) -> Seen<Rendered> {
    let mut host = String::new();
    for part in template.parts() {
        let value = match part {
            TemplatePart::Text(text) => Ok(text.as_str()),
            TemplatePart::Name => Ok(vm.name.name()),
            TemplatePart::Project => Ok(vm.name.project.as_str()),
            TemplatePart::Zone => Ok(vm.name.location.zone().unwrap_or_default()),
            TemplatePart::Region => Ok(vm.name.location.region().unwrap_or_default()),
            TemplatePart::Creator => unreachable!("the file is refused if a hostname has it"),
            TemplatePart::Group => cx.group_of(vm)?.map(GroupRef::name).ok_or_else(|| "is in no instance group".into()),
            TemplatePart::CustomHostname => {
                let Some(relative) = custom_hostname_under(zone, vm) else { return Ok(Rendered::NoCustomHostname) };
                Ok(relative)
            }
            TemplatePart::Label(key) => {
                vm.labels.get(key).map(String::as_str).ok_or_else(|| format!("has no label {key}"))
            }
        };
        match value {
            Ok(value) => host.push_str(value),
            Err(lack) => {
                let message = format!("no record: the VM {lack}, which the hostname needs");
                let remedy = "Give it one, or leave such VMs out with the rule's `when`.";
                let objection = Objection::new(FindingCode::HostnameIncomplete, Reason::Unsupported, message, remedy);
                return Ok(Rendered::Incomplete(objection));
            }
        }
    }
    let name = format!("{host}.{}", zone.dns_name);
    if name.len() <= MAX_NAME_BYTES && host.split('.').all(is_host_label) {
        return Ok(Rendered::Valid(name.into()));
    }
    let message = format!("no record: {name} is not a valid name");
    let remedy = "A name is at most 253 characters, in labels of up to 63 letters, digits and hyphens. Change the \
                  value that breaks this; for a domain-scoped project, add a rule with `projects` and no {project}.";
    Ok(Rendered::Invalid(Objection::new(FindingCode::HostnameInvalid, Reason::Unsupported, message, remedy)))
}

/// The part before the zone's own name.
fn custom_hostname_under<'v>(zone: &Zone, vm: &'v Instance) -> Option<&'v str> {
    let hostname = vm.hostname.as_deref()?.trim_end_matches('.');
    hostname.strip_suffix(zone.dns_name.trim_end_matches('.'))?.strip_suffix('.')
}

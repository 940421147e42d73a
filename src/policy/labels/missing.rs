//! A rule's verdict on a resource: it has the labels, or it lacks some that no source has either.

use super::{
    receiver::Receiver,
    wishes::{Agreement, cluster_of},
};
use crate::{
    config::{Kind, LabelGlob, LabelRule, LabelSource},
    model::{FindingCode, Instance, Reason, Seen},
    policy::{
        Context,
        recorder::{Objection, Recorder},
        select::Subject,
    },
};

/// `is_at_odds` says that the rule wants something other than what the resource has, and has said so already.
pub fn judge(
    cx: &Context<'_>,
    receiver: &Receiver<'_>,
    rule: &LabelRule,
    Agreement { wishes, disputed }: &Agreement<'_>,
    is_at_odds: bool,
    recorder: &mut Recorder<'_>,
) -> Seen<()> {
    // A wildcard is met by any one label that it matches.
    let has = |glob: &LabelGlob| {
        let stays = |key: &str| wishes.get(key).is_none_or(|wish| wish.offer.is_some() || !wish.rule.prune);
        receiver.labelled.labels.iter().any(|(key, value)| glob.matches(key) && !value.is_empty() && stays(key))
    };
    let has_a_source = |glob: &LabelGlob| {
        let offered = wishes.iter().filter(|(_, wish)| wish.offer.is_some()).map(|(key, _)| key);
        offered.chain(disputed).any(|key| glob.matches(key))
    };
    let unmet: Vec<_> = rule.keys.iter().filter(|glob| !has(glob)).collect();
    let missing: Vec<_> = unmet.iter().filter(|glob| !has_a_source(glob)).map(|glob| glob.as_str()).collect();
    let label = Some(rule.name.as_str());
    if missing.is_empty() {
        if unmet.is_empty() && !is_at_odds && !disputed.iter().any(|key| rule.selects(key)) {
            recorder.skip(label, Reason::Compliant, "it has the labels");
        }
        return Ok(());
    }
    let message = format!("it lacks {}, and there is nothing to copy", missing.join(", "));
    if rule.required {
        let remedy = where_to_add(cx, receiver, rule, &missing)?;
        recorder.finding(label, Objection::new(FindingCode::LabelMissing, Reason::NothingToCopy, message, remedy));
    } else {
        recorder.skip(label, Reason::NothingToCopy, message);
    }
    Ok(())
}

/// Each of the rule's sources that the resource has, and then the resource itself.
fn where_to_add(cx: &Context<'_>, receiver: &Receiver<'_>, rule: &LabelRule, keys: &[&str]) -> Seen<String> {
    let (route, listed) = (&receiver.routes(cx)[0], keys.join(", "));
    let mut ways = Vec::new();
    for source in rule.from.iter() {
        ways.extend(match source {
            LabelSource::Vm => route.vm.map(|vm| label_the_vm(cx, vm, keys)).transpose()?,
            LabelSource::Cluster => {
                cluster_of(cx, receiver, route)?.map(|it| format!("Add {listed} to the cluster {}.", it.name.name()))
            }
            LabelSource::Project => Some(format!("Add {listed} to the project {}.", receiver.subject.project)),
        });
    }
    let nearest = receiver.source_disk().map_or_else(|| receiver.subject.clone(), Subject::disk);
    if route.vm.is_none() || ways.is_empty() {
        ways.push(if matches!(nearest.kind, Kind::Dependent(kind) if !kind.spec().has_add_labels) {
            format!("Add {listed} to the {} itself.", nearest.kind.as_str())
        } else if route.vm.map(|vm| cx.declarer_for_remedy(vm)).transpose()?.flatten().is_some() {
            // A label on its boot disk could make the tool replace the VM.
            format!("Add `vm` to the rule's `from`, and {listed} to the VM's own `labels`.")
        } else {
            format!("Run {}.", add_labels_command(&nearest, keys))
        });
    }
    Ok(ways.join(" Or: "))
}

fn label_the_vm(cx: &Context<'_>, vm: &Instance, keys: &[&str]) -> Seen<String> {
    let subject = Subject::vm(vm);
    match (cx.ownership_of(vm)?, cx.declarer_for_remedy(vm)?) {
        (Some(ownership), _) => {
            ownership.remedy(cx, &subject, &format!("a value for the label {}", keys.join(" and ")))
        }
        (None, Some(tool)) => Ok(format!(
            "Add {} to the VM {}'s own `labels` in {}. Leave those of its boot disk and its template alone, since a \
             change there can destroy and re-create the VM.",
            keys.join(" and "),
            subject.name,
            tool.name
        )),
        (None, None) => Ok(format!("Run {}.", add_labels_command(&subject, keys))),
    }
}

/// For a VM, a disk, a snapshot or an image.
pub fn add_labels_command(subject: &Subject<'_>, keys: &[&str]) -> String {
    let labels: Vec<_> = keys.iter().map(|key| format!("{}=VALUE", key.replace(['*', '?'], "KEY"))).collect();
    let (kind, name, flags) = (subject.kind.as_str(), subject.name, subject.fill("{flags}"));
    format!("`gcloud compute {kind}s add-labels {name} --labels={} {flags}`", labels.join(","))
}

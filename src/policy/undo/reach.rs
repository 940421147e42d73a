//! Whether `undo` may write to a resource, and what it says of a value that it leaves.

use std::collections::BTreeSet;

use crate::{
    model::{Disk, Labels, ProjectId, Reason, Seen, Verdict, WritableRef, if_exists},
    policy::{
        Context,
        disks::{self, DiskInUse},
        recorder::Recorder,
    },
};

/// A state to go back to.
pub struct Restoration<S> {
    pub was: S,
    pub rules: BTreeSet<String>,
}

/// The restoration that a verdict calls for. If there is none, this says why. `what` names the value.
pub fn restoration<S>(verdict: Verdict<S>, what: &str, recorder: &mut Recorder<'_>) -> Option<Restoration<S>> {
    let (reason, why) = match verdict {
        Verdict::Restore { was, rules } => return Some(Restoration { was, rules }),
        Verdict::AsItWas => (Reason::Compliant, format!("{what} is as it was before")),
        Verdict::ChangedSince => (Reason::Conflict, format!("{what} has been changed since")),
        Verdict::AnotherResource => {
            (Reason::Gone, "the resource that Steward wrote to is gone, and this one is new".into())
        }
    };
    recorder.skip(None, reason, why);
    None
}

/// Whether the resource is ready, and no `steward-ignore` covers it. Otherwise this says why not.
pub fn may_write(cx: &Context<'_>, on: &WritableRef, recorder: &mut Recorder<'_>) -> Seen<bool> {
    let (readiness, labels) = match on {
        WritableRef::Disk(name) => {
            let disk = cx.view.disk(name)?;
            (disk.readiness, labels_of_disk_and_vms(cx, disk)?)
        }
        WritableRef::Dependent(name) => {
            let dependent = cx.view.dependent(name)?;
            let mut labels = vec![&*dependent.labels];
            if let Some(disk) = cx.source_disk(dependent)? {
                labels.extend(labels_of_disk_and_vms(cx, disk)?);
            }
            if let Some(vm) = dependent.vm() {
                labels.extend(if_exists(cx.view.instance(vm))?.map(|vm| &vm.labels));
            }
            (dependent.readiness, labels)
        }
    };
    Ok(disks::is_ready(readiness, on.target(), recorder) && !is_ignored(cx, on.project(), labels, recorder)?)
}

fn labels_of_disk_and_vms<'a>(cx: &Context<'a>, disk: &'a Disk) -> Seen<Vec<&'a Labels>> {
    Ok(DiskInUse::read(cx, disk)?.owners().iter().map(|(vm, _)| &vm.labels).chain([&disk.labels]).collect())
}

/// Whether one of `labels`, or the project, has `steward-ignore`. If so, this says so.
pub fn is_ignored<'l>(
    cx: &Context<'_>,
    project: &ProjectId,
    labels: impl IntoIterator<Item = &'l Labels>,
    recorder: &mut Recorder<'_>,
) -> Seen<bool> {
    let why = cx.why_ignored(project, labels)?;
    Ok(why.inspect(|why| recorder.skip(None, Reason::Exempt, *why)).is_some())
}

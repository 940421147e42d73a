//! What each write would make of the view. A dry run uses this in place of Google, and so sees what follows from its own
//! changes.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Action, Answer, Dependent, DependentRef, Disk, DiskRef, DnsName, Encryption, Key, KeyName, KeyVersion, Read,
    RecordChange, Schedule, ScheduleRef, Seen, VersionState, View, WritableRef,
};

impl Action {
    /// The answers that would change, as they would be after the write.
    pub fn effects(&self, view: &View, now: Timestamp) -> Seen<Vec<(Read, Answer)>> {
        let effect = match self {
            Self::SetLabels { on: WritableRef::Disk(name), after, .. } => {
                edit_disk(view, name, |disk| disk.labels = after.clone())?
            }
            Self::SetLabels { on: WritableRef::Dependent(name), after, .. } => {
                edit_dependent(view, name, |it| it.labels = Arc::new(after.clone()))?
            }
            Self::CreateSchedule { schedule, description, spec } => edit_schedules(view, schedule, |all| {
                all.push(Schedule {
                    name: schedule.clone(),
                    id: String::new(),
                    description: description.clone(),
                    spec: Some(spec.clone()),
                });
            })?,
            Self::PatchSchedule { schedule, after, description, .. } => edit_schedules(view, schedule, |all| {
                for patched in all.iter_mut().filter(|it| it.name == *schedule) {
                    patched.spec = Some(after.clone());
                    description.iter().for_each(|new| patched.description.clone_from(new));
                }
            })?,
            Self::Attach { disk, schedule } => edit_disk(view, disk, |it| it.resource_policies.push(schedule.clone()))?,
            Self::Detach { disk, schedule } => {
                edit_disk(view, disk, |it| it.resource_policies.retain(|other| other != schedule))?
            }
            Self::Records(change) => return records_after(view, change),
            Self::SetRotation { key, after, .. } => edit_key(view, key, |key| key.rotation = *after)?,
            Self::Grant { key, policy, .. } => (Read::KeyPolicy(key.clone()), Answer::KeyPolicy(policy.clone().into())),
            Self::Rewrap { on: WritableRef::Disk(name), to, .. } => {
                edit_disk(view, name, |disk| disk.encryption = Encryption::Kms(to.clone()))?
            }
            Self::Rewrap { on: WritableRef::Dependent(name), to, .. } => {
                edit_dependent(view, name, |it| it.encryption = Arc::new(Encryption::Kms(to.clone())))?
            }
            Self::CreateVersion { key, .. } => {
                let mut versions = view.key_versions(key)?.clone();
                let number = versions.iter().map(|version| version.number).max().unwrap_or(0) + 1;
                versions.push(KeyVersion { number, state: VersionState::Enabled, created: now });
                (Read::KeyVersions(key.clone()), Answer::KeyVersions(versions.into()))
            }
            Self::Promote { key, to, .. } => {
                let version = view.key_versions(key)?.iter().find(|version| version.number == *to).cloned();
                edit_key(view, key, |key| key.primary = version)?
            }
        };
        Ok(vec![effect])
    }
}

fn edited<T: Clone>(value: &T, edit: impl FnOnce(&mut T)) -> Arc<T> {
    let mut value = value.clone();
    edit(&mut value);
    Arc::new(value)
}

fn edit_disk(view: &View, name: &DiskRef, edit: impl FnOnce(&mut Disk)) -> Seen<(Read, Answer)> {
    Ok((Read::Disk(name.clone()), Answer::Disk(edited(view.disk(name)?, edit))))
}

fn edit_dependent(view: &View, name: &DependentRef, edit: impl FnOnce(&mut Dependent)) -> Seen<(Read, Answer)> {
    Ok((Read::Dependent(name.clone()), Answer::Dependent(edited(view.dependent(name)?, edit))))
}

fn edit_key(view: &View, name: &KeyName, edit: impl FnOnce(&mut Key)) -> Seen<(Read, Answer)> {
    Ok((Read::Key(name.clone()), Answer::Key(edited(view.key(name)?, edit))))
}

/// Edits all the schedules of the region that `one` is in.
fn edit_schedules(view: &View, one: &ScheduleRef, edit: impl FnOnce(&mut Vec<Schedule>)) -> Seen<(Read, Answer)> {
    let schedules = edited(view.schedules(&one.project, &one.location)?, edit);
    Ok((Read::Schedules(one.project.clone(), one.location.clone()), Answer::Schedules(schedules)))
}

fn records_after(view: &View, RecordChange { zone, delete, add, .. }: &RecordChange) -> Seen<Vec<(Read, Answer)>> {
    let names: std::collections::BTreeSet<_> = delete.iter().chain(add).map(|set| &set.name).collect();
    let at_name = |name: &DnsName| {
        let kept = view.records(zone, name)?.iter().filter(|set| !delete.contains(set));
        let sets: Vec<_> = kept.chain(add.iter().filter(|set| set.name == *name)).cloned().collect();
        Ok((Read::Records(zone.clone(), name.clone()), Answer::Records(sets.into())))
    };
    names.into_iter().map(at_name).collect()
}

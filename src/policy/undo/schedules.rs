//! Reverses attaches and detaches, of this deployment's own schedules only.

use std::collections::BTreeMap;

use super::{
    present::Reaction,
    reach::{Restoration, may_write, restoration},
};
use crate::{
    model::{
        Action, Change, DiskRef, Plan, PolicyName, Reason, Reversals, Schedule, ScheduleRef, Seen, Target, Trail,
        WritableRef,
    },
    policy::{
        Context, Discovered,
        recorder::Recorder,
        snapshots::{self, POLICY},
    },
};

/// An attach or a detach that still stands.
struct Standing<'a> {
    schedule: &'a ScheduleRef,
    /// Whether the schedule was attached.
    restoration: Restoration<bool>,
}

impl Standing<'_> {
    fn action(&self, disk: &DiskRef) -> Action {
        let (disk, schedule) = (disk.clone(), self.schedule.clone());
        if self.restoration.was { Action::Attach { disk, schedule } } else { Action::Detach { disk, schedule } }
    }

    /// Whether a change of the present file would make the same attach or detach again.
    fn is_remade_by(&self, change: &Change) -> bool {
        if self.restoration.was {
            matches!(&change.action, Action::Detach { schedule, .. } if schedule == self.schedule)
        } else {
            matches!(&change.action, Action::Attach { schedule, .. } if snapshots::are_alike(schedule, self.schedule))
        }
    }
}

/// `undone` are the label changes that are undone along with these.
pub fn plan(
    cx: &Context<'_>,
    reversals: &Reversals,
    discovered: &Discovered,
    mut undone: Vec<Action>,
    plan: &mut Plan,
) {
    let mut by_disk = BTreeMap::new();
    for (disk, trails) in discovered.disks.keys().filter_map(|disk| reversals.attachments.get_key_value(disk)) {
        Recorder::about(plan, PolicyName::Snapshots, disk, |recorder| {
            by_disk.insert(disk, standing(cx, disk, trails, recorder)?);
            Ok(())
        });
    }
    by_disk.retain(|_, all| !all.is_empty());
    if by_disk.is_empty() {
        return;
    }
    undone.extend(by_disk.iter().flat_map(|(disk, all)| all.iter().map(|it| it.action(disk))));
    let discovered = discovered.only_disks(|disk| by_disk.contains_key(disk));
    let Ok(reaction) = Reaction::of(cx, &POLICY, &discovered, &undone) else { return };
    for (disk, mut all) in by_disk {
        let mut recorder = Recorder::new(plan, PolicyName::Snapshots, disk);
        let Some(changes) = reaction.to(Target::Disk(disk.clone()), &mut recorder) else { continue };
        // A schedule is only detached once those that it replaced are back, so that the disk is never without one.
        all.sort_by_key(|it| !it.restoration.was);
        let mut attaches = Vec::new();
        for it in all {
            if let Some(change) = changes.iter().find(|change| it.is_remade_by(change)) {
                let verb = if it.restoration.was { "detach" } else { "attach" };
                let why = format!("the present file would {verb} {} again", it.schedule.name());
                recorder.skip(Some(&change.rule()), Reason::Conflict, why);
                continue;
            }
            let change = Change::new(PolicyName::Snapshots, &it.restoration.rules, it.action(disk));
            if it.restoration.was {
                attaches.push(recorder.plan.add(change));
            } else {
                recorder.plan.add(change.after(attaches.iter().copied()));
            }
        }
    }
}

fn standing<'a>(
    cx: &Context<'_>,
    name: &DiskRef,
    trails: &'a BTreeMap<ScheduleRef, Trail<bool>>,
    recorder: &mut Recorder<'_>,
) -> Seen<Vec<Standing<'a>>> {
    let (disk, mut all) = (cx.view.disk(name)?, Vec::new());
    for (schedule, trail) in trails {
        let is_attached = disk.resource_policies.contains(schedule);
        let verdict = trail.judge(Some(&disk.id), &is_attached, |from, to, state| (from == state).then_some(*to));
        if let Some(restoration) = restoration(verdict, &format!("its use of {}", schedule.name()), recorder)
            && own(cx, schedule, recorder)?.is_some()
        {
            all.push(Standing { schedule, restoration });
        }
    }
    if !all.is_empty() && !may_write(cx, &WritableRef::Disk(name.clone()), recorder)? {
        all.clear();
    }
    Ok(all)
}

/// The schedule of that name, if it exists and is this deployment's. If not, this says so.
pub fn own<'a>(cx: &Context<'a>, name: &ScheduleRef, recorder: &mut Recorder<'_>) -> Seen<Option<&'a Schedule>> {
    match snapshots::find(cx, name)? {
        Some(schedule) if snapshots::rule_of(cx, schedule).is_some() => return Ok(Some(schedule)),
        Some(_) => recorder.skip(None, Reason::OtherOwner, format!("{} is not this deployment's", name.name())),
        None => recorder.skip(None, Reason::Gone, format!("{} no longer exists", name.name())),
    }
    Ok(None)
}

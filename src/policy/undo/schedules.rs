//! Reverses attaches, detaches and patches, of this deployment's own schedules only.

use std::collections::BTreeMap;

use super::present::Reaction;
use crate::{
    model::{
        Action, Change, DiskRef, Plan, PolicyName, Reason, Reversal, Reversals, Schedule, ScheduleRef, ScheduleSpec,
        Seen, Target, is_reserved_label,
    },
    policy::{
        Context, Discovered, disks, guard,
        recorder::Recorder,
        snapshots::{self, POLICY, ScheduleUsers, Weakening, is_weakened_by},
    },
};

/// An attach or a detach that still stands.
struct Standing<'a> {
    schedule: &'a ScheduleRef,
    reversal: &'a Reversal<bool>,
}

impl Standing<'_> {
    fn action(&self, disk: &DiskRef) -> Action {
        let (disk, schedule) = (disk.clone(), self.schedule.clone());
        if self.reversal.was { Action::Attach { disk, schedule } } else { Action::Detach { disk, schedule } }
    }

    /// Whether a change of the present file would make the same attach or detach again.
    fn is_remade_by(&self, change: &Change) -> bool {
        if self.reversal.wrote {
            matches!(&change.action, Action::Attach { schedule, .. } if snapshots::are_alike(schedule, self.schedule))
        } else {
            matches!(&change.action, Action::Detach { schedule, .. } if schedule == self.schedule)
        }
    }
}

/// `undone` are the label changes that are undone along with these.
pub fn plan_attachments(
    cx: &Context<'_>,
    reversals: &Reversals,
    discovered: &Discovered,
    mut undone: Vec<Action>,
    plan: &mut Plan,
) {
    let discovered = discovered.only_disks(|disk| reversals.attachments.contains_key(disk));
    let standing = standing(cx, reversals, &discovered, plan);
    if standing.is_empty() {
        return;
    }
    undone.extend(standing.iter().flat_map(|(disk, all)| all.iter().map(|it| it.action(disk))));
    let Ok(reaction) = Reaction::of(cx, &POLICY, &discovered, &undone) else { return };
    for (disk, mut all) in standing {
        let mut recorder = Recorder::new(plan, PolicyName::Snapshots, &disk);
        let Some(changes) = reaction.to(Target::Disk(disk.clone()), &mut recorder) else { continue };
        // A schedule is only detached once those that it replaced are back, so that the disk is never without one.
        all.sort_by_key(|it| it.reversal.wrote);
        let mut attaches = Vec::new();
        for it in all {
            if let Some(change) = changes.iter().find(|change| it.is_remade_by(change)) {
                let verb = if it.reversal.wrote { "attach" } else { "detach" };
                let why = format!("the present file would {verb} {} again", it.schedule.name());
                recorder.skip(Some(&change.rule()), Reason::Conflict, why);
                continue;
            }
            let change = Change::new(PolicyName::Snapshots, it.reversal.undo_rules(), it.action(&disk));
            if it.reversal.was {
                attaches.push(recorder.plan.add(change));
            } else {
                recorder.plan.add(change.after(attaches.iter().copied()));
            }
        }
    }
}

fn standing<'a>(
    cx: &Context<'_>,
    reversals: &'a Reversals,
    discovered: &Discovered,
    plan: &mut Plan,
) -> BTreeMap<DiskRef, Vec<Standing<'a>>> {
    let mut standing = BTreeMap::new();
    disks::for_each_writable(cx, discovered, plan, PolicyName::Snapshots, |disk, recorder| {
        let mut of_disk = Vec::new();
        for (schedule, reversal) in reversals.attachments.get(&disk.disk.name).into_iter().flatten() {
            let is_attached = disk.disk.resource_policies.contains(schedule);
            let state = format!("{} is {}", schedule.name(), if is_attached { "attached" } else { "detached" });
            if is_attached == reversal.was {
                recorder.skip(None, Reason::Compliant, format!("{state}, as it was before"));
            } else if is_attached != reversal.wrote {
                recorder.skip(None, Reason::Conflict, format!("{state}, and Steward did not leave it so"));
            } else if own(cx, schedule, recorder)?.is_some() {
                of_disk.push(Standing { schedule, reversal });
            }
        }
        if !of_disk.is_empty() {
            standing.insert(disk.disk.name.clone(), of_disk);
        }
        Ok(())
    });
    standing
}

/// The schedule of that name, if it exists and is this deployment's. If not, this says so.
fn own<'a>(cx: &Context<'a>, name: &ScheduleRef, recorder: &mut Recorder<'_>) -> Seen<Option<&'a Schedule>> {
    match snapshots::find(cx, name)? {
        Some(schedule) if snapshots::rule_of(cx, schedule).is_some() => return Ok(Some(schedule)),
        Some(_) => recorder.skip(None, Reason::OtherOwner, format!("{} is not this deployment's", name.name())),
        None => recorder.skip(None, Reason::Gone, format!("{} no longer exists", name.name())),
    }
    Ok(None)
}

pub fn plan_patches(cx: &Context<'_>, reversals: &Reversals, plan: &mut Plan) {
    let mut users = ScheduleUsers::new(cx);
    for (name, reversal) in &reversals.patches {
        Recorder::about(plan, PolicyName::Snapshots, name, |recorder| {
            let Some(schedule @ Schedule { spec: Some(now), .. }) = own(cx, name, recorder)? else { return Ok(()) };
            let restored = with_reserved_labels_of(now, &reversal.was);
            if *now == restored && *now != reversal.was {
                let why = "only Steward's marks changed, and a sweep sets those from the present file";
                recorder.skip(None, Reason::Unsupported, why);
            } else if *now == restored {
                recorder.skip(None, Reason::Compliant, "it is as it was before");
            } else if *now != reversal.wrote {
                recorder.skip(None, Reason::Conflict, "it has been changed since");
            } else if restored.schedule.is_none() {
                recorder.skip(None, Reason::Unsupported, "it had a cadence that the log does not record");
            } else if let Some(why) = cx.why_ignored(&name.project, [])? {
                recorder.skip(None, Reason::Exempt, why);
            } else if !is_patched_again(cx, schedule, &restored, &mut users, recorder)
                && may_restore(schedule, &restored, &mut users, recorder)
            {
                let action = Action::PatchSchedule {
                    schedule: name.clone(),
                    before: Box::new(now.clone()),
                    after: restored,
                    description: None,
                };
                recorder.plan.add(Change::new(PolicyName::Snapshots, reversal.undo_rules(), action));
            }
            Ok(())
        });
    }
}

/// Whether the present file would patch the restored schedule, or may turn out to. If so, this says so.
fn is_patched_again<'a>(
    cx: &'a Context<'a>,
    schedule: &Schedule,
    restored: &ScheduleSpec,
    users: &mut ScheduleUsers<'a>,
    recorder: &mut Recorder<'_>,
) -> bool {
    let restored = Schedule { spec: Some(restored.clone()), ..schedule.clone() };
    let Some(patch) = snapshots::patch_for(cx, &restored).filter(|change| guard::is_enforced(cx, change)) else {
        return false;
    };
    let weakens = matches!(&patch.action, Action::PatchSchedule { after, .. } if is_weakened_by(&restored, after));
    match if weakens { users.weakening(schedule) } else { Weakening::Allowed } {
        Weakening::Allowed => {
            recorder.skip(Some(&patch.rule()), Reason::Conflict, "the present file would patch it again")
        }
        Weakening::Unknown(doubt) => doubt.record(&schedule.name, None, recorder),
        Weakening::BlockedBy(_) => return false,
    }
    true
}

/// Undoing a longer retention weakens a schedule like any other patch. If that may not be, this says so.
fn may_restore(
    schedule: &Schedule,
    restored: &ScheduleSpec,
    users: &mut ScheduleUsers<'_>,
    recorder: &mut Recorder<'_>,
) -> bool {
    match if is_weakened_by(schedule, restored) { users.weakening(schedule) } else { Weakening::Allowed } {
        Weakening::Allowed => return true,
        Weakening::BlockedBy(disk) => {
            let why = format!("that would weaken the backups of {}, which is exempt or not selected", disk.name());
            recorder.skip(None, Reason::Conflict, why);
        }
        Weakening::Unknown(doubt) => doubt.record(&schedule.name, None, recorder),
    }
    false
}

/// The labels that mark a schedule's snapshots as Steward's are not for a log to change.
fn with_reserved_labels_of(now: &ScheduleSpec, was: &ScheduleSpec) -> ScheduleSpec {
    let ordinary = was.snapshot_labels.iter().filter(|(key, _)| !is_reserved_label(key));
    let reserved = now.snapshot_labels.iter().filter(|(key, _)| is_reserved_label(key));
    let snapshot_labels = ordinary.chain(reserved).map(|(key, value)| (key.clone(), value.clone())).collect();
    ScheduleSpec { snapshot_labels, ..was.clone() }
}

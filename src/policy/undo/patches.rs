//! Gives this deployment's schedules their settings back.

use super::{
    reach::{Restoration, is_ignored, restoration},
    schedules::own,
};
use crate::{
    model::{Action, Change, Plan, PolicyName, Reason, Reversals, Schedule, ScheduleSpec, is_reserved_label},
    policy::{
        Context, guard,
        recorder::Recorder,
        snapshots::{self, ScheduleUsers, Weakening, is_weakened_by},
    },
};

pub fn plan(cx: &Context<'_>, reversals: &Reversals, plan: &mut Plan) {
    let mut users = ScheduleUsers::new(cx);
    let swap = |from: &ScheduleSpec, to: &ScheduleSpec, state: &ScheduleSpec| {
        (with_reserved_labels_of(state, from) == *state).then(|| with_reserved_labels_of(state, to))
    };
    for (name, trail) in &reversals.patches {
        Recorder::about(plan, PolicyName::Snapshots, name, |recorder| {
            let Some(schedule @ Schedule { spec: Some(now), .. }) = own(cx, name, recorder)? else { return Ok(()) };
            let verdict = trail.judge(Some(&schedule.id), now, swap);
            let Some(Restoration { was, rules }) = restoration(verdict, "it", recorder) else { return Ok(()) };
            if was.schedule.is_none() {
                recorder.skip(None, Reason::Unsupported, "it had a cadence that Steward cannot write");
            } else if !is_ignored(cx, &name.project, [], recorder)?
                && !is_patched_again(cx, schedule, &was, &mut users, recorder)
                && may_restore(schedule, &was, &mut users, recorder)
            {
                let (schedule, before) = (name.clone(), Box::new(now.clone()));
                let action = Action::PatchSchedule { schedule, before, after: was, description: None };
                recorder.plan.add(Change::new(PolicyName::Snapshots, rules, action));
            }
            Ok(())
        });
    }
}

/// Whether the present file would patch the restored schedule to what it is now, or may turn out to. If so, this says so.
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
    let (Action::PatchSchedule { after, .. }, Some(now)) = (&patch.action, &schedule.spec) else { return false };
    if with_reserved_labels_of(now, after) != *now {
        return false;
    }
    match if is_weakened_by(&restored, after) { users.weakening(schedule) } else { Weakening::Allowed } {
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

/// The labels that mark a schedule's snapshots as Steward's follow the present file.
fn with_reserved_labels_of(now: &ScheduleSpec, was: &ScheduleSpec) -> ScheduleSpec {
    let ordinary = was.snapshot_labels.iter().filter(|(key, _)| !is_reserved_label(key));
    let reserved = now.snapshot_labels.iter().filter(|(key, _)| is_reserved_label(key));
    let snapshot_labels = ordinary.chain(reserved).map(|(key, value)| (key.clone(), value.clone())).collect();
    ScheduleSpec { snapshot_labels, ..was.clone() }
}

//! Whether a schedule may be weakened in place. Disks share it, so a patch reaches those that the rule may not write to.

use std::collections::HashMap;

use super::marks::owning_rule;
use crate::{
    config::SnapshotRule,
    model::{
        Absent, DiskRef, PolicyName, ProjectId, Reason, Schedule, ScheduleRef, ScheduleSpec, Seen, Target, all_seen,
        if_exists,
    },
    policy::{Context, disks::DiskInUse, exemptions::ExemptionMatch, recorder::Recorder, select::Match},
};

/// Whether under `spec` the schedule would take snapshots less often, or keep them less long.
pub fn is_weakened_by(schedule: &Schedule, spec: &ScheduleSpec) -> bool {
    schedule.spec.as_ref().is_some_and(|before| !spec.does_as_well_as(before))
}

#[derive(Clone)]
pub enum Weakening {
    Allowed,
    /// This disk is exempt or not selected, and keeps the schedule as it is.
    BlockedBy(DiskRef),
    Unknown(Doubt),
}

/// Why the disks on a schedule cannot all be judged.
#[derive(Clone)]
pub enum Doubt {
    Absent(Absent),
    PartialList,
    InTransit(DiskRef),
    MissingVm(DiskRef),
    SelectorFailed(DiskRef),
}

impl Doubt {
    pub fn record(&self, schedule: &ScheduleRef, rule: Option<&str>, recorder: &mut Recorder<'_>) {
        let (reason, why) = match self {
            Self::Absent(absent) => return recorder.absent(rule, absent),
            Self::PartialList => (Reason::Unreadable, "the list of the project's disks is incomplete".into()),
            Self::InTransit(disk) => {
                recorder.plan.later.insert(Target::Disk(disk.clone()));
                (Reason::InTransit, format!("{} is being attached or detached", disk.name()))
            }
            Self::MissingVm(disk) => (Reason::Unreadable, format!("Compute does not show a VM of {}", disk.name())),
            Self::SelectorFailed(disk) => (Reason::SelectorFailed, format!("a selector fails on {}", disk.name())),
        };
        recorder.skip(
            rule,
            reason,
            format!("{} is not weakened until all its disks are known: {why}", schedule.name()),
        );
    }
}

type DisksBySchedule<'a> = HashMap<&'a ScheduleRef, Vec<&'a DiskRef>>;

/// The disks on the schedules of one project. They are listed only once a schedule is asked about.
pub struct ScheduleUsers<'a> {
    cx: &'a Context<'a>,
    disks: Option<Result<DisksBySchedule<'a>, Doubt>>,
    verdicts: HashMap<ScheduleRef, Weakening>,
}

impl<'a> ScheduleUsers<'a> {
    pub fn new(cx: &'a Context<'a>) -> Self {
        Self { cx, disks: None, verdicts: HashMap::new() }
    }

    pub fn weakening(&mut self, schedule: &Schedule) -> Weakening {
        let (cx, name) = (self.cx, &schedule.name);
        let verdict = self.verdicts.entry(name.clone()).or_insert_with(|| {
            match self.disks.get_or_insert_with(|| list_disks(cx, &name.project)) {
                Ok(disks) => judge_all(cx, owning_rule(cx, schedule), disks.get(name).map_or(&[], Vec::as_slice), name),
                Err(doubt) => Weakening::Unknown(doubt.clone()),
            }
        });
        verdict.clone()
    }
}

fn list_disks<'a>(cx: &Context<'a>, project: &ProjectId) -> Result<DisksBySchedule<'a>, Doubt> {
    let list = cx.view.disks(project).map_err(Doubt::Absent)?;
    if !list.unreachable.is_empty() || !list.not_understood.is_empty() {
        return Err(Doubt::PartialList);
    }
    let mut disks = DisksBySchedule::new();
    for disk in cx.view.known_disks() {
        disk.resource_policies.iter().for_each(|schedule| disks.entry(schedule).or_default().push(&disk.name));
    }
    disks.values_mut().for_each(|names| names.sort());
    Ok(disks)
}

fn judge_all(cx: &Context<'_>, rule: Option<&SnapshotRule>, disks: &[&DiskRef], schedule: &ScheduleRef) -> Weakening {
    let verdicts = match all_seen(disks.iter().map(|disk| judge(cx, rule, disk, schedule))) {
        Ok(verdicts) => verdicts,
        Err(absent) => return Weakening::Unknown(Doubt::Absent(absent)),
    };
    let gravest = verdicts.into_iter().min_by_key(|verdict| match verdict {
        Weakening::Unknown(_) => 0,
        Weakening::BlockedBy(_) => 1,
        Weakening::Allowed => 2,
    });
    gravest.unwrap_or(Weakening::Allowed)
}

/// `rule` is absent when `undo` works on the schedule of a rule that has left the file. Only exemptions count then.
fn judge(cx: &Context<'_>, rule: Option<&SnapshotRule>, name: &DiskRef, schedule: &ScheduleRef) -> Seen<Weakening> {
    let Some(disk) = if_exists(cx.view.disk(name))?.filter(|disk| disk.resource_policies.contains(schedule)) else {
        return Ok(Weakening::Allowed);
    };
    let (disk, name) = (DiskInUse::read(cx, disk)?, name.clone());
    if disk.is_changing_vms() {
        return Ok(Weakening::Unknown(Doubt::InTransit(name)));
    }
    if disk.is_on_missing_vm() {
        return Ok(Weakening::Unknown(Doubt::MissingVm(name)));
    }
    Ok(match disk.exemption(cx, PolicyName::Snapshots)? {
        Some(ExemptionMatch::Undecided(_)) => Weakening::Unknown(Doubt::SelectorFailed(name)),
        Some(ExemptionMatch::Exempt(_) | ExemptionMatch::Disputed(_) | ExemptionMatch::Ignored(_)) => {
            Weakening::BlockedBy(name)
        }
        None => match disk.test(cx, rule.and_then(|rule| rule.when.as_ref()))? {
            Match::Yes => Weakening::Allowed,
            Match::No => Weakening::BlockedBy(name),
            Match::Failed(_) => Weakening::Unknown(Doubt::SelectorFailed(name)),
        },
    })
}

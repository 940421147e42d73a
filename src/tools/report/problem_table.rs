//! The table of everything that is wrong or unknown.

use serde::Serialize;

use super::{
    compliance::Cases,
    disks::DiskRow,
    exemptions::Ending,
    problems::{Pool, Problem},
    survey::Survey,
};
use crate::{
    config::Config,
    model::PolicyName,
    store::results::{FailedRead, Row, RowKind, Verdict},
};

/// The worst first.
#[derive(Serialize)]
pub struct ProblemTable(Vec<Problem>);

impl ProblemTable {
    pub fn of(config: &Config, survey: &Survey, cases: &Cases<'_>, disks: &[DiskRow], endings: &[Ending]) -> Self {
        let failed_reads = survey.results.iter().flat_map(|result| &result.failed_reads).map(FailedRead::row);
        let without_result = survey.without_result.iter().map(|(project, why)| {
            let remedy =
                format!("Run `steward send sweep --project {project}`, and read the agent's log if that stores none.");
            Row::new(RowKind::Error, &format!("projects/{project}"), "no-result", why, &remedy)
        });
        let endings = endings.iter().map(|Ending { reason, until, days_left, .. }| {
            let (code, verb) = if *days_left < 0 { ("exemption-ended", "ended") } else { ("exemption-ending", "ends") };
            let message = format!("an exemption {verb} on {until}: {reason}");
            Row::new(RowKind::Note, "", code, &message, "Remove it from the policy file, or move its `until`.")
        });
        let mut problems: Vec<_> = survey.results.iter().flat_map(|result| &result.problems).cloned().collect();
        let mut pool = Pool::default();
        problems.extend(failed_reads.chain(without_result).chain(endings).map(|row| Problem::new(&row, "", &mut pool)));
        for disk in disks.iter().filter(|disk| disk.was_reached) {
            let group = disk.group.as_deref().unwrap_or_default();
            problems.extend(unexplained(config, cases, disk).iter().map(|row| Problem::new(row, group, &mut pool)));
        }
        problems.sort_unstable_by(|one, other| one.rank().cmp(&other.rank()));
        problems.dedup();
        Self(problems)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Problem> + Clone {
        self.0.iter()
    }
}

/// What a disk lacks that no change, finding or exemption accounts for.
fn unexplained(config: &Config, cases: &Cases<'_>, row: &DiskRow) -> Vec<Row> {
    let (name, gb) = (row.disk.resource.as_str(), row.disk.gb);
    let is_unexplained = |policy| matches!(cases.0.get(&(name, policy)), None | Some(Verdict::Compliant));
    let mut notes = Vec::new();
    if !row.lacks_labels.is_empty() && is_unexplained(PolicyName::Labels) {
        let message = format!("its {gb} GB lack {}, and no rule can copy that to it", row.lacks_labels.join(", "));
        let remedy = "Label its VM, or widen the rule. If no VM boots from the disk, you can also label it by hand.";
        notes.push(
            Row::new(RowKind::Note, name, Row::LACKS_LABELS, &message, remedy).under(Some(PolicyName::Labels), None),
        );
    }
    let has_plan = row.disk.backup.as_ref().is_some_and(|backup| backup.plan.is_some());
    if row.disk.schedules.is_empty()
        && !has_plan
        && !config.snapshots.is_empty()
        && is_unexplained(PolicyName::Snapshots)
    {
        let message = format!("its {gb} GB have no schedule, and no rule selects it");
        let remedy = "If it needs snapshots, label it or its VM so that a rule selects it.";
        notes.push(
            Row::new(RowKind::Note, name, "no-schedule", &message, remedy).under(Some(PolicyName::Snapshots), None),
        );
    }
    notes
}

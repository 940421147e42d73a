//! A sweep's result as a report holds it. A report holds a thousand of them, so equal texts are kept once.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;

use super::{
    age,
    problems::{Pool, Problem},
};
use crate::{
    model::{PolicyName, ProjectId, is_label_mark},
    store::results::{ByResource, DiskFacts, FailedRead, Row, RowKind, SweepResult, Verdict},
};

/// Its fields are those of a `SweepResult`.
pub struct Swept {
    pub project: Option<ProjectId>,
    pub began: Timestamp,
    pub finished: Timestamp,
    pub policy_sha256: String,
    pub cases: ByResource<Verdict>,
    pub problems: Vec<Problem>,
    pub failed_reads: BTreeSet<FailedRead>,
    pub exemptions: ByResource<String>,
    pub left_alone: ByResource<String>,
    /// Without the labels that are Steward's own marks.
    pub disks: Vec<Arc<DiskFacts>>,
    /// The groups of those of its disks that are in one.
    pub groups_of_disks: HashMap<Arc<str>, Arc<str>>,
    /// Whether it is so old that all its cases are unknown.
    pub is_outdated: bool,
    is_being_deleted: bool,
}

impl Swept {
    pub fn of(mut result: SweepResult, pool: &mut Pool) -> Self {
        age::discount(&mut result);
        let groups: HashMap<_, _> = result.groups.by_member().collect();
        let problem =
            |row: Row| Problem::new(&row, groups.get(row.resource.as_str()).copied().unwrap_or_default(), pool);
        let problems = result.rows.into_iter().map(problem).collect();
        let with_group = |disk: &DiskFacts| {
            let group = groups.get(disk.resource.as_str())?;
            Some((pool.text(&disk.resource), pool.text(group)))
        };
        let groups_of_disks = result.disks.iter().filter_map(with_group).collect();
        let unmarked = |mut disk: DiskFacts| {
            disk.labels.retain(|key, _| !is_label_mark(key));
            Arc::new(disk)
        };
        Self {
            project: result.project,
            began: result.began,
            finished: result.finished,
            policy_sha256: result.policy_sha256,
            cases: result.cases,
            problems,
            failed_reads: result.failed_reads,
            exemptions: result.exemptions,
            left_alone: result.left_alone,
            disks: result.disks.into_iter().map(unmarked).collect(),
            groups_of_disks,
            is_outdated: age::is_outdated(result.finished),
            is_being_deleted: result.is_being_deleted,
        }
    }

    pub fn verdict(&self, resource: &str, policy: PolicyName) -> Option<Verdict> {
        self.cases.get(resource)?.get(&policy).copied()
    }

    pub fn saw_everything(&self) -> bool {
        !self.is_outdated && self.failed_reads.iter().all(FailedRead::hides_nothing)
    }

    /// Whether the policies got to each of its disks, so that one with no case is one that no rule selects.
    pub fn reached_every_disk(&self) -> bool {
        let is_about_a_list = |problem: &Problem| problem.is_about_its_project() && problem.kind == RowKind::Unknown;
        !self.is_outdated
            && !self.failed_reads.iter().any(FailedRead::is_gap)
            && !self.problems.iter().any(is_about_a_list)
    }

    /// Whether its project is being deleted, and has left nothing behind.
    pub fn is_gone(&self) -> bool {
        self.is_being_deleted && self.cases.is_empty() && self.problems.is_empty() && self.failed_reads.is_empty()
    }

    /// Drops what it says of some resources.
    pub fn forget(&mut self, is_dropped: impl Fn(&str) -> bool) {
        self.cases.retain(|resource, _| !is_dropped(resource));
        self.problems.retain(|problem| !is_dropped(&problem.resource));
    }
}

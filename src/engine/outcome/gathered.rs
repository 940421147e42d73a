//! Gathers what the tracks and windows of one job have to report.

use std::{
    collections::HashSet,
    hash::{BuildHasher, Hash, RandomState},
};

use parking_lot::MutexGuard;

use super::{Entry, Outcome, Record, Remainder, Reporting, Status};
use crate::{
    engine::request::{Detail, Job, Wanted},
    model::{Change, Failure, FailureKind, Finding, FindingCode, Hold, PolicyName, Reason, Skip},
    policy::Work,
    store::results::SweepResult,
};

#[derive(Default)]
pub struct Gathered {
    outcome: Outcome,
    /// Hashes, since there can be one for every resource.
    reported: HashSet<u64>,
    hasher: RandomState,
    /// Present if the job wants one.
    result: Option<SweepResult>,
}

impl Gathered {
    pub fn new(job: &Job) -> Self {
        let empty = || SweepResult { project: job.request.work.project().cloned(), ..SweepResult::default() };
        Self { result: (job.wanted != Wanted::Nothing).then(empty), ..Self::default() }
    }

    pub fn into_parts(self) -> (Outcome, Option<SweepResult>) {
        (self.outcome, self.result)
    }
}

/// Several tracks or windows meet what they share, such as a zone that cannot be read. It is reported once.
pub struct Results<'a> {
    pub job: &'a Job,
    pub reporting: Reporting<'a>,
    pub gathered: MutexGuard<'a, Gathered>,
}

impl Results<'_> {
    pub fn outcome(&mut self) -> &mut Outcome {
        &mut self.gathered.outcome
    }

    pub fn left(&mut self) -> &mut Remainder {
        &mut self.gathered.outcome.left
    }

    fn is_new(&mut self, item: impl Hash) -> bool {
        let hash = self.gathered.hasher.hash_one(item);
        self.gathered.reported.insert(hash)
    }

    pub fn applied(&mut self, record: Record) {
        self.reporting.report(Entry::Change(&record));
        self.gathered.outcome.add_change(record, self.job.detail);
    }

    pub fn not_applied(&mut self, record: Record, change: &Change) {
        if self.is_new((&record.resource, record.action, &record.rule, &record.before, &record.after, &record.why)) {
            let was_tried = matches!(record.status, Status::Failed | Status::Unconfirmed);
            let failure = record.why.as_deref().filter(|_| was_tried);
            self.add_to_result(|result| result.add_unmade_change(change, record.hold, failure));
            if !was_tried && record.hold != Some(Hold::NotAllowed) {
                self.gathered.outcome.to_approve.add(change);
            }
            self.reporting.report(Entry::Change(&record));
            self.gathered.outcome.add_change(record, self.job.detail);
        }
    }

    pub fn finding(&mut self, finding: Finding) {
        let is_held_boot_disk = finding.code == FindingCode::MakerUnknown && finding.policy != PolicyName::Cmek;
        if is_held_boot_disk && self.is_new((finding.code, &finding.resource)) {
            self.gathered.outcome.totals.maker_unknown += 1;
        }
        if self.is_new(&finding) {
            self.add_to_result(|result| result.add_finding(&finding));
            self.reporting.report(Entry::Finding(&finding));
            self.gathered.outcome.totals.findings += 1;
            self.job.detail.keep(finding, &mut self.gathered.outcome.findings);
        }
    }

    pub fn skip(&mut self, skip: Skip) {
        let is_routine = matches!(skip.reason, Reason::Compliant | Reason::NotSelected | Reason::NothingToCopy);
        if is_routine && skip.policy.is_some() || self.is_new(&skip) {
            self.add_to_result(|result| result.add_skip(&skip));
            let is_undo = matches!(self.job.request.work, Work::Undo { .. });
            self.reporting.report(if is_undo && !is_routine { Entry::NotUndone(&skip) } else { Entry::Skip(&skip) });
            *self.gathered.outcome.totals.skips.entry(skip.reason).or_default() += 1;
            if !(is_routine && (is_undo || self.job.request.work.is_sweep())) || self.job.detail == Detail::Everything {
                self.job.detail.keep(skip, &mut self.gathered.outcome.skips);
            }
        }
    }

    pub fn failure(&mut self, failure: Failure) {
        if self.is_new(&failure) {
            self.reporting.report(Entry::Failure(&failure));
            self.job.detail.keep(failure, &mut self.gathered.outcome.failures);
        }
    }

    /// A failure that may hide something, unlike that of a write.
    pub fn failed_read(&mut self, failure: Failure) {
        self.add_to_result(|result| result.add_failed_read(&failure));
        if failure.kind == FailureKind::PermissionDenied {
            self.gathered.outcome.denied_a_read.extend(failure.project.clone());
        }
        self.failure(failure);
    }

    pub fn add_to_result(&mut self, add: impl FnOnce(&mut SweepResult)) {
        if let Some(result) = &mut self.gathered.result {
            add(result);
        }
    }
}

//! What came of some work. Its JSON is what `--output json` prints and what the server answers.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use crate::model::{
    ActionKind, BrakeKind, Change, Changed, Cost, Cursor, Failure, Finding, Hold, PolicyName, ProjectId, Reason, Skip,
    Standing, Target, display_as_in_json,
};
use crate::{intake::Command, notify::Notification, results::SweepResult};

/// The most entries of each list in a server's answer. The log has them all.
const SAMPLE: usize = 100;

/// How much of each list to keep. The totals always count everything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Sample,
    /// Everything, except that a sweep only counts what is compliant, is not selected or has nothing to copy.
    Notable,
    Everything,
    /// A sample, and the whole of it as `Outcome::results`.
    Results,
}

impl Detail {
    fn is_sample(self) -> bool {
        matches!(self, Self::Sample | Self::Results)
    }

    pub(super) fn keep<T>(self, item: T, list: &mut Vec<T>) {
        if !self.is_sample() || list.len() < SAMPLE {
            list.push(item);
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Applied,
    /// It would be made, but this was a plan or a dry run, or time ran out.
    Planned,
    /// It may not be made; `why` says why.
    Held,
    Failed,
}

display_as_in_json!(Status);

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Record {
    pub resource: String,
    pub policy: PolicyName,
    pub rule: String,
    pub action: ActionKind,
    pub before: Value,
    pub after: Value,
    pub status: Status,
    /// Why it was held or failed; or, of an applied change, that it is only known from reading back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// What it draws from the brakes' budgets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
}

impl Record {
    pub(super) fn new(change: &Change, status: Status, why: Option<String>) -> Self {
        let (action, (before, after)) = (&change.action, change.action.before_and_after());
        Self {
            resource: action.resource().to_string(),
            policy: change.policy,
            rule: change.rule(),
            action: action.kind(),
            before,
            after,
            status,
            why,
            hold: None,
            cost: change.cost,
        }
    }

    pub(super) fn held(change: &Change, hold: Hold) -> Self {
        Self { hold: Some(hold), ..Self::new(change, Status::Held, Some(hold.explanation().into())) }
    }
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Totals {
    pub applied: usize,
    pub planned: usize,
    pub held: usize,
    pub failed: usize,
    pub findings: usize,
    pub skips: BTreeMap<Reason, usize>,
}

impl Totals {
    fn of(&mut self, status: Status) -> &mut usize {
        match status {
            Status::Applied => &mut self.applied,
            Status::Planned => &mut self.planned,
            Status::Held => &mut self.held,
            Status::Failed => &mut self.failed,
        }
    }
}

/// The numbers with which a sweep or `apply` would make every change that has not been made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct ToApprove {
    pub max_deletes: usize,
    pub max_overwrites: usize,
}

impl ToApprove {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn add(&mut self, change: &Change) {
        match change.cost {
            Some(Cost { kind: BrakeKind::Removal, units }) => self.max_deletes += units,
            Some(Cost { kind: BrakeKind::Overwrite, units }) => self.max_overwrites += units,
            None => {}
        }
    }

    fn merge(&mut self, other: Self) {
        self.max_deletes += other.max_deletes;
        self.max_overwrites += other.max_overwrites;
    }
}

/// How a sweep went, project by project.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Projects {
    pub swept: usize,
    /// Published to the commands topic, a message each.
    pub queued: usize,
    pub out_of_scope: usize,
    pub api_disabled: BTreeSet<ProjectId>,
    pub permission_denied: BTreeSet<ProjectId>,
    /// With billing off, or suspended.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub billing_disabled: BTreeSet<ProjectId>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Outcome {
    pub changes: Vec<Record>,
    pub findings: Vec<Finding>,
    pub skips: Vec<Skip>,
    pub failures: Vec<Failure>,
    /// Why a command on a key did not do what it was asked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<String>,
    pub totals: Totals,
    #[serde(skip_serializing_if = "ToApprove::is_empty")]
    pub to_approve: ToApprove,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub projects: Option<Projects>,
    /// Why a sweep matched nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Why the state store could not be used, if changes were held for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store_outage: Option<String>,
    /// Targets that need another look, and that nobody has been handed.
    pub later: BTreeSet<Target>,
    /// The work stopped short, and nobody has been handed the rest.
    pub unfinished: bool,
    /// Commands published to finish the work.
    pub handed_on: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notifications: Vec<Notification>,
    /// With `Detail::Results`, one for each project or other target.
    #[serde(skip)]
    pub results: Vec<SweepResult>,
    /// Changes that another delivery could have made were left to the next sweep.
    #[serde(skip)]
    pub(super) gave_up: bool,
    /// Of one pass. Merging leaves it behind.
    #[serde(skip)]
    pub standing: Standing,
    /// Something failed that another delivery could get past, and nobody has been handed it.
    #[serde(skip)]
    pub needs_retry: bool,
    /// Resources with a change that another delivery could make, and that nobody has been handed.
    #[serde(skip)]
    pub(super) stragglers: BTreeSet<Target>,
    /// Of one job that ran out of time: where to go on.
    #[serde(skip)]
    pub(super) cursor: Option<Cursor>,
    /// To be published, unless the message is going to be refused.
    #[serde(skip)]
    pub(super) follow_ups: Vec<Command>,
}

impl Outcome {
    /// Whether the same message, delivered again, could get further.
    pub fn wants_retry(&self) -> bool {
        self.unfinished || self.needs_retry || !self.later.is_empty() || !self.stragglers.is_empty()
    }

    /// Whether a run from the command line has failed. An ordinary failure counts only if no project could be swept.
    pub fn has_failed(&self) -> bool {
        let swept_some = self.projects.as_ref().is_some_and(|projects| projects.swept > 0);
        self.unfinished
            || self.needs_retry
            || !self.refusals.is_empty()
            || self.failures.iter().any(|failure| !(failure.is_ordinary() && swept_some))
    }

    pub(super) fn add_change(&mut self, record: Record, detail: Detail) {
        *self.totals.of(record.status) += 1;
        detail.keep(record, &mut self.changes);
    }

    pub(super) fn add_straggler(&mut self, resource: Changed) {
        match resource {
            Changed::Target(target) => _ = self.stragglers.insert(target),
            // A command cannot name a schedule.
            Changed::Schedule(_) => self.needs_retry = true,
        }
    }

    pub fn merge(&mut self, mut other: Self, detail: Detail) {
        for status in [Status::Applied, Status::Planned, Status::Held, Status::Failed] {
            *self.totals.of(status) += *other.totals.of(status);
        }
        self.totals.findings += other.totals.findings;
        self.to_approve.merge(other.to_approve);
        for (reason, count) in other.totals.skips {
            *self.totals.skips.entry(reason).or_default() += count;
        }
        if let Some(theirs) = other.projects {
            let ours = self.projects.get_or_insert_default();
            ours.swept += theirs.swept;
            ours.queued += theirs.queued;
            ours.out_of_scope += theirs.out_of_scope;
            ours.billing_disabled.extend(theirs.billing_disabled);
            ours.api_disabled.extend(theirs.api_disabled);
            ours.permission_denied.extend(theirs.permission_denied);
        }
        self.changes.extend(other.changes);
        self.findings.extend(other.findings);
        self.skips.extend(other.skips);
        self.failures.extend(other.failures);
        self.refusals.extend(other.refusals);
        self.notifications.extend(other.notifications);
        self.results.extend(other.results);
        self.gave_up |= other.gave_up;
        self.notes.extend(other.notes);
        self.store_outage = other.store_outage.or(self.store_outage.take());
        self.later.extend(other.later);
        self.unfinished |= other.unfinished;
        self.needs_retry |= other.needs_retry;
        self.stragglers.extend(other.stragglers);
        self.follow_ups.extend(other.follow_ups);
        self.handed_on += other.handed_on;
        self.trim(detail);
    }

    /// Puts merged lists in a stable order. What is shared, a key or a zone, is met by several passes and kept once.
    pub fn tidy(&mut self) {
        // The tracks run at once, so the order in which they reported means nothing.
        self.changes.sort_by(|a, b| (&a.resource, a.policy).cmp(&(&b.resource, b.policy)));
        let mut kept: Vec<Record> = Vec::new();
        for change in std::mem::take(&mut self.changes) {
            let same_resource = kept.iter().rev().take_while(|other| other.resource == change.resource);
            if change.status != Status::Applied && same_resource.take(SAMPLE).any(|other| *other == change) {
                *self.totals.of(change.status) -= 1;
            } else {
                kept.push(change);
            }
        }
        self.changes = kept;
        let findings = self.findings.len();
        self.findings.sort();
        self.findings.dedup();
        self.totals.findings -= findings - self.findings.len();
        self.skips.sort();
        self.skips.dedup();
        self.failures.sort_by(|a, b| a.call.cmp(&b.call));
        self.failures.dedup();
        self.notifications.sort_by(|a, b| (&a.project, &a.rule).cmp(&(&b.project, &b.rule)));
        self.refusals.sort();
        self.refusals.dedup();
    }

    fn trim(&mut self, detail: Detail) {
        if detail.is_sample() {
            self.changes.truncate(SAMPLE);
            self.findings.truncate(SAMPLE);
            self.skips.truncate(SAMPLE);
            self.failures.truncate(SAMPLE);
            self.refusals.truncate(SAMPLE);
            self.notifications.truncate(SAMPLE);
        }
    }
}

/// An enum's name as the JSON spells it.
pub fn word(value: impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(Value::String(word)) => word,
        _ => String::new(),
    }
}

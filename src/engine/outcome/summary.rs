//! What came of some work. Its JSON is what `--output json` prints and what the server answers.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::{
    record::{Record, Status},
    remainder::Remainder,
    totals::{Projects, ToApprove, Totals},
};
use crate::{
    engine::{
        notify::Notification,
        request::{Detail, SAMPLE},
    },
    intake::Command,
    model::{Failure, Finding, ProjectId, Skip, Standing, sort_as_printed},
    store::results::SweepResult,
};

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
    /// What no follow-up covers.
    #[serde(flatten)]
    pub left: Remainder,
    /// Commands to publish, unless the message is going to be delivered again.
    #[serde(skip)]
    pub follow_ups: Vec<Command>,
    /// How many commands were published to finish the work.
    #[serde(rename = "handed_on")]
    pub published: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notifications: Vec<Notification>,
    /// With `Detail::Results`, one for each project or other target.
    #[serde(skip)]
    pub results: Vec<SweepResult>,
    /// Of one pass. Merging leaves it behind.
    #[serde(skip)]
    pub standing: Standing,
    /// The projects that denied that pass a read. A write that is denied concerns only its resource.
    #[serde(skip)]
    pub denied_a_read: BTreeSet<ProjectId>,
}

impl Outcome {
    /// Whether the same message, delivered again, could get further.
    pub fn wants_retry(&self) -> bool {
        !self.left.is_empty()
    }

    /// Whether a run from the command line has failed. An ordinary failure counts only if no project could be swept.
    pub fn has_failed(&self) -> bool {
        let swept_some = self.projects.as_ref().is_some_and(|projects| projects.swept > 0);
        self.left.is_unfinished()
            || self.left.whole_job
            || !self.refusals.is_empty()
            || self.failures.iter().any(|failure| !(failure.is_ordinary() && swept_some))
    }

    pub fn add_change(&mut self, record: Record, detail: Detail) {
        *self.totals.of(record.status) += 1;
        detail.keep(record, &mut self.changes);
    }

    pub fn add_skip(&mut self, skip: Skip, detail: Detail) {
        *self.totals.skips.entry(skip.reason).or_default() += 1;
        detail.keep(skip, &mut self.skips);
    }

    pub fn merge(&mut self, other: Self, detail: Detail) {
        self.totals.merge(other.totals);
        self.to_approve.merge(other.to_approve);
        if let Some(projects) = other.projects {
            self.projects.get_or_insert_default().merge(projects);
        }
        self.changes.extend(other.changes);
        self.findings.extend(other.findings);
        self.skips.extend(other.skips);
        self.failures.extend(other.failures);
        self.refusals.extend(other.refusals);
        self.notifications.extend(other.notifications);
        self.results.extend(other.results);
        self.notes.extend(other.notes);
        self.store_outage = other.store_outage.or(self.store_outage.take());
        self.left.merge(other.left);
        self.follow_ups.extend(other.follow_ups);
        self.published += other.published;
        self.trim(detail);
    }

    /// Puts merged lists in a stable order. What is shared, a key or a zone, is met by several passes and kept once.
    pub fn tidy(&mut self) {
        // The tracks run at once, so the order in which they reported means nothing.
        self.changes.sort_by_cached_key(|change| (change.resource.to_string(), change.policy));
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
        sort_as_printed(&mut self.findings, |finding| &finding.resource);
        self.findings.dedup();
        self.totals.findings -= findings - self.findings.len();
        sort_as_printed(&mut self.skips, |skip| &skip.resource);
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

//! A plan as data: the changes to make, and a typed reason wherever there is none.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Action, Api, Cost, DiskRef, Failure, Finding, ProjectId, Read, ResourceName, Skip, Target, Wait};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PolicyName {
    Labels,
    Snapshots,
    Dns,
    Cmek,
    Checks,
}

impl PolicyName {
    pub const ALL: [Self; 5] = [Self::Labels, Self::Snapshots, Self::Dns, Self::Cmek, Self::Checks];

    /// The policies that can write. Checks only find.
    pub fn writers() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|&policy| policy != Self::Checks)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Snapshots => "snapshots",
            Self::Dns => "dns",
            Self::Cmek => "cmek",
            Self::Checks => "checks",
        }
    }
}

/// A change's position in its plan.
pub type ChangeId = usize;

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub policy: PolicyName,
    /// Labels and records are written whole, so one write can serve several rules.
    pub rules: BTreeSet<String>,
    /// For a write of labels, the rule behind each key that it changes, other than the mark.
    pub rule_of_key: BTreeMap<String, String>,
    pub action: Action,
    /// What the change was derived from. These are read again after the write, in case they moved meanwhile.
    pub sources: Vec<Read>,
    /// What to read if Google refuses the write, so that the next plan can tell why.
    pub read_if_refused: Vec<Read>,
    /// Earlier changes that must have succeeded first.
    pub after: Vec<ChangeId>,
    pub satisfies: Satisfies,
    /// Set by the guard on a change that must not be made.
    pub hold: Option<Hold>,
    /// Set by the guard on a change that takes something away or overwrites it.
    pub cost: Option<Cost>,
}

/// What the next plan will call compliant, once a change is made.
#[derive(Debug, Clone, PartialEq)]
pub enum Satisfies {
    /// The one that it writes to.
    Resource,
    /// Those that have the schedule which it patches.
    Disks(Vec<DiskRef>),
    /// It only prepares for another change, tidies up after a rule, or leaves part of the resource alone.
    Nothing,
}

impl Change {
    pub fn satisfied(&self) -> Vec<ResourceName> {
        match &self.satisfies {
            Satisfies::Resource => vec![self.action.resource()],
            Satisfies::Disks(disks) => disks.iter().map(ResourceName::from).collect(),
            Satisfies::Nothing => Vec::new(),
        }
    }

    pub fn new(policy: PolicyName, rules: impl IntoIterator<Item: ToString>, action: Action) -> Self {
        let rules = rules.into_iter().map(|rule| rule.to_string()).collect();
        Self {
            policy,
            rules,
            rule_of_key: BTreeMap::new(),
            action,
            sources: Vec::new(),
            read_if_refused: Vec::new(),
            after: Vec::new(),
            satisfies: Satisfies::Resource,
            hold: None,
            cost: None,
        }
    }

    pub fn derived_from(self, sources: impl IntoIterator<Item = Read>) -> Self {
        Self { sources: sources.into_iter().collect(), ..self }
    }

    pub fn after(self, earlier: impl IntoIterator<Item = ChangeId>) -> Self {
        Self { after: earlier.into_iter().collect(), ..self }
    }

    pub fn rule(&self) -> String {
        self.rules.iter().map(String::as_str).collect::<Vec<_>>().join(",")
    }
}

/// Why a change may not be made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hold {
    ReportMode,
    /// Its rule enforces, but not yet in this project.
    Rollout,
    PartialList,
    /// It reaches past what the file names.
    NotAllowed,
    /// It depends on a change that was held or that failed.
    EarlierChange,
    /// It would pass the hour's limit, or what was approved.
    BrakeOn,
    Paused,
    /// The pause and the budgets cannot be read, or the journal cannot be written.
    StateUnreachable,
    /// Somebody keeps undoing it.
    WriteFight,
}

impl Hold {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::ReportMode => "mode is report",
            Self::Rollout => "outside the rule's rollout",
            Self::PartialList => "a list was incomplete, so nothing in use is removed",
            Self::NotAllowed => "outside what the policy file names",
            Self::EarlierChange => "a change that must come first was not made",
            Self::BrakeOn => "the brake is on",
            Self::Paused => "the deployment is paused",
            Self::StateUnreachable => "the state store does not answer",
            Self::WriteFight => "somebody keeps undoing this write",
        }
    }
}

/// Where the project that a pass was pointed at stands in the file's scope.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Standing {
    /// The pass is about no one project, or the project could not be read.
    #[default]
    Unknown,
    OutOfScope,
    /// With the project's id, even if it was named by its number.
    InScope(ProjectId),
}

impl Standing {
    /// The project, if it is in scope.
    pub fn project(&self) -> Option<&ProjectId> {
        if let Self::InScope(project) = self { Some(project) } else { None }
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub findings: Vec<Finding>,
    pub skips: Vec<Skip>,
    /// Targets that were in transit, or too large for an event, and need another look.
    pub later: BTreeSet<Target>,
    /// The resources that carry the label `steward-ignore`.
    pub ignore_labels: BTreeSet<ResourceName>,
    /// The VMs that are to get a name as soon as its holder gives it up.
    pub waits: Vec<Wait>,
    pub standing: Standing,
    /// The APIs whose lists left out a location that did not answer.
    pub incomplete_lists: BTreeSet<Api>,
    /// The failed reads that planning met.
    pub failed_reads: Vec<Arc<Failure>>,
    /// Those of them that answer their question all the same: a project with Cloud KMS off has no key of its own.
    pub harmless_failures: Vec<Arc<Failure>>,
}

impl Plan {
    /// An empty plan that keeps what this one says about the project as a whole.
    pub fn of_the_project(&self) -> Self {
        Self {
            standing: self.standing.clone(),
            incomplete_lists: self.incomplete_lists.clone(),
            harmless_failures: self.harmless_failures.clone(),
            ..Self::default()
        }
    }

    /// Takes a failed read for an answer, unless another delivery could get past it. Returns whether it does.
    pub fn excuse(&mut self, failure: &Arc<Failure>) -> bool {
        let is_lasting = !failure.kind.is_transient();
        if is_lasting && !self.harmless_failures.contains(failure) {
            self.harmless_failures.push(failure.clone());
        }
        is_lasting
    }

    pub fn add(&mut self, change: Change) -> ChangeId {
        self.changes.push(change);
        self.changes.len() - 1
    }
}

//! A review counted by rule and action, with a few examples of each.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Difference, Entry, Review, Whole};
use crate::{
    engine::{Record, Status},
    model::{ActionKind, BrakeKind, Finding, FindingCode, Hold, PolicyName, Severity},
};

const EXAMPLES: usize = 3;

#[derive(Serialize)]
pub struct Summary<'a> {
    /// Removals, then overwrites, then the rest.
    pub changes: Vec<Group<'a, ChangeKind<'a>, Record>>,
    /// The worst first.
    pub findings: Vec<Group<'a, FindingKind<'a>, Finding>>,
    #[serde(flatten)]
    pub whole: &'a Whole,
}

pub type ChangeGroup<'a> = Group<'a, ChangeKind<'a>, Record>;
pub type FindingGroup<'a> = Group<'a, FindingKind<'a>, Finding>;

#[derive(Serialize)]
pub struct Group<'a, K, T> {
    #[serde(flatten)]
    pub kind: K,
    pub count: usize,
    pub examples: Vec<&'a Entry<T>>,
    #[serde(skip)]
    pub entries: Vec<&'a Entry<T>>,
}

/// The fields are in the order in which groups are listed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ChangeKind<'a> {
    pub effect: Effect,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    pub policy: PolicyName,
    pub rule: &'a str,
    pub action: ActionKind,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// The status under the old file, where that was another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_status: Option<Status>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Removal,
    Overwrite,
    Other,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FindingKind<'a> {
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    pub code: FindingCode,
    pub policy: PolicyName,
    pub rule: Option<&'a str>,
}

impl Review {
    pub fn summary(&self) -> Summary<'_> {
        let changes = groups(&self.changes, |Entry { difference, item, was }| ChangeKind {
            effect: effect(item),
            difference: *difference,
            policy: item.policy,
            rule: &item.rule,
            action: item.action,
            status: item.status,
            hold: item.hold,
            old_status: was.as_ref().map(|was| was.status).filter(|status| *status != item.status),
        });
        let findings = groups(&self.findings, |Entry { difference, item, .. }| FindingKind {
            difference: *difference,
            severity: item.code.severity(),
            code: item.code,
            policy: item.policy,
            rule: item.rule.as_deref(),
        });
        Summary { changes, findings, whole: &self.whole }
    }
}

fn effect(change: &Record) -> Effect {
    match change.cost.map(|cost| cost.kind) {
        Some(BrakeKind::Removal) => Effect::Removal,
        Some(BrakeKind::Overwrite) => Effect::Overwrite,
        None => Effect::Other,
    }
}

fn groups<'a, K: Ord, T>(entries: &'a [Entry<T>], kind: impl Fn(&'a Entry<T>) -> K) -> Vec<Group<'a, K, T>> {
    let mut by_kind = BTreeMap::<K, Vec<_>>::new();
    for entry in entries {
        by_kind.entry(kind(entry)).or_default().push(entry);
    }
    let group = |(kind, entries): (K, Vec<&'a Entry<T>>)| {
        let examples = entries.iter().copied().take(EXAMPLES).collect();
        Group { kind, count: entries.len(), examples, entries }
    };
    by_kind.into_iter().map(group).collect()
}

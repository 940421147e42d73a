//! What Steward once wrote, in the form in which `undo` takes it back.

use std::collections::{BTreeMap, BTreeSet};

use super::{DiskRef, ProjectId, ScheduleRef, ScheduleSpec, Skip, WritableRef};

/// Goes before the rule's name on a change that `undo` makes, so that no later `undo` takes it for a rule's own.
/// No rule's name can hold a colon.
pub const UNDO_PREFIX: &str = "undo:";

/// All that some logs say.
#[derive(Debug, Default)]
pub struct History {
    pub projects: BTreeMap<ProjectId, Reversals>,
    /// What the logs hold that is not going to be reversed, and why.
    pub skips: BTreeSet<Skip>,
    /// How many lines could not be used. Each is among the skips.
    pub damaged: usize,
}

/// What there is to reverse in one project.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Reversals {
    /// By key. A key that is not set has no value.
    pub labels: BTreeMap<WritableRef, BTreeMap<String, Reversal<Option<String>>>>,
    /// Whether the disk has the schedule.
    pub attachments: BTreeMap<DiskRef, BTreeMap<ScheduleRef, Reversal<bool>>>,
    pub patches: BTreeMap<ScheduleRef, Reversal<ScheduleSpec>>,
}

impl Reversals {
    /// Whether there is anything but patches.
    pub fn has_resources(&self) -> bool {
        !(self.labels.is_empty() && self.attachments.is_empty())
    }
}

/// Steward's latest writes to one value, back to where somebody else last changed it.
///
/// They are reversed in one step, so a value that has been put back never looks like an earlier write to reverse.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reversal<T> {
    /// Before the first of them.
    pub was: T,
    /// After the last of them.
    pub wrote: T,
    pub rules: BTreeSet<String>,
}

impl<T> Reversal<T> {
    /// What a change that makes this reversal gives as its rules.
    pub fn undo_rules(&self) -> impl Iterator<Item = String> {
        self.rules.iter().map(|rule| format!("{UNDO_PREFIX}{rule}"))
    }
}

//! Judges a plan that was made with a write in view, against the plan as it is. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::{
    plan::{Action, Kind, Plan, Resource, is_within},
    probe::Write,
};
use crate::model::{DiskRef, display_as_in_json};

/// From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Safe,
    Reverted,
    Unchecked,
    Replaced,
}

display_as_in_json!(Verdict);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Tolerated,
    /// The resource's own field is compared with the disk.
    Compared,
    /// The same, and the plan as it is already replaces the resource over that field.
    AlreadyDiffers,
    SameDisk,
    Indirect,
    SideEffect,
    NotPlanned,
    NotCreated,
    PendingReplacement,
    PendingRemoval,
    PendingValue,
    ReadFailed,
    NotRead,
}

impl Reason {
    /// Nothing where the verdict says it all.
    pub fn explanation(self) -> Option<&'static str> {
        Some(match self {
            Self::Tolerated | Self::Compared => return None,
            Self::AlreadyDiffers => {
                "The plan already replaces it over this field, perhaps after an earlier write. Do not apply that plan unread."
            }
            Self::SameDisk => "Another resource manages the same disk, and objects to the write.",
            Self::Indirect => "It depends on a value that the write changes.",
            Self::SideEffect => "The write changes other resources, and the plan does not say through which disk.",
            Self::NotPlanned => "The plan leaves it out, as with -target.",
            Self::NotCreated => "It does not exist yet. Check again after the apply.",
            Self::PendingReplacement => "The plan replaces it anyway. Check again after the apply.",
            Self::PendingRemoval => "The plan removes it anyway.",
            Self::PendingValue => "The field's value is known only after the apply. Check again then.",
            Self::ReadFailed => "Compute refused the provider's read of the disk, which takes compute.disks.get.",
            Self::NotRead => {
                "The provider did not read the disk through Steward's view. If its block sets compute_custom_endpoint, \
                 move that URL to GOOGLE_COMPUTE_CUSTOM_ENDPOINT."
            }
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Answer {
    pub verdict: Verdict,
    pub reason: Reason,
}

impl Answer {
    pub(super) fn unchecked(reason: Reason) -> Self {
        Self { verdict: Verdict::Unchecked, reason }
    }

    /// Whether the resource itself objects, so that `ignore_changes` on it is the cure.
    pub(super) fn is_objection(self) -> bool {
        matches!(self.reason, Reason::Compared | Reason::AlreadyDiffers)
    }
}

/// What the view knows of the provider's read of a resource's disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Read {
    /// It succeeded, and this resource is known to read through the view.
    Proven,
    Failed,
    Unproven,
}

/// A change to a resource that has no objection of its own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SideEffect {
    pub address: String,
    pub write: Write,
    /// Whether it is replaced or deleted, and not only changed.
    pub destroyed: bool,
}

/// The fields in which the refresh brought the write into the resource's state.
pub(super) fn fields_showing(write: Write, kind: Kind, resource: &Resource) -> Vec<&'static str> {
    kind.fields(write).iter().copied().filter(|field| holds(write, &resource.before, field)).collect()
}

fn holds(write: Write, values: &Value, field: &str) -> bool {
    values.pointer(field).is_some_and(|value| write.is_in(value))
}

pub(super) fn judge(write: Write, kind: Kind, as_is: &Resource, tried: Option<&Resource>, read: Read) -> Answer {
    let Some(tried) = tried else { return Answer::unchecked(Reason::NotPlanned) };
    let showing = fields_showing(write, kind, tried);
    let is_replaced_over_field = |resource: &Resource| {
        resource.replace_paths.iter().any(|path| showing.iter().any(|field| is_within(path, field)))
    };
    let answer = |verdict, reason| Answer { verdict, reason };
    match (as_is.action, tried.action) {
        (Action::NotPlanned, _) | (_, Action::NotPlanned) => Answer::unchecked(Reason::NotPlanned),
        (Action::Create, _) | (_, Action::Create) => Answer::unchecked(Reason::NotCreated),
        (Action::Remove, _) => Answer::unchecked(Reason::PendingRemoval),
        (_, Action::Replace) if is_replaced_over_field(tried) => answer(
            Verdict::Replaced,
            if is_replaced_over_field(as_is) { Reason::AlreadyDiffers } else { Reason::Compared },
        ),
        (Action::Replace, _) => Answer::unchecked(Reason::PendingReplacement),
        (_, Action::Replace | Action::Remove) => answer(Verdict::Replaced, Reason::Indirect),
        // When the provider cannot read a boot disk, it takes the disk to be as configured, and plans nothing.
        _ if showing.is_empty() && read == Read::Failed => Answer::unchecked(Reason::ReadFailed),
        // A provider with no field for schedules shows none. Every provider shows labels.
        _ if showing.is_empty() && read == Read::Unproven => Answer::unchecked(Reason::NotRead),
        _ if showing.iter().any(|field| tried.is_unknown(field)) => Answer::unchecked(Reason::PendingValue),
        (_, Action::Update) if showing.iter().any(|field| !holds(write, &tried.after, field)) => {
            answer(Verdict::Reverted, Reason::Compared)
        }
        (_, Action::Keep | Action::Update) => answer(Verdict::Safe, Reason::Tolerated),
    }
}

/// What the write adds to the plan, apart from the objections among `answers`.
pub(super) fn side_effects(
    write: Write,
    as_is: &Plan,
    tried: &Plan,
    answers: &BTreeMap<String, Answer>,
) -> Vec<SideEffect> {
    let others =
        tried.resources.iter().filter(|(address, _)| !answers.get(*address).is_some_and(|it| it.is_objection()));
    let effect = |(address, tried): (&String, &Resource)| {
        let as_is = as_is.resources.get(address);
        let destroyed = match (as_is.map(|it| it.action), tried.action) {
            (Some(Action::Replace | Action::Remove | Action::Create), _) | (_, Action::Keep | Action::NotPlanned) => {
                return None;
            }
            (_, Action::Replace | Action::Remove) => true,
            (Some(Action::Update), Action::Update) if tried.changed_paths().is_subset(&as_is?.changed_paths()) => {
                return None;
            }
            (_, Action::Update | Action::Create) => false,
        };
        Some(SideEffect { address: address.clone(), write, destroyed })
    };
    others.filter_map(effect).collect()
}

/// The disks over which a resource objects, each with the worst verdict.
pub(super) fn objections(as_is: &Plan, answers: &BTreeMap<String, Answer>) -> BTreeMap<DiskRef, Verdict> {
    let objecting = answers.iter().filter(|(_, answer)| answer.is_objection());
    let sorted: BTreeSet<_> =
        objecting.filter_map(|(address, answer)| Some((as_is.resources[address].disk()?, answer.verdict))).collect();
    sorted.into_iter().collect()
}

//! The counts of an outcome, which cover everything even where its lists are cut short.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::record::Status;
use crate::model::{BrakeKind, Change, Cost, ProjectId, Reason};

#[derive(Debug, Clone, Default, Serialize)]
pub struct Totals {
    pub applied: usize,
    pub planned: usize,
    pub held: usize,
    /// With those that are unconfirmed.
    pub failed: usize,
    pub findings: usize,
    /// The boot disks that got no label or schedule because the maker of their VM is unknown.
    pub maker_unknown: usize,
    pub skips: BTreeMap<Reason, usize>,
}

impl Totals {
    pub fn merge(&mut self, other: Self) {
        self.applied += other.applied;
        self.planned += other.planned;
        self.held += other.held;
        self.failed += other.failed;
        self.findings += other.findings;
        self.maker_unknown += other.maker_unknown;
        for (reason, count) in other.skips {
            *self.skips.entry(reason).or_default() += count;
        }
    }

    pub fn changes(&self) -> usize {
        self.applied + self.planned + self.held + self.failed
    }

    /// The skips that have any other reason than that all is right.
    pub fn not_compliant(&self) -> usize {
        self.skips.iter().filter(|(reason, _)| **reason != Reason::Compliant).map(|(_, count)| count).sum()
    }

    pub fn of(&mut self, status: Status) -> &mut usize {
        match status {
            Status::Applied => &mut self.applied,
            Status::Planned => &mut self.planned,
            Status::Held => &mut self.held,
            Status::Failed | Status::Unconfirmed => &mut self.failed,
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

    pub fn add(&mut self, change: &Change) {
        match change.cost {
            Some(Cost { kind: BrakeKind::Removal, units }) => self.max_deletes += units,
            Some(Cost { kind: BrakeKind::Overwrite, units }) => self.max_overwrites += units,
            None => {}
        }
    }

    pub fn merge(&mut self, other: Self) {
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

impl Projects {
    pub fn merge(&mut self, other: Self) {
        self.swept += other.swept;
        self.queued += other.queued;
        self.out_of_scope += other.out_of_scope;
        self.billing_disabled.extend(other.billing_disabled);
        self.api_disabled.extend(other.api_disabled);
        self.permission_denied.extend(other.permission_denied);
    }
}

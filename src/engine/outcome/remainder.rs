//! What is left of some work.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};

use crate::model::{Cursor, ResourceName, Target};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Remainder {
    /// Targets that were in transit, or too large for an event, and need another look.
    pub later: BTreeSet<Target>,
    /// Resources with a change that another try could make.
    pub failed_targets: BTreeSet<Target>,
    /// Where a job that ran out of time would go on.
    pub cursor: Option<Cursor>,
    /// The work ran out of time or of rounds, or was interrupted.
    pub cut_short: bool,
    /// Something failed that only doing the whole job again could get past, such as a list.
    pub whole_job: bool,
}

impl Remainder {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_unfinished(&self) -> bool {
        self.cut_short || self.cursor.is_some()
    }

    /// Whether more is left than another look at `later`.
    pub fn is_incomplete(&self) -> bool {
        self.is_unfinished() || self.whole_job || !self.failed_targets.is_empty()
    }

    pub fn add_failed(&mut self, resource: ResourceName) {
        // A command cannot name anything else, such as a schedule.
        self.whole_job |= resource.target().is_none();
        self.failed_targets.extend(resource.target().cloned());
    }

    /// A cursor belongs to one job, so among several it only shows that one was cut short.
    pub fn merge(&mut self, other: Self) {
        self.cut_short |= other.is_unfinished();
        self.whole_job |= other.whole_job;
        self.later.extend(other.later);
        self.failed_targets.extend(other.failed_targets);
    }
}

impl Serialize for Remainder {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Json<'a> {
            later: &'a BTreeSet<Target>,
            unfinished: bool,
        }
        Json { later: &self.later, unfinished: self.is_unfinished() }.serialize(serializer)
    }
}

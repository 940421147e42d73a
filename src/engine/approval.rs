//! What a person has approved beyond the file's hourly limits.

use crate::{
    config::Limits,
    model::{BrakeKind, Budget},
};

/// The numbers that came with a sweep, or with `apply`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Approval {
    /// Names the sweep, so that its parts and redeliveries draw on one budget.
    pub sweep: String,
    pub max_deletes: Option<usize>,
    pub max_overwrites: Option<usize>,
    /// The person has seen each change, as with `undo`, so none is counted.
    pub covers_everything: bool,
}

impl Approval {
    pub fn everything() -> Self {
        Self { covers_everything: true, ..Self::default() }
    }

    /// Absent if everything is approved.
    pub(super) fn budget(&self, kind: BrakeKind, limits: &Limits) -> Option<Budget> {
        let (approved, limit) = match kind {
            _ if self.covers_everything => return None,
            BrakeKind::Removal => (self.max_deletes, limits.max_deletes),
            BrakeKind::Overwrite => (self.max_overwrites, limits.max_overwrites()),
        };
        let approved = approved.map(|total| Budget::Approved { sweep: self.sweep.clone(), total });
        Some(approved.unwrap_or(Budget::Hourly { limit }))
    }
}

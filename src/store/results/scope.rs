//! The part of a sweep's shared result that says which projects there were.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;

use super::{FailedRead, SweepResult};
use crate::model::ProjectId;

/// Some fields of a `SweepResult`.
#[derive(Deserialize)]
pub struct SweptScope {
    pub began: Timestamp,
    pub projects_found: BTreeSet<ProjectId>,
    failed_reads: BTreeSet<FailedRead>,
}

impl SweptScope {
    pub fn of(SweepResult { began, projects_found, failed_reads, .. }: &SweepResult) -> Self {
        Self { began: *began, projects_found: projects_found.clone(), failed_reads: failed_reads.clone() }
    }

    /// The project of each read that failed. A folder's has none.
    pub fn unread(&self) -> impl Iterator<Item = Option<&ProjectId>> {
        self.failed_reads.iter().filter(|read| !read.hides_nothing()).map(|read| read.project.as_ref())
    }

    /// Whether a project's result of that time still counts. It does not once the project has left the scope, or has
    /// been closed to Steward.
    pub fn keeps(&self, project: &ProjectId, swept: Timestamp) -> bool {
        let may_hide_any = |unread: Option<&ProjectId>| unread.is_none_or(ProjectId::is_number);
        swept >= self.began || self.projects_found.contains(project) || self.unread().any(may_hide_any)
    }
}

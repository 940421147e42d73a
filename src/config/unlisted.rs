//! What a run on an inventory must not take to be absent. It is no part of the file, and empty in any other run.

use std::collections::BTreeSet;

use crate::model::ProjectId;

#[derive(Debug, Clone, Default)]
pub struct Unlisted {
    /// The projects that are known from an inventory.
    pub projects: BTreeSet<ProjectId>,
    pub has_all_snapshots: bool,
}

impl Unlisted {
    pub fn may_have_snapshots(&self, project: &ProjectId) -> bool {
        !self.has_all_snapshots && self.projects.contains(project)
    }

    pub fn may_have_schedules(&self, project: &ProjectId) -> bool {
        self.projects.contains(project)
    }
}

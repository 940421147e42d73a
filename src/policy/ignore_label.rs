//! The label `steward-ignore`, on a resource, on what it takes after, or on its project. It stops writes, and silences
//! no finding: whoever can edit a label must not be able to hide a missing backup.

use super::{Context, Discovered};
use crate::model::{
    Absent, AnswerRef, InstanceRef, Labels, Plan, ProjectId, Read, ResourceName, Seen, Standing, Target, if_exists,
};

fn says_ignore(labels: &Labels) -> bool {
    labels.get("steward-ignore").is_some_and(|value| value == "true")
}

const ON_RESOURCE: &str = "labelled steward-ignore=true";
const ON_PROJECT: &str = "its project is labelled steward-ignore=true";

/// Whether the reason for which a resource was left alone is the label, and not an exemption in the file.
pub fn is_ignore_label(reason: &str) -> bool {
    [ON_RESOURCE, ON_PROJECT].contains(&reason)
}

impl Context<'_> {
    /// `labels` are those of the resource and of what it takes after. A project that has not been read counts as not
    /// ignored, until `ask_if_project_is_ignored` has it read.
    pub(super) fn why_ignored<'l>(
        &self,
        project: &ProjectId,
        labels: impl IntoIterator<Item = &'l Labels>,
    ) -> Seen<Option<&'static str>> {
        if !self.config.allow_ignore_label {
            return Ok(None);
        }
        if labels.into_iter().any(says_ignore) {
            return Ok(Some(ON_RESOURCE));
        }
        if self.is_unread(project) {
            return Ok(None);
        }
        let is_ignored = if_exists(self.view.project(project))?.is_some_and(|project| says_ignore(&project.labels));
        Ok(is_ignored.then_some(ON_PROJECT))
    }

    /// It reads nothing.
    pub(super) fn carries_ignore_label(&self, vm: &InstanceRef) -> bool {
        let answer = self.view.peek(&Read::Instance(vm.clone()));
        self.config.allow_ignore_label && matches!(answer, Ok(AnswerRef::Instance(vm)) if says_ignore(&vm.labels))
    }

    fn is_unread(&self, project: &ProjectId) -> bool {
        matches!(self.view.peek(&Read::Project(project.clone())), Err(Absent::Pending))
    }

    /// Has the project read, and the plan made again, if its label could make a difference. A resource that is right
    /// therefore costs no call to Resource Manager, whose quota is small.
    pub(super) fn ask_if_project_is_ignored(&self, plan: &Plan) {
        if !self.config.allow_ignore_label {
            return;
        }
        let ask = |project: &ProjectId| {
            if self.is_unread(project) {
                _ = self.view.project(project);
            }
        };
        plan.changes.iter().filter_map(|change| change.action.exemptable_in()).for_each(ask);
        if let Standing::InScope(project) = &plan.standing
            && !plan.findings.is_empty()
        {
            ask(project);
        }
    }

    /// Notes which of the resources at hand carry the label, for the report. It reads nothing.
    pub(super) fn note_ignore_labels(&self, discovered: &Discovered, plan: &mut Plan) {
        let Standing::InScope(project) = &plan.standing else {
            return self.note_carriers(discovered.keys.iter().cloned().map(Read::Key).collect(), plan);
        };
        let mut reads = vec![Read::Project(project.clone())];
        reads.extend(discovered.vms.iter().cloned().map(Read::Instance));
        reads.extend(discovered.disks.keys().cloned().map(Read::Disk));
        reads.extend(discovered.dependents.iter().cloned().map(Read::Dependent));
        reads.extend(discovered.keys.iter().cloned().map(Read::Key));
        self.note_carriers(reads, plan);
    }

    fn note_carriers(&self, mut reads: Vec<Read>, plan: &mut Plan) {
        let mut note = |name: ResourceName, labels: &Labels| {
            if self.config.allow_ignore_label && says_ignore(labels) {
                plan.ignore_labels.insert(name);
            }
        };
        while let Some(read) = reads.pop() {
            match self.view.peek(&read) {
                Ok(AnswerRef::Project(project)) => note(Target::Project(project.id.clone()).into(), &project.labels),
                Ok(AnswerRef::Instance(vm)) => note((&vm.name).into(), &vm.labels),
                Ok(AnswerRef::Disk(disk)) => {
                    note((&disk.name).into(), &disk.labels);
                    reads.extend(disk.users.iter().cloned().map(Read::Instance));
                }
                Ok(AnswerRef::Dependent(dependent)) => note((&dependent.name).into(), &dependent.labels),
                Ok(AnswerRef::Key(key)) => note((&key.name).into(), &key.labels),
                Ok(_) | Err(_) => {}
            }
        }
    }
}

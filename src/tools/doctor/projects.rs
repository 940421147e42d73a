//! Whether Compute and GKE answer in the scope's projects. A grant can be right and a perimeter still refuse the call.

use super::{Area, Doctor};
use crate::{
    cloud::diagnosis::Place,
    model::{Absent, Api, Failure, FailureKind, ProjectId, View, text::count},
    policy::scope,
};

impl Doctor<'_> {
    /// Returns the projects that it looked into.
    pub(super) async fn check_projects(&mut self, limit: usize) -> Vec<ProjectId> {
        let mut projects = self.find_projects().await;
        if projects.len() > limit {
            let message = format!("only {limit} of {} were looked into; raise --max-projects", projects.len());
            self.report.warn(Area::Apis, "projects", message, []);
            projects.truncate(limit);
        }
        // The permissions' own gap says why every call would be refused.
        let is_explained = self.report.has_gap_in(Area::Permissions);
        for api in [Api::Compute, Api::Gke] {
            let ask = |view: &View, id| match api {
                Api::Compute => view.metadata(id).map(drop),
                _ => view.clusters(id).map(drop),
            };
            let answers = self.observe(|view| projects.iter().map(|id| ask(view, id)).collect::<Vec<_>>()).await;
            let (mut answered, mut off) = (0, 0);
            for (id, answer) in projects.iter().zip(answers) {
                let place = Place::Project(id.clone());
                match answer {
                    Ok(()) => answered += 1,
                    Err(Absent::Unreadable(failure)) if self.is_merely_unused(api, id, &failure) => off += 1,
                    Err(Absent::Unreadable(failure))
                        if failure.kind == FailureKind::PermissionDenied && is_explained => {}
                    Err(Absent::Unreadable(failure)) => self.failed(Area::Apis, &place, api, &failure),
                    Err(_) => self.report.gap(Area::Apis, place, "the project does not exist", []),
                }
            }
            if answered + off > 0 {
                let message = format!("answers in {}, and is off in {off}", count(answered, "project"));
                self.report.ok(Area::Apis, api.service(), message);
            }
        }
        projects
    }

    async fn find_projects(&mut self) -> Vec<ProjectId> {
        let (file, roots) = (&self.config.scope, self.roots());
        let find = |view: &View| {
            let containers = roots.iter().filter_map(|root| match root {
                Place::Container(parent) => Some(parent.clone()),
                Place::Project(_) | Place::Zone(_) | Place::Key(_) => None,
            });
            let mut all = scope::projects_under(view, containers).projects;
            all.extend(file.projects.iter().cloned());
            let found: std::collections::BTreeSet<_> =
                all.iter().filter_map(|id| scope::resolve(file, view, id).ok().flatten()).collect();
            // For the project's number, which is how Google names it in a refusal.
            found.iter().for_each(|id| _ = view.project(id));
            Vec::from_iter(found)
        };
        let projects = self.observe(find).await;
        if !self.report.has_gap_in(Area::Permissions) {
            for failure in std::mem::take(&mut self.last_failures) {
                self.failed(Area::Permissions, &roots[0], Api::ResourceManager, &failure);
            }
        }
        if projects.is_empty() {
            self.report.warn(Area::Apis, "projects", "no project was found in the scope", []);
        }
        projects
    }

    /// A project with an API off has nothing of that kind to look after. It is a gap only if the file names the project
    /// and the API is Compute, or if the API is off in the caller's own project.
    fn is_merely_unused(&self, api: Api, id: &ProjectId, failure: &Failure) -> bool {
        let number = self.view.project(id).ok().map(|project| &project.number);
        let is_this = |project: &ProjectId| project == id || Some(project) == number;
        failure.is_ordinary()
            && (number.is_none() || failure.consumer.as_ref().is_none_or(is_this))
            && !(api == Api::Compute && self.config.scope.projects.iter().any(is_this))
    }
}

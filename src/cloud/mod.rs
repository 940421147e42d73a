//! Google's APIs: each `Read` and `Action` of the model as calls, with credentials, retries, paging and operations.

mod allowance;
mod backup_plans;
mod cache;
mod client;
mod compute;
pub mod connections;
mod credentials;
pub mod diagnosis;
mod dns;
mod errors;
mod gke;
mod hierarchy;
mod http;
mod kms;
mod kms_inventory;
mod limits;
mod long_lists;
mod operations;
mod paging;
mod paths;
pub mod pubsub;
mod schedules;
mod shared_reads;
mod transport;

use std::sync::Arc;

pub use cache::{Cache, Freshness, next_step};
pub use client::{Cloud, StoredFacts, WriteGate};
pub use compute::Needs;
pub use dns::fits_one_change;
#[cfg(all(test, feature = "sim"))]
pub use gke::CLUSTER_KEY_FIELDS;
use hierarchy::Deleted;
pub use http::{Http, SetupError, client_builder, default_credentials};
pub use limits::on_behalf_of;
pub use long_lists::ListingTurn;
pub use shared_reads::SharedReads;
#[cfg(all(test, feature = "sim"))]
pub use transport::Purpose;
pub use transport::{Call, Reply, Transport};

use crate::model::{
    Absent, Action, Answer, Disks, Failure, FailureKind, Instances, Listed, Managers, Observation, Read, Seen, View,
    ZoneListing,
};

impl Cloud {
    /// A read, with the steps at which it began and ended.
    pub async fn observe(&self, read: &Read) -> Observation {
        let began = next_step();
        let answer = Box::pin(self.read(read)).await;
        Observation { answer, began, ended: next_step() }
    }

    /// Never `Pending`. Only Google's own 404 is `Gone`.
    pub async fn read(&self, read: &Read) -> Seen<Answer> {
        let answer = self.ask(read).await;
        let Err(Absent::Unreadable(failure)) = &answer else { return answer };
        if !failure.is_ordinary() {
            return answer;
        }
        if Box::pin(self.is_about_another_project(failure)).await {
            return Err(Absent::Unreadable(Arc::new(Failure {
                kind: FailureKind::CallerDisabled,
                ..(**failure).clone()
            })));
        }
        // Most projects have the GKE API off, and so have no clusters.
        if matches!(read, Read::Clusters(_)) && failure.kind == FailureKind::ApiDisabled {
            return Ok(Answer::Clusters(Arc::new(Listed::new(Vec::new(), Vec::new(), Vec::new()))));
        }
        answer
    }

    async fn ask(&self, read: &Read) -> Seen<Answer> {
        fn wrap<T>(result: Result<T, Failure>, answer: fn(Arc<T>) -> Answer) -> Seen<Answer> {
            result.map(|value| answer(Arc::new(value))).map_err(Absent::from)
        }
        /// A list that is not found is not an empty list, and says nothing of what the project holds.
        fn list<T>(result: Result<T, Failure>, answer: fn(Arc<T>) -> Answer) -> Seen<Answer> {
            result.map(|value| answer(Arc::new(value))).map_err(|failure| Absent::Unreadable(Arc::new(failure)))
        }
        match read {
            Read::Instance(name) => match self.get_compute(name).await {
                // Compute also answers 404 for a whole project or zone, which says nothing about one VM in it.
                Err(failure) if !failure.message.contains(&format!("/instances/{}'", name.name())) => {
                    Err(Absent::Unreadable(Arc::new(failure)))
                }
                result => wrap(result, Answer::Instance),
            },
            Read::Instances(project) => list(self.aggregated(Instances, project).await, Answer::Instances),
            Read::Referrers(name) => wrap(self.referrers(name).await, Answer::Referrers),
            Read::Memberships(project) => list(self.memberships(project).await, Answer::Memberships),
            Read::Metadata(project) => wrap(self.project_metadata(project).await, Answer::Metadata),
            Read::Disk(name) => wrap(self.get_compute(name).await, Answer::Disk),
            Read::Disks(project) => list(self.aggregated(Disks, project).await, Answer::Disks),
            Read::MakerRecords(project, id) => {
                Ok(Answer::MakerRecords(self.recall(|it| it.makers(project, Some(*id))).await?.of(*id).clone()))
            }
            Read::ProjectMakers(project) => {
                list(self.recall(|it| it.makers(project, None)).await, Answer::ProjectMakers)
            }
            Read::Dependent(name) => wrap(self.get_compute(name).await, Answer::Dependent),
            Read::Dependents(kind, project, location) => {
                list(self.dependents(*kind, project, location).await, Answer::Dependents)
            }
            Read::Reservations(project, region, address) => {
                list(self.reservations(project, region, address).await, Answer::Reservations)
            }
            Read::Schedules(project, region) => list(self.schedules(project, region).await, Answer::Schedules),
            Read::ScheduleLoads(project) => list(self.schedule_loads(project).await, Answer::ScheduleLoads),
            Read::Regions(project) => list(self.regions(project).await, Answer::Regions),
            Read::BackupKeyVersions(name) => wrap(self.key_versions(name).await, Answer::BackupKeyVersions),
            Read::Associations(project) => list(self.associations(project).await, Answer::Associations),
            Read::BackupPlans(project) => list(self.backup_plans(project).await, Answer::BackupPlans),
            Read::Manager(name) => wrap(self.get_compute(name).await, Answer::Manager),
            Read::Managers(project) => list(self.aggregated(Managers, project).await, Answer::Managers),
            Read::Managed(name) => wrap(self.managed(name).await, Answer::Managed),
            Read::Members(name) => wrap(self.members(name).await, Answer::Members),
            Read::Cluster(name) => wrap(self.cluster(name).await, Answer::Cluster),
            Read::Clusters(project) => list(self.clusters(project).await, Answer::Clusters),
            Read::Zone(name) => wrap(self.zone(name).await, Answer::Zone),
            Read::Listing(zone) => wrap(self.record_sets(zone, &[]).await.map(ZoneListing::new), Answer::Listing),
            Read::Records(zone, name) => wrap(self.record_sets(zone, &[("name", name)]).await, Answer::Records),
            Read::Delegation(zone, name) => {
                wrap(self.record_sets(zone, &[("name", name), ("type", "NS")]).await, Answer::Delegation)
            }
            Read::Wildcard(zone, parent) => {
                wrap(self.record_sets(zone, &[("name", &format!("*.{parent}"))]).await, Answer::Wildcard)
            }
            Read::Occupied(zone, name) => wrap(self.is_occupied(zone, name).await, Answer::Occupied),
            Read::RecordQuota(project) => wrap(self.record_quota(project).await, Answer::RecordQuota),
            Read::WrittenZones() => list(self.recall(|it| it.written_zones()).await, Answer::WrittenZones),
            Read::Waiting(zone, name) => list(self.recall(|it| it.waiting(zone, name)).await, Answer::Waiting),
            Read::Key(name) => wrap(self.key(name).await, Answer::Key),
            Read::Keys(ring) => wrap(self.keys(ring).await, Answer::Keys),
            Read::KeyPolicy(name) => wrap(self.key_policy(name).await, Answer::KeyPolicy),
            Read::KeyVersions(name) => wrap(self.key_versions(name).await, Answer::KeyVersions),
            Read::KeyLocations(project) => wrap(self.key_locations(project).await, Answer::KeyLocations),
            Read::KeyUsage(name) => list(self.key_usage(name).await, Answer::KeyUsage),
            Read::ProtectedResources(name, organization) => {
                list(self.protected_resources(name, organization.as_ref()).await, Answer::ProtectedResources)
            }
            Read::Project(id) => wrap(self.project(id).await, Answer::Project),
            Read::FolderParent(folder) => wrap(self.folder_parent(folder).await, Answer::FolderParent),
            Read::Children(parent) => wrap(self.children(parent, Deleted::Hidden).await, Answer::Children),
            Read::AllChildren(parent) => list(self.children(parent, Deleted::Shown).await, Answer::AllChildren),
        }
    }

    /// Succeeds only once the write's operation is done without error.
    pub async fn write(&self, action: &Action) -> Result<(), Failure> {
        match action {
            Action::SetLabels { on, fingerprint, after, .. } => self.set_labels(on, fingerprint, after).await,
            Action::CreateSchedule { schedule, description, spec } => {
                self.create_schedule(schedule, description, spec).await
            }
            Action::PatchSchedule { schedule, after, description, .. } => {
                self.patch_schedule(schedule, after, description.as_deref()).await
            }
            Action::Attach { disk, schedule } => {
                self.change_schedules(disk, "disks.addResourcePolicies", schedule).await
            }
            Action::Detach { disk, schedule } => {
                self.change_schedules(disk, "disks.removeResourcePolicies", schedule).await
            }
            Action::Records(change) => self.change_records(&change.zone, &[change]).await,
            Action::SetRotation { key, after, .. } => self.set_rotation(key, after).await,
            Action::Grant { key, policy, .. } => self.set_key_policy(key, policy).await,
            Action::Rewrap { on, from, to } => {
                self.update_kms_key(on, (from.key != to.key).then_some(&to.key)).await?;
                // A new primary takes a while to reach Compute, and a re-wrap before then succeeds on the old version.
                self.confirm(action, on.read()).await
            }
            Action::CreateVersion { key, .. } => self.create_version(key).await,
            Action::Promote { key, to, .. } => self.promote(key, *to).await,
        }
    }

    /// Succeeds if `read` shows the action's effect.
    async fn confirm(&self, action: &Action, read: Read) -> Result<(), Failure> {
        let mut view = View::default();
        view.insert(read.clone(), self.observe(&read).await);
        match action.is_in_effect(&view) {
            Ok(true) => Ok(()),
            Ok(false) => Err(action.without_effect()),
            Err(_) => {
                let message = "the write succeeded, but its result could not be read".into();
                Err(Failure { kind: FailureKind::Unknown, message, ..action.without_effect() })
            }
        }
    }
}

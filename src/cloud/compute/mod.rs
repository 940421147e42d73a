//! Compute Engine's VMs, disks, snapshots, images, addresses and groups.

mod dependents;
mod disks;
mod fields;
mod lists;
mod loads;
mod regions;
mod wire;

use std::net::IpAddr;

pub use fields::Needs;
use futures::{StreamExt, TryStreamExt};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use wire::{FromWire, Named, Reader, in_project};

use super::{Call, Cloud, client::parse, operations::with_request_id};
use crate::model::{
    Api, Collection, ComputeRef, DependentKind, DependentRef, Failure, FailureKind, GroupRef, Groups, InstanceRef,
    KeyName, Labels, Listed, Location, ManagerRef, Memberships, Metadata, ProjectId, WritableRef,
};

#[derive(Deserialize)]
pub(super) struct Page<T> {
    #[serde(default = "Vec::new", alias = "managedInstances")]
    pub items: Vec<T>,
}

#[derive(Deserialize)]
struct Member {
    instance: Option<String>,
    /// On a managed group's entry, absent until the VM exists.
    id: Option<String>,
}

impl Cloud {
    pub(super) async fn get_compute<T: FromWire>(&self, name: &ComputeRef<T::Collection>) -> Result<T, Failure> {
        let mut reader = Reader::new(name.kind, &name.project, &self.needs);
        let mut call = Call::get(Api::Compute, name.kind.collection().get, Some(&name.project), name);
        if let Some(mask) = T::fields(name.kind).mask(&reader.selected) {
            call = call.with("fields", mask);
        }
        let body = self.send(&call).await?;
        let resource = str::from_utf8(&body).ok().and_then(|json| T::from_wire(&mut reader, &name.location, json));
        resource.ok_or_else(|| match parse::<&RawValue>(&call, &body) {
            Ok(_) => call.failure(FailureKind::NotUnderstood, "the reply was not understood"),
            Err(not_json) => not_json,
        })
    }

    pub(super) async fn referrers(&self, vm: &InstanceRef) -> Result<Vec<GroupRef>, Failure> {
        #[derive(Deserialize)]
        struct Reference {
            referrer: String,
        }
        let call = Call::get(Api::Compute, "instances.listReferrers", Some(&vm.project), format!("{vm}/referrers"));
        let group = |link: &str| link.parse().ok().or_else(|| Some(link.parse::<ManagerRef>().ok()?.group()));
        let mut groups: Vec<GroupRef> = Vec::new();
        let each = |page: Page<Reference>| {
            groups.extend(page.items.iter().filter_map(|it| group(&it.referrer)).map(|it| in_project(it, &vm.project)));
        };
        self.pages(call, each).await?;
        groups.sort();
        groups.dedup();
        Ok(groups)
    }

    /// Every group of a project with its members: what `referrers` gives, for all its VMs at once.
    pub(super) async fn memberships(&self, project: &ProjectId) -> Result<Memberships, Failure> {
        let groups: Listed<GroupRef> = self.aggregated(Groups, project).await?;
        let members = async |group: GroupRef| match self.members(&group).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Ok((group, Vec::new())),
            members => Ok((group, members?)),
        };
        let names: Vec<_> = groups.items.iter().map(|group| (**group).clone()).collect();
        let lists: Vec<_> = futures::stream::iter(names).map(members).buffered(16).boxed().try_collect().await?;
        if !groups.unreachable.is_empty() {
            let call = Call::get(
                Api::Compute,
                Groups.collection().aggregated_list,
                Some(project),
                format!("projects/{project}/aggregated/instanceGroups"),
            );
            return Err(call.failure(FailureKind::Busy, format!("{} did not answer", groups.unreachable.join(", "))));
        }
        let mut memberships = Memberships::default();
        for (group, members) in lists {
            members.into_iter().for_each(|vm| memberships.add(vm, group.clone()));
        }
        Ok(memberships)
    }

    pub(super) async fn managed(&self, manager: &ManagerRef) -> Result<Vec<InstanceRef>, Failure> {
        let (name, path) = ("instanceGroupManagers.listManagedInstances", format!("{manager}/listManagedInstances"));
        let call = Call::get(Api::Compute, name, Some(&manager.project), path).ask(None);
        self.list_members(call, &manager.project, |member| member.id.is_some()).await
    }

    pub(super) async fn members(&self, group: &GroupRef) -> Result<Vec<InstanceRef>, Failure> {
        let call = Call::get(
            Api::Compute,
            "instanceGroups.listInstances",
            Some(&group.project),
            format!("{group}/listInstances"),
        );
        self.list_members(call.ask(Some(&json!({"instanceState": "ALL"}))), &group.project, |_| true).await
    }

    async fn list_members(
        &self,
        call: Call,
        project: &ProjectId,
        exists: fn(&Member) -> bool,
    ) -> Result<Vec<InstanceRef>, Failure> {
        let mut members = Vec::new();
        let each = |page: Page<Member>| {
            let names = page.items.into_iter().filter(exists).filter_map(|member| member.instance?.parse().ok());
            members.extend(names.map(|name| in_project(name, project)));
        };
        self.pages(call, each).await?;
        Ok(members)
    }

    pub(super) async fn project_metadata(&self, project: &ProjectId) -> Result<Metadata, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Project<'a> {
            #[serde(default, borrow)]
            common_instance_metadata: wire::Items<'a>,
        }
        let call = Call::get(Api::Compute, "projects.get", Some(project), format!("projects/{project}"))
            .with("fields", "commonInstanceMetadata/items");
        let body = self.send(&call).await?;
        let items = parse::<Project<'_>>(&call, &body)?.common_instance_metadata.items;
        let read = items.iter().filter(|item| self.needs.project_metadata.contains(&item.key));
        Ok(Metadata(read.map(|item| (item.key.to_string(), item.value())).collect()))
    }

    /// An internal address can be reserved once in each network.
    pub(super) async fn reservations(
        &self,
        project: &ProjectId,
        region: &Location,
        address: &IpAddr,
    ) -> Result<Vec<DependentRef>, Failure> {
        let call =
            Call::get(Api::Compute, "addresses.list", Some(project), format!("projects/{project}/{region}/addresses"))
                .with("filter", format!("address = \"{address}\""))
                .with("fields", "items/name,nextPageToken");
        let (reader, mut names) = (Reader::new(DependentKind::Address, project, &self.needs), Vec::new());
        let each = |page: Page<Named>| names.extend(page.items.iter().filter_map(|it| reader.named(region, &it.name)));
        self.pages(call, each).await?;
        Ok(names)
    }

    pub(super) async fn set_labels(&self, on: &WritableRef, fingerprint: &str, labels: &Labels) -> Result<(), Failure> {
        let name = on.collection().set_labels;
        let body = json!({"labels": labels, "labelFingerprint": fingerprint});
        let call =
            Call::get(Api::Compute, name, Some(on.project()), format!("{on}/setLabels")).write(Method::POST, &body);
        let takes_no_id = matches!(on, WritableRef::Dependent(name) if name.location == Location::Global);
        self.operate(on.project(), if takes_no_id { call } else { with_request_id(call) }).await
    }

    /// With no key named, Compute re-wraps on the primary version of the present one.
    pub(super) async fn update_kms_key(&self, on: &WritableRef, key: Option<&KeyName>) -> Result<(), Failure> {
        let name = on.collection().update_kms_key;
        let body = key.map_or(json!({}), |key| json!({"kmsKeyName": key}));
        let call =
            Call::get(Api::Compute, name, Some(on.project()), format!("{on}/updateKmsKey")).write(Method::POST, &body);
        self.operate(on.project(), with_request_id(call)).await
    }
}

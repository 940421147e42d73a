//! Selectors, applied to observed resources.

use std::borrow::Cow;

use super::{Context, scope};
use crate::{
    config::{Facts, Kind, Resource, Selector},
    model::{
        Cluster, Collection, ComputeRef, Dependent, Disk, GroupRef, Instance, InstanceRef, Key, Labels, Location,
        Manager, Pool, ProjectId, Provenance, Raw, Read, Seen, has_gke_label, if_exists, is_named_like_gke_group,
    },
};

static NO_LABELS: Labels = Labels::new();

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Match {
    Yes,
    No,
    Failed(String),
}

/// A resource as a selector sees it.
#[derive(Clone)]
pub struct Subject<'a> {
    pub kind: Kind,
    pub name: &'a str,
    /// A pool's cluster, or a key's ring.
    pub parent: &'a str,
    pub project: &'a ProjectId,
    pub location: Location,
    pub labels: Cow<'a, Labels>,
    pub gke: bool,
    pub boot: bool,
    /// The VM whose group this is in.
    pub vm: Option<&'a Instance>,
    /// The disk whose maker this has.
    pub disk: Option<&'a Disk>,
    pub resource: Resource<'a>,
}

impl<'a> Subject<'a> {
    fn new(
        kind: Kind,
        name: &'a str,
        project: &'a ProjectId,
        location: Location,
        labels: &'a Labels,
        raw: &'a Raw,
    ) -> Self {
        let gke = matches!(kind, Kind::Cluster | Kind::NodePool) || has_gke_label(labels);
        let (labels, resource) = (Cow::Borrowed(labels), Resource::new(raw));
        Self { kind, name, parent: "", project, location, labels, gke, boot: false, vm: None, disk: None, resource }
    }

    fn compute<C: Collection>(kind: Kind, name: &'a ComputeRef<C>, labels: &'a Labels, raw: &'a Raw) -> Self {
        Self::new(kind, name.name(), &name.project, name.location.clone(), labels, raw)
    }

    pub fn vm(vm: &'a Instance) -> Self {
        Self { vm: Some(vm), ..Self::compute(Kind::Instance, &vm.name, &vm.labels, &vm.raw) }
    }

    pub fn disk(disk: &'a Disk) -> Self {
        Self { disk: Some(disk), ..Self::compute(Kind::Disk, &disk.name, &disk.labels, &disk.raw) }
    }

    pub fn dependent(dependent: &'a Dependent) -> Self {
        Self::compute(Kind::Dependent(dependent.name.kind), &dependent.name, &dependent.labels, &dependent.raw)
    }

    pub fn manager(manager: &'a Manager) -> Self {
        let gke = is_named_like_gke_group(manager.name.name());
        Self { gke, ..Self::compute(Kind::InstanceGroup, &manager.name, &NO_LABELS, &manager.raw) }
    }

    pub fn cluster(cluster: &'a Cluster) -> Self {
        let name = &cluster.name;
        Self::new(Kind::Cluster, name.name(), &name.project, name.location(), &cluster.labels, &cluster.raw)
    }

    pub fn pool(pool: &'a Pool) -> Self {
        let cluster = &pool.name.cluster;
        let (name, location) = (pool.name.name(), cluster.location());
        Self {
            parent: cluster.name(),
            ..Self::new(Kind::NodePool, name, &cluster.project, location, &pool.labels, &pool.raw)
        }
    }

    pub fn key(key: &'a Key) -> Self {
        let location = Location::Region(key.name.location().into());
        Self {
            parent: key.name.ring(),
            ..Self::new(Kind::Key, key.name.name(), &key.name.project, location, &key.labels, &key.raw)
        }
    }
}

impl<'a> Context<'a> {
    /// No selector selects everything.
    pub(super) fn test(&self, selector: Option<&Selector>, subject: &Subject<'_>) -> Seen<Match> {
        let Some(selector) = selector else { return Ok(Match::Yes) };
        self.with_facts(selector, subject, |facts| match selector.evaluate(facts) {
            Ok(true) => Match::Yes,
            Ok(false) => Match::No,
            Err(error) => Match::Failed(error),
        })
    }

    /// Calls `work` with what the selector would see of the subject.
    pub(super) fn with_facts<T>(
        &self,
        selector: &Selector,
        subject: &Subject<'_>,
        work: impl FnOnce(&Facts<'_>) -> T,
    ) -> Seen<T> {
        let group = match subject.vm {
            Some(vm) if selector.uses("group") => self.group_of(vm)?.map(GroupRef::name),
            _ => (subject.kind == Kind::InstanceGroup).then_some(subject.name),
        };
        let project_metadata =
            if selector.uses("metadata") { if_exists(self.view.metadata(subject.project))? } else { None };
        let project_labels =
            if selector.uses("project_labels") { &self.view.project(subject.project)?.labels } else { &NO_LABELS };
        let folders =
            selector.uses("folders").then(|| scope::folders_above(&self.config.scope, self.view, subject.project));
        let folders = &folders.transpose()?.unwrap_or_default();
        let needs_provenance = selector.uses("maker") || selector.uses("creator");
        let provenance = &if needs_provenance { self.provenance_of(subject)? } else { Provenance::default() };
        let Subject { kind, name, project, ref location, ref labels, gke, boot, ref resource, .. } = *subject;
        let group = group.unwrap_or_default();
        let guest = subject.vm.map(|vm| vm.guest).unwrap_or_default();
        Ok(work(&Facts {
            kind,
            name,
            project,
            location,
            labels,
            gke,
            boot,
            guest,
            group,
            provenance,
            project_metadata,
            project_labels,
            folders,
            now: self.now,
            resource,
        }))
    }

    /// Only VMs and disks have a known maker.
    pub(super) fn provenance_of(&self, subject: &Subject<'_>) -> Seen<Provenance> {
        match (subject.disk, subject.vm) {
            (Some(disk), _) => self.provenance_of_disk(disk),
            (None, Some(vm)) if subject.kind == Kind::Instance => self.provenance_of_vm(vm),
            (None, _) => Ok(Provenance::default()),
        }
    }

    /// The group that made the VM if it is still in it, and otherwise its first.
    pub(super) fn group_of(&self, vm: &Instance) -> Seen<Option<&'a GroupRef>> {
        let groups = self.view.referrers(&vm.name)?;
        Ok(groups.iter().find(|group| is_creator(group, vm)).or(groups.iter().min()))
    }

    /// The group that the VM's metadata says made it, if the VM is in that group now. That is reason enough to leave
    /// a disk alone, even while the group's manager is being deleted or made again. Failing that, it is any managed
    /// group that the VM is in: another group may have made a VM of the same name since the metadata was read.
    pub(super) fn own_group(&self, vm: &Instance) -> Seen<Option<&'a GroupRef>> {
        if vm.created_by.is_none() {
            return Ok(None);
        }
        let groups = self.view.referrers(&vm.name)?;
        if let Some(creator) = groups.iter().find(|group| is_creator(group, vm)) {
            return Ok(Some(creator));
        }
        for group in groups {
            if if_exists(self.view.manager(&group.manager()))?.is_some() {
                return Ok(Some(group));
            }
        }
        Ok(None)
    }

    /// To be a reason for a write, the group must also have a manager: metadata and unmanaged groups can be forged.
    pub(super) fn is_managed_member(&self, vm: &Instance) -> Seen<bool> {
        let Some(group) = self.own_group(vm)? else { return Ok(false) };
        Ok(is_creator(group, vm) && if_exists(self.view.manager(&group.manager()))?.is_some())
    }

    /// What a change that follows from this VM was derived from.
    pub(super) fn sources_of(&self, vm: &InstanceRef) -> impl Iterator<Item = Read> + use<> {
        let groups = Read::Referrers(vm.clone());
        std::iter::once(Read::Instance(vm.clone())).chain(self.view.peek(&groups).is_ok().then_some(groups))
    }
}

/// `created-by` has the project's number where the group has its id, so projects are not compared.
fn is_creator(group: &GroupRef, vm: &Instance) -> bool {
    vm.created_by.as_ref().is_some_and(|manager| manager.location == group.location && manager.name() == group.name())
}

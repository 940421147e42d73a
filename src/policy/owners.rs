//! Applies the table of other owners to VMs and disks: whose each is, and what that owner objects to.

use super::{
    Context,
    disks::DiskInUse,
    remedies::{compute_flags, fill},
    select::Subject,
};
use crate::model::{
    Attachment, ClusterRef, Disk, GroupRef, Instance, Labels, Owner, ProjectId, Role, Seen, ServiceDisks, if_exists,
    is_named_like_autopilot_node,
};

/// An owner, and what its remedy names.
pub struct Ownership<'a> {
    pub owner: &'static Owner,
    vm: Option<&'a Instance>,
    group: Option<&'a GroupRef>,
}

impl Ownership<'_> {
    pub fn of(owner: &'static Owner) -> Self {
        Self { owner, vm: None, group: None }
    }

    /// How to have the owner give `subject` a setting, such as "Secure Boot on".
    pub fn remedy(&self, cx: &Context<'_>, subject: &Subject<'_>, setting: &str) -> Seen<String> {
        let manager = self.group.map(|group| if_exists(cx.view.manager(&group.manager()))).transpose()?.flatten();
        let template = manager.and_then(|manager| manager.template.as_deref());
        Ok(fill(self.owner.remedy, |field| match field {
            "owner" => Some(self.owner.name.into()),
            "setting" => Some(setting.into()),
            "vm" => Some(self.vm.map_or(subject.name, |vm| vm.name.name()).into()),
            "template" => Some(template.map_or("the group's template".into(), |name| format!("the template {name}"))),
            "group" => self.group.map(|group| group.name().into()),
            "group_flags" => self.group.map(|group| compute_flags(&group.project, &group.location)),
            "name" => Some(subject.name.into()),
            _ => self.vm.map_or_else(|| subject.placeholder(field), |vm| Subject::vm(vm).placeholder(field)),
        }))
    }
}

impl<'a> Context<'a> {
    /// The service or managed group that made the VM and would make it again.
    pub(super) fn runner_of<'v>(&self, vm: &'v Instance) -> Seen<Option<Ownership<'v>>>
    where
        'a: 'v,
    {
        if let Some(owner) = Owner::service(&vm.labels) {
            return Ok(Some(Ownership { owner, vm: Some(vm), group: None }));
        }
        let member = |group| Ownership { owner: &Owner::MANAGED_GROUP, vm: Some(vm), group: Some(group) };
        Ok(self.own_group(vm)?.map(member))
    }

    /// Who makes the VM from a pattern, so that a change to the VM itself would not last.
    pub(super) fn ownership_of<'v>(&self, vm: &'v Instance) -> Seen<Option<Ownership<'v>>>
    where
        'a: 'v,
    {
        match Owner::service(&vm.labels).or_else(|| Owner::installer(&vm.labels)) {
            Some(owner) => Ok(Some(Ownership { owner, vm: Some(vm), group: None })),
            None => self.runner_of(vm),
        }
    }

    /// Whether a resource with these labels, on these VMs, belongs to an Autopilot cluster.
    pub(super) fn is_autopilots<'v>(
        &self,
        project: &ProjectId,
        vms: impl IntoIterator<Item = &'v Instance>,
        labels: &Labels,
    ) -> Seen<bool> {
        let mut name = cluster_named_in(project, labels);
        for vm in vms {
            if vm.is_gke_node() && is_named_like_autopilot_node(&vm.name) {
                return Ok(true);
            }
            name = cluster_named_in(project, &vm.labels).or(name);
        }
        let Some(name) = name else { return Ok(false) };
        Ok(self.view.clusters(project)?.items.iter().any(|it| it.name == name && it.autopilot))
    }
}

/// GKE labels its nodes and volumes with their cluster.
pub fn cluster_named_in(project: &ProjectId, labels: &Labels) -> Option<ClusterRef> {
    let (location, name) = (labels.get("goog-k8s-cluster-location")?, labels.get("goog-k8s-cluster-name")?);
    ClusterRef::new(project.clone(), location, name).ok()
}

/// Whether the disk was made with the VM, from the same pattern, or by the service that runs the VM.
fn came_with(disk: &Disk, vm: &Instance, attachment: &Attachment) -> bool {
    attachment.auto_delete
        || attachment.boot && vm.is_gke_node()
        || scratch_of(disk).is_some_and(|(service, _)| service.marks(&vm.labels))
}

/// The service that keeps a job's state on the disk, and the kind of VM with which it is thrown away.
pub(super) fn scratch_of(disk: &Disk) -> Option<(&'static Owner, &'static str)> {
    let service = Owner::service_of_disk(&disk.labels)?;
    let Role::RunsVms { vm, disks: ServiceDisks::MarkedScratch } = service.role else { return None };
    Some((service, vm))
}

impl DiskInUse<'_> {
    /// The tool that has the disk itself in its state. A disk that a cluster made only inherits the cluster's labels.
    pub fn declarer(&self) -> Option<&'static Owner> {
        let is_a_services = |&(vm, attachment): &(&Instance, &Attachment)| {
            came_with(self.disk, vm, attachment) && Owner::service(&vm.labels).is_some()
        };
        let inherits = self.disk.made_by_kubernetes || self.users.iter().any(is_a_services);
        Owner::declarer_of_disk(&self.disk.labels).filter(|_| !inherits)
    }

    /// The kind of VM with which the disk is thrown away, if it is not worth a snapshot.
    pub fn discarded_with(&self, cx: &Context<'_>) -> Seen<Option<&'static str>> {
        // A scratch disk is detached while it moves between workers.
        if let Some((_, kind)) = scratch_of(self.disk).filter(|_| self.disk.users.is_empty()) {
            return Ok(Some(kind));
        }
        for (vm, attachment) in self.users.iter().filter(|(vm, attachment)| came_with(self.disk, vm, attachment)) {
            if let Some(Role::RunsVms { vm: kind, disks }) = cx.runner_of(vm)?.map(|it| &it.owner.role)
                && (attachment.boot || *disks != ServiceDisks::MarkedUserData)
            {
                return Ok(Some(kind));
            }
        }
        Ok(None)
    }

    /// Who would have to make the disk again for it to be different.
    pub fn ownership<'s>(&'s self, cx: &Context<'s>) -> Seen<Option<Ownership<'s>>> {
        if self.disk.made_by_kubernetes {
            return Ok(Some(Ownership::of(&Owner::KUBERNETES)));
        }
        for (vm, attachment) in
            self.users.iter().filter(|(vm, attachment)| attachment.boot || came_with(self.disk, vm, attachment))
        {
            if let Some(ownership) = cx.ownership_of(vm)? {
                return Ok(Some(ownership));
            }
            if let Some(tool) = attachment.boot.then(|| cx.tool_of(vm)).transpose()?.flatten() {
                return Ok(Some(Ownership::of(tool)));
            }
        }
        Ok(cx.tool_of_disk(self)?.map(Ownership::of))
    }
}

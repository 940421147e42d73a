//! Applies the table of other owners to VMs and disks: whose each is, and what that owner objects to.

use super::{
    Context,
    disks::DiskInUse,
    recorder::Objection,
    remedies::{compute_flags, fill},
    select::Subject,
};
use crate::{
    config::Mode,
    model::{
        Attachment, ClusterRef, Disk, FindingCode, GroupRef, Instance, Labels, Owner, ProjectId, Reason, Role, Seen,
        ServiceDisks, if_exists, is_named_like_autopilot_node,
    },
};

/// What a write would change. Infrastructure as code tolerates some of these and not others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    NewLabel,
    /// A value that Steward wrote, and that is therefore in no tool's configuration.
    OwnLabel,
    ExistingLabel,
    Schedule,
    Key,
}

const ALLOW_REWRAP: &str = "Set `terraform: enforce` on the `cmek` rule; the provider ignores a key's version. Leave the \
                            key in the configuration as it is, since another key destroys and re-creates the resource.";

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
    fn runner_of<'v>(&self, vm: &'v Instance) -> Seen<Option<Ownership<'v>>>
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
    pub(super) fn maker_of<'v>(&self, vm: &'v Instance) -> Seen<Option<Ownership<'v>>>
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
fn scratch_of(disk: &Disk) -> Option<(&'static Owner, &'static str)> {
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
    pub fn maker<'s>(&'s self, cx: &Context<'s>) -> Seen<Option<Ownership<'s>>> {
        if self.disk.made_by_kubernetes {
            return Ok(Some(Ownership::of(&Owner::KUBERNETES)));
        }
        for (vm, attachment) in
            self.users.iter().filter(|(vm, attachment)| attachment.boot || came_with(self.disk, vm, attachment))
        {
            let declarer = Owner::declarer(&vm.labels).filter(|_| attachment.boot).map(Ownership::of);
            if let Some(maker) = cx.maker_of(vm)?.or(declarer) {
                return Ok(Some(maker));
            }
        }
        Ok(self.declarer().map(Ownership::of))
    }

    /// Why infrastructure as code stands in the way of a write, given the rule's `terraform` setting.
    pub fn objection(&self, cx: &Context<'_>, mode: Mode, touch: Touch) -> Seen<Option<Objection>> {
        // A disk that is a resource of its own is no part of its VM's declaration, even if the VM boots from it.
        if touch == Touch::OwnLabel && self.declarer().is_some() {
            return Ok(None);
        }
        for (vm, _) in self.users.iter().filter(|(_, attachment)| attachment.boot && mode == Mode::Report) {
            // Of a managed group, only the template is in the tool's state.
            if let Some(Owner { name: tool, role: Role::Declares(remedies), .. }) = Owner::declarer(&vm.labels)
                && !cx.is_managed_member(vm)?
            {
                let remedy = match touch {
                    Touch::NewLabel | Touch::OwnLabel | Touch::ExistingLabel => remedies.boot_labels,
                    Touch::Schedule => remedies.boot_schedule,
                    Touch::Key => ALLOW_REWRAP,
                };
                let remedy = Subject::disk(self.disk).fill(remedy);
                let risk = if touch == Touch::Key { "" } else { " and could replace" };
                let message = format!("it is the boot disk of {}, which {tool} made{risk}", vm.name.name());
                return Ok(Some(Objection::new(FindingCode::TerraformBootDisk, Reason::OtherOwner, message, remedy)));
            }
        }
        Ok(objection_of(self.declarer(), mode, touch))
    }

    /// Why the disk may not move to another key. `setting` names that key.
    pub fn objection_to_moving(&self, cx: &Context<'_>, setting: &str) -> Seen<Option<Objection>> {
        let of_a_vm = || self.users.iter().find_map(|(vm, _)| Owner::declarer(&vm.labels));
        let mut runner = None;
        for (vm, _) in &self.users {
            runner = runner.or(cx.runner_of(vm)?);
        }
        let (code, why, blocker) = match (self.declarer(), runner) {
            (None, Some(runner)) => (FindingCode::GroupMember, format!("{} runs its VM", runner.owner.name), runner),
            (declarer, _) => match declarer.or_else(of_a_vm) {
                Some(tool) => (FindingCode::TerraformResource, would_replace(tool), Ownership::of(tool)),
                None => return Ok(None),
            },
        };
        let remedy = self.maker(cx)?.unwrap_or(blocker).remedy(cx, &Subject::disk(self.disk), setting)?;
        Ok(Some(Objection::new(code, Reason::OtherOwner, format!("not migrated: {why}"), remedy)))
    }
}

fn would_replace(tool: &Owner) -> String {
    format!("on another key, {} would replace it", tool.name)
}

/// Why a snapshot may not move to another key. `setting` names that key.
pub fn objection_to_moving_snapshot(
    cx: &Context<'_>,
    snapshot: &Subject<'_>,
    setting: &str,
) -> Seen<Option<Objection>> {
    let Some(tool) = Owner::declarer(&snapshot.labels) else { return Ok(None) };
    let message = format!("not migrated: {}", would_replace(tool));
    let remedy = Ownership::of(tool).remedy(cx, snapshot, setting)?;
    Ok(Some(Objection::new(FindingCode::TerraformResource, Reason::OtherOwner, message, remedy)))
}

/// The objection to a write on a disk or snapshot that is itself in a tool's state.
pub fn objection_of(declarer: Option<&Owner>, mode: Mode, touch: Touch) -> Option<Objection> {
    let Owner { name: tool, role: Role::Declares(remedies), .. } = declarer? else { return None };
    let remedy = match touch {
        Touch::ExistingLabel => format!(
            "Change it in the resource's own `labels` in {tool}, which would put it back otherwise. Leave a label that \
             is set in a VM's boot disk block, since a change there can destroy and re-create the VM."
        ),
        Touch::Schedule if mode == Mode::Report => remedies.schedule.into(),
        Touch::Key if mode == Mode::Report => ALLOW_REWRAP.into(),
        Touch::NewLabel | Touch::OwnLabel | Touch::Schedule | Touch::Key => return None,
    };
    Some(Objection::new(FindingCode::TerraformResource, Reason::OtherOwner, format!("{tool} made it"), remedy))
}

//! Decides which VMs and disks `safe_to_write` may name. No I/O.
//!
//! The selector is tested against the VM of an attached disk, so naming a VM frees every disk that it has.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde::Serialize;

use super::{
    plan::{Kind, Plan, Resource},
    reads::{Attachment, Reads, Vm},
    selector::Name,
};
use crate::model::{DiskRef, Owner, is_number};

/// A boot disk that comes with its VM is made a moment after it.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(1);

/// A resource that passed both trials, and that the selector does not free.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    pub address: String,
    pub why: String,
}

#[derive(Default)]
pub(super) struct Clearance {
    pub names: BTreeSet<Name>,
    pub left_out: Vec<LeftOut>,
}

struct Estate<'a> {
    reads: &'a Reads,
    /// The disks that are resources of their own.
    managed: BTreeSet<DiskRef>,
    failed: BTreeSet<DiskRef>,
}

/// `passed` holds the addresses that are safe for both writes.
pub(super) fn clear(plan: &Plan, reads: &Reads, passed: &BTreeSet<&str>) -> Clearance {
    let (passing, failing): (Vec<_>, Vec<_>) = plan.resources.iter().partition(|(it, _)| passed.contains(it.as_str()));
    let estate = Estate {
        reads,
        managed: plan
            .resources
            .values()
            .filter(|it| it.kind() == Some(Kind::Disk))
            .filter_map(Resource::disk)
            .collect(),
        failed: failing.iter().filter_map(|(_, resource)| resource.disk()).collect(),
    };
    let (disks, vms): (Vec<_>, Vec<_>) = passing.into_iter().partition(|(_, it)| it.kind() == Some(Kind::Disk));
    let mut clearance = Clearance::default();
    for (address, resource) in vms {
        clearance.note(address, estate.vm(resource).map(Some));
    }
    for (address, resource) in disks {
        clearance.note(address, estate.disk(resource, &clearance.names));
    }
    clearance
}

impl Clearance {
    fn note(&mut self, address: &str, name: Result<Option<Name>, String>) {
        match name {
            Ok(name) => self.names.extend(name),
            Err(why) => self.left_out.push(LeftOut { address: address.into(), why }),
        }
    }
}

impl Estate<'_> {
    fn vm(&self, resource: &Resource) -> Result<Name, String> {
        let vm = resource.vm().and_then(|vm| self.reads.vms.get(&vm)).ok_or("Its list of disks was not read.")?;
        for attachment in &vm.disks {
            let Some(disk) = &attachment.source else { continue };
            if self.failed.contains(disk) {
                return Err(format!("Its disk {} did not pass.", disk.name()));
            }
            if !self.managed.contains(disk) && !self.came_with(resource, vm, attachment, disk) {
                return Err(format!("Its disk {} is not in this state, and may be in another.", disk.name()));
            }
        }
        Ok(Name::Vm(vm.self_link.clone()))
    }

    /// Whether Compute made the disk as a part of the VM, so that it is no resource in any state.
    fn came_with(&self, resource: &Resource, vm: &Vm, attachment: &Attachment, disk: &DiskRef) -> bool {
        if resource.disk().as_ref() == Some(disk) {
            return self.reads.disks.get(disk).is_some_and(|boot| {
                let head_start =
                    vm.creation_timestamp.zip(boot.creation_timestamp).map(|(vm, boot)| vm.duration_since(boot));
                Owner::declarer_of_disk(&boot.labels).is_none() && head_start.is_some_and(|it| it <= CLOCK_SKEW)
            });
        }
        // The provider reads no other disk. Compute names those of a template VM-1, VM-2 and so on.
        let is_numbered =
            disk.name().rsplit_once('-').is_some_and(|(stem, end)| stem == vm.self_link.name() && is_number(end));
        resource.kind() == Some(Kind::VmFromTemplate) && attachment.auto_delete && is_numbered
    }

    /// An attached disk needs no name of its own.
    fn disk(&self, resource: &Resource, named: &BTreeSet<Name>) -> Result<Option<Name>, String> {
        let disk = resource.disk().and_then(|disk| self.reads.disks.get(&disk)).ok_or("Its VMs were not read.")?;
        if self.failed.contains(&disk.self_link) {
            return Err("Another resource manages the same disk, and did not pass.".into());
        }
        match disk.users.iter().find(|&vm| !named.contains(&Name::Vm(vm.clone()))) {
            Some(vm) => Err(format!("It is attached to the VM {}, which is not named.", vm.name())),
            None => Ok(disk.users.is_empty().then(|| Name::Disk(disk.self_link.clone()))),
        }
    }
}

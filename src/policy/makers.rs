//! Who made a VM or a disk: from its labels, from its group, and from the audit entries that are on record.

use std::collections::HashSet;

use jiff::SignedDuration;

use super::{Context, disks::DiskInUse};
use crate::model::{
    Absent, Disk, DiskRef, Instance, Maker, MakerRecord, Owner, ProjectId, Provenance, RecordKind, Seen, all_seen,
    if_exists,
};

/// The kinds of record that come from entries about the resource itself.
const OWN: [RecordKind; 3] = [RecordKind::Created, RecordKind::Changed, RecordKind::Renamed];
/// Compute makes a VM's own disks within a fraction of a second of the VM.
const SAME_REQUEST: SignedDuration = SignedDuration::from_secs(2);
/// A list can be older than a resource whose entry is on record already.
const KEPT_AT_LEAST: SignedDuration = SignedDuration::from_hours(24);

impl Context<'_> {
    fn records(&self, project: &ProjectId, id: &str) -> Seen<&[MakerRecord]> {
        id.parse().map_or(Ok(&[]), |id| self.view.maker_records(project, &id).map(Vec::as_slice))
    }

    fn entries_about(&self, vm: &Instance) -> Seen<Provenance> {
        Ok(Provenance::from_records(&vm.name, self.records(&vm.name.project, &vm.id)?, &OWN))
    }

    /// The tool that has the VM in its state.
    pub(super) fn tool_of(&self, vm: &Instance) -> Seen<Option<&'static Owner>> {
        // Of a managed group, only the template is in the tool's state, and its members inherit the label.
        match Owner::declarer(&vm.labels) {
            Some(tool) if !self.is_managed_member(vm)? => Ok(Some(tool)),
            _ => Ok(Owner::of_maker(self.entries_about(vm)?.maker)),
        }
    }

    /// The tool in which to fix the VM. A finding stands even if the records cannot be read.
    pub(super) fn declarer_for_remedy(&self, vm: &Instance) -> Seen<Option<&'static Owner>> {
        if let Some(tool) = Owner::declarer(&vm.labels) {
            return Ok(Some(tool));
        }
        match self.entries_about(vm) {
            Err(Absent::Unreadable(_)) => Ok(None),
            on_record => Ok(Owner::of_maker(on_record?.maker)),
        }
    }

    pub(super) fn maker_of_vm(&self, vm: &Instance) -> Seen<Maker> {
        if let Some(tool) = self.tool_of(vm)? {
            return Ok(tool.as_maker());
        }
        let on_record = self.entries_about(vm)?.maker;
        let is_run = on_record == Maker::Group || Owner::service(&vm.labels).is_some() || self.is_managed_member(vm)?;
        Ok(if is_run { Maker::Group } else { on_record })
    }

    pub fn provenance_of_vm(&self, vm: &Instance) -> Seen<Provenance> {
        let (on_record, maker) = (self.entries_about(vm), self.maker_of_vm(vm));
        Ok(Provenance { maker: maker?, ..on_record? })
    }

    /// The tool that has the disk in its state as a resource of its own.
    pub(super) fn tool_of_disk(&self, in_use: &DiskInUse<'_>) -> Seen<Option<&'static Owner>> {
        match in_use.declarer() {
            Some(tool) => Ok(Some(tool)),
            None => Ok(Owner::of_maker(self.records_about(in_use.disk, &OWN)?.maker)),
        }
    }

    fn records_about(&self, disk: &Disk, kinds: &[RecordKind]) -> Seen<Provenance> {
        Ok(Provenance::from_records(&disk.name, self.records(&disk.name.project, &disk.id)?, kinds))
    }

    /// That of its own creation, or else of the VM that it came with, which may be gone.
    pub fn provenance_of_disk(&self, disk: &Disk) -> Seen<Provenance> {
        let (own, in_use) = (self.records_about(disk, &OWN), DiskInUse::read(self, disk)?);
        let inherited = match in_use.users.iter().find(|(vm, _)| was_made_with(disk, vm)) {
            Some((vm, _)) => self.provenance_of_vm(vm)?,
            None => self.records_about(disk, &[RecordKind::CameWithVm])?,
        };
        let (own, tool) = (own?, self.tool_of_disk(&in_use)?.map(Owner::as_maker));
        let maker = if own.maker == Maker::Unknown { inherited.maker } else { own.maker };
        Ok(Provenance { maker: tool.unwrap_or(maker), creator: own.creator.or(inherited.creator) })
    }

    /// The records by which the disks that came with a VM keep its maker and creator once they have left it.
    /// `needs_one` says which disks to consider.
    fn records_to_inherit(&self, vm: &Instance, needs_one: impl Fn(&Disk) -> bool) -> Seen<Vec<MakerRecord>> {
        let on_record = self.entries_about(vm)?;
        // A group's members come and go by the thousand, and such disks with them.
        let may_stay = vm.disks.iter().filter(|it| !(it.auto_delete && on_record.maker == Maker::Group));
        let names: Vec<&DiskRef> = may_stay.map(|it| &it.disk).filter(|it| it.project == vm.name.project).collect();
        if on_record == Provenance::default() {
            return Ok(Vec::new());
        }
        let mut records = Vec::new();
        for disk in all_seen(names.into_iter().map(|name| if_exists(self.view.disk(name))))?.into_iter().flatten() {
            if let Some(id) = disk.id.parse().ok().filter(|_| was_made_with(disk, vm) && needs_one(disk)) {
                records.push(MakerRecord::new(&disk.name, id, RecordKind::CameWithVm, self.provenance_of_vm(vm)?));
            }
        }
        Ok(records)
    }

    /// What to add to the store for a VM that has just been made.
    pub fn upkeep_of_new_vm(&self, vm: &Instance) -> Seen<MakersUpkeep> {
        Ok(MakersUpkeep { missing: self.records_to_inherit(vm, |_| true)?, gone: HashSet::new() })
    }

    /// What to add to the store, and what to delete from it, for a whole project.
    pub fn upkeep_of_project(&self, project: &ProjectId) -> Seen<MakersUpkeep> {
        let (known, mut upkeep) = (self.view.project_makers(project)?, MakersUpkeep::default());
        if known.is_empty() {
            return Ok(upkeep);
        }
        let (vms, disks) = (self.view.instances(project), self.view.disks(project));
        let (vms, disks) = (vms?, disks?);
        let has_none = |disk: &Disk| self.records(project, &disk.id).is_ok_and(<[_]>::is_empty);
        for records in vms.items.iter().map(|vm| self.records_to_inherit(vm, has_none)) {
            match records {
                Ok(records) => upkeep.missing.extend(records),
                Err(Absent::Pending | Absent::Gone | Absent::Unreadable(_)) => {}
            }
        }
        if vms.is_whole() && disks.is_whole() {
            upkeep.gone.extend(known.ids_from_before(self.now - KEPT_AT_LEAST));
            let living = vms.items.iter().map(|vm| &vm.id).chain(disks.items.iter().map(|disk| &disk.id));
            living.filter_map(|id| id.parse().ok()).for_each(|id: u64| _ = upkeep.gone.remove(&id));
        }
        Ok(upkeep)
    }
}

#[derive(Default)]
pub struct MakersUpkeep {
    pub missing: Vec<MakerRecord>,
    /// The ids of VMs and disks that no longer exist.
    pub gone: HashSet<u64>,
}

fn was_made_with(disk: &Disk, vm: &Instance) -> bool {
    disk.created.zip(vm.created).is_some_and(|(disk, vm)| disk.duration_since(vm).abs() <= SAME_REQUEST)
}

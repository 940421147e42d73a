//! VMs, and the disks that are made, attached and deleted with them.

use serde_json::{Value, json};

use super::{Kind, Name, Scope, link_to};
use crate::sim::google::{
    cloud::Cloud,
    json::{Json, digest, leaf},
    refusal::{Outcome, Refusal},
};

impl Cloud {
    pub fn create_instance(&mut self, name: &Name, id: u64, body: &Value) -> Outcome {
        if self.store.contains(name) {
            return Err(Refusal::already_exists(name));
        }
        if body.list("disks").is_empty() {
            return Err(Refusal::invalid_field("resource.disks", "", "No disks are specified."));
        }
        let mut vm = json!({
            "status": "RUNNING",
            "canIpForward": false,
            "deletionProtection": false,
            "cpuPlatform": "Intel Broadwell",
            "fingerprint": digest(&id.to_string()),
            "metadata": {"kind": "compute#metadata", "fingerprint": digest(&body["metadata"].to_string())},
            "tags": {"fingerprint": digest(&body["tags"].to_string())},
            "scheduling": {
                "automaticRestart": true, "onHostMaintenance": "MIGRATE", "preemptible": false, "provisioningModel": "STANDARD",
            },
            "shieldedInstanceConfig": {"enableSecureBoot": false, "enableVtpm": true, "enableIntegrityMonitoring": true},
        });
        vm.merge(body);
        vm.pull("params");
        let machine = body["machineType"].as_str().map_or("e2-medium", leaf);
        vm.put("machineType", link_to(&name.project, &format!("{}/machineTypes", name.scope), machine));
        for account in vm.list_mut("serviceAccounts").iter_mut().filter(|account| account["email"] == "default") {
            account
                .put("email", format!("{}-compute@developer.gserviceaccount.com", self.project_number(&name.project)));
        }
        for (index, interface) in vm.list_mut("networkInterfaces").iter_mut().enumerate() {
            *interface = self.new_interface(name, index, interface);
        }
        self.lease_addresses(&mut vm);
        vm.pull("disks");
        for disk in body.list("disks") {
            self.attach(name, &mut vm, disk)?;
        }
        self.store_new(name, id, vm)?;
        self.settle_addresses(name)
    }

    /// Deletes a VM and its auto-delete disks, for which no entry is written.
    pub fn delete_instance(&mut self, name: &Name) -> Outcome {
        let vm = self.store.remove(name)?;
        if vm["deletionProtection"] == true {
            return Err(Refusal::invalid(format!("The resource '{name}' is protected against deletion.")));
        }
        for attached in vm.list("disks") {
            let Some(disk) = self.release(name, attached)? else { continue };
            if attached["autoDelete"] == true && self.store.get(&disk)?["users"].is_null() {
                self.store.remove(&disk)?;
            }
        }
        self.settle_addresses(name)
    }

    pub fn set_status(&mut self, name: &Name, status: &str) -> Outcome {
        let mut vm = self.store.get(name)?;
        vm.put("status", status);
        self.lease_addresses(&mut vm);
        self.store.edit(name, |stored| *stored = vm)
    }

    /// The id, the disks and their names stay.
    pub(super) fn rename_instance(&mut self, name: &Name, body: &Value) -> Outcome {
        let renamed = name.sibling(Kind::Instance, body.text("name"));
        renamed.validate()?;
        let groups: Vec<Name> = self.store.tied(name).cloned().collect();
        let mut vm = self.store.remove(name)?;
        if vm["status"] != "TERMINATED" {
            return Err(Refusal::invalid(format!("The instance '{name}' must be stopped to be renamed.")));
        }
        for disk in vm.list("disks").iter().filter_map(|attached| Name::parse(attached.text("source"))) {
            self.store.edit(&disk, |disk| {
                disk.retain("users", |user| *user != name.link());
                disk.push("users", renamed.link());
            })?;
        }
        vm.put("name", &*renamed.name);
        vm.put("selfLink", renamed.link());
        groups.iter().for_each(|group| self.store.tie(group, &renamed, true));
        self.store.insert(&renamed, &vm)?;
        self.settle_addresses(name)?;
        self.settle_addresses(&renamed)
    }

    pub(super) fn attach_disk(&mut self, name: &Name, body: &Value) -> Outcome {
        let mut vm = self.store.get(name)?;
        self.attach(name, &mut vm, body)?;
        self.store.edit(name, |stored| *stored = vm)
    }

    pub(super) fn detach_disk(&mut self, name: &Name, body: &Value) -> Outcome {
        let (vm, device) = (self.store.get(name)?, body.text("deviceName"));
        let invalid = |why| Refusal::invalid_field("deviceName", device, why);
        let attached = vm.list("disks").iter().find(|attached| attached["deviceName"] == device);
        let attached = attached.ok_or_else(|| invalid("No attached disk has that device name."))?;
        if attached["boot"] == true && vm["status"] != "TERMINATED" {
            return Err(invalid("The instance must be stopped to detach its boot disk."));
        }
        self.release(name, attached)?;
        self.store.edit(name, |vm| vm.retain("disks", |other| other != attached))
    }

    /// Adds an `AttachedDisk` of a request to `vm`, making the disk first if it has no `source`.
    fn attach(&mut self, name: &Name, vm: &mut Value, asked: &Value) -> Outcome {
        let others = vm.list("disks");
        let index = (0..=others.len()).find(|index| others.iter().all(|other| other["index"] != *index)).unwrap_or(0);
        let scratch = asked["type"] == "SCRATCH";
        let default_device = format!("{}-{index}", if scratch { "local-ssd" } else { "persistent-disk" });
        let device = asked["deviceName"].as_str().unwrap_or(&default_device);
        if others.iter().any(|other| other["deviceName"] == device) {
            return Err(Refusal::invalid_field("deviceName", device, "The instance already has that device."));
        }
        let mut attached = json!({
            "kind": "compute#attachedDisk",
            "index": index,
            "deviceName": device,
            "type": if scratch { "SCRATCH" } else { "PERSISTENT" },
            "interface": asked["interface"].as_str().unwrap_or(if scratch { "NVME" } else { "SCSI" }),
            "mode": asked["mode"].as_str().unwrap_or("READ_WRITE"),
            "boot": asked["boot"] == true,
            "autoDelete": scratch || asked["autoDelete"] == true,
            "diskSizeGb": "375",
        });
        if !scratch {
            let source = match asked["source"].as_str() {
                // A template names an existing disk by its short name.
                Some(source) if !source.contains('/') => name.sibling(Kind::Disk, source),
                Some(source) => self.reference(&name.project, Kind::Disk, source)?,
                None => self.initialize_disk(name, index, asked)?,
            };
            let disk = self.store.get(&source)?;
            check_attachable(name, &source, &disk, &attached)?;
            attached.put("source", source.link());
            attached.put("diskSizeGb", disk["sizeGb"].clone());
            attached.put("diskEncryptionKey", disk["diskEncryptionKey"].clone());
            // Every image that is simulated boots by UEFI.
            let is_from_image = disk["sourceImage"].is_string();
            attached.put("guestOsFeatures", is_from_image.then(|| json!([{"type": "UEFI_COMPATIBLE"}])));
            attached.put("shieldedInstanceInitialState", asked["shieldedInstanceInitialState"].clone());
            let now = self.compute_time();
            self.store.edit(&source, |disk| {
                disk.push("users", name.link());
                disk.put("lastAttachTimestamp", now);
            })?;
        }
        vm.push("disks", attached);
        Ok(())
    }

    /// Makes a disk from `initializeParams`. It takes none of the VM's labels, and no entry is written for it.
    fn initialize_disk(&mut self, vm: &Name, index: usize, asked: &Value) -> Outcome<Name> {
        let mut disk = asked["initializeParams"].clone();
        let default_name = if index == 0 { vm.name.to_string() } else { format!("{}-{index}", vm.name) };
        let scope = if disk.list("replicaZones").is_empty() { vm.scope.clone() } else { vm.scope.regional() };
        let name = Name::new(Kind::Disk, &vm.project, scope, disk.pull("diskName").as_str().unwrap_or(&default_name));
        for (from, to) in [("diskSizeGb", "sizeGb"), ("diskType", "type")] {
            let value = disk.pull(from);
            disk.put(to, value);
        }
        disk.pull("onUpdateAction");
        disk.pull("resourceManagerTags");
        disk.put("diskEncryptionKey", asked["diskEncryptionKey"].clone());
        let home = format!("{}/resourcePolicies", vm.scope.regional());
        let schedules: Vec<String> =
            disk.texts("resourcePolicies").map(|policy| link_to(&vm.project, &home, policy)).collect();
        disk.put("resourcePolicies", schedules);
        let id = self.new_id();
        self.create_disk(&name, id, &disk)?;
        Ok(name)
    }

    /// Takes a VM off its disk's users. A local SSD has no disk.
    fn release(&mut self, vm: &Name, attached: &Value) -> Outcome<Option<Name>> {
        let Some(name) = Name::parse(attached.text("source")) else { return Ok(None) };
        let now = self.compute_time();
        self.store.edit(&name, |disk| {
            disk.retain("users", |user| *user != vm.link());
            disk.put("lastDetachTimestamp", now);
        })?;
        Ok(Some(name))
    }
}

fn check_attachable(vm: &Name, name: &Name, disk: &Value, attached: &Value) -> Outcome {
    let in_reach = match name.scope {
        Scope::Zone(_) => name.scope == vm.scope,
        _ => disk.texts("replicaZones").any(|zone| leaf(zone) == vm.scope.location()),
    };
    if !in_reach || name.project != vm.project {
        return Err(Refusal::invalid_field("source", name, "The disk must be in the instance's project and zone."));
    }
    let shareable = attached["mode"] == "READ_ONLY" || disk.text("accessMode").ends_with("_MANY");
    match disk.texts("users").find(|user| !shareable || *user == vm.link()) {
        Some(user) => Err(Refusal::in_use(name, user)),
        None => Ok(()),
    }
}

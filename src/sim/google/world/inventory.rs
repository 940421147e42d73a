//! A world taken from what `gcloud compute instances list` and `disks list` print as JSON.

use serde_json::{Value, json};

use super::file::{ProjectSpec, World};
use crate::sim::google::{
    Error,
    cloud::Cloud,
    compute::{Kind, Name, fingerprint},
    json::{Json, integer},
    refusal::Outcome,
};

impl World {
    /// Adds VMs, disks, snapshots, images, addresses or resource policies. Their projects are made as needed.
    pub fn add_inventory(&mut self, resources: Vec<Value>) -> Result<(), Error> {
        if let Some(other) = resources.iter().find(|resource| name_of(resource).is_none()) {
            let problem = "is no selfLink of a VM, disk, snapshot, image, address or resource policy";
            return Err(Error::Parse(format!("{} {problem}", other["selfLink"])));
        }
        self.inventory.extend(resources);
        Ok(())
    }
}

fn name_of(resource: &Value) -> Option<Name> {
    let name = Name::parse(resource.text("selfLink"))?;
    (name.kind.spec().has_labels || name.kind == Kind::Schedule).then_some(name)
}

impl Cloud {
    pub(super) fn load_inventory(&mut self, resources: Vec<Value>) -> Outcome {
        let mut vms = Vec::new();
        for mut resource in resources {
            let Some(name) = name_of(&resource) else { continue };
            if self.hierarchy.project(&name.project).is_none() {
                self.add_projects(&[ProjectSpec { id: name.project.to_string(), ..ProjectSpec::default() }])?;
            }
            let id = integer(&resource["id"]).unwrap_or_else(|| self.new_id());
            resource.put("id", id.to_string());
            if name.kind != Kind::Schedule {
                resource.put("labelFingerprint", fingerprint(&resource["labels"]));
            }
            self.store.insert(&name, &resource)?;
            match name.kind {
                Kind::Instance => vms.push(name),
                Kind::Disk => resource.texts("resourcePolicies").filter_map(Name::parse).for_each(|schedule| {
                    self.store.tie(&name, &schedule, true);
                }),
                _ => {}
            }
        }
        for name in vms {
            let vm = self.store.get(&name)?;
            self.infer_disks(&name, &vm)?;
            self.infer_group(&name, &vm)?;
        }
        Ok(())
    }

    /// A list of VMs alone still says which disks there are, though not how they are labelled.
    fn infer_disks(&mut self, name: &Name, vm: &Value) -> Outcome {
        for attached in vm.list("disks") {
            let Some(disk) = Name::parse(attached.text("source")) else { continue };
            if !self.store.contains(&disk) {
                let resource = json!({
                    "status": "READY", "sizeGb": attached["diskSizeGb"], "diskEncryptionKey": attached["diskEncryptionKey"],
                });
                let id = self.new_id();
                self.store_new(&disk, id, resource.compact())?;
            }
            self.store.edit(&disk, |disk| {
                if !disk.texts("users").any(|user| user == name.link()) {
                    disk.push("users", name.link());
                }
            })?;
        }
        Ok(())
    }

    /// `created-by` is all that an inventory has, so an abandoned VM is taken for a member.
    fn infer_group(&mut self, name: &Name, vm: &Value) -> Outcome {
        let created_by = vm["metadata"].list("items").iter().find(|item| item["key"] == "created-by");
        let manager =
            created_by.and_then(|item| Name::parse(item.text("value"))).filter(|name| name.kind == Kind::Manager);
        let Some(manager) = manager.map(|manager| Name { project: name.project.clone(), ..manager }) else {
            return Ok(());
        };
        let group = manager.sibling(Kind::Group, &manager.name);
        if !self.store.contains(&manager) {
            let (manager_id, group_id) = (self.new_id(), self.new_id());
            self.store_new(
                &manager,
                manager_id,
                json!({"instanceGroup": group.link(), "baseInstanceName": &*manager.name}),
            )?;
            self.create_group(&group, group_id, &json!({}))?;
        }
        self.store.tie(&group, name, true);
        let size = self.store.tie_count(&group);
        self.store.edit(&manager, |manager| manager.put("targetSize", size))
    }
}

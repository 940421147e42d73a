//! Templates and instance groups. A managed group is a manager, and an instance group of the same name.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Kind, Name, Scope, labels, link_to};
use crate::sim::google::{
    audit::Actor,
    cloud::Cloud,
    json::{Json, digest, integer, leaf},
    paging::Pager,
    refusal::{Outcome, Refusal, Reply},
    request::Request,
};

const MAX_SIZE: u64 = 4000;

impl Cloud {
    pub fn create_template(&mut self, name: &Name, id: u64, body: &Value) -> Outcome {
        labels::replace(&mut Value::Null, body["properties"]["labels"].clone())?;
        let mut properties = body["properties"].clone();
        for (index, disk) in properties.list_mut("disks").iter_mut().enumerate() {
            disk.put("index", index);
            disk.put_default("deviceName", format!("persistent-disk-{index}"));
            disk.put_default("type", "PERSISTENT");
            disk.put_default("mode", "READ_WRITE");
        }
        for (index, interface) in properties.list_mut("networkInterfaces").iter_mut().enumerate() {
            interface.put("name", format!("nic{index}"));
            let network =
                interface["network"].as_str().map(|network| link_to(&name.project, "global/networks", network));
            interface.put("network", network);
        }
        let mut template = body.clone();
        template.put("properties", properties);
        self.store_new(name, id, template)
    }

    pub fn template_properties(&self, project: &str, template: &str) -> Outcome<Value> {
        Ok(self.store.get(&self.reference(project, Kind::Template, template)?)?.pull("properties"))
    }

    pub fn create_group(&mut self, name: &Name, id: u64, body: &Value) -> Outcome {
        self.store_new(name, id, body.clone())
    }

    /// A group, with its present size.
    pub(super) fn group(&self, name: &Name) -> Outcome<Value> {
        let mut group = self.store.get(name)?;
        group.put("size", self.store.tie_count(name));
        Ok(group)
    }

    pub fn create_manager(&mut self, name: &Name, id: u64, body: &Value) -> Outcome {
        let first_version = body.list("versions").first().unwrap_or(body);
        let template = self.reference(&name.project, Kind::Template, first_version.text("instanceTemplate"))?;
        self.store.text(&template)?;
        let mut manager = json!({
            "baseInstanceName": &*name.name,
            "listManagedInstancesResults": "PAGELESS",
            "fingerprint": digest(&id.to_string()),
            "status": {"isStable": true, "versionTarget": {"isReached": true}, "allInstancesConfig": {"effective": true}},
        });
        manager.merge(body);
        manager.put_default("versions", json!([{"instanceTemplate": template.link()}]));
        manager.put("instanceTemplate", template.link());
        manager.put("instanceGroup", group_of(name).link());
        if matches!(name.scope, Scope::Region(_)) && body["distributionPolicy"].list("zones").is_empty() {
            let zones: Value =
                name.scope.zones().iter().map(|zone| json!({"zone": zone.link(&name.project)})).collect();
            manager.merge(&json!({"distributionPolicy": {"zones": zones}}));
        }
        self.store_new(name, id, manager.compact())?;
        let group_id = self.new_id();
        self.create_group(
            &group_of(name),
            group_id,
            &json!({"description": "This group is controlled by its manager."}),
        )?;
        self.resize_manager(name, &json!({"size": integer(&body["targetSize"]).unwrap_or(0)}))
    }

    pub fn delete_manager(&mut self, name: &Name) -> Outcome {
        self.resize_manager(name, &json!({"size": 0}))?;
        self.store.remove(&group_of(name))?;
        self.store.remove(name).map(drop)
    }

    pub(super) fn resize_manager(&mut self, name: &Name, body: &Value) -> Outcome {
        let size = integer(&body["size"]).filter(|size| *size <= MAX_SIZE);
        let size = size.ok_or_else(|| Refusal::invalid_field("size", &body["size"], "It must be from 0 to 4000."))?;
        self.store.edit(name, |manager| manager.put("targetSize", size))?;
        let mut members: Vec<Name> = self.store.tied(&group_of(name)).cloned().collect();
        members.sort_by(|one, other| one.name.cmp(&other.name));
        for vm in members.iter().skip(size as usize) {
            self.delete_member(vm)?;
        }
        self.missing_members(name)?.iter().try_for_each(|vm| self.create_member(name, vm))
    }

    pub fn create_member(&mut self, manager: &Name, vm: &Name) -> Outcome {
        let settings = self.store.get(manager)?;
        let mut body = self.template_properties(&manager.project, settings.text("instanceTemplate"))?;
        body.merge(
            &json!({"labels": settings["allInstancesConfig"]["properties"].get("labels").unwrap_or(&json!({}))}),
        );
        let number = self.project_number(&manager.project).to_string();
        let created_by = Name { project: number.into(), ..manager.clone() };
        let mut metadata = body.pull("metadata");
        metadata.push("items", json!({"key": "instance-template", "value": settings["instanceTemplate"]}));
        metadata.push("items", json!({"key": "created-by", "value": created_by.to_string()}));
        body.put("metadata", metadata);
        let id = self.new_id();
        self.create_instance(vm, id, &body)?;
        self.store.tie(&group_of(manager), vm, true);
        self.audit_vm(Actor::Group, vm, id, "insert");
        Ok(())
    }

    pub fn delete_member(&mut self, vm: &Name) -> Outcome {
        let id = self.store.id(vm).unwrap_or_default();
        self.delete_instance(vm)?;
        self.audit_vm(Actor::Group, vm, id, "delete");
        Ok(())
    }

    /// The manager of which a VM is a live member.
    pub fn manager_of(&self, vm: &Name) -> Option<Name> {
        self.store
            .tied(vm)
            .map(|group| group.sibling(Kind::Manager, &group.name))
            .find(|manager| self.store.contains(manager))
    }

    /// The VM keeps its `created-by` metadata.
    pub(super) fn abandon_instances(&mut self, name: &Name, body: &Value) -> Outcome {
        for reference in body.texts("instances") {
            let vm = self.reference(&name.project, Kind::Instance, reference)?;
            if self.manager_of(&vm).as_ref() != Some(name) {
                return Err(Refusal::invalid_field("instances", vm, "It is not a member of the group."));
            }
            self.store.tie(&group_of(name), &vm, false);
            self.store.edit(name, |m| m.put("targetSize", integer(&m["targetSize"]).unwrap_or(0).saturating_sub(1)))?;
        }
        Ok(())
    }

    pub fn add_instances(&mut self, name: &Name, body: &Value) -> Outcome {
        if self.store.contains(&name.sibling(Kind::Manager, &name.name)) {
            return Err(Refusal::invalid(format!("The group '{name}' is managed.")));
        }
        for entry in body.list("instances") {
            let vm = self.reference(&name.project, Kind::Instance, entry.text("instance"))?;
            self.store.text(&vm)?;
            if vm.sibling(Kind::Group, &name.name) != *name {
                return Err(Refusal::invalid_field("instances", vm, "It must be in the group's project and zone."));
            }
            self.store.tie(name, &vm, true);
        }
        Ok(())
    }

    /// The referrer is the instance group, also for a member of a managed one.
    pub(super) fn list_referrers(&self, request: &Request, vm: &Name) -> Reply {
        self.store.text(vm)?;
        let (page, token) = self.member_pager(request)?.cut(self.store.tied(vm), |group| group.to_string());
        let describe = |group: &Name| json!({"kind": "compute#reference", "referenceType": "MEMBER_OF", "referrer": group.link(), "target": vm.link()});
        let items: Value = page.into_iter().map(describe).collect();
        Ok(json!({"kind": "compute#instanceListReferrers", "items": items, "nextPageToken": token})
            .compact()
            .to_string())
    }

    /// A member that is yet to be made is listed too, without an id or a status.
    pub(super) fn list_managed_instances(&self, request: &Request, name: &Name) -> Reply {
        let (manager, pager) = (self.store.get(name)?, self.member_pager(request)?);
        let mut members = self.missing_members(name)?;
        members.extend(self.store.tied(&group_of(name)).cloned());
        members.sort();
        let (page, token) = match manager.text("listManagedInstancesResults") {
            "PAGINATED" => pager.cut(members.into_iter(), Name::to_string),
            _ => (members, None),
        };
        let describe = |member: &Name| {
            let vm = self.store.get(member).unwrap_or_default();
            let entry = json!({
                "instance": member.link(),
                "name": &*member.name,
                "id": vm["id"],
                "instanceStatus": vm["status"],
                "currentAction": if vm.is_null() { "CREATING" } else { "NONE" },
                "version": json!({"instanceTemplate": manager["instanceTemplate"]}).compact(),
            });
            entry.compact()
        };
        let entries: Value = page.iter().map(describe).collect();
        Ok(json!({"managedInstances": entries, "nextPageToken": token}).compact().to_string())
    }

    pub(super) fn list_group_instances(&self, request: &Request, name: &Name) -> Reply {
        self.store.text(name)?;
        let status = |vm: &Name| self.store.get(vm).unwrap_or_default().pull("status");
        let members =
            self.store.tied(name).filter(|vm| request.body["instanceState"] != "RUNNING" || status(vm) == "RUNNING");
        let (page, token) = self.member_pager(request)?.cut(members, |vm| vm.to_string());
        let items: Value = page.into_iter().map(|vm| json!({"instance": vm.link(), "status": status(vm)})).collect();
        let kind = match name.scope {
            Scope::Zone(_) => "compute#instanceGroupsListInstances",
            _ => "compute#regionInstanceGroupsListInstances",
        };
        Ok(json!({"kind": kind, "items": items, "nextPageToken": token}).compact().to_string())
    }

    fn member_pager(&self, request: &Request) -> Outcome<Pager> {
        if request.parameter("filter").or(request.parameter("orderBy")).is_some() {
            return Err(request.bad("The simulator does not filter or order this list."));
        }
        self.pager(request)
    }

    /// The VMs that would bring a group up to its target size: `BASE-0001` and on, spread over its zones.
    fn missing_members(&self, name: &Name) -> Outcome<Vec<Name>> {
        let manager = self.store.get(name)?;
        let listed = manager["distributionPolicy"].list("zones").iter().map(|zone| Scope::at(leaf(zone.text("zone"))));
        let mut zones = listed.collect::<Outcome<Vec<_>>>()?;
        if zones.is_empty() {
            zones = name.scope.zones();
        }
        let members: BTreeSet<&str> = self.store.tied(&group_of(name)).map(|vm| &*vm.name).collect();
        let wanted = integer(&manager["targetSize"]).unwrap_or(0).min(MAX_SIZE) as usize;
        let candidates = zones.into_iter().cycle().zip(1..).map(|(zone, number)| {
            Name::new(Kind::Instance, &name.project, zone, &format!("{}-{number:04}", manager.text("baseInstanceName")))
        });
        let free = candidates.filter(|vm| !members.contains(&*vm.name) && !self.store.contains(vm));
        Ok(free.take(wanted.saturating_sub(members.len())).collect())
    }
}

fn group_of(manager: &Name) -> Name {
    manager.sibling(Kind::Group, &manager.name)
}

//! Reserved addresses. One is in use while a VM of its project and region has it on an interface.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::{Kind, Name, Scope};
use crate::sim::google::{
    cloud::Cloud,
    json::{self, Json},
    refusal::{Outcome, Refusal},
};

/// 100.64.0.0/10, which no ephemeral address comes from.
const FIRST_RESERVED: Ipv4Addr = Ipv4Addr::new(100, 64, 0, 0);

impl Cloud {
    pub fn create_address(&mut self, name: &Name, id: u64, body: &Value) -> Outcome {
        let mut address = body.clone();
        self.addresses += 1;
        address.put_default("address", Ipv4Addr::from_bits(FIRST_RESERVED.to_bits() + self.addresses).to_string());
        address.put_default("addressType", "EXTERNAL");
        address.put_default("networkTier", "PREMIUM");
        address.put_default("description", "");
        // Only an address that was asked for by its number can be one that a VM has already.
        let user = body["address"].as_str().and_then(|number| self.vm_at(name, number));
        set_user(&mut address, user.as_ref());
        self.store_new(name, id, address)
    }

    pub(super) fn delete_address(&mut self, name: &Name) -> Outcome {
        match self.store.get(name)?.texts("users").next() {
            Some(user) => Err(Refusal::in_use(name, user)),
            None => self.store.remove(name).map(drop),
        }
    }

    /// Brings the reserved addresses in line with a VM that has just been made, changed or deleted.
    pub fn settle_addresses(&mut self, name: &Name) -> Outcome {
        let region = name.scope.regional();
        let in_region = self.store.after(Name::new(Kind::Address, &name.project, region.clone(), ""));
        let reserved: Vec<_> = (in_region.take_while(|(address, _)| address.scope == region))
            .map(|(address, text)| (address.clone(), json::parse(text)))
            .collect();
        if reserved.is_empty() {
            return Ok(());
        }
        let vm = self.store.get(name).unwrap_or_default();
        for (address, resource) in reserved {
            let is_used = has_address(&vm, resource.text("address"));
            if is_used != resource.texts("users").any(|user| user == name.link()) {
                self.store.edit(&address, |resource| set_user(resource, is_used.then_some(name)))?;
            }
        }
        Ok(())
    }

    fn vm_at(&self, address: &Name, number: &str) -> Option<Name> {
        let mut vms = self.store.after(Name::new(Kind::Instance, &address.project, Scope::Global, ""));
        let has_it = |(vm, text): &(&Name, &str)| {
            vm.scope.regional() == address.scope && text.contains(number) && has_address(&json::parse(text), number)
        };
        vms.find(has_it).map(|(vm, _)| vm.clone())
    }
}

fn has_address(vm: &Value, number: &str) -> bool {
    let has_it = |interface: &Value| {
        interface["networkIP"] == number || interface.list("accessConfigs").iter().any(|it| it["natIP"] == number)
    };
    vm.list("networkInterfaces").iter().any(has_it)
}

fn set_user(address: &mut Value, vm: Option<&Name>) {
    address.put("status", if vm.is_some() { "IN_USE" } else { "RESERVED" });
    address.put("users", json!(vm.map(|vm| [vm.link()])));
}

//! Network interfaces, and the addresses that they get and lose.

use std::net::{Ipv4Addr, Ipv6Addr};

use serde_json::{Value, json};

use super::{Name, link_to};
use crate::sim::google::{
    cloud::Cloud,
    json::{Json, leaf},
};

const FIRST_INTERNAL: Ipv4Addr = Ipv4Addr::new(10, 128, 0, 1);
/// Ephemeral external addresses come from 198.18.0.0/15, which is set aside for tests. Any other counts as reserved.
const EPHEMERAL: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);
const EPHEMERAL_HOSTS: u32 = (1 << 17) - 1;

impl Cloud {
    /// Completes an interface of an insert request.
    pub(super) fn new_interface(&mut self, vm: &Name, index: usize, asked: &Value) -> Value {
        let mut interface = asked.clone();
        let subnets = format!("{}/subnetworks", vm.scope.regional());
        let subnet = asked["subnetwork"].as_str().map(|subnet| link_to(&vm.project, &subnets, subnet));
        // Networks are in auto mode: a subnet has its network's name.
        let network = match (asked["network"].as_str(), &subnet) {
            (None, Some(subnet)) => link_to(project_of(subnet), "global/networks", leaf(subnet)),
            (network, _) => link_to(&vm.project, "global/networks", network.unwrap_or("default")),
        };
        interface.put("subnetwork", subnet.unwrap_or_else(|| link_to(project_of(&network), &subnets, leaf(&network))));
        interface.put("network", network);
        interface.put("kind", "compute#networkInterface");
        interface.put("name", format!("nic{index}"));
        interface.put_default("stackType", "IPV4_ONLY");

        self.addresses += 1;
        let (high, low) = ((self.addresses >> 16) as u16, self.addresses as u16);
        if interface["stackType"] != "IPV6_ONLY" {
            interface
                .put_default("networkIP", Ipv4Addr::from_bits(FIRST_INTERNAL.to_bits() + self.addresses).to_string());
        }
        // Compute does not shorten IPv6 addresses.
        if interface["stackType"] != "IPV4_ONLY" && interface.list("ipv6AccessConfigs").is_empty() {
            interface.put_default("ipv6Address", unshortened(Ipv6Addr::new(0xfd20, 0, 0, 0, high, low, 0, 0)));
            interface.put("ipv6AccessType", "INTERNAL");
        }
        for config in interface.list_mut("ipv6AccessConfigs") {
            config.put_default("externalIpv6", unshortened(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, high, low, 0, 0)));
            config
                .merge(&json!({"kind": "compute#accessConfig", "type": "DIRECT_IPV6", "externalIpv6PrefixLength": 96}));
        }
        for config in interface.list_mut("accessConfigs") {
            config.merge(&json!({"kind": "compute#accessConfig", "type": "ONE_TO_ONE_NAT"}));
            config.put_default("name", "external-nat");
            config.put_default("networkTier", "PREMIUM");
        }
        interface.compact()
    }

    /// Gives a running VM the external addresses that it lacks, and takes the ephemeral ones from a stopped one.
    pub fn lease_addresses(&mut self, vm: &mut Value) {
        let stopped = matches!(vm.text("status"), "TERMINATED" | "SUSPENDED");
        for config in
            vm.list_mut("networkInterfaces").iter_mut().flat_map(|interface| interface.list_mut("accessConfigs"))
        {
            let address = config.text("natIP").parse::<Ipv4Addr>().ok();
            if stopped && address.is_some_and(|address| address.to_bits() & !EPHEMERAL_HOSTS == EPHEMERAL.to_bits()) {
                config.pull("natIP");
            } else if !stopped && address.is_none() {
                self.addresses += 1;
                config.put(
                    "natIP",
                    Ipv4Addr::from_bits(EPHEMERAL.to_bits() | (self.addresses & EPHEMERAL_HOSTS)).to_string(),
                );
            }
        }
    }
}

fn project_of(link: &str) -> &str {
    link.split_once("projects/").and_then(|(_, path)| path.split('/').next()).unwrap_or_default()
}

fn unshortened(address: Ipv6Addr) -> String {
    address.segments().map(|segment| format!("{segment:x}")).join(":")
}

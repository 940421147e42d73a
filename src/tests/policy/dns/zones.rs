//! A zone for each project.

use serde_json::json;

use super::WEB;
use crate::tests::rig::{Rig, column, world};

const OWN_ZONES: &str = "dns: [{name: own, zone: 'projects/{project}/managedZones/internal', hostname: '{name}'}]\n";

#[tokio::test]
async fn each_project_has_its_own_zone_and_one_that_needs_none_is_no_finding() {
    let zone = |id: &str| format!("dns_zones: [{{name: internal, dns_name: {id}.example.}}]");
    let world = format!(
        "projects:
  - {{id: shop, {}, {WEB}}}
  - {{id: bank, {}, {WEB}}}
  - {{id: zoneless, vms: [{{name: vm, count: 3}}]}}
  - {{id: switched-off, disabled_apis: [dns], vms: [{{name: vm}}]}}
  - {{id: empty, disabled_apis: [dns]}}",
        zone("shop"),
        zone("bank")
    );
    let rig = Rig::new(&world, OWN_ZONES).await;
    let answer = rig.sweep().await;
    assert_eq!((&answer["outcome"], &answer["projects"]["swept"]), (&json!("done"), &json!(5)), "{answer:#}");
    assert_eq!(rig.records(), ["web.bank.example. A 10.0.0.7", "web.shop.example. A 10.0.0.7"]);
    let missing = ["switched-off", "zoneless"].map(|id| format!("projects/{id}/managedZones/internal"));
    assert_eq!(column(&answer["findings"], "resource"), missing);

    rig.play("delete_vm: shop/web").await;
    assert_eq!(rig.records(), ["web.bank.example. A 10.0.0.7"]);
    rig.entry("delete_vm: bank/web");
    assert_eq!(rig.command(json!({"command": "prune-dns"})).await.1["outcome"], "done");
    assert_eq!(rig.records_of(&["A", "TXT"]), [""; 0]);
}

#[tokio::test]
async fn a_deleted_projects_records_leave_its_zone_in_the_hub() {
    let world = world(WEB).replace("name: corp,", "name: shop-vms,");
    let rules = OWN_ZONES.replace("{project}/managedZones/internal", "net-hub/managedZones/{project}-vms");
    let rig = Rig::new(&world, &rules).await;
    rig.sweep().await;
    assert_eq!(rig.records(), ["web.corp.example. A 10.0.0.7"]);
    rig.play("delete_project: shop").await;
    assert_eq!(rig.records_of(&["A", "TXT"]), [""; 0]);
}

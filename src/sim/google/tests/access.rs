//! What is refused to whom, and in which words.

use serde_json::{Value, json};

use super::{DNS, KEY, ZONE, first_labels, reason, shop, shop_with, world};
use crate::sim::google::json::Json;

const CLUSTERS: &str = "/v1/projects/shop/locations/-/clusters";

/// The reason and the metadata of a refusal's `ErrorInfo`.
fn error_info(reply: &Value) -> (&str, &Value) {
    let info = reply["error"].list("details").iter().find(|detail| detail.text("@type").ends_with(".ErrorInfo"));
    info.map(|info| (info.text("reason"), &info["metadata"])).unwrap_or_else(|| panic!("no ErrorInfo in {reply}"))
}

#[tokio::test(start_paused = true)]
async fn a_project_without_billing_is_refused_by_every_api_but_resource_manager() {
    let sim = shop("billing_disabled: true, vms: [{name: web}]");
    let vm = format!("{ZONE}/instances/web");
    for path in [&vm, DNS, KEY, CLUSTERS] {
        let (status, reply) = sim.read(path).await;
        let (why, metadata) = error_info(&reply);
        assert_eq!((status, why, metadata.text("consumer")), (403, "BILLING_DISABLED", "projects/42"), "{path}");
    }
    assert_eq!(sim.read("/v3/projects/shop").await.0, 200);
    sim.play("set_project_access: {project: shop}");
    assert_eq!(sim.read(&vm).await.0, 200);
    sim.play("set_project_access: {project: shop, billing_disabled: true}");
    assert_eq!(sim.read(&vm).await.0, 403);
}

#[tokio::test(start_paused = true)]
async fn gke_names_the_project_in_which_it_is_disabled() {
    for (sim, number) in [(shop("disabled_apis: [gke]"), 42), (shop_with("gke_disabled_in_caller: 7", ""), 7)] {
        let (status, reply) = sim.read(CLUSTERS).await;
        let metadata = json!({"consumer": format!("projects/{number}"), "service": "container.googleapis.com"});
        assert_eq!((status, error_info(&reply)), (403, ("SERVICE_DISABLED", &metadata)));
        assert!(reply["error"].text("message").contains(&format!("has not been used in project {number} ")));
        assert_eq!(sim.read(&format!("{ZONE}/instances")).await.0, 200);
    }
}

#[tokio::test(start_paused = true)]
async fn an_organization_policy_looks_like_a_stale_fingerprint_but_for_its_message() {
    let sim = shop("disks: [{name: data}]");
    sim.inject("{writes: true, effect: org_policy}".parse().unwrap());
    let (status, reply) = sim.send("POST", &format!("{ZONE}/disks/data/setLabels"), first_labels("a")).await;
    assert_eq!((status, reason(&reply)), (412, "conditionNotMet"));
    assert!(reply["error"].text("message").contains("constraints/"));
    assert!(sim.zonal("disks/data")["labels"].is_null());
}

#[tokio::test(start_paused = true)]
async fn a_perimeter_refuses_in_each_apis_own_style() {
    for effect in ["vpc_service_controls", "perimeter"] {
        let sim = shop("");
        sim.inject(format!("{{lasting: true, effect: {effect}}}").parse().unwrap());
        for (path, expected) in [(ZONE, "vpcServiceControls"), (KEY, "PERMISSION_DENIED")] {
            let (status, reply) = sim.read(path).await;
            assert_eq!((status, reason(&reply), error_info(&reply).0), (403, expected, "SECURITY_POLICY_VIOLATED"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn listing_a_groups_members_takes_the_permission_to_get_it() {
    for (permission, status) in [("compute.instanceGroups.list", 403), ("compute.instanceGroups.get", 200)] {
        let projects = "projects: [{id: shop, groups: [{name: api}]}]";
        let sim = world(&format!("{projects}\nagent: {{grants: [{{permissions: [{permission}]}}]}}"));
        assert_eq!(sim.send("POST", &format!("{ZONE}/instanceGroups/api/listInstances"), json!({})).await.0, status);
    }
}

#[tokio::test(start_paused = true)]
async fn testing_a_zone_takes_a_permission_and_a_missing_zone_has_none() {
    let test = async |granted: &str, zone: &str| {
        let projects = "projects: [{id: shop, dns_zones: [{name: corp, dns_name: corp.example.}]}]";
        let sim = world(&format!("{projects}\nagent: {{grants: [{{permissions: [dns.changes.get, {granted}]}}]}}"));
        sim.send("POST", &format!("{zone}:testIamPermissions"), json!({"permissions": ["dns.changes.get"]})).await
    };
    assert_eq!(test("dns.managedZones.get", DNS).await.0, 403);
    assert_eq!(test("dns.managedZones.list", DNS).await, (200, json!({"permissions": ["dns.changes.get"]})));
    assert_eq!(test("dns.managedZones.list", &format!("{DNS}-gone")).await, (200, json!({})));
}

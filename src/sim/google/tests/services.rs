//! DNS, KMS and permissions.

use super::*;

const CORP: &str =
    "dns_zones: [{name: corp, dns_name: corp.example, records: [{name: a, data: [10.0.0.1, 10.0.0.2]}]}]";

fn set(name: &str, kind: &str, data: &[&str]) -> Value {
    json!({"name": format!("{name}.corp.example."), "type": kind, "ttl": 300, "rrdatas": data})
}

async fn change(sim: &Sim, additions: &[Value], deletions: &[Value]) -> (u16, Value) {
    sim.send("POST", &format!("{DNS}/changes"), json!({"additions": additions, "deletions": deletions})).await
}

#[tokio::test(start_paused = true)]
async fn a_dns_change_is_atomic_and_its_deletions_exact() {
    let sim = shop(CORP);
    let (before, new) = (sim.dump(), set("b", "A", &["10.0.0.3"]));
    let with = async |addition: Value| change(&sim, &[new.clone(), addition], &[]).await.1;
    assert_eq!(reason(&with(set("a", "A", &["10.0.0.9"])).await), "alreadyExists");
    assert_eq!(reason(&with(set("a", "CNAME", &["x.example."])).await), "cnameResourceRecordSetConflict");
    assert_eq!(reason(&with(set(&"x".repeat(64), "A", &["10.0.0.9"])).await), "invalid");
    let without = async |deletion: Value| change(&sim, std::slice::from_ref(&new), &[deletion]).await;
    assert_eq!(without(set("a", "A", &["10.0.0.2", "10.0.0.1"])).await.0, 412);
    assert_eq!(without(set("c", "A", &["10.0.0.1"])).await.0, 404);
    assert_eq!(sim.dump(), before);

    assert_eq!(without(set("a", "A", &["10.0.0.1", "10.0.0.2"])).await.1["status"], "pending");
    sim.settle().await;
    assert_eq!(sim.read(&format!("{DNS}/changes/1")).await.1["status"], "done");
    assert_eq!(sim.read(&format!("{DNS}/rrsets?name=a.corp.example.")).await.1["rrsets"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn dns_quotas_hold_for_a_change_and_for_a_zone() {
    let sim = shop_with("rrsets_per_change: 2, rrsets_per_zone: 5", CORP);
    let sets = ["b", "c", "d"].map(|name| set(name, "A", &["10.0.0.3"]));
    assert_eq!(reason(&change(&sim, &sets, &[]).await.1), "quotaExceeded");
    assert_eq!(change(&sim, &sets[..2], &[]).await.0, 200);
    assert_eq!(reason(&change(&sim, &sets[2..], &[]).await.1), "quotaExceeded");
    assert_eq!(change(&sim, &sets[2..], &sets[..1]).await.0, 200);
}

#[tokio::test(start_paused = true)]
async fn txt_data_is_quoted_and_limited() {
    let sim = shop(CORP);
    let (_, reply) = change(&sim, &[set("t", "TXT", &["one two", r#""a \"b\" c""#])], &[]).await;
    assert_eq!(reply["additions"][0]["rrdatas"], json!([r#""one" "two""#, r#""a \"b\" c""#]));
    for (data, status) in [("x".repeat(256), 400), ("\"open".to_owned(), 400), ("x".repeat(255), 200)] {
        assert_eq!(change(&sim, &[set("u", "TXT", &[&data])], &[]).await.0, status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_policy_needs_its_etag_and_version_3() {
    let sim = shop("keys: [{name: disks, bindings: [{members: ['user:a@example.com'], condition: 'true'}]}]");
    let (_, old_view) = sim.read(&format!("{KEY}:getIamPolicy")).await;
    assert!(old_view["bindings"][0].text("role").contains("_withcond_"));
    let (_, policy) = sim.read(&format!("{KEY}:getIamPolicy?options.requestedPolicyVersion=3")).await;
    let write =
        async |policy: &Value| sim.send("POST", &format!("{KEY}:setIamPolicy"), json!({"policy": policy})).await.1;
    assert_eq!(reason(&write(&old_view).await), "INVALID_ARGUMENT");
    assert_eq!(write(&policy).await["bindings"], policy["bindings"]);
    assert_eq!(reason(&write(&policy).await), "ABORTED");
}

#[tokio::test(start_paused = true)]
async fn a_rotation_period_needs_a_next_rotation_and_a_day() {
    let sim = shop("keys: [{name: disks}]");
    let patch = async |mask: &str, period: &str| {
        let body = json!({"rotationPeriod": period, "nextRotationTime": "2999-01-01T00:00:00Z"});
        sim.send("PATCH", &format!("{KEY}?updateMask={mask}"), body).await.0
    };
    assert_eq!(patch("rotationPeriod", "86400s").await, 400);
    assert_eq!(patch("rotationPeriod,nextRotationTime", "86399s").await, 400);
    assert_eq!(patch("rotation_period,next_rotation_time", "86400s").await, 200);
    assert_eq!(sim.get(KEY).unwrap()["rotationPeriod"], "86400s");
}

#[tokio::test(start_paused = true)]
async fn a_version_becomes_primary_only_once_it_is_generated() {
    let sim = shop("keys: [{name: disks, slow_generation: true}]");
    let promote =
        async || sim.send("POST", &format!("{KEY}:updatePrimaryVersion"), json!({"cryptoKeyVersionId": "2"})).await.0;
    sim.send("POST", &format!("{KEY}/cryptoKeyVersions"), json!({})).await;
    assert_eq!(promote().await, 400);
    sim.settle().await;
    assert_eq!(promote().await, 200);
}

#[tokio::test(start_paused = true)]
async fn grants_are_inherited_downwards_and_no_further() {
    let sim = world(&format!(
        "{{folders: [{{id: 1}}, {{id: 2, parent: 1}}],
          projects: [{{id: shop, folder: 2, vms: [{{name: web}}], {CORP}}}],
          agent: {{grants: [{{on: folders/1, permissions: [compute.instances.get]}},
                           {{on: projects/shop/managedZones/corp, permissions: [dns.changes.create, dns.resourceRecordSets.create]}}]}}}}"
    ));
    assert_eq!(sim.read(&format!("{ZONE}/instances/web")).await.0, 200);
    assert_eq!(sim.read(&format!("{ZONE}/disks/web")).await.0, 403);
    let record = [set("b", "A", &["10.0.0.3"])];
    assert_eq!(change(&sim, &record, &[]).await.0, 200);
    assert_eq!(change(&sim, &[], &record).await.0, 403);
    let asked = json!({"permissions": ["compute.instances.get", "dns.changes.create"]});
    let (_, held) = sim.send("POST", "/v3/projects/shop:testIamPermissions", asked).await;
    assert_eq!(held["permissions"], json!(["compute.instances.get"]));
    sim.play("move_project: {project: shop}");
    assert_eq!(sim.read(&format!("{ZONE}/instances/web")).await.0, 403);
}

#[tokio::test(start_paused = true)]
async fn closed_projects_refuse_in_their_own_ways() {
    let sim = world(
        "projects: [{id: off, disabled_apis: [compute, gke]}, {id: shut, denied: true}, {id: gone, deleted: true}]",
    );
    let list = async |project: &str| sim.read(&format!("/compute/v1/projects/{project}/aggregated/disks")).await.1;
    assert_eq!(reason(&list("off").await), "accessNotConfigured");
    assert_eq!(reason(&list("shut").await), "forbidden");
    assert_eq!(list("gone").await["error"]["code"], 403);
    let (_, clusters) = sim.read("/v1/projects/off/locations/-/clusters").await;
    assert_eq!(clusters["error"]["details"][1]["reason"], "SERVICE_DISABLED");
    assert_eq!(sim.read("/v3/projects/gone").await.1["state"], "DELETE_REQUESTED");
    assert_eq!(sim.read("/v3/projects?parent=organizations/123456789012").await.1.list("projects").len(), 2);
}

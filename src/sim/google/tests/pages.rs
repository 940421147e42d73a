//! Page sizes, and replies cut down by `fields`.

use serde_json::json;

use super::{DNS, KEY, PROJECT, ZONE, shop, world};
use crate::sim::google::json::Json;

#[tokio::test(start_paused = true)]
async fn every_list_takes_another_size_on_each_page() {
    let sim = world(
        "folders: [{id: 1}, {id: 2}, {id: 3}, {id: 4}]
projects:
  - {id: other, count: 3}
  - id: shop
    groups: [{name: api, size: 4, set: {listManagedInstancesResults: PAGINATED}}]
    disks: [{name: data, snapshots: 4}]
    keys: [{name: disks, versions: 4}]
    dns_zones: [{name: corp, dns_name: corp.example., records: [{name: a, count: 2, data: [10.0.0.9]}]}]",
    );
    let under_organization = "parent=organizations/123456789012&pageSize";
    for (method, list, items) in [
        ("GET", format!("{ZONE}/instances?maxResults"), "/items"),
        ("GET", format!("{PROJECT}/aggregated/instances?maxResults"), "/items/zones~1us-central1-a/instances"),
        ("GET", format!("{PROJECT}/global/snapshots?maxResults"), "/items"),
        ("GET", format!("{PROJECT}/regions?maxResults"), "/items"),
        ("POST", format!("{ZONE}/instanceGroupManagers/api/listManagedInstances?maxResults"), "/managedInstances"),
        ("POST", format!("{ZONE}/instanceGroups/api/listInstances?maxResults"), "/items"),
        ("GET", format!("{DNS}/rrsets?maxResults"), "/rrsets"),
        ("GET", format!("{KEY}/cryptoKeyVersions?pageSize"), "/cryptoKeyVersions"),
        ("GET", format!("/v3/projects?{under_organization}"), "/projects"),
        ("GET", format!("/v3/folders?{under_organization}"), "/folders"),
    ] {
        let (mut token, mut seen) = (String::new(), Vec::new());
        for size in [1, 2, 1] {
            let (_, page) = sim.send(method, &format!("{list}={size}&pageToken={token}"), json!(null)).await;
            let found = page.pointer(items).and_then(|items| items.as_array()).unwrap_or_else(|| panic!("{page}"));
            assert_eq!(found.len(), size, "{list}");
            assert!(found.iter().all(|item| !seen.contains(item)), "{list}");
            seen.extend(found.clone());
            token = page.text("nextPageToken").to_owned();
        }
        assert_eq!(token, "", "{list}");
    }
    assert_eq!(sim.read(&format!("{ZONE}/instances?maxResults=501")).await.0, 400);
    assert_eq!(sim.read(&format!("{DNS}/rrsets?maxResults=5000")).await.0, 200);
}

#[tokio::test(start_paused = true)]
async fn fields_drops_whatever_it_does_not_name() {
    let sim = shop("vms: [{name: web, count: 2, pad_kb: 60, labels: {team: a, env: b}}]");
    let list = format!("{PROJECT}/aggregated/instances?maxResults=1&fields=");
    let (_, mut page) =
        sim.read(&format!("{list}items/*/instances(name,labels/team),items/*/warning/code,nextPageToken")).await;
    assert!(page.pull("nextPageToken").is_string());
    let scopes = json!({
        "zones/asia-east1-a": {"warning": {"code": "NO_RESULTS_ON_PAGE"}},
        "zones/us-central1-a": {"instances": [{"name": "web-1", "labels": {"team": "a"}}]},
    });
    assert_eq!(page, json!({"items": scopes}));
    assert_eq!(sim.read(&format!("{list}kind")).await.1, json!({"kind": "compute#instanceAggregatedList"}));

    let vm = format!("{ZONE}/instances/web-1");
    assert_eq!(sim.read(&format!("{vm}?fields=*")).await.1, sim.get(&vm).unwrap());
    let (_, both) = sim.read(&format!("{vm}?fields=labels/team,*/env")).await;
    assert_eq!((&both["labels"], &both["name"]), (&json!({"team": "a", "env": "b"}), &json!(null)));
    for malformed in ["name,", "disks(source", "disks()", "name)", "a//b", "disks(source)x", "na*"] {
        assert_eq!(sim.read(&format!("{vm}?fields={malformed}")).await.0, 400, "{malformed}");
    }
}

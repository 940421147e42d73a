//! Rate quotas.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::{DNS, KEY, ZONE, first_labels, reason, world};
use crate::sim::google::Sim;

/// Two projects, ten seconds before a minute ends.
fn limited(quotas: &str) -> Sim {
    world(&format!(
        "now: 2026-01-01T00:00:50Z
settings: {{quotas: {quotas}}}
projects:
  - {{id: shop, number: 42, disks: [{{name: data}}], keys: [{{name: disks}}], dns_zones: [{{name: corp, dns_name: corp.}}]}}
  - {{id: lab}}"
    ))
}

#[tokio::test(start_paused = true)]
async fn a_projects_quota_refills_at_the_minute_boundary() {
    let sim = limited("{compute: {reads: 2, writes: 1}}");
    assert_eq!(sim.read(ZONE).await.0, 200);
    assert_eq!(sim.read("/compute/v1/projects/42").await.0, 200);
    assert_eq!(sim.read(ZONE).await.0, 403);
    assert_eq!(sim.read("/compute/v1/projects/lab").await.0, 200);
    assert_eq!(sim.read(DNS).await.0, 200);
    let write = format!("{ZONE}/disks/data/setLabels");
    assert_eq!(sim.send("POST", &write, first_labels("a")).await.0, 200);
    assert_eq!(sim.outcome("POST", &write, first_labels("b")).await, "rateLimitExceeded");

    sleep(Duration::from_millis(9990)).await;
    assert_eq!(sim.read(ZONE).await.0, 403);
    sleep(Duration::from_millis(10)).await;
    assert_eq!(sim.read(ZONE).await.0, 200);
    assert_eq!(sim.counts().rate_limited, 3);
}

#[tokio::test(start_paused = true)]
async fn each_api_refuses_in_its_own_shape() {
    let sim = limited("{compute: {reads: 0}, dns: {reads: 0}, kms: {reads: 0}}");
    for (path, expected) in
        [(ZONE, (403, "rateLimitExceeded")), (DNS, (429, "rateLimitExceeded")), (KEY, (429, "RESOURCE_EXHAUSTED"))]
    {
        let (status, reply) = sim.read(path).await;
        assert_eq!((status, reason(&reply)), expected);
        let info = &reply["error"]["details"][0];
        assert_eq!(
            (&info["reason"], &info["metadata"]["consumer"]),
            (&json!("RATE_LIMIT_EXCEEDED"), &json!("projects/42"))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn resource_manager_and_gke_charge_the_caller() {
    let sim = limited("{gke: {reads: 1}, resource_manager: {reads: 3, reads_per_second: 2}}");
    assert_eq!(sim.read("/v1/projects/shop/locations/-/clusters").await.0, 200);
    assert_eq!(sim.read("/v1/projects/lab/locations/-/clusters").await.0, 429);
    for expected in [[200, 200, 429], [200, 429, 429]] {
        for (path, status) in ["projects/shop", "projects/lab", "organizations/123456789012"].into_iter().zip(expected)
        {
            assert_eq!(sim.read(&format!("/v3/{path}")).await.0, status);
        }
        sleep(Duration::from_secs(1)).await;
    }
}

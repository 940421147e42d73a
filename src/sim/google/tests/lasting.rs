//! Faults that do not pass, and the rival writer.

use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{DNS, PROJECT, ZONE, first_labels, shop, shop_with, world};
use crate::sim::google::{Sim, json::Json};

async fn label(sim: &Sim, disk: &str) -> u16 {
    sim.send("POST", &format!("{ZONE}/disks/{disk}/setLabels"), first_labels("a")).await.0
}

#[tokio::test(start_paused = true)]
async fn chosen_resources_and_apis_fail_every_time() {
    let sim =
        shop("disks: [{name: bad, count: 2}, {name: data, count: 11}], dns_zones: [{name: corp, dns_name: corp.}]");
    sim.inject("{path: /setLabels, names: ['bad-*', data-1, 'disk*'], lasting: true, effect: denied}".parse().unwrap());
    sim.inject("{api: dns, lasting: true, effect: {status: 503}}".parse().unwrap());
    for _ in 0..3 {
        assert_eq!([label(&sim, "bad-2").await, label(&sim, "data-1").await, sim.read(DNS).await.0], [403, 403, 503]);
    }
    assert_eq!([label(&sim, "data-11").await, sim.read(&format!("{ZONE}/disks/bad-1")).await.0], [200, 200]);
}

#[tokio::test(start_paused = true)]
async fn one_project_hangs_and_one_folder_fails() {
    let sim = world("{folders: [{id: 1}, {id: 12}], projects: [{id: shop}, {id: shop-2}]}");
    sim.inject("{project: shop, lasting: true, effect: hang}".parse().unwrap());
    sim.inject("{path: '/v3/projects?', names: ['1'], lasting: true, effect: {status: 503}}".parse().unwrap());
    assert!(timeout(Duration::from_secs(86_400), sim.read(PROJECT)).await.is_err());
    assert_eq!(sim.read("/compute/v1/projects/shop-2").await.0, 200);
    assert_eq!((sim.counts().hung, sim.counts().total), (1, 1));
    for (list, status) in
        [("projects?parent=folders%2F1", 503), ("projects?parent=folders/12", 200), ("folders/1", 200)]
    {
        assert_eq!(sim.read(&format!("/v3/{list}")).await.0, status, "{list}");
    }
}

#[tokio::test(start_paused = true)]
async fn later_pages_fail_or_repeat_their_token() {
    let sim = shop_with("page_size: 1", "disks: [{name: data, count: 2}]");
    let list = format!("{PROJECT}/aggregated/disks");
    sim.inject("{later_pages: true, effect: {status: 404}}".parse().unwrap());
    sim.inject("{lasting: true, effect: repeat_page_token}".parse().unwrap());
    let (_, first) = sim.read(&list).await;
    let second = format!("{list}?pageToken={}", first.text("nextPageToken"));
    assert_eq!(sim.read(&second).await.0, 404);
    assert_eq!(sim.read(&second).await.1.text("nextPageToken"), first.text("nextPageToken"));
    sim.clear_faults();
    assert_eq!(sim.read(&second).await.1.text("nextPageToken"), "");
}

#[tokio::test(start_paused = true)]
async fn a_rival_puts_its_labels_back_after_every_change() {
    let sim = world(
        "projects: [{id: shop, disks: [{name: quick}, {name: slow}, {name: free}]}]
rivals: [{disks: ['q*']}, {disks: [slow], labels: {owner: them}, after_ms: 500}, {disks: [free], project: lab}]",
    );
    let labels = |disk: &str| sim.zonal(&format!("disks/{disk}")).pull("labels");
    for _ in 0..2 {
        assert_eq!(label(&sim, "quick").await, 200);
        assert_eq!(labels("quick"), json!(null));
        assert_eq!(sim.methods(), ["v1.compute.disks.setLabels"; 2]);
    }
    assert_eq!([label(&sim, "slow").await, label(&sim, "free").await], [200, 200]);
    assert_eq!(labels("slow"), json!({"team": "a"}));
    sleep(Duration::from_millis(500)).await;
    assert_eq!([labels("slow"), labels("free")], [json!({"owner": "them"}), json!({"team": "a"})]);
}

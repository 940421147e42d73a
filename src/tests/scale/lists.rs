//! Lists that break off, loop or are huge, and what is asked for and kept of each item.

use std::sync::Arc;

use serde_json::json;

use super::{Deployment, sweep_shop};
use crate::{
    cloud::Cloud,
    engine::needs,
    model::{Answer, Read},
    tests::rig::{DNS, Direct, LABELS, Rig, column, config, simulator, world},
};

#[tokio::test(start_paused = true)]
async fn a_list_that_breaks_off_or_loops_is_a_failure() {
    let shop = "vms: [{name: web, count: 5, disks: [{snapshots: 1}]}]";
    let rules = [&LABELS.replace("}]", ", snapshots: true}]"), DNS].concat();
    for path in ["/aggregated/instances", "/aggregated/disks", "/global/snapshots", "/rrsets"] {
        for effect in ["later_pages: true, effect: {status: 404}", "effect: repeat_page_token"] {
            let deployment = Deployment::new(&(world(shop) + "settings: {page_size: 1}"), &rules);
            deployment.fault(&format!("{{path: {path}, lasting: true, {effect}}}"));
            let outcome = deployment.deliver(&json!({"command": "sweep", "project": "shop", "dry_run": true})).await;
            assert!(outcome.has_failed() && outcome.failures[0].call.ends_with(path), "{path} {effect}");
            assert!(deployment.sim.counts().total < 40);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_is_not_found_is_not_an_empty_project() {
    let deployment = Deployment::new(&world("vms: [{name: web}]"), LABELS);
    deployment.fault("{path: /aggregated/, lasting: true, effect: {status: 404}}");
    assert!(deployment.deliver(&sweep_shop()).await.has_failed());
}

#[tokio::test(start_paused = true)]
async fn large_vms_come_in_smaller_pages_and_only_what_rules_read_is_kept() {
    let sim = simulator(&world("vms: [{name: web, count: 200, pad_kb: 256, metadata: {enable-oslogin: 'TRUE'}}]"));
    let config = config("checks: [{use: baseline}]");
    let (reads, writes) = (config.limits.reads_per_minute, config.limits.writes_per_minute);
    let cloud = Cloud::new(Arc::new(Direct(sim.clone())), reads, writes).keeping(needs(&config));
    let Ok(Answer::Instances(vms)) = cloud.read(&Read::Instances("shop".parse().unwrap())).await else { panic!() };
    assert_eq!(vms.items.len(), 200);
    assert!(vms.items.iter().all(|vm| vm.raw.json().len() < 1000 && vm.raw.json().contains("enable-oslogin")));
    let pages = sim.take_calls();
    assert!(pages.len() > 2 && pages[1..].iter().all(|page| page.reply_bytes < 9 << 20));
}

#[tokio::test]
async fn lists_are_compressed_and_a_selector_gets_any_field_that_it_names() {
    for (assert, findings) in [
        ("resource.zone.endsWith(\"-a\") && resource.disks[0].deviceName != \"\"", 0),
        ("resource.kind == \"compute#instance\"", 0),
        ("resource.metadata.items.exists(item, item.key == \"ssh-keys\")", 0),
        ("metadata[\"ssh-keys\"].size() > 1000", 0),
        ("has(resource.noSuchField)", 1),
    ] {
        let rules = format!("checks: [{{name: c, kind: instance, assert: '{assert}'}}]");
        let rig = Rig::new(&world("vms: [{name: web, pad_kb: 60}]"), &rules).await;
        let answer = rig.sweep().await;
        assert_eq!(column(&answer["findings"], "code"), vec!["check-failed"; findings], "{assert}");
        assert!(rig.sim.counts().sent_bytes < rig.sim.counts().reply_bytes);
    }
}

#[tokio::test]
async fn the_replies_about_one_vm_are_not_compressed() {
    let rig = Rig::new(&world("vms: [{name: web, pad_kb: 4, labels: {team: shop}}]"), LABELS).await;
    let targets = ["projects/shop/zones/us-central1-a/instances/web"];
    let (_, answer) = rig.command(json!({"command": "reconcile", "targets": targets})).await;
    assert_eq!(answer["totals"]["applied"], 1, "{answer:#}");
    assert_eq!(rig.sim.counts().sent_bytes, rig.sim.counts().reply_bytes);
}

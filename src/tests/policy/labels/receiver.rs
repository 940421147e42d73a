//! Addresses and images as receivers of labels.

use serde_json::json;

use super::{PROJECT, rule};
use crate::tests::rig::{LABELS, Rig, column, world};

const WEB: &str = "vms: [{name: web, labels: {team: vm}, interfaces: [{internal: 10.0.0.7, external: 192.0.2.7}]}]";
const ADDRESSES: &str = "addresses: [{name: inner, address: 10.0.0.7}, {name: outer, address: 192.0.2.7}, \
                         {name: spare}, {name: front, region: global}, {name: nat, set: {purpose: NAT_AUTO}}]";

#[tokio::test]
async fn addresses_follow_their_vm_and_are_filled_from_the_project() {
    let rig =
        Rig::new(&world(&format!("{PROJECT}, {WEB}, {ADDRESSES}")), &rule("from: [vm, project], addresses: true"))
            .await;
    rig.sweep().await;
    let teams = || ["inner", "outer", "spare", "front", "nat"].map(|name| rig.labels(name)["team"].clone());
    assert_eq!(json!(teams()), json!(["vm", "vm", "project", "project", null]));
    rig.play("label_vm: {vm: web, labels: {team: new}}").await;
    assert_eq!(json!(teams()), json!(["new", "new", "project", "project", null]));
    rig.play("reserve_address: {name: later, region: global}").await;
    assert_eq!(rig.labels("later"), json!({"team": "project", "env": "prod"}));
    rig.play("delete_vm: web").await;
    rig.play("create_vm: {name: db, labels: {team: db}, interfaces: [{external: 192.0.2.7}]}").await;
    assert_eq!(json!(teams()), json!(["new", "db", "project", "project", null]));
    rig.converged().await;
}

#[tokio::test]
async fn a_groups_event_reaches_the_addresses_of_its_members() {
    let shop = format!("{WEB}, {ADDRESSES}, groups: [{{name: manual, members: []}}]");
    let rig = Rig::new(&world(&shop), &rule("addresses: true")).await;
    rig.handle(&rig.entry("add_to_group: {group: manual, vm: web}")).await;
    assert_eq!((rig.labels("outer"), rig.labels("spare")), (json!({"team": "vm"}), json!({})));
}

#[tokio::test]
async fn overwrites_on_addresses_and_images_draw_on_the_same_budget() {
    let shop = "vms: [{name: web, labels: {team: a}, disks: [{labels: {team: a}}], interfaces: [{external: 192.0.2.7}]}], \
                addresses: [{name: outer, address: 192.0.2.7, labels: {team: b}}], \
                images: [{name: golden, disk: web, labels: {team: b}}]";
    let rig = Rig::new(
        &world(shop),
        &(rule("addresses: true, images: true, on_conflict: overwrite") + "limits: {max_overwrites: 1}"),
    )
    .await;
    let answer = rig.sweep().await;
    assert_eq!(
        (&answer["totals"]["applied"], column(&answer["findings"], "code")),
        (&json!(1), vec!["brake-on".into()])
    );
}

#[tokio::test]
async fn without_a_rule_for_them_addresses_and_images_cost_no_call() {
    let rig = Rig::new(&world(&format!("{WEB}, {ADDRESSES}")), LABELS).await;
    for step in ["reserve_address: {name: later}", "create_image: {name: golden, disk: web}"] {
        assert_eq!(rig.event(&rig.entry(step)).await.1["outcome"], "ignore");
    }
    assert_eq!(rig.calls().len(), 0);
    rig.sweep().await;
    rig.play("label_vm: {vm: web, labels: {team: new}}").await;
    rig.assert_no_call(|call| call.path.contains("/addresses") || call.path.contains("/images"));
}

#[tokio::test]
async fn a_sweep_with_nothing_to_do_reads_them_only_through_lists() {
    let shop = format!("{PROJECT}, {WEB}, {ADDRESSES}, images: [{{name: golden, disk: web}}, {{name: imported}}]");
    let rig = Rig::new(&world(&shop), &rule("from: [vm, project], addresses: true, images: true")).await;
    rig.sweep().await;
    rig.calls();
    rig.sweep().await;
    let calls = rig.calls();
    let in_shop = calls.iter().filter_map(|call| call.path.strip_prefix("/compute/v1/projects/shop/"));
    let mut paths: Vec<_> = in_shop.collect();
    paths.sort_unstable();
    assert_eq!(paths, ["aggregated/addresses", "aggregated/disks", "aggregated/instances", "global/images"]);
}

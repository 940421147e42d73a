//! Undoing labels.

use serde_json::json;

use super::{EVERYTHING, Site, WEB, assert_refuses, assert_says};
use crate::{
    store::clock,
    tests::rig::{LABELS, column, config},
};

#[tokio::test]
async fn labels_go_back_key_by_key_and_later_edits_stay() {
    let site = Site::new(WEB).await;
    site.step("label_disk: {disk: web, labels: {env: prod, owner: dba}}");
    site.step("take_snapshot: {name: monday, disk: web}");
    let snapshot = site.labels("monday");
    site.sweep(EVERYTHING).await;
    assert_eq!(site.labels("monday")["team"], "a");
    site.step("label_disk: {disk: web, labels: {owner: me, note: mine}}");
    let done = site.undo("").await;
    assert_eq!(site.labels("web"), json!({"env": "prod", "owner": "me", "note": "mine"}));
    assert_eq!(site.labels("monday"), snapshot);
    assert_eq!(column(&done["changes"], "rule"), ["undo:all", "undo:all"]);
    assert_says(&done, "owner has been changed since");
}

#[tokio::test]
async fn labels_on_addresses_images_and_detached_disks_go_back_too() {
    let shop = "labels: {team: wrong}, disks: [{name: loose}], images: [{name: golden}], \
                addresses: [{name: spare}, {name: front, region: global}]";
    let rules = "labels: [{name: all, keys: [team], from: [project], disks: all, addresses: true, images: true}]";
    let site = Site::new(shop).await;
    site.sweep(rules).await;
    assert_says(&site.undo(rules).await, "the present file would write team again");
    assert_eq!(site.undo(LABELS).await["totals"]["applied"], 4);
    assert!(["loose", "golden", "spare", "front"].iter().all(|name| site.labels(name) == json!({})));
}

#[tokio::test]
async fn what_the_present_file_would_write_again_stays_unless_its_rule_only_reports() {
    let site = Site::new(WEB).await;
    site.sweep(EVERYTHING).await;
    assert_says(&site.undo(LABELS).await, "the present file would write team again");
    assert_eq!(site.label_values("web"), json!({"team": "a", "env": "dev"}));
    site.undo(&LABELS.replace("{name:", "{mode: report, name:")).await;
    assert_eq!(site.labels("web"), json!({}));
}

#[tokio::test]
async fn a_wrong_value_goes_though_the_present_file_has_another_for_its_key() {
    let site = Site::new("labels: {team: retail}, vms: [{name: web, labels: {owner: ops}}]").await;
    site.sweep("labels: [{name: cost, keys: [team], aliases: {team: [owner]}}]").await;
    assert_eq!(site.label_values("web"), json!({"team": "ops"}));
    site.undo("labels: [{name: cost, keys: [team], from: [project]}]").await;
    assert_eq!(site.labels("web"), json!({}));
}

#[tokio::test]
async fn a_value_that_was_stewards_is_stewards_again() {
    let site = Site::settled(WEB, LABELS).await;
    let before = site.labels("web");
    site.sweep("labels: [{name: cost, keys: [squad, env, owner], aliases: {squad: [team]}}]").await;
    site.step("label_vm: {vm: web, labels: {env: wrong}}");
    site.sweep(EVERYTHING).await;
    site.undo("").await;
    assert_eq!(site.labels("web"), before);
}

#[tokio::test]
async fn an_exemption_in_the_corrected_file_holds_nothing_back_and_the_ignore_label_does() {
    let site = Site::new("vms: [{name: web, count: 2, labels: {team: a}}]").await;
    site.sweep(LABELS).await;
    site.step("label_vm: {vm: web-2, labels: {steward-ignore: 'true'}}");
    let done = site.undo(&format!("{LABELS}exemptions: [{{when: 'project == \"shop\"', reason: not ours}}]")).await;
    assert_eq!([site.label_values("web-1"), site.label_values("web-2")], [json!({}), json!({"team": "a"})]);
    assert_says(&done, "steward-ignore");
}

#[tokio::test]
async fn a_new_resource_with_an_old_ones_name_keeps_its_labels() {
    let site = Site::new("labels: {team: a}, disks: [{name: data}]").await;
    site.step("take_snapshot: {name: monday, disk: data}");
    site.sweep("labels: [{name: cost, keys: [team], from: [project], disks: all, snapshots: true}]").await;
    for step in [
        "delete_snapshot: monday",
        "delete_disk: data",
        "create_disk: {name: data, labels: {team: a}}",
        "take_snapshot: {name: monday, disk: data, labels: {team: a}}",
    ] {
        site.step(step);
    }
    let done = site.undo("").await;
    assert_eq!((&done["changes"], column(&done["skips"], "reason")), (&json!([]), vec!["gone".into(); 2]));
    assert_says(&done, "this one is new");
}

#[tokio::test]
async fn one_rules_keys_go_and_anothers_in_the_same_write_stay() {
    let site = Site::new(WEB).await;
    let swept = site.sweep("labels: [{name: good, keys: [team]}, {name: bad, keys: [owner]}]").await;
    assert_eq!(column(&swept["changes"], "rule"), ["bad,good"]);
    site.undo_only("", json!({"rule": "bad"})).await;
    assert_eq!(site.label_values("web"), json!({"team": "a"}));
}

#[tokio::test]
async fn a_policys_hash_and_the_end_of_the_period_choose_the_writes() {
    let file = |key: &str| format!("labels: [{{name: cost, keys: [{key}]}}]\n");
    let site = Site::new(WEB).await;
    site.sweep(&file("team")).await;
    let until = clock::now();
    site.sweep(&file("env")).await;
    site.sweep(&file("owner")).await;
    site.undo_only("", json!({"policy": config(&file("env")).sha256[..8]})).await;
    assert_eq!(site.label_values("web"), json!({"team": "a", "owner": "ops"}));
    site.undo_only("", json!({"until": until})).await;
    assert_eq!(site.label_values("web"), json!({"owner": "ops"}));
    let nothing = site.undo_only("", json!({"rule": "cots"})).await;
    assert!(nothing["notes"][0].as_str().unwrap().contains("by the rules cost, under the policy files"), "{nothing:#}");
}

#[tokio::test]
async fn nothing_is_undone_where_the_present_files_wish_cannot_be_read() {
    let site = Site::new(WEB).await;
    site.sweep(EVERYTHING).await;
    site.fault("{path: /instances/web, times: 99, effect: denied}");
    let done = site.attempt(LABELS).await;
    assert_eq!(done["changes"], json!([]));
    assert_refuses(&done, "1 write could not be undone");
}

#[tokio::test]
async fn a_conflict_is_planned_again() {
    let site = Site::new(WEB).await;
    site.sweep(EVERYTHING).await;
    site.calls();
    site.fault("{path: /setLabels, times: 1, effect: {status: 412}}");
    let done = site.attempt("").await;
    assert_eq!((column(&done["changes"], "status"), site.labels("web")), (vec!["applied".into()], json!({})));
    assert_eq!(site.writes().len(), 2);
}

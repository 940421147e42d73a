//! `max_age`: whether each disk has a recent snapshot.

use serde_json::Value;

use super::named_rule;
use crate::tests::rig::{Rig, column, world};

fn stale(outcome: &Value) -> Vec<String> {
    let findings = outcome["findings"].as_array().unwrap().iter().filter(|it| it["code"] == "backup-stale");
    findings.map(|it| it["resource"].as_str().unwrap().rsplit('/').next().unwrap().to_owned()).collect()
}

const AGED: &str = "
    disks: [{name: fresh, age_hours: 99}, {name: regional, age_hours: 99}, {name: young, age_hours: 2},
      {name: never, age_hours: 99}, {name: old, age_hours: 9999}, {name: failed, age_hours: 99},
      {name: coded, age_hours: 99, labels: {goog-terraform-provisioned: 'true'}},
      {name: shy, age_hours: 99, labels: {steward-ignore: 'true'}}],
    snapshots: [{name: a, disk: fresh, age_hours: 50}, {name: b, disk: fresh, age_hours: 25},
      {name: c, disk: regional, regional: true}, {name: d, disk: old, age_hours: 2064},
      {name: e, disk: failed, set: {status: FAILED}}]";

#[tokio::test]
async fn a_disk_with_no_recent_ready_snapshot_is_stale_whoever_owns_it_and_never_compliant() {
    let rig = Rig::new(&world(&AGED.replace('\n', " ")), &named_rule("daily", "max_age: 26h")).await;
    rig.sweep().await;
    let plan = rig.plan().await;
    assert_eq!(stale(&plan), ["coded", "failed", "never", "old", "shy"]);
    let compliant = plan["skips"].as_array().unwrap().iter().filter(|skip| skip["reason"] == "compliant");
    assert_eq!(compliant.count(), ["fresh", "regional", "young"].len());
    let messages = column(&plan["findings"], "message").join("\n");
    assert!(messages.contains("e has failed") && messages.contains("the newest, d, is from"), "{messages}");
}

#[tokio::test]
async fn a_disk_whose_snapshots_cannot_be_listed_is_neither_stale_nor_compliant() {
    let rig =
        Rig::new(&world("disks: [{name: data, age_hours: 99, snapshots: 1}]"), &named_rule("daily", "max_age: 26h"))
            .await;
    rig.fault("{path: /global/snapshots, lasting: true, effect: {status: 403}}");
    rig.sweep().await;
    assert_eq!(rig.schedules("data").len(), 1);
    let plan = rig.plan().await;
    assert_eq!((stale(&plan).len(), &plan["totals"]["skips"]["compliant"]), (0, &Value::Null));
}

#[tokio::test]
async fn an_event_lists_no_snapshots_and_a_sweep_reads_none_by_itself() {
    let shop =
        "vms: [{name: web, count: 700, disks: [{age_hours: 99, snapshots: 2}]}], disks: [{name: zz, age_hours: 99}]";
    let rules = named_rule("daily", "max_age: 26h") + "limits: {writes_per_minute: 100000}";
    let rig = Rig::new(&world(shop), &rules).await;
    rig.play("label_vm: {vm: web-1, labels: {a: b}}").await;
    rig.assert_no_call(|call| call.path.contains("/snapshots"));
    assert_eq!(stale(&rig.plan().await), ["zz"]);
    rig.assert_no_call(|call| call.path.contains("/snapshots/"));
}

//! The age of snapshots, other people's schedules, and renamed rules.

use serde_json::{Value, json};

use crate::tests::rig::{Rig, column, world};

fn rule(name: &str, fields: &str) -> String {
    format!("snapshots: [{{name: {name}, schedule: {{daily: '03:00'}}, retain_days: 14, {fields}}}]\n")
}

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
    let rig = Rig::new(&world(&AGED.replace('\n', " ")), &rule("daily", "max_age: 26h")).await;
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
        Rig::new(&world("disks: [{name: data, age_hours: 99, snapshots: 1}]"), &rule("daily", "max_age: 26h")).await;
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
    let rules = rule("daily", "max_age: 26h") + "limits: {writes_per_minute: 100000}";
    let rig = Rig::new(&world(shop), &rules).await;
    rig.play("label_vm: {vm: web-1, labels: {a: b}}").await;
    assert!(rig.calls().iter().all(|call| !call.path.contains("/snapshots")));
    assert_eq!(stale(&rig.plan().await), ["zz"]);
    assert!(rig.calls().iter().all(|call| !call.path.contains("/snapshots/")));
}

#[tokio::test]
async fn a_schedule_that_is_newer_than_the_cached_list_is_not_doubled() {
    let rig = Rig::new(&world("disks: [{name: first}]"), &rule("daily", "accept_existing: true")).await;
    rig.sweep().await;
    rig.step("create_schedule: {name: theirs}");
    let (status, _) = rig.event(&rig.entry("create_disk: {name: data, schedules: [theirs]}")).await;
    assert_eq!((status, rig.schedules("data")), (503, vec!["theirs".into()]));
}

#[tokio::test]
async fn a_renamed_rule_takes_its_schedule_over_in_one_write_and_an_earlier_file_takes_it_back() {
    let limit = "limits: {max_deletes: 0}";
    let mut rig = Rig::new(&world("vms: [{name: web, count: 5}]"), &rule("old", "")).await;
    rig.sweep().await;
    let schedule = rig.schedules("web-1");
    for (rules, writes) in [(rule("new", "renamed_from: [old]"), 1), (rule("new", ""), 0), (rule("old", ""), 1)] {
        rig.calls();
        rig.redeploy(&(rules + limit)).await;
        rig.sweep().await;
        assert_eq!(rig.writes(), vec![format!("resourcePolicies/{}", schedule[0]); writes]);
        assert_eq!(rig.schedules("web-5"), schedule);
        assert_eq!(rig.converged().await, [""; 0]);
    }
}

#[tokio::test]
async fn disks_that_an_undeclared_rename_left_with_both_schedules_end_with_one() {
    let mut rig = Rig::new(&world("vms: [{name: web, count: 2}]"), &rule("old", "")).await;
    rig.sweep().await;
    rig.redeploy(&rule("new", "")).await;
    rig.sweep().await;
    assert_eq!(rig.schedules("web-1").len(), 2);
    rig.redeploy(&rule("new", "renamed_from: [old]")).await;
    let changes = &rig.sweep().await["changes"];
    assert_eq!((column(changes, "action"), &changes[0]["cost"]), (vec!["detach-schedule".into(); 2], &Value::Null));
    assert!(matches!(&rig.schedules("web-1")[..], [only] if only.starts_with("steward-main-new-")));
    assert_eq!(rig.converged().await, [""; 0]);
}

#[tokio::test]
async fn a_rename_that_also_shortens_retention_is_braked_like_any_other() {
    let mut rig = Rig::new(&world("vms: [{name: web, count: 3}]"), &rule("old", "")).await;
    rig.sweep().await;
    rig.redeploy(&(rule("new", "renamed_from: [old]").replace("14", "1") + "limits: {max_deletes: 2}")).await;
    let answer = rig.sweep().await;
    assert_eq!(
        (&answer["totals"]["applied"], column(&answer["findings"], "code")),
        (&json!(0), vec!["brake-on".into()])
    );
}

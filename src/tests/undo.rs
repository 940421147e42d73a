//! `undo`, from the JSON that `apply` prints.

use serde_json::{Value, json};

use super::rig::{DNS, LABELS, Rig, SNAPSHOTS, ZONE, column, config, world};
use crate::{
    engine::{Detail, Origin},
    tools::history::Reader,
};

const EVERYTHING: &str = "labels: [{name: all, keys: ['*'], disks: all, snapshots: true}]\n";
const WEB: &str = "vms: [{name: web, labels: {team: a, env: dev, owner: ops}}]";

async fn run(rig: &Rig, rules: &str, logs: &[&Value], dry_run: bool) -> Value {
    let history = logs.iter().fold(Reader::default(), |reader, log| reader.read("log", &log.to_string())).finish();
    let origin = Origin { detail: Detail::Notable, ..Origin::message("test".into()) };
    json!(rig.cloud.engine(config(rules), None).unwrap().undo(history, dry_run, &origin).await)
}

/// Also holds that the plan writes nothing and shows what is then done, and that doing it again changes nothing.
async fn undo(rig: &Rig, rules: &str, logs: &[&Value]) -> Value {
    rig.calls();
    let plan = run(rig, rules, logs, true).await;
    assert_eq!(rig.writes(), [""; 0]);
    let done = run(rig, rules, logs, false).await;
    assert_eq!(plan["changes"].to_string().replace("planned", "applied"), done["changes"].to_string());
    assert_eq!(done["failures"], json!([]));
    assert_eq!(run(rig, rules, logs, false).await["changes"], json!([]));
    assert_eq!(run(rig, rules, &[logs, &[&done]].concat(), false).await["changes"], json!([]));
    done
}

fn assert_says(outcome: &Value, why: &str) {
    assert!(column(&outcome["skips"], "message").iter().any(|it| it.contains(why)), "{why}: {outcome:#}");
}

fn backup(fields: &str) -> String {
    format!("snapshots: [{{name: backup, schedule: {{daily: '5:00'}}, {fields}}}]\n")
}

#[tokio::test]
async fn labels_go_back_key_by_key_and_later_edits_stay() {
    let rig = Rig::new(&world(WEB), EVERYTHING).await;
    rig.step("label_disk: {disk: web, labels: {env: prod, owner: dba}}");
    rig.step("take_snapshot: {name: monday, disk: web}");
    let snapshot = rig.labels("monday");
    let log = rig.sweep().await;
    assert_eq!(rig.labels("monday")["team"], "a");
    rig.step("label_disk: {disk: web, labels: {owner: me, note: mine}}");
    let done = undo(&rig, "", &[&log]).await;
    assert_eq!(rig.labels("web"), json!({"env": "prod", "owner": "me", "note": "mine"}));
    assert_eq!(rig.labels("monday"), snapshot);
    assert_eq!(column(&done["changes"], "rule"), ["undo:all", "undo:all"]);
    assert_says(&done, "owner has been set to \"me\" since");
}

#[tokio::test]
async fn labels_on_addresses_images_and_detached_disks_go_back_too() {
    let shop = "labels: {team: wrong}, disks: [{name: loose}], images: [{name: golden}], \
                addresses: [{name: spare}, {name: front, region: global}]";
    let rules = "labels: [{name: all, keys: [team], from: [project], disks: all, addresses: true, images: true}]";
    let rig = Rig::new(&world(shop), rules).await;
    let log = rig.sweep().await;
    assert_says(&undo(&rig, rules, &[&log]).await, "the present file would write team again");
    assert_eq!(undo(&rig, LABELS, &[&log]).await["totals"]["applied"], 4);
    assert!(["loose", "golden", "spare", "front"].iter().all(|name| rig.labels(name) == json!({})));
}

#[tokio::test]
async fn what_the_present_file_would_write_again_stays_unless_its_rule_only_reports() {
    let rig = Rig::new(&world(WEB), &[EVERYTHING, SNAPSHOTS].concat()).await;
    let log = rig.sweep().await;
    let present = [LABELS, SNAPSHOTS].concat();
    let done = undo(&rig, &present, &[&log]).await;
    assert_eq!((rig.labels("web"), rig.schedules("web").len()), (json!({"team": "a", "env": "dev"}), 1));
    assert_says(&done, "the present file would write team again");
    assert_says(&done, "the present file would attach steward-main-daily");
    undo(&rig, &present.replace("{name:", "{mode: report, name:"), &[&log]).await;
    assert_eq!((rig.labels("web"), rig.schedules("web").len()), (json!({}), 0));
}

#[tokio::test]
async fn a_schedule_that_was_detached_because_of_a_label_comes_back_with_the_label() {
    let prod = backup("retain_days: 7, detach: true, when: 'labels.?env.orValue(\"\") == \"prod\"'");
    let mut rig = Rig::new(&world(WEB), &prod).await;
    rig.step("label_disk: {disk: web, labels: {env: prod}}");
    rig.sweep().await;
    let schedules = rig.schedules("web");
    rig.redeploy(&[EVERYTHING, &prod].concat()).await;
    let log = rig.sweep().await;
    assert_eq!((schedules.len(), rig.schedules("web").len()), (1, 0));
    assert_says(&undo(&rig, &[EVERYTHING, &prod].concat(), &[&log]).await, "the present file would detach");
    undo(&rig, &prod, &[&log]).await;
    assert_eq!((rig.labels("web"), rig.schedules("web")), (json!({"env": "prod"}), schedules));
}

#[tokio::test]
async fn a_successor_only_goes_once_the_old_schedule_is_back() {
    let mut rig = Rig::new(&world(WEB), &backup("retain_days: 7")).await;
    rig.sweep().await;
    let old = rig.schedules("web");
    rig.redeploy(&backup("retain_days: 7, storage_location: us")).await;
    let log = rig.sweep().await;
    let new = rig.schedules("web");
    rig.fault("{path: /addResourcePolicies, times: 9, effect: denied}");
    assert_eq!(column(&run(&rig, "", &[&log], false).await["changes"], "status"), ["failed", "held"]);
    assert_eq!(rig.schedules("web"), new);
    rig.sim.clear_faults();
    undo(&rig, &backup("retain_days: 7"), &[&log]).await;
    assert_eq!(rig.schedules("web"), old);
}

#[tokio::test]
async fn patches_are_undone_newest_first_and_only_while_they_stand() {
    let mut rig = Rig::new(&world(WEB), &backup("retain_days: 30")).await;
    rig.sweep().await;
    rig.redeploy(&backup("retain_days: 7")).await;
    let first = rig.sweep().await;
    rig.redeploy(&backup("retain_days: 1")).await;
    let second = rig.sweep().await;
    assert_says(&undo(&rig, "", &[&first]).await, "it has been changed since");
    assert_says(&undo(&rig, &backup("retain_days: 1"), &[&first, &second]).await, "would patch it again");
    rig.fault("{path: /resourcePolicies/steward, times: 9, effect: denied}");
    assert_eq!(run(&rig, "", &[&first, &second], false).await["totals"]["failed"], 1);
    rig.sim.clear_faults();
    let done = undo(&rig, &backup("retain_days: 30"), &[&first, &second]).await;
    assert_eq!(done["changes"][0]["after"]["retain_days"], 30);
    rig.redeploy(&backup("retain_days: 30")).await;
    rig.converged().await;
}

#[tokio::test]
async fn everything_that_is_left_has_its_reason() {
    let vms = "vms: [{name: web, count: 2, labels: {team: a}}]";
    let rig = Rig::new(&world(vms), &[LABELS, SNAPSHOTS, DNS].concat()).await;
    let log = rig.sweep().await;
    rig.step("delete_vm: web-1");
    rig.step("label_disk: {disk: web-2, labels: {steward-ignore: 'true'}}");
    let done = undo(&rig, "", &[&log]).await;
    assert_eq!(done["changes"], json!([]));
    for why in ["does not exist", "steward-ignore", "records are not undone", "deletes no schedule"] {
        assert_says(&done, why);
    }
}

#[tokio::test]
async fn nothing_is_undone_where_the_present_files_wish_cannot_be_read() {
    let rig = Rig::new(&world(WEB), EVERYTHING).await;
    let log = rig.sweep().await;
    rig.fault("{path: /instances/web, times: 99, effect: denied}");
    let done = run(&rig, LABELS, &[&log], false).await;
    assert_eq!((&done["changes"], column(&done["skips"], "reason")), (&json!([]), vec!["unreadable".into()]));
}

#[tokio::test]
async fn no_log_reaches_past_the_files_mode_or_scope_or_to_others_schedules() {
    let rig = Rig::new(&world(WEB), &[EVERYTHING, SNAPSHOTS].concat()).await;
    let log = rig.sweep().await;
    let theirs = rig.schedules("web").remove(0);
    rig.calls();
    let held = run(&rig, "mode: report\n", &[&log], false).await;
    assert_eq!(column(&held["changes"], "hold"), ["report-mode", "report-mode"]);
    assert_says(&run(&rig, "scope: {projects: [net-hub]}\n", &[&log], false).await, "outside the file's scope");

    let schedule = format!("projects/shop/regions/us-central1/resourcePolicies/{theirs}");
    let spec = log["changes"].as_array().unwrap().iter().find(|it| it["action"] == "create-schedule").unwrap()["after"]
        .clone();
    let mut shorter = spec.clone();
    shorter["retain_days"] = 1.into();
    rig.step("create_disk: {name: data}");
    for (resource, action, before, after) in [
        (format!("{ZONE}/disks/web"), "attach-schedule", Value::Null, json!({"schedule": schedule})),
        (format!("{ZONE}/disks/data"), "detach-schedule", json!({"schedule": schedule}), Value::Null),
        (schedule.clone(), "patch-schedule", shorter, spec),
    ] {
        let forged = json!({
            "resource": resource, "policy": "snapshots", "rule": "daily", "action": action, "before": before,
            "after": after, "status": "applied",
        });
        assert_says(&run(&rig, "id: other\n", &[&forged], false).await, "is not this deployment's");
    }
    assert_eq!(rig.writes(), [""; 0]);
}

#[tokio::test]
async fn a_conflict_is_planned_again() {
    let rig = Rig::new(&world(WEB), EVERYTHING).await;
    let log = rig.sweep().await;
    rig.calls();
    rig.fault("{path: /setLabels, times: 1, effect: {status: 412}}");
    let done = run(&rig, "", &[&log], false).await;
    assert_eq!((column(&done["changes"], "status"), rig.labels("web")), (vec!["applied".into()], json!({})));
    assert_eq!(rig.writes().len(), 2);
}

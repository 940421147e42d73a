//! Undoing attachments and patches.

use serde_json::{Value, json};

use super::{EVERYTHING, Site, WEB, assert_refuses, assert_says};
use crate::tests::rig::{SNAPSHOTS, column};

const HOLD: &str = "exemptions: [{when: '\"hold\" in labels', reason: litigation}]\n";

fn backup(fields: &str) -> String {
    format!("snapshots: [{{name: backup, schedule: {{daily: '5:00'}}, {fields}}}]\n")
}

fn retention(site: &Site) -> Value {
    let dump = site.sim.dump();
    let schedule = dump["resourcePolicies"].as_object().unwrap().values().next().unwrap();
    schedule["snapshotSchedulePolicy"]["retentionPolicy"]["maxRetentionDays"].clone()
}

#[tokio::test]
async fn a_schedule_stays_if_the_file_wants_it_and_leaves_a_disk_that_it_exempts() {
    let site = Site::new("vms: [{name: web}, {name: held, labels: {hold: a}}]").await;
    site.sweep(SNAPSHOTS).await;
    let done = site.undo(&[SNAPSHOTS, HOLD].concat()).await;
    assert_eq!(["web", "held"].map(|disk| site.schedules(disk).len()), [1, 0]);
    assert_says(&done, "the present file would attach steward-main-daily");
    assert_says(&done, "deletes no schedule");
}

#[tokio::test]
async fn a_schedule_that_was_detached_because_of_a_label_comes_back_with_the_label() {
    let prod = backup("retain_days: 7, detach: true, when: 'labels.?env.orValue(\"\") == \"prod\"'");
    let site = Site::settled("vms: [{name: web, labels: {env: dev}, disks: [{labels: {env: prod}}]}]", &prod).await;
    let schedules = site.schedules("web");
    site.sweep(&[EVERYTHING, &prod].concat()).await;
    assert_eq!((schedules.len(), site.schedules("web").len()), (1, 0));
    assert_says(&site.undo(&[EVERYTHING, &prod].concat()).await, "the present file would detach");
    site.undo(&prod).await;
    assert_eq!((site.labels("web"), site.schedules("web")), (json!({"env": "prod"}), schedules));
}

#[tokio::test]
async fn a_successor_only_goes_once_the_old_schedule_is_back() {
    let site = Site::settled(WEB, &backup("retain_days: 7")).await;
    let old = site.schedules("web");
    site.sweep(&backup("retain_days: 7, storage_location: us")).await;
    let new = site.schedules("web");
    site.fault("{path: /addResourcePolicies, times: 9, effect: denied}");
    let failed = site.attempt("").await;
    assert_eq!(
        (column(&failed["changes"], "status"), site.schedules("web")),
        (vec!["failed".into(), "held".into()], new)
    );
    assert_refuses(&failed, "2 writes could not be undone");
    site.sim.clear_faults();
    site.undo(&backup("retain_days: 7")).await;
    assert_eq!(site.schedules("web"), old);
}

#[tokio::test]
async fn patches_go_back_in_one_step_unless_the_file_would_make_the_last_again() {
    let site = Site::settled(WEB, &backup("retain_days: 30")).await;
    site.sweep(&backup("retain_days: 7")).await;
    site.sweep(&backup("retain_days: 1")).await;
    assert_says(&site.undo(&backup("retain_days: 1")).await, "would patch it again");
    assert_eq!(site.undo(&backup("retain_days: 60")).await["totals"]["applied"], 1);
    assert_eq!(retention(&site), 30);
}

#[tokio::test]
async fn a_patch_that_somebody_has_changed_since_stays() {
    let site = Site::settled(WEB, &backup("retain_days: 30")).await;
    site.sweep(&backup("retain_days: 7")).await;
    let edit = json!({"snapshotSchedulePolicy": {"retentionPolicy": {"maxRetentionDays": 9}}});
    site.step(&format!("patch_schedule: {{schedule: {}, set: {edit}}}", site.schedules("web")[0]));
    assert_says(&site.undo("").await, "it has been changed since");
    assert_eq!(retention(&site), 9);
}

#[tokio::test]
async fn an_exempt_disks_retention_is_restored_and_never_shortened() {
    for (wrong_days, expected) in [(1, 90), (365, 365)] {
        let site = Site::settled("vms: [{name: web}, {name: held}]", &backup("retain_days: 90")).await;
        site.sweep(&backup(&format!("retain_days: {wrong_days}"))).await;
        assert_eq!(retention(&site), wrong_days);
        site.step("label_vm: {vm: held, labels: {hold: litigation}}");
        site.undo(&(backup("retain_days: 1") + HOLD)).await;
        assert_eq!(retention(&site), expected);
    }
}

#[tokio::test]
async fn another_deployments_schedule_is_left_alone() {
    let site = Site::new(WEB).await;
    site.sweep(SNAPSHOTS).await;
    assert_says(&site.undo("id: other\n").await, "is not this deployment's");
    assert_eq!(site.schedules("web").len(), 1);
}

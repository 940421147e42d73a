//! A project's labels and folders in selectors.

use crate::tests::rig::{LABELS, Rig, ZONE, world};

const FOLDERS: &str = "
folders: [{id: 10}, {id: 11, parent: 10}, {id: 20}]
projects:
  - {id: shop, folder: 11, vms: [{name: web}]}
  - {id: lab, folder: 20, labels: {env: prod}, vms: [{name: db}]}
  - {id: toy, vms: [{name: play}]}
";

fn schedule_when(selector: &str) -> String {
    format!(
        "snapshots: [{{name: daily, when: '{selector}', schedule: {{daily: '03:00'}}, retain_days: 7, detach: true}}]\n"
    )
}

fn scheduled(rig: &Rig) -> Vec<&'static str> {
    ["web", "db", "play"].into_iter().filter(|disk| !rig.schedules(disk).is_empty()).collect()
}

#[tokio::test]
async fn a_deployment_on_a_folder_reads_nothing_above_it() {
    let rig = Rig::new(FOLDERS, &format!("scope: {{folders: [11]}}\n{}", schedule_when(r#"folders == ["11"]"#))).await;
    rig.sweep().await;
    assert_eq!(scheduled(&rig), ["web"]);
    rig.assert_no_call(|call| call.path.ends_with("/folders/10"));
}

#[tokio::test]
async fn a_projects_new_label_or_folder_reaches_its_disks_with_no_sweep_sent() {
    let rig =
        Rig::new(FOLDERS, &schedule_when(r#""10" in folders || project_labels.?env.orValue("") == "prod""#)).await;
    rig.sweep().await;
    assert_eq!(scheduled(&rig), ["web", "db"]);
    rig.play("label_project: {project: toy, labels: {env: prod}}").await;
    assert_eq!(scheduled(&rig), ["web", "db", "play"]);
    rig.play("move_project: {project: shop, folder: 20}").await;
    assert_eq!(scheduled(&rig), ["db", "play"]);
}

#[tokio::test]
async fn a_cached_project_is_never_the_reason_for_a_removal() {
    let rules = schedule_when(r#""env" in project_labels"#);
    let rig = Rig::new(FOLDERS, &rules).await;
    rig.play("label_vm: {vm: web, labels: {a: b}}").await;
    let labelled = rig.entry("label_project: {project: shop, labels: {env: prod}}");
    rig.another_agent(&rules).await.push("events", &labelled).await.unwrap();
    assert_eq!(scheduled(&rig), ["web"]);
    rig.calls();
    rig.handle(&rig.entry("label_vm: {vm: web, labels: {a: c}}")).await;
    let calls = rig.calls();
    assert!(calls.iter().any(|call| call.path == "/v3/projects/shop"), "the project was not read again");
    assert_eq!(calls.iter().filter(|call| call.is_write).count(), 0);
}

#[tokio::test]
async fn a_file_that_reads_no_project_pays_nothing_for_projects() {
    let vm = "vms: [{name: web, labels: {team: a, env: b}, disks: [{labels: {team: a, env: b}}]}]";
    let mut rig = Rig::new(&world(vm), &format!("scope: {{projects: [shop]}}\n{LABELS}")).await;
    rig.handle(&rig.entry("label_vm: {vm: web, labels: {other: b}}")).await;
    let paths: Vec<_> = rig.calls().into_iter().map(|call| call.path).collect();
    assert_eq!(paths, ["instances", "disks"].map(|kind| format!("/compute/v1/{ZONE}/{kind}/web")));

    let relabelled = rig.entry("label_project: {project: shop, labels: {team: b}}");
    rig.handle(&relabelled).await;
    assert_eq!(rig.calls().iter().filter(|call| call.path.starts_with("/compute/")).count(), 0);
    rig.redeploy(&LABELS.replace("}]", ", from: [vm, project]}]")).await;
    rig.handle(&relabelled).await;
    let is_swept = rig.calls().iter().any(|call| call.path.ends_with("/aggregated/disks"));
    assert!(is_swept, "the same entry starts a sweep under a file that reads the project");
}

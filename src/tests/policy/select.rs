//! A project's labels and folders in selectors.

use crate::tests::rig::{LABELS, Rig, world};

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
    assert!(rig.calls().iter().all(|call| !call.path.ends_with("/folders/10")));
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
    rig.event(&rig.entry("label_vm: {vm: web, labels: {a: c}}")).await;
    assert_eq!(rig.writes(), [""; 0]);
}

#[tokio::test]
async fn a_file_that_reads_no_project_pays_nothing_for_projects() {
    let vm = "vms: [{name: web, labels: {team: a, env: b}, disks: [{labels: {team: a, env: b}}]}]";
    let rig = Rig::new(&world(vm), &format!("scope: {{projects: [shop]}}\n{LABELS}")).await;
    rig.event(&rig.entry("label_vm: {vm: web, labels: {other: b}}")).await;
    assert!(rig.calls().iter().all(|call| call.path.starts_with("/compute/")));
    rig.event(&rig.entry("label_project: {project: shop, labels: {team: b}}")).await;
    assert!(rig.calls().iter().all(|call| !call.path.starts_with("/compute/")));
}

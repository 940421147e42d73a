//! What a project means for the resources in it: its labels and folders in selectors, and its `steward-ignore`.

use serde_json::json;

use crate::tests::rig::{DNS, LABELS, Rig, SNAPSHOTS, column, world};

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

const IGNORED: &str = "labels: {steward-ignore: 'true'}, vms: [{name: web, labels: {team: a}}]";

#[tokio::test]
async fn nothing_is_written_in_an_ignored_project_however_the_scope_names_it() {
    for scope in ["", "scope: {projects: [shop]}\n"] {
        for rules in [LABELS, SNAPSHOTS, DNS] {
            let rig = Rig::new(&world(IGNORED), &format!("{scope}{rules}")).await;
            let (_, answer) = rig.event(&rig.entry("label_vm: {vm: web, labels: {team: b}}")).await;
            assert_eq!(column(&answer["skips"], "message")[0], "its project is labelled steward-ignore=true");
            rig.sweep().await;
            assert_eq!(rig.writes(), [""; 0], "{scope}{rules}");
        }
    }
}

#[tokio::test]
async fn a_project_that_cannot_be_read_may_be_ignored_so_nothing_is_written() {
    let rig = Rig::new(&world("vms: [{name: web}]"), &format!("scope: {{projects: [shop]}}\n{LABELS}")).await;
    rig.fault("{path: /v3/projects/shop, times: 9, effect: {status: 403}}");
    let (_, answer) = rig.event(&rig.entry("label_vm: {vm: web, labels: {team: b}}")).await;
    assert_eq!((&answer["outcome"], rig.labels("web")), (&json!("failed"), json!({})));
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

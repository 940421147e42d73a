//! The label `steward-ignore`, on a resource or on its project.

use serde_json::json;

use crate::tests::rig::{DNS, LABELS, Rig, SNAPSHOTS, column, world};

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
async fn the_ignore_label_exempts_unless_the_file_forbids_it() {
    let shop = "vms: [{name: a, labels: {team: a, steward-ignore: 'true'}}, {name: b, labels: {team: a}, disks: [{labels: {steward-ignore: 'true'}}]}]";
    let mut rig = Rig::new(&world(shop), LABELS).await;
    assert_eq!(column(&rig.sweep().await["skips"], "reason"), ["exempt"; 2]);
    assert_eq!(rig.writes(), [""; 0]);
    rig.redeploy(&format!("allow_ignore_label: false\n{LABELS}")).await;
    rig.sweep().await;
    assert_eq!((rig.labels("a"), &rig.labels("b")["team"]), (json!({"team": "a"}), &json!("a")));
}

#[tokio::test]
async fn an_ignored_disk_that_lacks_its_schedule_is_not_compliant_and_takes_nothing_from_the_next() {
    let shop = "disks: [{name: a, labels: {steward-ignore: 'true'}}, {name: b}]";
    let rig = Rig::new(&world(shop), SNAPSHOTS).await;
    rig.sweep().await;
    assert_eq!(["a", "b"].map(|disk| rig.schedules(disk).len()), [0, 1]);
    assert_eq!(rig.plan().await["totals"]["skips"], json!({"compliant": 1, "exempt": 1}));
}

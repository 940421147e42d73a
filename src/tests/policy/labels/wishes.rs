//! Which source a label's value comes from, other than the VM, and what is said of a key that no source has.

use serde_json::{Value, json};

use super::{PROJECT, rule};
use crate::tests::rig::{LABELS, Rig, column, world};

/// The last segment of each resource that has an entry with this value in `field`.
fn having(entries: &Value, field: &str, value: &str) -> Vec<String> {
    let entries = entries.as_array().unwrap().iter().filter(|entry| entry[field] == value);
    entries.map(|entry| entry["resource"].as_str().unwrap().rsplit('/').next().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn the_project_fills_what_the_vm_lacks_and_overwrites_nobodys_value() {
    let vms =
        "vms: [{name: web, labels: {team: vm}, disks: [{labels: {team: old}}, {name: data, labels: {env: own}}]}]";
    let rig = Rig::new(&world(&format!("{PROJECT}, {vms}")), &rule("from: [vm, project], disks: all")).await;
    rig.sweep().await;
    assert_eq!(rig.labels("web"), json!({"team": "vm", "env": "prod"}));
    assert_eq!(rig.labels("data"), json!({"team": "vm", "env": "own"}));
    rig.calls();
    rig.play("label_project: {project: shop, labels: {env: dev}}").await;
    assert_eq!(rig.writes(), ["web/setLabels"]);
    assert_eq!(having(&rig.plan().await["skips"], "reason", "compliant"), ["data", "web"]);
}

#[tokio::test]
async fn a_projects_new_label_reaches_its_disks_with_no_sweep_sent() {
    let rig =
        Rig::new(&world("vms: [{name: web}], disks: [{name: loose}]"), &rule("from: [project], disks: all")).await;
    rig.sweep().await;
    rig.play("label_project: {project: shop, labels: {team: a}}").await;
    assert_eq!((rig.labels("web"), rig.labels("loose")), (json!({"team": "a"}), json!({"team": "a"})));
}

#[tokio::test]
async fn what_has_no_vm_is_reached_only_under_all_disks_and_when_then_sees_it() {
    let shop = format!("{PROJECT}, disks: [{{name: kept}}, {{name: spared}}, {{name: doomed, snapshots: 1}}]");
    let when = r#"when: 'name != "spared" && kind in ["disk", "snapshot"]'"#;
    let mut rig = Rig::new(&world(&shop), &rule("from: [vm, project], snapshots: true")).await;
    rig.step("delete_disk: doomed");
    assert_eq!(rig.sweep().await["totals"]["applied"], 0);
    rig.redeploy(&rule(&format!("from: [vm, project], snapshots: true, disks: all, {when}"))).await;
    assert_eq!(having(&rig.sweep().await["changes"], "status", "applied"), ["doomed-snap-1", "kept"]);
    assert_eq!(rig.labels("doomed-snap-1"), json!({"team": "project", "env": "prod"}));
}

const VOLUME: &str =
    "labels: {goog-gke-volume: '', goog-k8s-cluster-name: main, goog-k8s-cluster-location: us-central1-a}";
const CLUSTER: &str = "clusters: [{name: main, labels: {team: cluster}, pools: [{name: one, labels: {env: node}}]}]";

#[tokio::test]
async fn a_kubernetes_volume_takes_its_clusters_labels_and_never_its_nodes() {
    let shop = format!("{PROJECT}, {CLUSTER}, disks: [{{name: mounted, {VOLUME}}}, {{name: idle, {VOLUME}}}]");
    let rig = Rig::new(&world(&shop), &rule("from: [vm, cluster, project], disks: all")).await;
    rig.step("attach_disk: {vm: gke-main-one-a-0001, disk: mounted}");
    rig.sweep().await;
    for volume in ["mounted", "idle"] {
        let labels = rig.labels(volume);
        assert_eq!((&labels["team"], &labels["env"]), (&json!("cluster"), &json!("prod")), "{volume}");
    }
    rig.converged().await;
}

#[tokio::test]
async fn the_project_does_not_stand_in_for_a_cluster_that_cannot_be_read() {
    let shop = format!("{PROJECT}, {CLUSTER}, disks: [{{name: idle, {VOLUME}}}]");
    let rig = Rig::new(&world(&shop), &rule("from: [cluster, project], disks: all")).await;
    rig.fault("{api: gke, lasting: true, effect: {status: 403}}");
    let failures = &rig.sweep().await["failures"];
    assert!(column(failures, "call").iter().any(|call| call.contains("/clusters")), "{failures:#}");
    assert_eq!(rig.labels("idle")["team"], Value::Null);
}

const UNEVEN: &str = "vms: [{name: bare}, {name: half, labels: {team: a}}, {name: whole, labels: {team: a, env: b}}], \
                      groups: [{name: api, template: {labels: {team: a}}}]";

#[tokio::test]
async fn a_disk_with_nothing_to_copy_is_never_compliant() {
    let rig = Rig::new(&world(UNEVEN), LABELS).await;
    rig.sweep().await;
    let plan = rig.plan().await;
    assert_eq!(having(&plan["skips"], "reason", "compliant"), ["whole"]);
    assert_eq!(having(&plan["skips"], "reason", "nothing-to-copy"), ["api-0001", "bare", "half"]);
    assert_eq!(plan["findings"], json!([]));
}

#[tokio::test]
async fn a_required_key_that_is_still_missing_is_a_finding_that_says_where_to_add_it() {
    let rig = Rig::new(&world(UNEVEN), &rule("from: [vm, project], required: true")).await;
    let findings = &rig.sweep().await["findings"];
    assert_eq!(having(findings, "code", "label-missing"), ["api-0001", "bare", "half"]);
    let remedies = column(findings, "remedy");
    assert!(
        remedies[0].starts_with("Make a copy of the template api-t1 with a value for the label env"),
        "{remedies:?}"
    );
    assert_eq!(
        remedies[1],
        "Run `gcloud compute instances add-labels bare --labels=team=VALUE,env=VALUE --zone=us-central1-a \
         --project=shop`. Or: Add team, env to the project shop."
    );
    rig.play(&format!("label_project: {{project: shop, {PROJECT}}}")).await;
    assert_eq!(rig.converged().await, [""; 0]);
}

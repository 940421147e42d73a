//! The labels policy.

mod marks;
mod receiver;
mod wishes;

use serde_json::json;

use crate::tests::rig::{LABELS, Rig, column, world};

const PROJECT: &str = "labels: {team: project, env: prod}";

fn rule(fields: &str) -> String {
    format!("labels: [{{name: cost, keys: [team, env], {fields}}}]\n")
}

#[tokio::test]
async fn by_default_only_the_boot_disk_gets_the_selected_keys_and_others_stay() {
    let vm = "vms: [{name: web, labels: {cost-a: x, cost-b: y, owner: me, goog-x: z, steward-x: z}, \
              disks: [{labels: {mine: kept, cost-a: stale}}, {name: data}, {local_ssd: true}]}]";
    let rig = Rig::new(&world(vm), "labels: [{name: cost, keys: ['cost-*', '*-x']}]").await;
    rig.sweep().await;
    assert_eq!(rig.labels("web"), json!({"cost-a": "x", "cost-b": "y", "mine": "kept"}));
    assert_eq!(rig.labels("data"), json!({}));
    assert_eq!(rig.converged().await, [""; 0]);
}

#[tokio::test]
async fn a_shared_disk_gets_what_its_vms_agree_on() {
    let reader = |name, team| {
        format!(
            "{{name: {name}, labels: {{team: {team}, env: prod}}, disks: [{{}}, {{source: set, read_only: true}}]}}"
        )
    };
    let rig =
        Rig::new(&world(&format!("disks: [{{name: set}}], vms: [{}, {}]", reader("a", "x"), reader("b", "y"))), LABELS)
            .await;
    rig.play("label_disk: {disk: set, labels: {mine: kept}}").await;
    assert_eq!(rig.labels("set"), json!({"env": "prod", "mine": "kept"}));
    rig.sweep().await;
    assert_eq!(rig.converged().await, ["vms-disagree"]);
    rig.play("label_vm: {vm: b, labels: {team: x}}").await;
    assert_eq!(rig.labels("set")["team"], "x");
}

#[tokio::test]
async fn a_disk_on_more_than_sixteen_vms_gets_only_a_finding() {
    let shop = "disks: [{name: set}], vms: [{name: r, count: 17, labels: {team: a}, disks: [{}, {source: set, read_only: true}]}]";
    let rig = Rig::new(&world(shop), LABELS).await;
    let (_, answer) = rig.event(&rig.entry("label_disk: {disk: set, labels: {mine: kept}}")).await;
    assert_eq!(column(&answer["findings"], "code"), ["crowded-disk"]);
    rig.assert_no_call(|call| call.is_write || call.path.contains("/instances"));
}

#[tokio::test]
async fn past_sixty_four_labels_the_same_keys_fit_each_time() {
    let own: Vec<_> = (0..63).map(|n| format!("own{n}: x")).collect();
    let vm = format!("vms: [{{name: web, labels: {{team: a, env: b}}, disks: [{{labels: {{{}}}}}]}}]", own.join(", "));
    let rig = Rig::new(&world(&vm), LABELS).await;
    rig.sweep().await;
    assert_eq!((&rig.labels("web")["env"], rig.labels("web").get("team")), (&json!("b"), None));
    assert_eq!(rig.converged().await, ["too-many-labels"]);
}

#[tokio::test]
async fn snapshots_follow_their_own_disk_and_not_its_namesake() {
    let shop = "vms: [{name: web, labels: {team: a}}], disks: [{name: tmp}], \
                snapshots: [{name: global, disk: web}, {name: local, disk: web, regional: true}, {name: orphan, disk: tmp}]";
    let rig = Rig::new(&world(shop), "labels: [{name: cost, keys: [team], disks: all, snapshots: true}]").await;
    rig.step("delete_disk: tmp");
    rig.step("create_disk: {name: tmp, labels: {team: other}}");
    rig.play("label_vm: {vm: web, labels: {team: b}}").await;
    rig.assert_no_call(|call| call.path.contains("/snapshots"));
    rig.play("label_snapshot: {snapshot: global, labels: {mine: kept}}").await;
    assert_eq!(rig.labels("global"), json!({"team": "b", "mine": "kept"}));
    rig.step("label_vm: {vm: web, labels: {team: c}}");
    rig.sweep().await;
    assert_eq!([rig.labels("local"), rig.labels("orphan")], [json!({"team": "c"}), json!({})]);
    rig.converged().await;
}

#[tokio::test]
async fn another_writers_label_survives_a_stale_fingerprint() {
    let rig = Rig::new(&world(""), LABELS).await;
    rig.fault("{path: /setLabels, effect: {before: {label_disk: {disk: web, labels: {theirs: kept}}}}}");
    rig.handle(&rig.entry("create_vm: {name: web, labels: {team: a}}")).await;
    assert_eq!(rig.labels("web"), json!({"team": "a", "theirs": "kept"}));
}

#[tokio::test]
async fn a_vm_that_moves_during_the_write_is_followed_with_no_further_event() {
    let rig = Rig::new(&world(""), LABELS).await;
    rig.fault("{path: /setLabels, effect: {before: {label_vm: {vm: web, labels: {team: b}}}}}");
    rig.handle(&rig.entry("create_vm: {name: web, labels: {team: a}}")).await;
    assert_eq!(rig.labels("web"), json!({"team": "b"}));
}

//! Steward's own values: what moves them, what that costs, and who sees the mark.

use serde_json::{Value, json};

use super::rule;
use crate::tests::rig::{Rig, column, world};

const VMS: usize = 3;
const ONE_OVERWRITE: &str = "limits: {max_overwrites: 1}";
const FILLS: &str = "from: [vm, project], disks: all";

fn fleet(labels: &str) -> String {
    world(&format!("labels: {{team: old}}, vms: [{{name: web, count: {VMS}, labels: {{{labels}}}}}]"))
}

fn marks(rig: &Rig, name: &str) -> Vec<String> {
    let labels = rig.storage(name)["labels"].as_object().cloned().unwrap_or_default();
    labels.into_iter().map(|(key, _)| key).filter(|key| key.starts_with("steward-mark-")).collect()
}

/// The changes that a sweep makes, with a budget of one overwrite, after the file has changed.
async fn applied_after_edit(vm_labels: &str, before: &str, after: &str, step: Option<&str>) -> Value {
    let mut rig = Rig::new(&fleet(vm_labels), &rule(before)).await;
    assert_eq!(rig.sweep().await["totals"]["applied"], VMS);
    rig.redeploy(&(rule(after) + ONE_OVERWRITE)).await;
    step.into_iter().for_each(|step| rig.step(step));
    rig.sweep().await["totals"]["applied"].clone()
}

#[tokio::test]
async fn a_value_that_the_file_moves_is_braked() {
    for (vm_labels, before, after) in [
        ("team: vm", FILLS, "from: [project, vm]"),
        ("team: vm", "from: [project]", FILLS),
        ("role: db", FILLS, "from: [vm, project], disks: all, aliases: {team: [role]}"),
        ("role: db, tier: a", "aliases: {team: [role]}", "aliases: {team: [tier]}"),
        ("", "values: {team: a}", "values: {team: b}"),
        ("", "values: {team: '{name}'}", "values: {team: '{name}-x'}"),
        ("", FILLS, "prune: true"),
    ] {
        assert_eq!(applied_after_edit(vm_labels, before, after, None).await, 1, "{before} => {after}");
    }
}

#[tokio::test]
async fn following_the_same_source_is_free_even_under_another_file() {
    let step = "label_project: {project: shop, labels: {team: new}}";
    assert_eq!(applied_after_edit("", FILLS, "from: [project], aliases: {team: [squad]}", Some(step)).await, VMS);
}

#[tokio::test]
async fn a_fill_gives_way_to_the_vm_and_follows_it_for_free() {
    let rig = Rig::new(&fleet(""), &(rule(&format!("{FILLS}, snapshots: true")) + ONE_OVERWRITE)).await;
    rig.step("take_snapshot: {name: copy, disk: web-1}");
    rig.sweep().await;
    for team in ["a", "b"] {
        (1..=VMS).for_each(|vm| rig.step(&format!("label_vm: {{vm: web-{vm}, labels: {{team: {team}}}}}")));
        assert_eq!(rig.sweep().await["totals"]["applied"], VMS + 1, "{team}");
    }
}

#[tokio::test]
async fn another_vms_value_is_an_overwrite() {
    let shop = "vms: [{name: a, labels: {team: a}, disks: [{}, {name: x, auto_delete: false}, {name: y, auto_delete: false}]}, \
                {name: b, labels: {team: b}}]";
    let rig = Rig::new(&world(shop), &(rule("disks: all") + ONE_OVERWRITE)).await;
    rig.sweep().await;
    for disk in ["x", "y"] {
        rig.step(&format!("detach_disk: {{vm: a, disk: {disk}}}"));
        rig.step(&format!("attach_disk: {{vm: b, disk: {disk}}}"));
    }
    assert_eq!(column(&rig.sweep().await["findings"], "code"), ["brake-on"]);
}

/// The rig's agent has the project in its cache, and another has since taken its event.
async fn with_a_stale_project() -> Rig {
    let rig = Rig::new(&fleet(""), &rule(FILLS)).await;
    rig.sweep().await;
    rig.handle(&rig.entry("label_disk: {disk: web-1, labels: {mine: a}}")).await;
    let moved = rig.entry("label_project: {project: shop, labels: {team: new}}");
    rig.another_agent(&rule(FILLS)).await.push("events", &moved).await.unwrap();
    assert_eq!(rig.labels("web-1")["team"], "new");
    rig.calls();
    rig
}

#[tokio::test]
async fn a_cached_project_flips_no_value_back() {
    let rig = with_a_stale_project().await;
    rig.handle(&rig.entry("label_disk: {disk: web-1, labels: {mine: b}}")).await;
    rig.assert_no_call(|call| call.is_write);
}

#[tokio::test]
async fn a_cached_project_leaves_no_new_disk_with_its_old_value() {
    let rig = with_a_stale_project().await;
    rig.handle(&rig.entry("create_disk: {name: late}")).await;
    assert_eq!(rig.labels("late")["team"], "new");
}

#[tokio::test]
async fn a_project_that_moves_during_the_write_is_followed_with_no_further_event() {
    let rig = Rig::new(&fleet(""), &rule(FILLS)).await;
    rig.fault("{path: /setLabels, effect: {before: {label_project: {project: shop, labels: {team: new}}}}}");
    rig.handle(&rig.entry("create_disk: {name: late}")).await;
    assert_eq!(rig.labels("late")["team"], "new");
}

#[tokio::test]
async fn a_right_value_gets_no_write_for_a_mark() {
    let shop = "vms: [{name: web, labels: {team: a}, disks: [{labels: {team: a}}]}]";
    let rig = Rig::new(&world(shop), &rule("disks: all")).await;
    rig.sweep().await;
    rig.assert_no_call(|call| call.is_write);
}

#[tokio::test]
async fn two_deployments_keep_their_marks_apart() {
    let file = |id: &str, key: &str| format!("id: {id}\nlabels: [{{name: all, keys: [{key}], prune: true}}]");
    let mut rig = Rig::new(&fleet("team: a, env: b"), &file("one", "team")).await;
    rig.sweep().await;
    rig.redeploy(&file("two", "'*'")).await;
    rig.sweep().await;
    assert_eq!(marks(&rig, "web-1").len(), 2);
    rig.redeploy(&file("one", "team")).await;
    assert_eq!(rig.sweep().await["totals"]["applied"], 0);
}

#[tokio::test]
async fn a_wildcard_copies_no_mark_and_no_selector_sees_one() {
    let mut rig = Rig::new(&fleet("team: a"), "id: other\nlabels: [{name: all, keys: ['*']}]").await;
    rig.sweep().await;
    rig.step("take_snapshot: {name: copy, disk: web-1}");
    let rules = "labels: [{name: all, keys: ['*'], snapshots: true}]\n\
                 checks: [{name: one, kind: disk, assert: 'size(labels) == 1 && size(resource.labels) == 1'}]";
    rig.redeploy(rules).await;
    let answer = rig.sweep().await;
    assert_eq!(answer["changes"][0]["after"], json!({"team": "a"}));
    assert_eq!(answer["findings"], json!([]));
    assert_eq!(marks(&rig, "copy").len(), 1);
    assert_ne!(marks(&rig, "copy"), marks(&rig, "web-1"));
}

#[tokio::test]
async fn a_clone_that_inherits_the_mark_follows_its_own_vm() {
    let rig = Rig::new(&fleet("team: a"), &rule("disks: all")).await;
    rig.sweep().await;
    rig.step(&format!("create_disk: {{name: clone, labels: {}}}", rig.storage("web-1")["labels"]));
    rig.step("label_vm: {vm: web-2, labels: {team: b}}");
    rig.play("attach_disk: {vm: web-2, disk: clone}").await;
    assert_eq!(rig.labels("clone"), json!({"team": "b"}));
}

#[tokio::test]
async fn a_full_disk_gets_the_right_value_or_a_finding() {
    let own = |count| (0..count).map(|n| format!("own{n}: x")).collect::<Vec<_>>().join(", ");
    let shop = format!(
        "labels: {{team: old}}, disks: [{{name: roomy, labels: {{{}}}}}, {{name: tight, labels: {{{}}}}}], \
         vms: [{{name: full, labels: {{team: vm}}, disks: [{{labels: {{team: own, {1}}}}}]}}]",
        own(62),
        own(63)
    );
    let rig = Rig::new(&world(&shop), &rule(FILLS)).await;
    rig.sweep().await;
    rig.play("label_project: {project: shop, labels: {team: new}}").await;
    let teams = ["roomy", "tight", "full"].map(|disk| rig.labels(disk)["team"].clone());
    assert_eq!(json!(teams), json!(["new", null, "vm"]));
    assert_eq!(rig.converged().await, ["too-many-labels"]);
}

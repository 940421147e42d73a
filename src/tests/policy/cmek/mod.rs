//! The CMEK policy.

mod commands;
mod finding_keys;

use serde_json::{Value, json};

use crate::tests::rig::{CMEK, KEY, Rig, column, world};

fn key(rig: &Rig, suffix: &str) -> Value {
    rig.sim.get(&format!("/v1/{KEY}{suffix}")).unwrap()
}

fn bindings(rig: &Rig) -> Value {
    key(rig, ":getIamPolicy?options.requestedPolicyVersion=3")["bindings"].clone()
}

fn agent(number: u32) -> String {
    format!("serviceAccount:service-{number}@compute-system.iam.gserviceaccount.com")
}

fn with_key(shop: &str, fields: &str) -> String {
    world(shop).replace("rotation_days: 30, granted: [shop]", fields)
}

fn with_granted_key(shop: &str, key: &str) -> String {
    format!("projects: [{{id: shop, {shop}}}, {{id: kms-hub, keys: [{{name: disks, granted: [shop], {key}}}]}}]")
}

fn rotation(key: &str) -> Value {
    json!({"command": "rotate-key", "key": key, "before": jiff::Timestamp::now() - jiff::SignedDuration::from_secs(60)})
}

fn leaves(list: &Value) -> Vec<String> {
    column(list, "resource").iter().map(|name| name.rsplit('/').next().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_period_is_shortened_without_postponing_the_next_rotation() {
    let soon = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 3600).unwrap();
    for (fields, period, next) in [
        (format!("rotation_days: 365, next_rotation: '{soon}'"), "7776000s", Some(soon)),
        ("labels: {}".into(), "7776000s", None),
        (format!("rotation_days: 30, next_rotation: '{soon}'"), "2592000s", Some(soon)),
    ] {
        let rig = Rig::new(&with_key("", &fields), CMEK).await;
        rig.sweep().await;
        let stored: jiff::Timestamp = key(&rig, "")["nextRotationTime"].as_str().unwrap().parse().unwrap();
        assert_eq!(key(&rig, "")["rotationPeriod"], period);
        assert!(next.map_or(stored.duration_since(soon).as_hours() < 90 * 24, |next| stored == next), "{stored}");
        rig.converged().await;
    }
}

#[tokio::test]
async fn grants_reach_a_folders_projects_and_keep_every_other_binding() {
    let world = "folders: [{id: 7}, {id: 8, parent: 7}]
projects:
  - {id: deep, number: 11, folder: 8}
  - {id: named, number: 12, labels: {steward-ignore: 'true'}}
  - {id: outside, number: 13}
  - {id: sandbox-a, number: 14, folder: 7}
  - {id: no-compute, number: 15, folder: 7, disabled_apis: [compute]}
  - {id: kms-hub, keys: [{name: disks, rotation_days: 30, labels: {steward-ignore: 'true'}}]}";
    let rules = "scope: {organization: 123456789012, exclude_projects: ['sandbox-*']}\n".to_owned()
        + &CMEK.replace("{projects: [shop]}", "{projects: [named], folders: [7]}, when: 'false'");
    let rig = Rig::new(world, &rules).await;
    let theirs = format!("{{members: ['{}'], condition: 'true'}}", agent(12));
    rig.fault(&format!("{{path: ':setIamPolicy', effect: {{before: {{set_key_bindings: {{key: kms-hub/disks, bindings: [{theirs}]}}}}}}}}"));
    rig.sweep().await;
    let members = |conditional: bool| {
        let bindings = bindings(&rig);
        bindings.as_array().unwrap().iter().find(|it| it.get("condition").is_some() == conditional).unwrap()["members"]
            .clone()
    };
    assert_eq!((members(false), members(true)), (json!([agent(11), agent(12)]), json!([agent(12)])));

    rig.play("create_project: {id: fresh, number: 16, folder: 8}").await;
    rig.play("move_project: {project: outside, folder: 7}").await;
    rig.play("move_project: {project: deep}").await;
    let all = members(false);
    assert!([11, 12, 13, 16].iter().all(|number| all.as_array().unwrap().contains(&json!(agent(*number)))), "{all}");
}

#[tokio::test]
async fn a_removed_grant_comes_back_with_gkes_where_secrets_use_the_key() {
    let shop = "number: 11, clusters: [{name: main, secrets_key: disks, pools: [{name: plain}]}]";
    let rig = Rig::new(&world(shop), CMEK).await;
    rig.sweep().await;
    rig.play("set_key_bindings: {key: kms-hub/disks}").await;
    let gke = "serviceAccount:service-11@container-engine-robot.iam.gserviceaccount.com";
    assert_eq!(bindings(&rig)[0]["members"], json!([agent(11), gke]));
    assert_eq!(rig.converged().await, ["pool-boot-disk-key", "not-cmek"]);
}

#[tokio::test]
async fn a_projects_own_key_is_granted_to_it_alone() {
    let world = "projects: [{id: aaa, number: 11, keys: [{name: disks}]}, {id: bbb, number: 12, keys: [{name: disks}]}, {id: ccc}]";
    let rig = Rig::new(world, &CMEK.replace("kms-hub", "{project}").replace("[shop]", "[aaa, bbb]")).await;
    rig.sweep().await;
    let dump = rig.sim.dump();
    let members: Vec<_> =
        dump["keyBindings"].as_object().unwrap().values().map(|it| it[0]["members"].clone()).collect();
    assert_eq!(members, [json!([agent(11)]), json!([agent(12)])]);
    assert_eq!(rig.converged().await, [""; 0]);
}

#[tokio::test]
async fn a_new_primary_rewraps_disks_regional_disks_and_snapshots() {
    let shop = "disks: [{name: zonal, key: disks}, {name: wide, regional: true, key: disks}], \
                snapshots: [{name: global, disk: zonal}, {name: local, disk: wide, regional: true}]";
    let rig = Rig::new(&world(shop), CMEK).await;
    rig.sweep().await;
    rig.play("rotate_key: {key: kms-hub/disks}").await;
    assert_eq!(["zonal", "wide", "global", "local"].map(|name| rig.wrapped_by(name)), ["disks/3"; 4]);
    let rewraps = rig.calls().into_iter().filter(|call| call.path.ends_with("updateKmsKey"));
    assert_eq!(rewraps.map(|call| call.request).collect::<Vec<_>>(), vec![json!({}); 4]);
    assert_eq!(rig.converged().await, [""; 0]);
}

#[tokio::test]
async fn a_rewrap_that_lands_on_the_old_version_is_not_reported_as_done() {
    let rig =
        Rig::new(&(world("disks: [{name: data, key: disks}]") + "settings: {primary_lag_ms: 600000}"), CMEK).await;
    let (status, answer) = rig.event(&rig.entry("rotate_key: {key: kms-hub/disks}")).await;
    assert_eq!((status, rig.wrapped_by("data")), (503, "disks/2".into()));
    assert_eq!(answer["totals"]["applied"], 0, "{answer:#}");
}

#[tokio::test]
async fn what_is_left_alone_on_an_old_version_is_reported_and_not_written() {
    let shop = "disks: [{name: shy, key: disks, key_version: 1, labels: {steward-ignore: 'true'}}, \
                {name: shy-and-new, key: disks, labels: {steward-ignore: 'true'}}, \
                {name: unselected, key: disks, key_version: 1}, {name: unselected-too, key: old}], \
                snapshots: [{name: backup, disk: shy, key_version: 1}]";
    let rig = Rig::new(&world(shop), &CMEK.replace("rewrap", "when: 'name.startsWith(\"shy\")', rewrap")).await;
    let findings = &rig.sweep().await["findings"];
    assert_eq!((leaves(findings), rig.writes()), (["backup", "shy", "unselected"].map(String::from).into(), vec![]));
    assert_eq!(column(findings, "code"), ["old-key-version"; 3]);
    assert_eq!(column(findings, "reason"), ["exempt", "exempt", "not-selected"]);
}

#[tokio::test]
async fn a_key_whose_primary_is_not_enabled_is_a_finding_on_it_and_on_what_uses_it() {
    let key = "rotation_days: 30, versions: 2, disabled_versions: [2]";
    let rig = Rig::new(&with_granted_key("disks: [{name: data, key: disks, key_version: 1}]", key), CMEK).await;
    let plan = rig.plan().await;
    assert_eq!(column(&plan["findings"], "code"), ["key-unusable", "key-unusable", "old-key-version"]);
    assert_eq!(column(&plan["findings"], "resource")[..2], [KEY, "projects/shop/zones/us-central1-a/disks/data"]);
    assert!(!column(&plan["skips"], "reason").contains(&"compliant".into()));
}

#[tokio::test]
async fn a_next_rotation_that_is_far_off_is_brought_forward_and_a_short_period_stays() {
    let rig = Rig::new(&with_granted_key("", "rotation_days: 30, next_rotation: '2099-01-01T00:00:00Z'"), CMEK).await;
    let after = &rig.sweep().await["changes"][0]["after"];
    let next: jiff::Timestamp = serde_json::from_value(after["next_rotation_time"].clone()).unwrap();
    assert_eq!(after["rotation_period"], "2592000s");
    assert!(next < jiff::Timestamp::now() + jiff::SignedDuration::from_hours(31 * 24));
    rig.converged().await;
}

#[tokio::test]
async fn a_cloned_hyperdisk_waits_for_its_source_and_its_siblings() {
    let disk = "type: hyperdisk-balanced, key: disks, key_version: 1";
    let rig = Rig::new(&world(&format!("disks: [{{name: source, {disk}}}]")), CMEK).await;
    let source = rig.storage("source");
    let from = json!({"sourceDisk": source["selfLink"], "sourceDiskId": source["id"]});
    ["one", "two"].iter().for_each(|name| rig.step(&format!("create_disk: {{name: {name}, {disk}, set: {from}}}")));
    for (next_to_go, held_back) in [("source", 2), ("two", 2), ("one", 0)] {
        let answer = rig.sweep().await;
        assert_eq!(column(&answer["findings"], "code"), vec!["old-key-version"; held_back], "before {next_to_go} goes");
        assert_eq!(answer["failures"], json!([]));
        rig.step(&format!("delete_disk: {next_to_go}"));
    }
}

//! The CMEK policy, and its two commands.

use serde_json::{Value, json};

use crate::tests::rig::{CMEK, KEY, Rig, ZONE, column, world};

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
    assert!(
        rig.calls().iter().filter(|call| call.path.ends_with("updateKmsKey")).all(|call| call.request == json!({}))
    );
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
async fn rotate_key_delivered_five_times_makes_one_version() {
    let rig = Rig::new(&world("disks: [{name: data, key: disks}]"), CMEK).await;
    let before = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(60);
    let command = json!({"command": "rotate-key", "key": KEY, "before": before});
    let mut dry = command.clone();
    dry["dry_run"] = true.into();
    assert_eq!(column(&rig.command(dry).await.1["changes"], "status"), ["planned", "planned"]);
    rig.fault("{method: POST, path: /cryptoKeyVersions, effect: lose_reply}");
    for _ in 0..5 {
        assert_eq!(rig.command(command.clone()).await.0, 200);
    }
    assert_eq!(key(&rig, "/cryptoKeyVersions")["cryptoKeyVersions"].as_array().unwrap().len(), 3);
    assert_eq!(rig.wrapped_by("data"), "disks/3");
}

#[tokio::test]
async fn no_command_reaches_a_key_that_the_file_does_not_name() {
    let rig = Rig::new(&world(""), CMEK).await;
    let old = KEY.replace("disks", "old");
    let (_, answer) = rig.command(json!({"command": "rotate-key", "key": old, "before": jiff::Timestamp::now()})).await;
    assert_eq!((column(&answer["skips"], "reason"), rig.writes().len()), (vec!["not-selected".to_owned()], 0));
}

#[tokio::test]
async fn only_migrate_key_moves_a_disk_granting_first_and_never_terraforms_or_a_members() {
    let shop = "disks: [{name: data, key: old}, {name: unnamed, key: old}, {name: tf, key: old, labels: {goog-terraform-provisioned: 'true'}}], \
                groups: [{name: api, template: {disks: [{key: old}]}}]";
    let from = format!("terraform: enforce, migrate_from: ['{}'], rewrap", KEY.replace("disks", "old"));
    let rig = Rig::new(&with_key(shop, "rotation_days: 30"), &CMEK.replace("rewrap", &from)).await;
    assert_eq!(column(&rig.plan().await["findings"], "code"), ["old-key"; 4]);
    let targets = ["data", "tf", "api-0001"].map(|disk| format!("{ZONE}/disks/{disk}"));
    let (_, answer) = rig.command(json!({"command": "migrate-key", "targets": targets})).await;
    assert_eq!(rig.writes(), ["cryptoKeys/disks:setIamPolicy", "data/updateKmsKey"]);
    assert_eq!(column(&answer["findings"], "code"), ["group-member", "terraform-resource"]);
    rig.sweep().await;
    assert_eq!(
        ["data", "unnamed", "tf", "api-0001"].map(|name| rig.wrapped_by(name)),
        ["disks/2", "old/1", "old/1", "old/1"]
    );
}

//! An emergency rotation, what stays behind on the old version, wide migrations, and whole rings.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    server::Settings,
    tests::rig::{CMEK, KEY, Mailbox, Rig, ZONE, column, world},
};

const AUTOKEY: &str = "cmek: [{name: autokey, key: 'projects/kms-hub/locations/{region}/keyRings/autokey/cryptoKeys/*', \
                       rotation_period: 90d, rewrap: true}]\n";

fn rotation(key: &str) -> Value {
    json!({"command": "rotate-key", "key": key, "before": jiff::Timestamp::now() - jiff::SignedDuration::from_secs(60)})
}

fn with_key(shop: &str, fields: &str) -> String {
    world(shop).replace("rotation_days: 30,", &format!("rotation_days: 30, {fields},"))
}

fn leaves(list: &Value) -> Vec<String> {
    column(list, "resource").iter().map(|name| name.rsplit('/').next().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_command_that_does_not_do_what_it_was_asked_has_failed() {
    let shop = "disks: [{name: shy, key: old, labels: {steward-ignore: 'true'}}, {name: plain}]";
    let rules = CMEK.replace("rewrap", &format!("migrate_from: ['{}'], rewrap", KEY.replace("disks", "old")));
    let migration = |target: String| json!({"command": "migrate-key", "targets": [target]});
    for (key_fields, mode, command, says) in [
        ("labels: {steward-ignore: 'true'}", "enforce", rotation(KEY), "steward-ignore"),
        ("set: {importOnly: true}", "enforce", rotation(KEY), "cannot rotate"),
        ("labels: {}", "report", rotation(KEY), "report"),
        ("labels: {}", "enforce", rotation(&KEY.replace("disks", "old")), "no rule names"),
        ("labels: {}", "enforce", migration(format!("{ZONE}/disks/shy")), "not migrated"),
        ("labels: {}", "enforce", migration(format!("{ZONE}/disks/plain")), "on no Cloud KMS key"),
        ("labels: {}", "enforce", migration(format!("{ZONE}/disks/typo")), "does not exist"),
        ("labels: {}", "enforce", migration("projects/shop".into()), "not migrated"),
        ("labels: {}", "enforce", migration("folders/404".into()), "no project"),
    ] {
        let rig = Rig::new(&with_key(shop, key_fields), &format!("mode: {mode}\n{rules}")).await;
        let (status, answer) = rig.command(command.clone()).await;
        assert_eq!((status, answer["outcome"].as_str(), rig.writes()), (200, Some("failed"), vec![]), "{command}");
        assert!(answer["refusals"][0].as_str().unwrap().contains(says), "{answer:#}");
    }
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
async fn a_folders_migration_is_handed_on_as_a_migration_and_does_nothing_else() {
    let project = |id: &str, place: &str| {
        format!(
            "  - {{id: {id}, {place} disks: [{{name: {id}-data, key: old}}, {{name: {id}-plain}}, \
             {{name: {id}-stale, key: disks, key_version: 1}}], snapshots: [{{name: {id}-copy, disk: {id}-data}}]}}\n"
        )
    };
    let world = world("") + &project("aaa", "folder: 7,") + &project("bbb", "folder: 7,") + &project("ccc", "");
    let from = format!("{{folders: [7]}}, migrate_from: ['{}']", KEY.replace("disks", "old"));
    let (rules, topic) = (CMEK.replace("{projects: [shop]}", &from), Arc::new(Mailbox::default()));
    let rig = Rig::with(&(world + "folders: [{id: 7}]"), &rules, Settings::default(), Some(topic.clone())).await;
    assert_eq!(rig.command(json!({"command": "migrate-key", "targets": ["folders/7"]})).await.1["outcome"], "deferred");
    let parts = topic.take();
    assert_eq!(column(&json!(parts), "command"), ["migrate-key"; 2]);
    for part in parts {
        let (_, answer) = rig.command(part).await;
        assert_eq!((&answer["outcome"], &answer["findings"]), (&json!("done"), &json!([])), "{answer:#}");
    }
    assert_eq!(["aaa-data", "aaa-copy", "bbb-data"].map(|name| rig.wrapped_by(name)), ["disks/2"; 3]);
    assert_eq!(["aaa-stale", "ccc-data"].map(|name| rig.wrapped_by(name)), ["disks/1", "old/1"]);
}

/// Each project has a disk on each of its keys. The first key has been rotated since.
fn autokey_world(keys_each: usize) -> String {
    let (mut keys, mut projects) = (Vec::new(), Vec::new());
    for (id, number) in [("shop", 11), ("bank", 12)] {
        let name = |position| format!("{number}-compute-disk-{position:04x}");
        let key = |it| {
            let versions = if it == 0 { 2 } else { 1 };
            format!("{{name: {}, ring: autokey, rotation_days: 365, versions: {versions}, granted: [{id}]}}", name(it))
        };
        keys.extend((0..keys_each).map(key));
        let disks: Vec<_> =
            (0..keys_each).map(|it| format!("{{name: {id}-{it}, key: {}, key_version: 1}}", name(it))).collect();
        projects.push(format!("{{id: {id}, number: {number}, disks: [{}]}}", disks.join(", ")));
    }
    format!("projects: [{}, {{id: kms-hub, keys: [{}, {{name: other}}]}}]", projects.join(", "), keys.join(", "))
}

#[tokio::test]
async fn a_wildcard_keeps_every_key_of_the_ring_and_lists_it_once() {
    let rig = Rig::new(&autokey_world(30), AUTOKEY).await;
    rig.sweep().await;
    let writes = rig.writes();
    assert_eq!(writes.iter().filter(|path| path.contains("compute-disk")).count(), 60);
    assert_eq!((writes.len(), ["shop-0", "bank-0"].map(|it| rig.wrapped_by(it).ends_with("/2"))), (62, [true; 2]));
    assert_eq!(rig.converged().await, [""; 0]);
    let paths: Vec<_> = rig.calls().into_iter().map(|call| call.path).collect();
    assert_eq!(paths.iter().filter(|path| path.ends_with("us-central1/keyRings/autokey/cryptoKeys")).count(), 1);
    assert!(paths.iter().all(|path| !path.contains("/cryptoKeys/")), "{paths:#?}");
}

#[tokio::test]
async fn rotating_one_of_autokeys_keys_looks_at_its_project_alone() {
    let rig = Rig::new(&autokey_world(2), AUTOKEY).await;
    rig.calls();
    rig.command(rotation("projects/kms-hub/locations/us-central1/keyRings/autokey/cryptoKeys/11-compute-disk-0001"))
        .await;
    assert_eq!(rig.wrapped_by("shop-1"), "11-compute-disk-0001/2");
    assert!(rig.calls().iter().all(|call| !call.path.contains("/bank/") && !call.path.ends_with("/cryptoKeys")));
}

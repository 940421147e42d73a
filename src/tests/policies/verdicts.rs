//! Where "compliant" would be untrue: keys that cannot be used, and names that would not resolve.

use serde_json::json;

use crate::tests::rig::{CMEK, DNS, KEY, Rig, column, config, world};

fn with_key(shop: &str, key: &str) -> String {
    format!("projects: [{{id: shop, {shop}}}, {{id: kms-hub, keys: [{{name: disks, granted: [shop], {key}}}]}}]")
}

#[tokio::test]
async fn a_key_whose_primary_is_not_enabled_is_a_finding_on_it_and_on_what_uses_it() {
    let key = "rotation_days: 30, versions: 2, disabled_versions: [2]";
    let rig = Rig::new(&with_key("disks: [{name: data, key: disks, key_version: 1}]", key), CMEK).await;
    let plan = rig.plan().await;
    assert_eq!(column(&plan["findings"], "code"), ["key-unusable", "key-unusable", "old-key-version"]);
    assert_eq!(column(&plan["findings"], "resource")[..2], [KEY, "projects/shop/zones/us-central1-a/disks/data"]);
    assert!(!column(&plan["skips"], "reason").contains(&"compliant".into()));
}

#[tokio::test]
async fn a_next_rotation_that_is_far_off_is_brought_forward_and_a_short_period_stays() {
    let rig = Rig::new(&with_key("", "rotation_days: 30, next_rotation: '2099-01-01T00:00:00Z'"), CMEK).await;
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

#[tokio::test]
async fn a_sweep_says_once_that_a_wildcard_is_partly_hidden() {
    for (wildcard, findings) in [("'*'", 1), ("'*.shop'", 1), ("'*.other'", 0)] {
        let rig = Rig::new(&world("vms: [{name: web, count: 3}]"), DNS).await;
        rig.step(&format!("put_record: {{zone: corp, name: {wildcard}, data: [192.0.2.1]}}"));
        for _ in 0..2 {
            assert_eq!(column(&rig.sweep().await["findings"], "code"), vec!["wildcard-hidden"; findings], "{wildcard}");
        }
    }
}

#[tokio::test]
async fn a_check_of_keys_says_when_it_can_see_none() {
    let rules = "checks: [{name: hsm, kind: key, assert: 'true'}]";
    assert!(config(rules).warnings(jiff::Timestamp::now())[0].message.contains("`cmek` rule"));
    assert_eq!(Rig::new(&world(""), rules).await.sweep().await["skips"][0]["rule"], "hsm");
}

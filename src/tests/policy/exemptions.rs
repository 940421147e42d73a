//! What the file's exemptions and the label `steward-ignore` cover, and what each of them hides.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::tests::rig::{CMEK, DNS, LABELS, Rig, SNAPSHOTS, column, world};

fn leaf(name: &Value) -> &str {
    name.as_str().unwrap().rsplit('/').next().unwrap()
}

/// `CODE RESOURCE RULE` of each finding, in order.
fn findings(outcome: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {} {}", leaf(&it["code"]), leaf(&it["resource"]), it["rule"]);
    let mut lines: Vec<_> = outcome["findings"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

fn exempt<'a>(outcome: &'a Value, policy: &str) -> BTreeSet<&'a str> {
    let skips = outcome["skips"].as_array().unwrap().iter();
    skips.filter(|it| it["reason"] == "exempt" && it["policy"] == policy).map(|it| leaf(&it["resource"])).collect()
}

#[tokio::test]
async fn the_ignore_label_stops_every_write_and_hides_no_finding() {
    let shop = "vms: [{name: first, labels: {host: same}}, {name: web, labels: {host: other}, disks: [{age_hours: 99}, \
                {name: data, key: disks, key_version: 1, labels: {goog-terraform-provisioned: 'true'}}]}], \
                snapshots: [{name: copy, disk: data}], clusters: [{name: main}]";
    let rules = [
        &LABELS.replace("}]", ", required: true, snapshots: true}]"),
        &SNAPSHOTS.replace("}]", ", max_age: 26h}]"),
        &DNS.replace("{name}", "{labels.host}"),
        &CMEK.replace("rewrap: true", "rewrap: false"),
        "checks: [{name: never, kind: instance, assert: 'false'}]\n",
    ]
    .concat();
    for ignore in ["label_vm: {vm: web, ", "label_project: {project: shop, "] {
        let rig = Rig::new(&world(shop), &rules).await;
        rig.sweep().await;
        rig.step("label_vm: {vm: web, labels: {host: same}}");
        let before = findings(&rig.plan().await);
        let codes: BTreeSet<_> = before.iter().filter_map(|line| line.split(' ').next()).collect();
        for code in ["backup-stale", "check-failed", "label-missing", "name-conflict", "not-cmek", "old-key-version"] {
            assert!(codes.contains(code), "{code}: {before:#?}");
        }
        rig.step(&format!("{ignore}labels: {{steward-ignore: 'true'}}}}"));
        rig.step("label_vm: {vm: web, labels: {team: a}}");
        rig.calls();
        rig.sweep().await;
        assert_eq!(rig.writes(), [""; 0], "{ignore}");
        assert_eq!(findings(&rig.plan().await), before, "{ignore}");
    }
}

const NOT_PROD: &str = r#"labels.?env.orValue("") != "prod""#;

fn exempting(when: &str) -> String {
    format!(
        "labels: [{{name: cost, keys: [team], disks: all, snapshots: true, images: true, addresses: true}}]
checks: [{{name: disk, kind: disk, assert: 'false'}}, {{name: copy, kind: snapshot, assert: 'false'}}]
exemptions: [{{when: '{when}', reason: agreed}}]\n{SNAPSHOTS}"
    )
}

#[tokio::test]
async fn an_exemption_sees_a_resource_with_the_labels_of_what_it_takes_after() {
    let shop = "vms: [{name: prod, labels: {env: prod}, interfaces: [{external: 192.0.2.1}], \
                disks: [{}, {name: stale, labels: {env: dev}}, {name: scratch, labels: {opt: out}}]}, \
                {name: plain, disks: [{name: root}, {name: precious, labels: {env: prod}}]}], \
                snapshots: [{name: prod-copy, disk: prod}, {name: scratch-copy, disk: scratch}, {name: root-copy, disk: root}], \
                images: [{name: golden, disk: prod}], addresses: [{name: front, address: 192.0.2.1}]";
    for (when, disks, copies) in [
        (NOT_PROD, &["root"][..], &["root-copy"][..]),
        (r#"labels.?opt.orValue("") == "out""#, &["scratch"], &["scratch-copy"]),
        (r#"name == "plain""#, &["precious", "root"], &["root-copy"]),
        ("!boot", &["precious", "scratch", "stale"], &["scratch-copy", "front"]),
    ] {
        let plan = Rig::new(&world(shop), &exempting(when)).await.plan().await;
        let all = BTreeSet::from_iter([disks, copies].concat());
        assert_eq!(exempt(&plan, "snapshots"), BTreeSet::from_iter(disks.iter().copied()), "{when}");
        assert_eq!(exempt(&plan, "labels"), all, "{when}");
        assert_eq!(exempt(&plan, "checks"), &all - &["front"].into(), "{when}");
    }
}

#[tokio::test]
async fn an_exemption_covers_its_policies_visibly_until_it_expires() {
    let rules = |until| {
        format!(
            "{LABELS}{SNAPSHOTS}exemptions: [{{when: 'name == \"erp\"', policies: [snapshots], reason: their own backups, until: {until}}}]"
        )
    };
    let mut rig =
        Rig::new(&world("vms: [{name: erp, labels: {team: a}, disks: [{name: root}]}]"), &rules("2999-01-01")).await;
    let answer = rig.sweep().await;
    assert_eq!((rig.labels("root"), rig.schedules("root").len()), (json!({"team": "a"}), 0));
    assert_eq!(column(&answer["skips"], "message"), ["their own backups (until 2999-01-01)"]);
    rig.redeploy(&rules("2001-01-01")).await;
    rig.sweep().await;
    assert_eq!(rig.schedules("root").len(), 1);
}

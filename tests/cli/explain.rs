//! `steward explain`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    http::post,
    process::{Daemon, Folder},
};

const WORLD: &str = "projects:
  - id: shop
    metadata: {token: hunter3}
    dns_zones: [{name: corp, dns_name: corp.example.}]
    keys: [{name: disks}]
    vms:
      - {name: web, labels: {team: a, env: prod}, metadata: {password: hunter2}, disks: [{snapshots: 1}, {name: data}]}
      - {name: old, labels: {team: a, steward-ignore: 'true'}}
      - {name: made, labels: {team: a, goog-terraform-provisioned: 'true'}}
  - {id: lab, vms: [{name: web, labels: {team: a}}]}
  - {id: sandbox-1, vms: [{name: web}]}
";
const POLICY: &str = r#"version: 1
id: main
mode: enforce
safe_to_write: maker == 'unknown'
scope: {organization: 123456789012, exclude_projects: ['sandbox-*']}
labels:
  - {name: first, keys: [team], rollout: 10%, snapshots: true}
  - {name: second, keys: [team], disks: all}
snapshots: [{name: daily, when: 'labels.?env.orValue("") == "prod"', schedule: {daily: '03:00'}, retain_days: 7}]
dns:
  - {name: typo, when: '"taem" in labels', zone: projects/shop/managedZones/corp, hostname: 'x-{name}.{project}'}
  - {name: one, zone: projects/shop/managedZones/corp, hostname: '{name}.{project}'}
  - {name: two, zone: projects/shop/managedZones/corp, hostname: '{name}.{project}'}
cmek:
  - {name: key, when: 'false', key: projects/shop/locations/us-central1/keyRings/main/cryptoKeys/disks, rotation_period: 90d}
  - {name: late, when: 'false', key: projects/shop/locations/us-central1/keyRings/main/cryptoKeys/disks}
checks:
  - {name: some, kind: instance, assert: '!("password" in metadata) && !("token" in metadata)'}
  - {name: raw, kind: instance, assert: 'resource.?metadata.?items.orValue([]).all(item, item.value != "")'}
  - {name: whole, kind: instance, assert: '[resource].all(it, has(it.metadata)) && size(metadata) > 0'}
"#;
const ZONE: &str = "projects/shop/zones/us-central1-a";

fn folder() -> Folder {
    Folder::with(&[("world.yaml", WORLD), ("steward.yaml", POLICY)])
}

fn explain(resource: &str) -> Value {
    folder().run(&format!("explain {resource} --world world.yaml --output json")).json()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn rules(resource: &Value) -> impl Iterator<Item = &Value> {
    items(&resource["policies"]).flat_map(|policy| items(&policy["rules"]))
}

fn verdicts(resource: &Value) -> String {
    let verdict = |rule: &Value| format!("{} {}", rule["rule"].as_str().unwrap(), rule["verdict"].as_str().unwrap());
    rules(resource).map(verdict).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_rule_gets_a_verdict_on_a_vm_and_its_disks_and_the_changes_are_those_of_plan() {
    let explained = explain(&format!("{ZONE}/instances/web"));
    let expected = [
        "typo not-selected, one would-change, two outranked, some finding, raw compliant, whole compliant",
        "first not-selected, second would-change, daily would-change, key not-selected, late not-selected",
        "first would-change, second outranked, daily would-change, key not-selected, late not-selected",
    ];
    assert_eq!(items(&explained["resources"]).map(verdicts).collect::<Vec<_>>(), expected);

    let of_rules = items(&explained["resources"]).flat_map(rules).flat_map(|rule| items(&rule["changes"]));
    let changes: BTreeSet<_> = of_rules.chain(items(&explained["related"]["changes"])).map(Value::to_string).collect();
    let plan = folder().run(&format!("plan {ZONE}/instances/web --world world.yaml --output json")).json();
    assert_eq!(changes, items(&plan["changes"]).map(Value::to_string).collect());
}

#[test]
fn a_selector_is_shown_with_what_it_saw_but_never_a_metadata_value() {
    let run = |flags: &str| folder().run(&format!("explain {ZONE}/instances/web --world world.yaml {flags}")).stdout;
    let text = run("");
    for part in [
        "when `\"taem\" in labels` is false on the instance web\n      labels = {\"env\":\"prod\",\"team\":\"a\"}\n",
        "is true on the disk data, with the labels of web over its own",
        r#"metadata = {"password":"(set, not shown)","token":"(set on the project, not shown)"}"#,
        "precedence: the earlier rule first takes the key team",
        "left out: the rule is for boot disks only",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    assert!(!text.contains("hunter") && !run("--output json").contains("hunter"));
}

#[test]
fn scope_exemption_owner_and_rollout_are_each_named() {
    let outside = explain("projects/sandbox-1/zones/us-central1-a/instances/web");
    let why = "`exclude_projects` leaves the project out, with `sandbox-*`";
    assert_eq!(outside["scope"], json!({"covered": false, "why": why}));

    let exempt = explain(&format!("{ZONE}/disks/old"));
    assert_eq!(verdicts(&exempt["resources"][0]), "first exempt, second exempt, daily exempt, key exempt, late exempt");

    let owned = explain(&format!("{ZONE}/disks/made"));
    assert_eq!(rules(&owned["resources"][0]).next().unwrap()["findings"][0]["code"], "terraform-boot-disk");

    let waiting = explain("projects/lab/zones/us-central1-a/disks/web");
    let first = rules(&waiting["resources"][0]).next().unwrap();
    assert_eq!([&first["verdict"], &first["changes"][0]["hold"]], ["held", "rollout"]);
    assert_eq!(first["mode"], json!({"enforces": false, "why": "the rollout is 10%, and lab is in it from 84%"}));
}

#[test]
fn keys_snapshots_and_what_is_gone_are_explained_and_a_project_is_refused() {
    let key = explain("projects/shop/locations/us-central1/keyRings/main/cryptoKeys/disks");
    assert_eq!(verdicts(&key["resources"][0]), "key would-change, late outranked");
    let snapshot = explain("projects/shop/global/snapshots/web-snap-1");
    assert!(verdicts(&snapshot["resources"][0]).starts_with("first would-change, second not-selected"));
    assert_eq!(explain(&format!("{ZONE}/disks/nope"))["resources"][0]["skips"][0]["reason"], "gone");
    let refused = folder().run("explain projects/shop --world world.yaml");
    assert!(refused.code == 2 && refused.stderr.contains("name one resource"));
}

#[test]
fn a_pause_is_named_with_its_reason_and_holds_the_change() {
    let folder = folder();
    let sim = folder.sim();
    std::fs::create_dir(folder.path("state")).unwrap();
    let flags = format!("--api-endpoint {} --state {}", sim.url, folder.path("state").display());
    let agent = Daemon::start(&mut folder.steward(&format!("serve --listen 127.0.0.1:0 {flags}")));
    assert_eq!(post(&format!("{}/commands", agent.url), &json!({"command": "pause", "reason": "audit"})), 200);
    let text = folder.run(&format!("explain {ZONE}/disks/web {flags}")).stdout;
    for part in
        ["has been paused since ", ": audit.\n", "labels/first: held", "[labels/first]: the deployment is paused"]
    {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

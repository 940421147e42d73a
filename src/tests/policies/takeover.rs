//! Adopted records, aliases, custom hostnames, and a zone for each project.

use serde_json::{Value, json};

use crate::tests::rig::{DNS, Rig, column, world};

const WEB: &str = "vms: [{name: web, labels: {alias: www}, interfaces: [{internal: 10.0.0.7}]}]";
const REVERSE: &str = "reverse_zones: [projects/net-hub/managedZones/ten]";
const OWN_ZONES: &str = "dns: [{name: own, zone: 'projects/{project}/managedZones/internal', hostname: '{name}'}]\n";

fn rule(fields: &str) -> String {
    DNS.replace("}]", &format!(", {fields}}}]"))
}

fn put(rig: &Rig, zone: &str, name: &str, kind: &str, data: &str) {
    rig.step(&format!("put_record: {{zone: {zone}, name: '{name}', type: {kind}, ttl: 60, data: ['{data}']}}"));
}

fn changes(rig: &Rig) -> Vec<Value> {
    rig.calls().into_iter().filter(|call| call.is_write).map(|call| call.request).collect()
}

#[tokio::test]
async fn a_record_with_the_vms_data_is_taken_over_in_one_change_and_then_follows_the_vm() {
    let mut rig = Rig::new(&world(WEB), &rule(REVERSE)).await;
    put(&rig, "corp", "web.shop", "A", "10.0.0.7");
    put(&rig, "corp", "web.shop", "TXT", "\"v=spf1 -all\"");
    put(&rig, "ten", "7.0.0", "PTR", "web.shop.corp.example.");
    let finding = &rig.sweep().await["findings"][0];
    assert!(finding["remedy"].as_str().unwrap().contains("`adopt: true`"), "{finding}");
    assert_eq!(rig.writes(), [""; 0]);

    // Adoption takes nothing away, so it needs no budget.
    rig.redeploy(&(rule(&format!("adopt: true, {REVERSE}")) + "limits: {max_deletes: 0}")).await;
    rig.sweep().await;
    let made = changes(&rig);
    assert_eq!(made.len(), 2);
    for (change, kind) in made.iter().zip(["A", "PTR"]) {
        let has = |side: &str| column(&change[side], "type").contains(&kind.to_owned());
        assert!(has("deletions") && has("additions"), "{change}");
    }
    assert_eq!(rig.converged().await, [""; 0]);

    rig.redeploy(&rule(&format!("adopt: true, {REVERSE}"))).await;
    rig.play("delete_vm: web").await;
    assert_eq!(rig.records_of(&["A", "PTR", "TXT"]), ["web.shop.corp.example. TXT \"v=spf1 -all\""]);
}

#[tokio::test]
async fn anything_else_at_the_name_is_left_alone_and_named() {
    let theirs = "\"steward=1\" \"id=other\" \"rule=a\"";
    let ours = ("web.shop", "A", "10.0.0.7");
    for (records, says) in [
        (vec![("web.shop", "A", "10.0.0.8")], "does not own: A 10.0.0.8"),
        (vec![("web.shop", "A", "10.0.0.7', '10.0.0.8")], "A 10.0.0.7, 10.0.0.8"),
        (vec![ours, ("web.shop", "AAAA", "fd20::1")], "A 10.0.0.7; AAAA fd20::1"),
        (vec![("web.shop", "CNAME", "elsewhere.example.")], "CNAME elsewhere.example."),
        (vec![("web.shop", "MX", "10 mail.example.")], "MX 10 mail.example."),
        (vec![ours, ("web.shop", "TXT", theirs)], "another deployment"),
        (vec![ours, ("web.shop", "TXT", "\"steward=2\" \"id=main\"")], "another deployment"),
        (vec![ours, ("web.shop", "TXT", "\"heritage=external-dns,external-dns/owner=a\"")], "external-dns"),
        (vec![ours, ("a-web.shop", "TXT", "\"heritage=external-dns,external-dns/owner=a\"")], "external-dns"),
    ] {
        let rig = Rig::new(&world(WEB), &rule("adopt: true")).await;
        records.iter().for_each(|(name, kind, data)| put(&rig, "corp", name, kind, data));
        let findings = &rig.sweep().await["findings"];
        assert_eq!((column(findings, "code"), rig.writes()), (vec!["name-conflict".into()], vec![]), "{says}");
        assert!(column(findings, "message")[0].contains(says), "{findings}");
    }
}

#[tokio::test]
async fn a_record_that_changes_under_an_adoption_is_not_taken() {
    let rig = Rig::new(&world(WEB), &rule("adopt: true")).await;
    put(&rig, "corp", "web.shop", "A", "10.0.0.7");
    rig.fault(
        "{path: /changes, effect: {before: {put_record: {zone: corp, name: web.shop, type: A, data: [10.9.9.9]}}}}",
    );
    rig.sweep().await;
    assert_eq!(rig.records_of(&["A", "TXT"]), ["web.shop.corp.example. A 10.9.9.9"]);
}

#[tokio::test]
async fn an_alias_follows_its_label_has_no_ptr_and_is_not_missed() {
    let vms = WEB.replace("}]}]", "}]}, {name: plain, interfaces: [{internal: 10.0.0.8}]}]");
    let rig = Rig::new(&world(&vms), &rule(&format!("aliases: ['{{labels.alias}}.{{project}}'], {REVERSE}"))).await;
    rig.sweep().await;
    assert_eq!(rig.converged().await, [""; 0]);
    let (plain, web) = ("plain.shop.corp.example. A 10.0.0.8", "web.shop.corp.example. A 10.0.0.7");
    assert_eq!(rig.records_of(&["A"]), [plain, web, "www.shop.corp.example. A 10.0.0.7"]);
    assert_eq!(rig.records_of(&["PTR"])[0], "7.0.0.10.in-addr.arpa. PTR web.shop.corp.example.");

    // An alias takes no name that another VM holds.
    rig.play("label_vm: {vm: web, labels: {alias: plain}}").await;
    assert_eq!(
        (rig.records_of(&["A"]), rig.converged().await),
        (vec![plain.into(), web.into()], vec!["name-conflict".into()])
    );
    rig.play("label_vm: {vm: web, labels: {alias: api}}").await;
    rig.play("delete_vm: web").await;
    assert_eq!(rig.records_of(&["A"]), [plain]);
}

#[tokio::test]
async fn each_project_has_its_own_zone_and_one_that_needs_none_is_no_finding() {
    let zone = |id: &str| format!("dns_zones: [{{name: internal, dns_name: {id}.example.}}]");
    let world = format!(
        "projects:
  - {{id: shop, {}, {WEB}}}
  - {{id: bank, {}, {WEB}}}
  - {{id: zoneless, vms: [{{name: vm, count: 3}}]}}
  - {{id: switched-off, disabled_apis: [dns], vms: [{{name: vm}}]}}
  - {{id: empty, disabled_apis: [dns]}}",
        zone("shop"),
        zone("bank")
    );
    let rig = Rig::new(&world, OWN_ZONES).await;
    let answer = rig.sweep().await;
    assert_eq!((&answer["outcome"], &answer["projects"]["swept"]), (&json!("done"), &json!(5)), "{answer:#}");
    assert_eq!(rig.records(), ["web.bank.example. A 10.0.0.7", "web.shop.example. A 10.0.0.7"]);
    let missing = ["switched-off", "zoneless"].map(|id| format!("projects/{id}/managedZones/internal"));
    assert_eq!(column(&answer["findings"], "resource"), missing);

    rig.play("delete_vm: shop/web").await;
    assert_eq!(rig.records(), ["web.bank.example. A 10.0.0.7"]);
    rig.entry("delete_vm: bank/web");
    assert_eq!(rig.command(json!({"command": "prune-dns"})).await.1["outcome"], "done");
    assert_eq!(rig.records_of(&["A", "TXT"]), [""; 0]);
}

#[tokio::test]
async fn a_deleted_projects_records_leave_its_zone_in_the_hub() {
    let world = world(WEB).replace("name: corp,", "name: shop-vms,");
    let rules = OWN_ZONES.replace("{project}/managedZones/internal", "net-hub/managedZones/{project}-vms");
    let rig = Rig::new(&world, &rules).await;
    rig.sweep().await;
    assert_eq!(rig.records(), ["web.corp.example. A 10.0.0.7"]);
    rig.play("delete_project: shop").await;
    assert_eq!(rig.records_of(&["A", "TXT"]), [""; 0]);
}

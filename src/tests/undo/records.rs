//! Undoing DNS records.

use serde_json::json;

use super::{Site, WEB, assert_says};
use crate::tests::rig::DNS;

const TYPES: [&str; 5] = ["A", "AAAA", "PTR", "TXT", "CNAME"];

fn dns(fields: &str) -> String {
    DNS.replace("hostname: '{name}.{project}'", &format!("projects: [shop], {fields}"))
}

fn names(site: &Site) -> Vec<String> {
    site.records().iter().map(|record| record.split(".corp").next().unwrap().into()).collect()
}

#[tokio::test]
async fn a_wrong_hostname_goes_and_the_right_one_comes_back_with_its_marks() {
    let reverse = "reverse_zones: [projects/net-hub/managedZones/ten]";
    let good = dns(&format!("hostname: '{{name}}.{{project}}', {reverse}"));
    let site = Site::settled("vms: [{name: web, count: 3}]", &good).await;
    let before = site.records_of(&TYPES);
    site.sweep(&dns(&format!("hostname: '{{name}}.oops', ttl: 5, {reverse}"))).await;
    assert_ne!(site.records_of(&TYPES), before);
    site.undo(&good).await;
    assert_eq!(site.records_of(&TYPES), before);
    assert_eq!(site.sweep(&good).await["changes"], json!([]));
}

#[tokio::test]
async fn records_go_from_a_zone_that_the_file_no_longer_names_and_from_exempt_vms() {
    for corrected in ["".into(), format!("{DNS}exemptions: [{{when: 'true', reason: none of them}}]")] {
        let site = Site::new(WEB).await;
        site.sweep(DNS).await;
        site.undo(&corrected).await;
        assert_eq!(site.records_of(&TYPES), [""; 0]);
    }
}

#[tokio::test]
async fn ordinary_churn_stays_as_it_is() {
    let site = Site::settled("vms: [{name: web, count: 3}]", DNS).await;
    for step in [
        "delete_vm: web-1",
        "set_vm_address: {vm: web-2, internal: 10.9.9.9}",
        "recreate_vm: web-3",
        "create_vm: {name: new}",
    ] {
        site.step(step);
    }
    assert_eq!(site.sweep(DNS).await["totals"]["applied"], 4);
    let done = site.undo(DNS).await;
    assert_eq!(done["changes"], json!([]));
    assert_says(&done, "the present file would write new.shop.corp.example. again");
    // With no rule to object, a name still never goes back to an address that its VM has given up.
    assert_says(&site.undo("").await, "led to a VM or an address that is gone");
    assert_eq!(names(&site), ["web-2.shop", "web-3.shop"]);
    assert!(site.records()[0].ends_with("10.9.9.9"));
}

#[tokio::test]
async fn a_name_that_should_resolve_is_not_taken_away_for_its_ttl() {
    let site = Site::new(WEB).await;
    site.sweep(&dns("hostname: '{name}.{project}', ttl: 5")).await;
    assert_eq!(site.undo(DNS).await["changes"], json!([]));
}

#[tokio::test]
async fn an_adopted_record_is_given_back() {
    let site = Site::new("vms: [{name: web}]").await;
    site.step("set_vm_address: {vm: web, internal: 10.1.1.1}");
    site.step("put_record: {zone: net-hub/corp, name: web.shop, ttl: 77, data: [10.1.1.1]}");
    let before = site.sim.dump()["rrsets"].clone();
    assert_eq!(site.sweep(&dns("hostname: '{name}.{project}', adopt: true")).await["totals"]["applied"], 1);
    site.undo(DNS).await;
    assert_eq!(site.sim.dump()["rrsets"], before);
}

#[tokio::test]
async fn a_name_that_went_to_another_vm_goes_back() {
    let by = |label: &str| dns(&format!("hostname: '{{labels.{label}}}'"));
    let vms = "vms: [{name: blue, labels: {host: www, next: old}}, {name: green, labels: {host: new, next: www}}]";
    let site = Site::settled(vms, &by("host")).await;
    let (before, addresses) = (site.records_of(&TYPES), site.records());
    site.sweep(&by("next")).await;
    assert_ne!(site.records()[1], addresses[1]);
    site.undo(&by("host")).await;
    assert_eq!(site.records_of(&TYPES), before);
}

#[tokio::test]
async fn what_others_have_put_at_a_name_since_stays() {
    let site = Site::settled("vms: [{name: web, count: 3}]", DNS).await;
    site.sweep(&dns("hostname: '{name}.oops'")).await;
    site.step("put_record: {zone: net-hub/corp, name: web-1.shop, data: [10.7.7.7]}");
    site.step("put_record: {zone: net-hub/corp, name: web-2.shop, type: CNAME, data: [elsewhere.example.]}");
    site.step("put_record: {zone: net-hub/corp, name: web-3.shop, type: TXT, data: ['\"theirs\"']}");
    assert_says(&site.undo(DNS).await, "web-1.shop.corp.example. has been changed since");
    assert_eq!(names(&site), ["web-1.shop", "web-3.shop"]);
    assert!(site.records()[0].ends_with("10.7.7.7"));
    assert_eq!(
        site.records_of(&["TXT"]).iter().filter(|line| line.contains("theirs") && line.contains("steward=1")).count(),
        1
    );
}

#[tokio::test]
async fn one_rules_names_go_and_anothers_in_the_same_change_stay() {
    let site = Site::new(WEB).await;
    let zone = "projects: [shop], zone: projects/net-hub/managedZones/corp";
    site.sweep(&format!("dns: [{{name: good, {zone}, hostname: a}}, {{name: bad, {zone}, hostname: b}}]")).await;
    site.undo_only("", json!({"rule": "bad"})).await;
    assert_eq!(names(&site), ["a"]);
}

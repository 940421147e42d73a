//! Remedies work as printed, and name whoever has to make the change.

use serde_json::{Value, json};

use crate::tests::rig::{CMEK, DNS, KEY, LABELS, Rig, SNAPSHOTS, ZONE, world};

const BASELINE: &str = "checks: [{use: baseline}]";
const FLAGS: &str = "--zone=us-central1-a --project=shop";

/// The remedy of the one finding on a resource that has this rule or code.
#[track_caller]
fn remedy<'a>(plan: &'a Value, resource: &str, what: &str) -> &'a str {
    let is_it = |it: &&Value| {
        it["resource"].as_str().unwrap().ends_with(resource) && (it["rule"] == what || it["code"] == what)
    };
    let found: Vec<_> = plan["findings"].as_array().unwrap().iter().filter(is_it).collect();
    assert_eq!(found.len(), 1, "{what} on {resource}: {:#}", plan["findings"]);
    found[0]["remedy"].as_str().unwrap()
}

#[track_caller]
fn assert_has(remedy: &str, part: &str) {
    assert!(remedy.contains(part), "{remedy}");
}

#[tokio::test]
async fn a_vms_remedy_goes_to_whoever_made_it() {
    let shop = "vms: [{name: own}, {name: made, labels: {goog-pulumi-provisioned: 'true'}}, \
                {name: etl-m, labels: {goog-dataproc-cluster-name: etl, goog-terraform-provisioned: 'true'}}, \
                {name: lab, labels: {notebooks-product: workbench-instances}}, \
                {name: infra, labels: {kubernetes-io-cluster-x1: owned}}], \
                groups: [{name: api, size: 2, location: us-central1}]";
    let rig = Rig::new(&world(shop), BASELINE).await;
    rig.step("abandon_vm: api-0002");
    let plan = rig.plan().await;
    let of = |vm: &str| remedy(&plan, &format!("instances/{vm}"), "vm-secure-boot");
    assert_has(of("own"), &format!("`gcloud compute instances update own --shielded-secure-boot {FLAGS}`"));
    assert_has(of("made"), "Make the change in Pulumi, and only as an update in place");
    assert_eq!(of("etl-m"), "Create the Dataproc cluster etl in us-central1 of shop again, with Secure Boot on.");
    assert_has(of("lab"), "workbench instances update lab --shielded-secure-boot=true --location=us-central1-a");
    assert_has(remedy(&plan, "instances/lab", "vm-default-service-account"), "Workbench instance lab");
    assert_has(of("infra"), "machine set");
    assert_has(of("api-0001"), "the template api-t1 with Secure Boot on");
    assert_has(of("api-0001"), "start-update api --version=template=NEW_TEMPLATE --region=us-central1 --project=shop");
    assert_has(of("api-0001"), "re-creates the group's VMs");
    assert_has(of("api-0002"), "instances update api-0002");
}

#[tokio::test]
async fn an_external_address_is_removed_by_its_own_name_and_interface() {
    let named = |name: &str| json!({"networkInterfaces": [{"name": "nic0"}, {"name": "nic1", "accessConfigs": [{"name": name}]}]});
    let shop = format!(
        "vms: [{{name: console, set: {}}}, {{name: odd, set: {}}}, {{name: six, interfaces: [{{external_ipv6: true}}]}}]",
        named("External NAT"),
        named("it's")
    );
    let plan = Rig::new(&world(&shop), BASELINE).await.plan().await;
    let of = |vm| remedy(&plan, vm, "vm-external-address");
    assert_has(of("console"), "console --network-interface=nic1 --access-config-name='External NAT' --zone");
    assert_has(of("odd"), "--access-config-name='ACCESS_CONFIG'");
    assert_has(of("six"), "update six --network-interface=nic0 --stack-type=IPV4_ONLY");
}

#[tokio::test]
async fn a_users_text_gets_placeholders_and_keeps_its_other_braces() {
    let rules = r#"checks: [{name: own, kind: node-pool, assert: 'false', message: '{name} of {labels.team}',
        remedy: 'x {flags} {cluster} {location} ${name} {{name}} {"a": {}} {labels.none} {nmae} {'}]"#;
    let shop = "clusters: [{name: c, pools: [{name: p, labels: {team: a, goog-terraform-provisioned: 'true'}}]}]";
    let plan = Rig::new(&world(shop), rules).await.plan().await;
    assert_eq!(plan["findings"][0]["message"], "p of a");
    assert_eq!(
        remedy(&plan, "/p", "own"),
        r#"x --cluster=c --location=us-central1-a --project=shop c us-central1-a ${name} {{name}} {"a": {}} {labels.none} {nmae} {"#
    );
}

#[tokio::test]
async fn migrate_key_is_recommended_exactly_where_it_then_moves_the_disk() {
    let shop = "disks: [{name: data, key: old}, {name: tf, key: old, labels: {goog-terraform-provisioned: 'true'}}], \
                vms: [{name: kcc, labels: {managed-by-cnrm: 'true'}, disks: [{key: old}]}, \
                {name: etl-m, labels: {goog-dataproc-cluster-name: etl}, disks: [{key: old}]}], \
                groups: [{name: api, template: {disks: [{key: old}]}}]";
    let rules = CMEK.replace("rewrap", &format!("migrate_from: ['{}'], rewrap", KEY.replace("disks", "old")));
    let disks = ["data", "tf", "kcc", "etl-m", "api-0001"];
    let mut rig = Rig::new(&world(shop), CMEK).await;
    let unlisted = rig.plan().await;
    rig.redeploy(&format!("mode: report\n{rules}")).await;
    assert_has(remedy(&rig.plan().await, "disks/data", "old-key"), "`mode: enforce`");
    rig.redeploy(&rules).await;
    let listed = rig.plan().await;
    rig.run(json!({"command": "migrate-key", "include_unknown": true, "targets": disks.map(|disk| format!("{ZONE}/disks/{disk}"))})).await;
    let moved = disks.map(|disk| rig.wrapped_by(disk) == "disks/2");
    assert_eq!(moved, [true, false, false, false, false]);
    for (plan, code) in [(&listed, "old-key"), (&unlisted, "other-key")] {
        assert_eq!(disks.map(|disk| remedy(plan, &format!("disks/{disk}"), code).contains("migrate-key")), moved);
    }
    assert_has(remedy(&listed, "disks/kcc", "old-key"), &format!("Config Connector with the key {KEY}"));
}

#[tokio::test]
async fn key_remedies_name_the_resource_and_the_rules_key() {
    let shop = "disks: [{name: plain}, {name: behind, key: disks, key_version: 1}, \
                {name: pvc, set: {description: kubernetes.io/created-for/pv/name}}], \
                clusters: [{name: c, pools: [{name: p}]}, {name: auto, autopilot: true}]";
    let plan = Rig::new(&world(shop), &CMEK.replace("rewrap: true", "rewrap: false")).await.plan().await;
    assert_has(remedy(&plan, "disks/plain", "not-cmek"), &format!("--kms-key={KEY} {FLAGS}`"));
    assert_has(remedy(&plan, "disks/pvc", "not-cmek"), "StorageClass");
    assert_has(remedy(&plan, "disks/gke-c-p-a-0001", "not-cmek"), "node pool");
    assert_has(remedy(&plan, "disks/behind", "old-key-version"), &format!("disks update-kms-key behind {FLAGS}`"));
    assert_has(remedy(&plan, "nodePools/p", "pool-boot-disk-key"), &format!("={KEY} --cluster=c --location="));
    assert_has(remedy(&plan, "clusters/c", "cluster-secrets-key"), &format!("c --database-encryption-key={KEY} "));
    assert_has(remedy(&plan, "clusters/auto", "cluster-boot-disk-key"), &format!("--boot-disk-kms-key={KEY} "));
}

#[tokio::test]
async fn what_a_removed_rule_left_is_named_in_the_command_that_removes_it() {
    let rules = [SNAPSHOTS, DNS].concat();
    let mut rig = Rig::new(&world("vms: [{name: web}]"), &rules).await;
    rig.sweep().await;
    let schedule = rig.schedules("web").remove(0);
    rig.redeploy(&rules.replace("name: daily", "name: nightly").replace("name: internal", "name: x, when: 'false'"))
        .await;
    let plan = rig.plan().await;
    assert_has(remedy(&plan, "disks/web", "rule-gone"), &format!("web --resource-policies={schedule} {FLAGS}`"));
    for kind in ["A", "TXT"] {
        let command = format!("delete web.shop.corp.example. --type={kind} --zone=corp --project=net-hub`");
        assert_has(remedy(&plan, "instances/web", "rule-gone"), &command);
    }
}

#[tokio::test]
async fn a_key_of_another_region_is_not_recommended() {
    let shop = "disks: [{name: plain}, {name: data, key: old}], clusters: [{name: c}]";
    let plan = Rig::new(&world(shop), &CMEK.replace("{region}", "europe-west1")).await.plan().await;
    assert_has(remedy(&plan, "disks/plain", "not-cmek"), "--kms-key=KEY_IN_US_CENTRAL1 ");
    assert_has(remedy(&plan, "clusters/c", "cluster-secrets-key"), "=KEY_IN_US_CENTRAL1 ");
    assert!(!remedy(&plan, "disks/data", "other-key").contains("migrate-key"));
}

const DECLARERS: [&str; 4] =
    ["goog-terraform-provisioned", "goog-pulumi-provisioned", "managed-by-cnrm", "crossplane-kind"];

#[tokio::test]
async fn a_declared_disks_remedy_says_what_would_re_create_it_and_never_lifts_the_hold_for_the_whole_rule() {
    for mark in DECLARERS {
        let shop = format!(
            "vms: [{{name: web, labels: {{team: a, {mark}: x}}, disks: [{{}}, {{name: data, labels: {{team: own, {mark}: x}}}}]}}]"
        );
        let plan = Rig::new(&world(&shop), &[LABELS, SNAPSHOTS, CMEK].concat()).await.plan().await;
        for disk in ["disks/web", "disks/data"] {
            for what in ["cost", "daily", "not-cmek"] {
                let remedy = remedy(&plan, disk, what);
                assert_has(remedy, "re-creat");
                assert!(!remedy.contains("terraform: enforce"), "{remedy}");
            }
        }
    }
}

#[tokio::test]
async fn a_missing_label_goes_on_a_declared_vm_and_not_on_its_boot_disk() {
    let shop = "vms: [{name: web, labels: {goog-terraform-provisioned: 'true'}}]";
    for from in ["vm", "cluster"] {
        let rules = format!("labels: [{{name: cost, keys: [team], required: true, from: [{from}]}}]");
        let plan = Rig::new(&world(shop), &rules).await.plan().await;
        assert_has(remedy(&plan, "disks/web", "label-missing"), "own `labels`");
    }
}

#[tokio::test]
async fn a_declared_cluster_or_pool_is_not_changed_by_hand() {
    let marked = "labels: {goog-terraform-provisioned: 'true'}";
    let shop = format!("clusters: [{{name: c, {marked}, pools: [{{name: p, {marked}}}]}}]");
    let plan = Rig::new(&world(&shop), &[CMEK, BASELINE].concat()).await.plan().await;
    for (resource, what) in [
        ("nodePools/p", "pool-boot-disk-key"),
        ("nodePools/p", "pool-secure-boot"),
        ("clusters/c", "cluster-secrets-key"),
    ] {
        assert_has(remedy(&plan, resource, what), "in Terraform, and only as an update in place");
    }
}

#[tokio::test]
async fn terraforms_holds_are_lifted_by_asking_terraform() {
    for mark in ["goog-terraform-provisioned", "ghpc_module"] {
        let shop = format!(
            "vms: [{{name: web, labels: {{team: a, {mark}: x}}}}], disks: [{{name: data, labels: {{{mark}: x}}}}]"
        );
        let plan = Rig::new(&world(&shop), &[LABELS, SNAPSHOTS].concat()).await.plan().await;
        for (disk, rule) in [("disks/web", "cost"), ("disks/web", "daily"), ("disks/data", "daily")] {
            let remedy = remedy(&plan, disk, rule);
            assert!(remedy.starts_with("Run `steward terraform-check`"), "{remedy}");
            assert_has(remedy, "`safe_to_write`");
        }
    }
}

#[tokio::test]
async fn a_services_disk_is_given_a_key_through_the_service() {
    let shop = "vms: [{name: node, labels: {slurm_cluster_name: cfd, slurm_instance_role: compute, ghpc_module: x}}, \
                {name: harness, labels: {goog-dataflow-job-id: j1}, \
                disks: [{}, {name: state, auto_delete: false, labels: {goog-dataflow-job-id: j1}}]}]";
    let plan = Rig::new(&world(shop), CMEK).await.plan().await;
    assert_has(remedy(&plan, "disks/node", "not-cmek"), "the nodeset of node in the Slurm cluster cfd");
    assert_has(remedy(&plan, "disks/state", "not-cmek"), "the Dataflow job j1 of shop");
}

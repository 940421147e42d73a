//! Labels from clusters and projects, other spellings, required keys, and addresses and images.

use serde_json::{Value, json};

use crate::tests::rig::{LABELS, Rig, column, world};

fn rule(fields: &str) -> String {
    format!("labels: [{{name: cost, keys: [team, env], {fields}}}]\n")
}

/// The last segment of each resource that has an entry with this value in `field`.
fn having(entries: &Value, field: &str, value: &str) -> Vec<String> {
    let entries = entries.as_array().unwrap().iter().filter(|entry| entry[field] == value);
    entries.map(|entry| entry["resource"].as_str().unwrap().rsplit('/').next().unwrap().to_owned()).collect()
}

const PROJECT: &str = "labels: {team: project, env: prod}";

#[tokio::test]
async fn the_project_fills_what_the_vm_lacks_and_overwrites_nothing() {
    let vms =
        "vms: [{name: web, labels: {team: vm}, disks: [{labels: {team: old}}, {name: data, labels: {env: own}}]}]";
    let rig = Rig::new(&world(&format!("{PROJECT}, {vms}")), &rule("from: [vm, project], disks: all")).await;
    rig.sweep().await;
    assert_eq!(rig.labels("web"), json!({"team": "vm", "env": "prod"}));
    assert_eq!(rig.labels("data"), json!({"team": "vm", "env": "own"}));
    rig.calls();
    rig.play("label_project: {project: shop, labels: {env: dev}}").await;
    assert_eq!(rig.writes(), [""; 0]);
    assert_eq!(having(&rig.plan().await["skips"], "reason", "compliant"), ["data", "web"]);
}

#[tokio::test]
async fn a_projects_new_label_reaches_its_disks_with_no_sweep_sent() {
    let rig =
        Rig::new(&world("vms: [{name: web}], disks: [{name: loose}]"), &rule("from: [project], disks: all")).await;
    rig.sweep().await;
    rig.play("label_project: {project: shop, labels: {team: a}}").await;
    assert_eq!((rig.labels("web"), rig.labels("loose")), (json!({"team": "a"}), json!({"team": "a"})));
}

#[tokio::test]
async fn what_has_no_vm_is_reached_only_under_all_disks_and_when_then_sees_it() {
    let shop = format!("{PROJECT}, disks: [{{name: kept}}, {{name: spared}}, {{name: doomed, snapshots: 1}}]");
    let when = r#"when: 'name != "spared" && kind in ["disk", "snapshot"]'"#;
    let mut rig = Rig::new(&world(&shop), &rule("from: [vm, project], snapshots: true")).await;
    rig.step("delete_disk: doomed");
    assert_eq!(rig.sweep().await["totals"]["applied"], 0);
    rig.redeploy(&rule(&format!("from: [vm, project], snapshots: true, disks: all, {when}"))).await;
    assert_eq!(having(&rig.sweep().await["changes"], "status", "applied"), ["doomed-snap-1", "kept"]);
    assert_eq!(rig.labels("doomed-snap-1"), json!({"team": "project", "env": "prod"}));
}

const VOLUME: &str =
    "labels: {goog-gke-volume: '', goog-k8s-cluster-name: main, goog-k8s-cluster-location: us-central1-a}";
const CLUSTER: &str = "clusters: [{name: main, labels: {team: cluster}, pools: [{name: one, labels: {env: node}}]}]";

#[tokio::test]
async fn a_kubernetes_volume_takes_its_clusters_labels_and_never_its_nodes() {
    let shop = format!("{PROJECT}, {CLUSTER}, disks: [{{name: mounted, {VOLUME}}}, {{name: idle, {VOLUME}}}]");
    let rig = Rig::new(&world(&shop), &rule("from: [vm, cluster, project], disks: all")).await;
    rig.step("attach_disk: {vm: gke-main-one-a-0001, disk: mounted}");
    rig.sweep().await;
    for volume in ["mounted", "idle"] {
        let labels = rig.labels(volume);
        assert_eq!((&labels["team"], &labels["env"]), (&json!("cluster"), &json!("prod")), "{volume}");
    }
    rig.converged().await;
}

#[tokio::test]
async fn the_project_does_not_stand_in_for_a_cluster_that_cannot_be_read() {
    let shop = format!("{PROJECT}, {CLUSTER}, disks: [{{name: idle, {VOLUME}}}]");
    let rig = Rig::new(&world(&shop), &rule("from: [cluster, project], disks: all")).await;
    rig.fault("{api: gke, lasting: true, effect: {status: 403}}");
    rig.command(json!({"command": "sweep"})).await;
    assert_eq!(rig.labels("idle")["team"], Value::Null);
}

const UNEVEN: &str = "vms: [{name: bare}, {name: half, labels: {team: a}}, {name: whole, labels: {team: a, env: b}}], \
                      groups: [{name: api, template: {labels: {team: a}}}]";

#[tokio::test]
async fn a_disk_with_nothing_to_copy_is_never_compliant() {
    let rig = Rig::new(&world(UNEVEN), LABELS).await;
    rig.sweep().await;
    let plan = rig.plan().await;
    assert_eq!(having(&plan["skips"], "reason", "compliant"), ["whole"]);
    assert_eq!(having(&plan["skips"], "reason", "nothing-to-copy"), ["api-0001", "bare", "half"]);
    assert_eq!(plan["findings"], json!([]));
}

#[tokio::test]
async fn a_required_key_that_is_still_missing_is_a_finding_that_says_where_to_add_it() {
    let rig = Rig::new(&world(UNEVEN), &rule("from: [vm, project], required: true")).await;
    let findings = &rig.sweep().await["findings"];
    assert_eq!(having(findings, "code", "label-missing"), ["api-0001", "bare", "half"]);
    let remedies = column(findings, "remedy");
    assert!(
        remedies[0].starts_with("Make a copy of the template api-t1 with a value for the label env"),
        "{remedies:?}"
    );
    assert_eq!(
        remedies[1],
        "Run `gcloud compute instances add-labels bare --labels=team=VALUE,env=VALUE --zone=us-central1-a \
         --project=shop`. Or: Add team, env to the project shop."
    );
    rig.play(&format!("label_project: {{project: shop, {PROJECT}}}")).await;
    assert_eq!(rig.converged().await, [""; 0]);
}

const WEB: &str = "vms: [{name: web, labels: {team: vm}, interfaces: [{internal: 10.0.0.7, external: 192.0.2.7}]}]";
const ADDRESSES: &str = "addresses: [{name: inner, address: 10.0.0.7}, {name: outer, address: 192.0.2.7}, \
                         {name: spare}, {name: front, region: global}, {name: nat, set: {purpose: NAT_AUTO}}]";

#[tokio::test]
async fn addresses_follow_their_vm_and_are_filled_from_the_project() {
    let rig =
        Rig::new(&world(&format!("{PROJECT}, {WEB}, {ADDRESSES}")), &rule("from: [vm, project], addresses: true"))
            .await;
    rig.sweep().await;
    let teams = || ["inner", "outer", "spare", "front", "nat"].map(|name| rig.labels(name)["team"].clone());
    assert_eq!(json!(teams()), json!(["vm", "vm", "project", "project", null]));
    rig.play("label_vm: {vm: web, labels: {team: new}}").await;
    assert_eq!(json!(teams()), json!(["new", "new", "project", "project", null]));
    rig.play("reserve_address: {name: later, region: global}").await;
    assert_eq!(rig.labels("later"), json!({"team": "project", "env": "prod"}));
    rig.play("delete_vm: web").await;
    rig.play("create_vm: {name: db, labels: {team: db}, interfaces: [{external: 192.0.2.7}]}").await;
    assert_eq!(json!(teams()), json!(["new", "db", "project", "project", null]));
    rig.converged().await;
}

#[tokio::test]
async fn a_groups_event_reaches_the_addresses_of_its_members() {
    let shop = format!("{WEB}, {ADDRESSES}, groups: [{{name: manual, members: []}}]");
    let rig = Rig::new(&world(&shop), &rule("addresses: true")).await;
    rig.event(&rig.entry("add_to_group: {group: manual, vm: web}")).await;
    assert_eq!((rig.labels("outer"), rig.labels("spare")), (json!({"team": "vm"}), json!({})));
}

#[tokio::test]
async fn overwrites_on_addresses_and_images_draw_on_the_same_budget() {
    let shop = "vms: [{name: web, labels: {team: a}, disks: [{labels: {team: a}}], interfaces: [{external: 192.0.2.7}]}], \
                addresses: [{name: outer, address: 192.0.2.7, labels: {team: b}}], \
                images: [{name: golden, disk: web, labels: {team: b}}]";
    let rig = Rig::new(&world(shop), &(rule("addresses: true, images: true") + "limits: {max_overwrites: 1}")).await;
    let answer = rig.sweep().await;
    assert_eq!(
        (&answer["totals"]["applied"], column(&answer["findings"], "code")),
        (&json!(1), vec!["brake-on".into()])
    );
}

#[tokio::test]
async fn without_a_rule_for_them_addresses_and_images_cost_no_call() {
    let rig = Rig::new(&world(&format!("{WEB}, {ADDRESSES}")), LABELS).await;
    for step in ["reserve_address: {name: later}", "create_image: {name: golden, disk: web}"] {
        assert_eq!(rig.event(&rig.entry(step)).await.1["outcome"], "ignore");
    }
    assert_eq!(rig.calls().len(), 0);
    rig.sweep().await;
    rig.play("label_vm: {vm: web, labels: {team: new}}").await;
    assert!(rig.calls().iter().all(|call| !call.path.contains("/addresses") && !call.path.contains("/images")));
}

#[tokio::test]
async fn a_sweep_with_nothing_to_do_reads_them_only_through_lists() {
    let shop = format!("{PROJECT}, {WEB}, {ADDRESSES}, images: [{{name: golden, disk: web}}, {{name: imported}}]");
    let rig = Rig::new(&world(&shop), &rule("from: [vm, project], addresses: true, images: true")).await;
    rig.sweep().await;
    rig.calls();
    rig.sweep().await;
    let calls = rig.calls();
    let in_shop = calls.iter().filter_map(|call| call.path.strip_prefix("/compute/v1/projects/shop/"));
    let mut paths: Vec<_> = in_shop.collect();
    paths.sort_unstable();
    assert_eq!(paths, ["aggregated/addresses", "aggregated/disks", "aggregated/instances", "global/images"]);
}

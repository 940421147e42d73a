//! What other owners and report mode keep Steward from writing.

use serde_json::{Value, json};

use crate::tests::rig::{CMEK, DNS, KEY, LABELS, Rig, SNAPSHOTS, ZONE, column, world};

const TF: &str = "goog-terraform-provisioned: 'true'";

fn enforcing(rules: &str) -> String {
    rules.replace("[{name: ", "[{terraform: enforce, name: ")
}

#[tokio::test]
async fn a_terraform_vms_boot_disk_is_written_only_under_enforce() {
    let shop = format!(
        "vms: [{{name: web, labels: {{team: a, {TF}}}, disks: [{{key: disks, key_version: 1}}, {{name: data, key: disks}}]}}]"
    );
    let rules = [LABELS, SNAPSHOTS, CMEK].concat();
    let mut rig = Rig::new(&world(&shop), &rules).await;
    let state = |rig: &Rig, disk| (rig.labels(disk), rig.schedules(disk).len(), rig.wrapped_by(disk));
    let written = (json!({"team": "a"}), 1, "disks/2".to_owned());
    rig.sweep().await;
    assert_eq!((state(&rig, "web"), state(&rig, "data")), ((json!({}), 0, "disks/2".into()), written.clone()));
    assert_eq!(rig.converged().await, ["terraform-boot-disk", "terraform-boot-disk"]);
    rig.redeploy(&enforcing(&rules)).await;
    rig.sweep().await;
    assert_eq!(state(&rig, "web"), written);
}

#[tokio::test]
async fn only_live_membership_of_a_managed_group_frees_a_terraform_vm() {
    let forged = "metadata: {created-by: projects/1/zones/us-central1-a/instanceGroupManagers/fake}";
    let shop = format!(
        "vms: [{{name: forger, labels: {{team: a, {TF}}}, {forged}}}], \
                        groups: [{{name: fake, members: [forger]}}, {{name: api, size: 2, template: {{labels: {{team: a, {TF}}}}}}}]"
    );
    for by_sweep in [true, false] {
        let rig = Rig::new(&world(&shop), LABELS).await;
        rig.step("abandon_vm: api-0002");
        let vms = ["api-0001", "api-0002", "forger"];
        let reconcile = json!({"command": "reconcile", "targets": vms.map(|vm| format!("{ZONE}/instances/{vm}"))});
        rig.run(if by_sweep { json!({"command": "sweep"}) } else { reconcile }).await;
        assert_eq!(vms.map(|disk| rig.labels(disk)), [json!({"team": "a"}), json!({}), json!({})]);
    }
}

#[tokio::test]
async fn terraforms_own_disk_takes_new_keys_and_never_loses_a_value() {
    let shop =
        format!("vms: [{{name: web, labels: {{team: a, env: b}}, disks: [{{labels: {{team: tf, gone: tf, {TF}}}}}]}}]");
    let rules = format!("labels: [{{name: cost, keys: [team, env, gone], prune: true}}]\n{SNAPSHOTS}");
    let mut rig = Rig::new(&world(&shop), &rules).await;
    let labels = json!({"team": "tf", "gone": "tf", "env": "b", "goog-terraform-provisioned": "true"});
    rig.sweep().await;
    assert_eq!((rig.labels("web"), rig.schedules("web").len()), (labels.clone(), 0));
    rig.redeploy(&enforcing(&rules)).await;
    rig.sweep().await;
    assert_eq!((rig.labels("web"), rig.schedules("web").len()), (labels, 1));
    assert_eq!(rig.converged().await, ["terraform-resource"]);
}

#[tokio::test]
async fn terraforms_key_gets_findings_only() {
    let world = world("").replace("rotation_days: 30, granted: [shop]", &format!("labels: {{{TF}}}"));
    let mut rig = Rig::new(&world, CMEK).await;
    assert_eq!(rig.converged().await, ["terraform-key"; 2]);
    rig.redeploy(&enforcing(CMEK)).await;
    assert_eq!(column(&rig.sweep().await["changes"], "action"), ["set-rotation", "grant"]);
}

#[tokio::test]
async fn a_gke_volume_takes_nothing_from_its_node() {
    let shop = "disks: [{name: pvc, labels: {goog-gke-volume: ''}}], clusters: [{name: main, pools: [{name: p}]}]";
    let node = "gke-main-p-a-0001";
    let rules = [LABELS, DNS, &SNAPSHOTS.replace("daily, ", "daily, when: '\"team\" in labels', ")].concat();
    let rig = Rig::new(&world(shop), &rules).await;
    rig.step(&format!("attach_disk: {{vm: {node}, disk: pvc}}"));
    rig.play(&format!("label_vm: {{vm: {node}, labels: {{team: a}}}}")).await;
    assert_eq!(rig.writes(), [format!("{node}/setLabels")]);
    rig.play("label_disk: {disk: pvc, labels: {team: own}}").await;
    assert_eq!((&rig.labels("pvc")["team"], rig.schedules("pvc").len()), (&json!("own"), 1));
}

#[tokio::test]
async fn autopilots_nodes_and_volumes_are_left_alone() {
    let shop = "clusters: [{name: auto, autopilot: true, pools: [{name: p, key: disks}]}], disks: [{name: pvc, \
                labels: {goog-gke-volume: '', goog-k8s-cluster-name: auto, goog-k8s-cluster-location: us-central1-a}}]";
    let rules =
        [LABELS, CMEK, &DNS.replace("}]", ", gke_nodes: true}]"), &SNAPSHOTS.replace("}]", ", managed_groups: true}]")]
            .concat();
    let rig = Rig::new(&world(shop), &rules).await;
    rig.step("rotate_key: {key: kms-hub/disks, scheduled: true}");
    assert!(column(&rig.sweep().await["skips"], "reason").contains(&"other-owner".into()));
    assert_eq!(rig.writes(), [""; 0]);
}

#[tokio::test]
async fn report_mode_on_the_file_or_the_rules_lets_nothing_write() {
    let rules = [LABELS, SNAPSHOTS, DNS, CMEK].concat();
    for rules in [
        format!("mode: report\n{}", rules.replace("[{name: ", "[{mode: enforce, name: ")),
        rules.replace("[{name: ", "[{mode: report, name: "),
    ] {
        let rig = Rig::new(&world(""), &rules).await;
        let answers =
            rig.play("create_vm: {name: web, labels: {team: a}, disks: [{key: disks, key_version: 1}]}").await;
        assert_eq!(answers[1]["totals"]["held"], 5);
        assert_eq!(rig.sweep().await["totals"]["held"], 5);
        let rotation = rig.run(json!({"command": "rotate-key", "key": KEY, "before": jiff::Timestamp::now()})).await;
        assert!(rotation["refusals"][0].as_str().unwrap().contains("report"), "{rotation:#}");
        assert_eq!(rig.writes(), [""; 0]);
    }
}

#[tokio::test]
async fn every_infrastructure_as_code_tool_is_treated_as_terraform_is() {
    for (tool, mark) in [
        ("Pulumi", "goog-pulumi-provisioned"),
        ("Config Connector", "managed-by-cnrm"),
        ("Crossplane", "crossplane-kind"),
    ] {
        let shop = format!(
            "vms: [{{name: web, labels: {{team: a, {mark}: x}}, disks: [{{}}, {{name: data, labels: {{team: own, {mark}: x}}}}]}}]"
        );
        let rules = [LABELS, SNAPSHOTS].concat();
        let mut rig = Rig::new(&world(&shop), &rules).await;
        let findings = &rig.sweep().await["findings"];
        assert_eq!(rig.writes(), [""; 0], "{tool}");
        assert_eq!(column(findings, "message").iter().filter(|message| message.contains(tool)).count(), 4);
        rig.redeploy(&enforcing(&rules)).await;
        rig.sweep().await;
        assert_eq!((rig.labels("web"), rig.schedules("web").len()), (json!({"team": "a"}), 1));
        assert_eq!(rig.labels("data")["team"], "own");
    }
}

#[tokio::test]
async fn another_tools_label_is_copied_only_by_name_and_never_changed_or_pruned() {
    let shop = "vms: [{name: web, labels: {team: a, kubernetes-io-cluster-x: owned, k8s-io-cluster-name: new, capg-role: node}, \
                disks: [{labels: {k8s-io-cluster-name: old, capg-cluster-y: owned}}]}]";
    let mut rig = Rig::new(&world(shop), "labels: [{name: all, keys: ['*']}]").await;
    rig.sweep().await;
    let mut labels = json!({"team": "a", "k8s-io-cluster-name": "old", "capg-cluster-y": "owned"});
    assert_eq!(rig.labels("web"), labels);
    rig.redeploy("labels: [{name: all, keys: [capg-role, k8s-io-cluster-name, capg-cluster-y], prune: true}]").await;
    rig.sweep().await;
    labels["capg-role"] = json!("node");
    assert_eq!((rig.labels("web"), rig.converged().await.len()), (labels, 0));
}

#[tokio::test]
async fn a_services_disposable_disks_get_no_schedule_with_or_without_a_group() {
    let shop = "vms: [{name: node, labels: {goog-gke-node: ''}}, \
                {name: etl-m, labels: {goog-dataproc-cluster-name: etl}, disks: [{}, {name: kept, auto_delete: false}]}, \
                {name: lab, labels: {notebooks-product: workbench-instances}, disks: [{}, {name: work}]}]";
    let mut rig = Rig::new(&world(shop), SNAPSHOTS).await;
    let counts = |rig: &Rig| ["node", "etl-m", "kept", "lab", "work"].map(|disk| rig.schedules(disk).len());
    rig.sweep().await;
    assert_eq!(counts(&rig), [0, 0, 1, 0, 1]);
    rig.redeploy(&SNAPSHOTS.replace("}]", ", managed_groups: true}]")).await;
    rig.sweep().await;
    assert_eq!(counts(&rig), [1; 5]);
}

#[tokio::test]
async fn a_volume_on_a_hidden_autopilot_node_is_known_without_reading_the_node() {
    let shop = "clusters: [{name: auto, autopilot: true, pools: [{name: p}]}], \
                disks: [{name: pvc, set: {description: kubernetes.io/created-for/pv/name}}, {name: static}]";
    let rig = Rig::new(&world(shop), &[LABELS, SNAPSHOTS].concat()).await;
    let node = "gk3-auto-p-a-0001";
    let entry = rig.entry(&format!("attach_disk: {{vm: {node}, disk: pvc}}"));
    let reasons = column(&rig.sweep().await["skips"], "reason");
    assert_eq!(reasons.iter().filter(|reason| *reason == "other-owner").count(), 4, "{reasons:?}");
    rig.assert_no_call(|call| call.path.contains(node));
    assert_eq!(column(&rig.event(&entry).await.1["skips"], "reason"), ["gone"]);
    rig.step(&format!("attach_disk: {{vm: {node}, disk: static}}"));
    assert_eq!(column(&rig.sweep().await["skips"], "reason"), ["other-owner"; 6]);
}

#[tokio::test]
async fn a_disk_whose_vm_stays_missing_or_unreadable_is_skipped_and_not_retried() {
    for effect in ["{status: 404}", "denied"] {
        let rig = Rig::new(&world("vms: [{name: web, labels: {team: a}}]"), SNAPSHOTS).await;
        rig.fault(&format!("{{path: /instances/web, lasting: true, effect: {effect}}}"));
        let (status, answer) = rig.event(&rig.entry("label_disk: {disk: web, labels: {a: b}}")).await;
        assert_eq!((status, column(&answer["skips"], "reason")), (200, vec!["unreadable".to_owned()]), "{answer:#}");
        assert_eq!(rig.writes(), [""; 0]);
    }
}

#[tokio::test]
async fn a_disk_whose_vm_is_deleted_between_the_two_reads_is_planned_as_detached() {
    let rig = Rig::new(&world("vms: [{name: web, disks: [{auto_delete: false}]}]"), SNAPSHOTS).await;
    rig.fault("{path: /instances/web, effect: {before: {delete_vm: web}}}");
    let (status, _) = rig.event(&rig.entry("label_disk: {disk: web, labels: {a: b}}")).await;
    assert_eq!((status, rig.schedules("web").len()), (200, 1));
}

#[tokio::test]
async fn only_the_users_own_checks_judge_a_services_group() {
    let forged = "metadata: {created-by: projects/1/zones/us-central1-a/instanceGroupManagers/api}";
    let shop = format!(
        "vms: [{{name: a-forger, labels: {{goog-dataflow-job-id: j1}}, {forged}}}], \
         groups: [{{name: api, size: 1}}, {{name: flow, size: 2, template: {{labels: {{goog-dataflow-job-id: j1}}}}}}]"
    );
    let own = "{name: own, kind: instance-group, assert: 'name != \"flow\"', message: m, remedy: r}";
    let groups = ["api", "flow"].map(|name| format!("{ZONE}/instanceGroupManagers/{name}"));
    let rig = Rig::new(&world(&shop), &format!("checks: [{{use: baseline}}, {own}]")).await;
    let on_groups = |answer: Value| -> Vec<_> {
        let found = column(&answer["findings"], "resource").into_iter().zip(column(&answer["findings"], "rule"));
        found.filter(|(resource, _)| groups.contains(resource)).collect()
    };
    let expected = [(groups[0].clone(), "group-autohealing".to_owned()), (groups[1].clone(), "own".to_owned())];
    assert_eq!(on_groups(rig.sweep().await), expected);
    rig.assert_no_call(|call| call.path.contains("listManagedInstances"));
    assert_eq!(on_groups(rig.run(json!({"command": "reconcile", "targets": groups})).await), expected);
}

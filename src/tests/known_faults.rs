//! Faults that similar tools have had, each as a guarantee. The one about SIGTERM is in `tests/cli/serve.rs`.

use serde_json::json;

use super::{
    real_events::{post, recorded},
    rig::{CMEK, DNS, LABELS, Mailbox, Rig, SNAPSHOTS, ZONE, column, world},
};

const TERRAFORM_VM: &str = "create_vm: {name: web, labels: {team: a, goog-terraform-provisioned: 'true'}}";
const UNLIMITED: &str = "limits: {reads_per_minute: 99999, writes_per_minute: 99999}\n";

#[tokio::test]
async fn terraforms_vm_gets_no_schedule_and_a_finding_says_why() {
    let rig = Rig::new(&world(""), SNAPSHOTS).await;
    let (_, answer) = rig.event(&rig.entry(TERRAFORM_VM)).await;
    assert!(column(&answer["findings"], "remedy")[0].contains("ignore_changes"));
    assert_eq!(rig.writes(), [""; 0]);
    assert_eq!(rig.converged().await, ["terraform-boot-disk"]);
}

#[tokio::test]
async fn the_plan_names_terraforms_disk_and_leaves_it_untouched() {
    let rig = Rig::new(&world(""), LABELS).await;
    rig.play(TERRAFORM_VM).await;
    assert_eq!(column(&rig.plan().await["findings"], "resource"), [format!("{ZONE}/disks/web")]);
    assert_eq!(rig.labels("web"), json!({}));
    rig.converged().await;
}

#[tokio::test]
async fn disks_made_with_a_vm_are_labelled_whatever_their_device_names() {
    let rig = Rig::new(&world(""), LABELS).await;
    rig.handle(&rig.entry(
        "create_vm: {name: web, labels: {team: a}, disks: [{name: one, device: two}, {name: two, device: sdb}]}",
    ))
    .await;
    assert_eq!([rig.labels("one"), rig.labels("two")], [json!({"team": "a"}), json!({"team": "a"})]);
    rig.converged().await;
}

#[tokio::test]
async fn a_gke_nodes_event_writes_to_no_vm_template_or_pool() {
    let rig =
        Rig::new(&world("clusters: [{name: c, pools: [{name: p}]}]"), &[LABELS, SNAPSHOTS, DNS, CMEK].concat()).await;
    rig.play("label_vm: {vm: gke-c-p-a-0001, labels: {team: a}}").await;
    let written: Vec<_> = rig.calls().into_iter().filter(|call| call.is_write).map(|call| call.path).collect();
    assert_eq!(written, [format!("/compute/v1/{ZONE}/disks/gke-c-p-a-0001/setLabels")]);
    rig.converged().await;
}

#[tokio::test]
async fn a_sweep_that_matches_nothing_gives_counts_and_the_reason() {
    let mut rig =
        Rig::new(&world(""), &format!("scope: {{organization: 123456789012, exclude_projects: ['*']}}\n{LABELS}"))
            .await;
    let answer = rig.sweep().await;
    assert_eq!((&answer["projects"]["swept"], &answer["projects"]["out_of_scope"]), (&json!(0), &json!(3)));
    assert!(answer["notes"][0].as_str().unwrap().contains("3 outside the file's scope"));
    rig.redeploy(LABELS).await;
    rig.fault("{path: '/v3/projects?', effect: denied}");
    let answer = rig.sweep().await;
    assert!(answer["notes"][0].as_str().unwrap().contains("HTTP 403") && answer["outcome"] == "failed", "{answer:#}");
    rig.converged().await;
}

#[tokio::test]
async fn a_regional_disk_is_called_in_its_region() {
    let rig = Rig::new(&world(""), LABELS).await;
    rig.play("create_vm: {name: web, labels: {team: a}, disks: [{}, {name: wide, regional: true}]}").await;
    assert!(
        rig.calls()
            .iter()
            .any(|call| call.path == "/compute/v1/projects/shop/regions/us-central1/disks/wide/setLabels")
    );
    rig.converged().await;
}

#[tokio::test]
#[ignore = "needs STEWARD_SHARED"]
async fn recorded_disk_events_lead_to_their_disk_by_name_and_nameless_ones_nowhere() {
    let (zonal, regional) = ("c7n-audit-zonal-default-f5b3", "c7n-audit-regional-default-f5b3");
    let world = format!(
        "projects: [{{id: cloud-custodian, disks: [{{name: {zonal}}}, {{name: {regional}, regional: true}}]}}]"
    );
    let rig = Rig::new(&world, SNAPSHOTS).await;
    for file in ["09", "34"] {
        assert_eq!(rig.event(&recorded(file)).await.1["outcome"], "ignore");
    }
    assert_eq!(rig.calls().len(), 0);
    for (file, disk, location) in [("29", zonal, "zones/us-central1-a"), ("32", regional, "regions/us-central1")] {
        assert_eq!(rig.event(&recorded(file)).await.1["outcome"], "done");
        assert!(
            rig.calls()
                .iter()
                .any(|call| call.path.ends_with(&format!("{location}/disks/{disk}")) && call.status == 200)
        );
        assert_eq!(rig.schedules(disk).len(), 1);
    }
    rig.converged().await;
}

#[tokio::test]
async fn a_foreign_record_is_one_conflict_and_poisons_no_batch() {
    let rig = Rig::new(&world("vms: [{name: web, count: 3}]"), DNS).await;
    rig.step("put_record: {zone: corp, name: web-2.shop, data: [192.0.2.1]}");
    rig.sweep().await;
    assert_eq!((rig.records().len(), &rig.records()[1][..]), (3, "web-2.shop.corp.example. A 192.0.2.1"));
    assert_eq!(rig.converged().await, ["name-conflict"]);
}

#[tokio::test]
async fn a_record_that_changes_between_read_and_change_is_read_again() {
    for edit in ["ttl: 5, data: [10.0.0.1]", "data: [10.9.9.9]"] {
        let rig = Rig::new(&world(""), DNS).await;
        rig.play("create_vm: {name: web, interfaces: [{internal: 10.0.0.1}]}").await;
        rig.fault(&format!("{{method: POST, path: /changes, effect: {{before: {{put_record: {{zone: corp, name: web.shop, {edit}}}}}}}}}"));
        assert_eq!(rig.event(&rig.entry("set_vm_address: {vm: web, internal: 10.0.0.2}")).await.0, 200);
        assert!(rig.calls().iter().any(|call| call.status == 412));
        assert_eq!(rig.records(), ["web.shop.corp.example. A 10.0.0.2"]);
        rig.converged().await;
    }
}

#[tokio::test]
async fn thousands_of_record_sets_go_in_batches_under_the_quota() {
    let rig = Rig::new(&world("vms: [{name: web, count: 1000}]"), DNS).await;
    rig.sweep().await;
    let calls = rig.calls();
    assert!(calls.len() < 50 && calls.iter().all(|call| call.status == 200), "{} calls", calls.len());
    assert_eq!(rig.records().len(), 1000);
    rig.converged().await;
}

#[tokio::test]
async fn a_hundred_events_at_once_for_one_zone_do_not_contend() {
    let rig = Rig::new(&world(""), &[UNLIMITED, DNS].concat()).await;
    let entries: Vec<_> = (0..100).map(|n| rig.entry(&format!("create_vm: {{name: web-{n}}}"))).collect();
    let answers = futures::future::join_all(entries.iter().map(|entry| rig.event(entry))).await;
    assert!(answers.iter().all(|(status, _)| *status == 200));
    rig.assert_no_call(|call| call.status != 200 || call.request.to_string().contains("SOA"));
    assert_eq!(rig.records().len(), 100);
    rig.converged().await;
}

#[tokio::test]
async fn a_preempted_vm_that_vanishes_is_acknowledged_and_loses_its_record() {
    let topic = std::sync::Arc::new(Mailbox::default());
    let rig = Rig::with(&world(""), DNS, Default::default(), Some(topic.clone())).await;
    rig.play("create_vm: {name: spot}").await;
    let (status, answer) = rig.event(&rig.entry("preempt_vm: {vm: spot, then: stopping}")).await;
    assert_eq!((status, &answer["outcome"]), (200, &json!("deferred")));
    let recheck = topic.take().remove(0);
    assert_eq!((rig.command(recheck.clone()).await.0, rig.records().len()), (503, 1));
    rig.step("set_vm_status: {vm: spot, status: GONE}");
    assert_eq!((rig.command(recheck).await.0, rig.records().len()), (200, 0));
    rig.converged().await;
}

#[tokio::test]
async fn a_push_that_spells_its_fields_twice_is_parsed() {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let rig = Rig::new(&world(""), LABELS).await;
    let entry = rig.entry("create_vm: {name: web, labels: {team: a}}").to_string();
    for (data, outcome) in [(&[0xff, 0x00][..], "ignore"), (entry.as_bytes(), "done")] {
        let time = "2026-01-01T00:00:00Z";
        let message = json!({"data": BASE64_STANDARD.encode(data), "messageId": "1", "message_id": "1", "publishTime": time, "publish_time": time});
        let (status, answer) = post(&rig, "events", (vec![], json!({"message": message}))).await;
        assert_eq!((status, &answer["outcome"]), (200, &json!(outcome)));
    }
    rig.converged().await;
}

#[tokio::test]
async fn a_weekly_schedule_in_us_leaves_no_drift() {
    let rules = "snapshots: [{name: w, schedule: {weekly: [{day: saturday, at: '23:00'}]}, retain_days: 9, storage_location: US, guest_flush: true}]";
    let rig = Rig::new(&world(""), rules).await;
    rig.play("create_vm: {name: web}").await;
    assert_eq!(rig.schedules("web").len(), 1);
    rig.converged().await;
}

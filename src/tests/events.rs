//! The ordinary case: an audit event comes in, and four policies are enforced.

use serde_json::json;

use super::rig::{CMEK, DNS, LABELS, Rig, SNAPSHOTS, ZONE, column, world};

#[tokio::test]
async fn one_insert_event_enforces_four_policies_and_its_repeat_writes_nothing() {
    let rig = Rig::new(&world(""), &[LABELS, SNAPSHOTS, DNS, CMEK].concat()).await;
    let insert = rig.entry(
        "create_vm: {name: web, labels: {team: shop, env: prod, owner: me}, interfaces: [{internal: 10.0.0.7}],
                     disks: [{key: disks, key_version: 1}, {name: data, regional: true, key: disks}]}",
    );
    let (status, answer) = rig.event(&insert).await;
    assert_eq!((status, &answer["outcome"]), (200, &json!("done")), "{answer:#}");
    for disk in ["web", "data"] {
        assert_eq!(rig.labels(disk), json!({"team": "shop", "env": "prod"}));
        assert_eq!(rig.schedules(disk).len(), 1);
        assert_eq!(rig.wrapped_by(disk), "disks/2");
    }
    assert_eq!(rig.records(), ["web.shop.corp.example. A 10.0.0.7"]);
    assert_eq!(rig.writes().len(), 7);

    assert_eq!(rig.event(&insert).await.0, 200);
    rig.agent.catch_up(&rig.sim).await.unwrap();
    assert_eq!(rig.writes(), [""; 0], "neither the repeat nor the agent's own entries cause a write");
    assert_eq!(rig.converged().await, [""; 0]);
}

#[tokio::test]
async fn a_vm_in_an_ai_zone_gets_its_regions_schedule_and_key() {
    let rig = Rig::new(&world(""), &[SNAPSHOTS, CMEK].concat()).await;
    let insert = rig.entry("create_vm: {name: tpu, zone: us-central1-ai1a, disks: [{key: disks, key_version: 1}]}");
    assert_eq!(rig.event(&insert).await.1["outcome"], "done");
    assert_eq!((rig.schedules("tpu").len(), rig.wrapped_by("tpu")), (1, "disks/2".into()));
    assert_eq!(rig.converged().await, [""; 0]);
}

#[tokio::test]
async fn labels_cost_four_calls_for_a_new_vm_two_for_a_compliant_one_and_none_when_ignored() {
    // The first write in a project looks for the project's `steward-ignore`, and the answer is cached.
    for (allow_ignore_label, lookups) in [(false, [0, 0]), (true, [1, 0])] {
        let rules = format!("scope: {{projects: [shop]}}\nallow_ignore_label: {allow_ignore_label}\n{LABELS}");
        let rig = Rig::new(&world(""), &rules).await;
        for (vm, lookups) in ["web", "db"].into_iter().zip(lookups) {
            rig.sim.take_events();
            rig.step(&format!("create_vm: {{name: {vm}, labels: {{team: shop}}}}"));
            let [first, last] = &rig.sim.take_events()[..] else { panic!("an insert writes two entries") };
            for (entry, calls) in [(first, 0), (last, 4 + lookups), (last, 2)] {
                assert_eq!(rig.event(entry).await.0, 200);
                assert_eq!(rig.calls().len(), calls);
            }
        }
    }
}

#[tokio::test]
async fn group_pool_and_cluster_events_reach_their_members_disks() {
    let shop = "vms: [{name: loose, labels: {team: a}}],
                groups: [{name: zonal, template: {labels: {team: b}}}, {name: wide, region: us-central1, template: {labels: {team: c}}},
                         {name: manual, members: []}],
                clusters: [{name: main, pools: [{name: one, labels: {team: d}}]}]";
    let rig = Rig::new(&world(&shop.replace('\n', " ")), LABELS).await;
    for (step, disk, team) in [
        ("resize_group: {group: zonal, size: 1}", "zonal-0001", "b"),
        ("resize_group: {group: wide, size: 1}", "wide-0001", "c"),
        ("add_to_group: {group: manual, vm: loose}", "loose", "a"),
    ] {
        assert_eq!(rig.labels(disk), json!({}));
        assert_eq!(rig.event(&rig.entry(step)).await.0, 200);
        assert_eq!(rig.labels(disk), json!({"team": team}), "{step}");
    }
    let node = "gke-main-one-a-0001";
    for name in ["clusters/main", "clusters/main/nodePools/one"] {
        rig.step(&format!("label_disk: {{disk: {node}, remove: [team]}}"));
        let entry = json!({"protoPayload": {
            "serviceName": "container.googleapis.com",
            "methodName": "google.container.v1.ClusterManager.UpdateCluster",
            "resourceName": format!("{ZONE}/{name}"),
        }});
        assert_eq!(rig.event(&entry).await.0, 200);
        assert_eq!(rig.labels(node)["team"], "d", "{name}");
    }
}

#[tokio::test]
async fn every_page_of_every_list_is_read() {
    let shop = "vms: [{name: web, count: 7, labels: {team: a}}]";
    let rig = Rig::new(&(world(shop) + "settings: {page_size: 2}"), &[LABELS, SNAPSHOTS, DNS].concat()).await;
    rig.sweep().await;
    assert_eq!(rig.records().len(), 7);
    assert!((1..=7).all(|n| rig.labels(&format!("web-{n}")) == json!({"team": "a"})));
    rig.converged().await;
}

#[tokio::test]
async fn refusals_that_pass_are_retried_within_one_delivery() {
    for effect in ["rate_limited", "not_ready", "{status: 429}", "{status: 503}", "lose_reply"] {
        for writes in [true, false] {
            let rig = Rig::new(&world(""), LABELS).await;
            rig.fault(&format!("{{path: /compute/, writes: {writes}, effect: {effect}}}"));
            let (status, answer) = rig.event(&rig.entry("create_vm: {name: web, labels: {team: a}}")).await;
            assert_eq!((status, &answer["totals"]["applied"]), (200, &json!(1)), "{effect} {writes}: {answer:#}");
            assert_eq!(rig.labels("web"), json!({"team": "a"}));
        }
    }
}

#[tokio::test]
async fn a_failed_operation_is_no_success_and_stops_no_other_policy() {
    let rig = Rig::new(&world(""), &[LABELS, DNS].concat()).await;
    let insert = rig.entry("create_vm: {name: web, labels: {team: a}}");
    rig.fault("{path: /setLabels, times: 9, effect: {fail_operation: INTERNAL_ERROR}}");
    let (status, answer) = rig.event(&insert).await;
    assert_eq!((status, &answer["totals"]["failed"]), (503, &json!(1)), "{answer:#}");
    assert_eq!((rig.labels("web"), rig.records().len()), (json!({}), 1));
    rig.sim.clear_faults();
    assert_eq!(rig.event(&insert).await.0, 200);
    rig.converged().await;
}

#[tokio::test]
async fn a_denied_write_is_acknowledged_as_failed() {
    let rig = Rig::new(&world(""), LABELS).await;
    rig.fault("{path: /setLabels, times: 9, effect: denied}");
    let (status, answer) = rig.event(&rig.entry("create_vm: {name: web, labels: {team: a}}")).await;
    assert_eq!((status, &answer["outcome"]), (200, &json!("failed")));
    assert_eq!(column(&answer["failures"], "kind"), ["permission-denied"]);
    assert_eq!(rig.writes(), ["web/setLabels"]);
}

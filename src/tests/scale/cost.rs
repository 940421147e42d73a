//! What a repair costs in bytes, calls and time, and that windows plan as one whole plan would.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Deployment, shop, sweep_shop, total};
use crate::{
    engine::{Detail, Origin, Outcome},
    model::FindingCode,
    tests::rig::{DNS, LABELS, SNAPSHOTS},
};

const UNLIMITED: &str = "limits: {reads_per_minute: 999999, writes_per_minute: 999999}\n";

#[tokio::test(start_paused = true)]
async fn a_repair_downloads_at_most_three_listings_whatever_its_size() {
    for vms in [300, 1100] {
        let deployment = Deployment::new(&shop(0, vms), &[UNLIMITED, LABELS, SNAPSHOTS].concat());
        deployment.deliver(&json!({"command": "sweep", "project": "shop", "dry_run": true})).await;
        let listing = deployment.sim.take_counts().reply_bytes;
        assert!(deployment.deliver(&sweep_shop()).await.totals.applied > 2 * vms);
        let repair = deployment.sim.take_counts().reply_bytes;
        assert!(repair <= 3 * listing, "{vms} VMs: {repair} against {listing}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_tracks_share_their_lists_and_their_read_back() {
    let deployment = Deployment::new(&shop(0, 120), &[UNLIMITED, LABELS, DNS, "checks: [{use: baseline}]"].concat());
    deployment.deliver(&sweep_shop()).await;
    let counts = deployment.sim.counts();
    assert_eq!(
        (counts.by_permission["compute.instances.list"], counts.by_permission.get("compute.instances.get")),
        (2, None)
    );
}

#[tokio::test(start_paused = true)]
async fn new_vms_in_many_projects_need_one_listing_of_a_large_zone_and_no_read_of_a_name() {
    let world = "settings: {keep_calls: 0, rrsets_per_zone: 200000}
projects:
  - {id: team, count: 16, vms: [{name: good, count: 60, labels: {team: a}}]}
  - {id: net-hub, dns_zones: [{name: corp, dns_name: corp.example., records: [{name: foreign, count: 13500, data: [10.0.0.9]}]}]}";
    let deployment = Deployment::new(world, &[LABELS, DNS].concat());
    let start = Instant::now();
    let outcomes = deployment.drain(json!({"command": "sweep"})).await;
    let counts = deployment.sim.counts();
    assert_eq!((total(&outcomes, |it| it.totals.applied), outcomes.len()), (2 * 16 * 60, 1 + 17));
    assert_eq!((counts.dns_name_reads, counts.by_permission["dns.resourceRecordSets.list"]), (0, 13_500 / 500 + 1));
    // Each project's part fits in its first minute's allowance, so the limits force no wait.
    assert!(start.elapsed().as_secs() < 10, "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_sweep_of_several_deliveries_takes_little_longer_than_the_write_limit_forces() {
    let world = shop(0, 2200).replace("settings: {", "settings: {operation_ms: 2000, ");
    let deployment = Deployment::new(&world, &[LABELS, SNAPSHOTS, DNS].concat());
    let start = Instant::now();
    let outcomes = deployment.drain(sweep_shop()).await;
    assert!(outcomes.len() > 1 && outcomes.iter().all(|it| it.totals.applied > 0 && it.failures.is_empty()));
    let forced = (2.0 * 2200.0 - 600.0) / 10.0;
    assert!(start.elapsed().as_secs_f64() < 1.5 * forced, "{:?}", start.elapsed());
    assert_eq!(total(&deployment.drain(sweep_shop()).await, |it| it.totals.applied + it.totals.findings), 0);
}

#[tokio::test(start_paused = true)]
async fn equal_commands_that_arrive_together_are_merged() {
    for command in
        [sweep_shop(), json!({"command": "sweep"}), json!({"command": "reconcile", "targets": ["projects/shop"]})]
    {
        let deployment = Deployment::new(&shop(0, 2), LABELS);
        deployment.fault("{lasting: true, effect: {delay_ms: 10}}");
        join_all((0..16).map(|_| deployment.deliver(&command))).await;
        // The second run is for those that arrived after the first had begun.
        let calls = deployment.sim.counts().by_permission;
        let runs = calls.get("compute.disks.list").or(calls.get("resourcemanager.folders.list"));
        assert_eq!(runs, Some(&2), "{command}");
    }
}

#[tokio::test(start_paused = true)]
async fn calls_that_meet_googles_quota_outlast_its_minute() {
    let world = "now: 2026-01-01T00:00:00Z\n".to_owned()
        + &shop(0, 150).replace("settings: {", "settings: {quotas: {compute: {writes: 60}}, ");
    let deployment = Deployment::new(&world, LABELS);
    let outcomes = deployment.drain(sweep_shop()).await;
    assert_eq!((outcomes.len(), outcomes[0].totals.applied, outcomes[0].failures.len()), (1, 150, 0));
    assert!(deployment.sim.counts().rate_limited > 0);
}

async fn everything(deployment: &Deployment, command: Value) -> Outcome {
    let origin = Origin { detail: Detail::Everything, ..Origin::message("test".into()) };
    deployment.engine.on_command(&serde_json::from_value(command).unwrap(), &origin).await
}

#[tokio::test(start_paused = true)]
async fn a_plan_of_many_windows_is_what_the_sweep_then_does() {
    let one_name = "dns: [{name: a, zone: projects/net-hub/managedZones/corp, hostname: '{labels.team}.{project}'}]\n";
    let deployment = Deployment::new(&shop(0, 1100), &[UNLIMITED, SNAPSHOTS, one_name].concat());
    let summary = |outcome: Outcome| {
        let mut changes = BTreeMap::<_, usize>::new();
        outcome.changes.iter().for_each(|it| *changes.entry((it.action, it.after.to_string())).or_default() += 1);
        (changes, outcome.totals.findings)
    };
    let planned =
        summary(everything(&deployment, json!({"command": "sweep", "project": "shop", "dry_run": true})).await);
    assert_eq!((planned.0.values().filter(|&&count| count == 1000).count(), planned.1), (1, 1099));
    assert_eq!(summary(everything(&deployment, sweep_shop()).await), planned);
}

#[tokio::test(start_paused = true)]
async fn an_approval_is_shared_by_every_window_and_both_tracks() {
    let when = "when: 'labels.team == \"a\"', ";
    let rules = [
        SNAPSHOTS.replace("schedule:", &format!("{when}detach: true, schedule:")),
        DNS.replace("zone:", &format!("{when}zone:")),
    ];
    let deployment = Deployment::new(&shop(0, 30), &format!("limits: {{reads_per_minute: 20}}\n{}", rules.concat()));
    deployment.drain(sweep_shop()).await;
    for n in [1, 19, 9] {
        deployment.sim.step(format!("label_vm: {{vm: good-{n}, labels: {{team: b}}}}").parse().unwrap()).unwrap();
    }
    let limited = |max: usize| json!({"command": "sweep", "project": "shop", "max_deletes": max});
    let held = deployment.deliver(&limited(5)).await;
    assert_eq!((held.totals.applied, held.totals.held), (5, 1));
    assert_eq!(held.findings.iter().map(|it| it.code).collect::<Vec<_>>(), [FindingCode::BrakeOn]);
    assert_eq!(total(&deployment.drain(limited(1)).await, |it| it.totals.applied), 1);
}

//! What `undo` and `retire` cost when they span several windows.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Deployment, shop, total};
use crate::{
    engine::{Detail, Engine, Origin},
    intake::{Command, Sweep},
    policy::Retirement,
    store::{State, clock},
    tests::rig::{DNS, Direct, LABELS, SNAPSHOTS, config},
};

const UNLIMITED: &str = "limits: {reads_per_minute: 999999, writes_per_minute: 999999}\n";

fn origin() -> Origin {
    Origin { detail: Detail::Notable, ..Origin::message("test".into()) }
}

fn local(deployment: &Deployment, rules: &str) -> Engine {
    Engine::new(config(&[UNLIMITED, rules].concat()), Arc::new(Direct(deployment.sim.clone())), None)
}

fn undo_all() -> Value {
    json!({"command": "undo", "since": clock::now(), "apply": true})
}

#[tokio::test(start_paused = true)]
async fn undoing_three_windows_of_disks_takes_two_lists_and_a_write_each() {
    const DISKS: usize = 1100;
    let (deployment, store, undo) = (Deployment::new(&shop(0, DISKS), ""), Arc::new(State::in_memory()), undo_all());
    local(&deployment, LABELS).with_state(store.clone()).on_command(&Command::Sweep(Sweep::default()), &origin()).await;
    deployment.sim.take_counts();
    let corrected = local(&deployment, &LABELS.replace("team, ", "")).with_state(store);
    let undone = corrected.on_command(&serde_json::from_value(undo).unwrap(), &origin()).await;
    assert_eq!((undone.totals.applied, deployment.labelled("good")), (DISKS, 0));
    let calls = deployment.sim.counts().by_permission;
    assert_eq!(calls["compute.disks.setLabels"], DISKS as u64);
    let pages = DISKS.div_ceil(500) as u64;
    assert!(calls["compute.disks.list"] <= pages + 1 && calls["compute.instances.list"] <= pages + 1, "{calls:?}");
    assert_eq!((calls.get("compute.disks.get"), calls.get("compute.instances.get")), (None, None));
}

#[tokio::test(start_paused = true)]
async fn an_undo_goes_on_over_several_deliveries_and_passes_a_disk_that_fails_for_ever() {
    const DISKS: usize = 300;
    let limits = "limits: {writes_per_minute: 30}\n";
    let (mut deployment, store, undo) =
        (Deployment::new(&shop(1, DISKS), limits), Arc::new(State::in_memory()), undo_all());
    let wrong = local(&deployment, &[LABELS, DNS].concat()).with_state(store.clone());
    wrong.on_command(&Command::Sweep(Sweep::default()), &origin()).await;
    deployment.engine = deployment.engine.with_state(store);
    deployment.fault("{path: /disks/bad, writes: true, lasting: true, effect: {status: 500}}");
    let outcomes = deployment.drain(undo).await;
    assert!(outcomes.len() > 2, "the journal is read, and the project takes at least two deliveries");
    assert_eq!((deployment.labelled("good"), deployment.labelled("bad"), deployment.addresses()), (0, 1, 0));
    assert_eq!(total(&outcomes, |it| it.totals.applied), 2 * DISKS + 1);
    let refusals: Vec<_> = outcomes.iter().flat_map(|it| &it.refusals).collect();
    assert_eq!(refusals, ["projects/shop: 1 write could not be undone; undo again once the cause is gone"]);
}

#[tokio::test(start_paused = true)]
async fn retiring_reads_no_name_and_no_disk_on_its_own() {
    let (deployment, rules) = (Deployment::new(&shop(0, 600), ""), [DNS, SNAPSHOTS].concat());
    local(&deployment, &rules).on_command(&Command::Sweep(Sweep::default()), &origin()).await;
    deployment.sim.take_counts();
    let retired = local(&deployment, &rules).retire(&Retirement::default(), false, &origin()).await;
    assert_eq!((retired.totals.applied, deployment.addresses()), (2 * 600, 0));
    let counts = deployment.sim.counts();
    assert_eq!((counts.dns_name_reads, counts.by_permission.get("compute.disks.get")), (0, None));
    // The zone has four pages. It is listed to find the projects, and once more so that the writes start from fresh reads.
    assert_eq!(counts.by_permission["dns.resourceRecordSets.list"], 2 * 4);
}

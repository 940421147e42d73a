//! What `undo` and `retire` cost when they span several windows.

use serde_json::json;

use super::{Deployment, shop};
use crate::{
    engine::{Detail, Engine, Origin},
    intake::{Command, Sweep},
    policy::Retirement,
    tests::rig::{DNS, Direct, LABELS, SNAPSHOTS, config},
    tools::history::Reader,
};

const UNLIMITED: &str = "limits: {reads_per_minute: 999999, writes_per_minute: 999999}\n";

fn origin() -> Origin {
    Origin { detail: Detail::Notable, ..Origin::message("test".into()) }
}

fn local(deployment: &Deployment, rules: &str) -> Engine {
    Engine::new(config(&[UNLIMITED, rules].concat()), std::sync::Arc::new(Direct(deployment.sim.clone())), None)
}

#[tokio::test(start_paused = true)]
async fn undoing_three_windows_of_disks_takes_two_lists_and_a_write_each() {
    const DISKS: usize = 1100;
    let deployment = Deployment::new(&shop(0, DISKS), "");
    let applied = local(&deployment, LABELS).on_command(&Command::Sweep(Sweep::default()), &origin()).await;
    let history = Reader::default().read("log", &json!(applied).to_string()).finish();
    deployment.sim.take_counts();
    let undone = local(&deployment, &LABELS.replace("team, ", "")).undo(history, false, &origin()).await;
    assert_eq!((undone.totals.applied, deployment.labelled("good")), (DISKS, 0));
    let calls = deployment.sim.counts().by_permission;
    assert_eq!(calls["compute.disks.setLabels"], DISKS as u64);
    let pages = DISKS.div_ceil(500) as u64;
    assert!(calls["compute.disks.list"] <= pages + 1 && calls["compute.instances.list"] <= pages + 1, "{calls:?}");
    assert_eq!((calls.get("compute.disks.get"), calls.get("compute.instances.get")), (None, None));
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

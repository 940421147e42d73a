//! No surprise: with nothing else moving, `apply` makes exactly the changes that `plan` showed.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::{
    dump::{items, resources, text},
    expect_none, runs_default_seeds,
    scenario::Scenario,
    seeds, unattended,
    zones::REVERSE_ZONE,
};
use crate::{
    config::Config,
    engine::{Detail, Engine, Origin},
    intake::{Command, Sweep},
    sim::google::Sim,
    tests::rig::Direct,
};

/// One seed in this many is used.
const STRIDE: u64 = 4;
const ACTIONS_OF_A_SWEEP: [&str; 9] = [
    "set-labels",
    "create-schedule",
    "patch-schedule",
    "attach-schedule",
    "detach-schedule",
    "change-records",
    "set-rotation",
    "grant",
    "rewrap",
];

/// A sweep by a new process, and its changes in a form that can be compared.
async fn sweep(sim: &Sim, file: &str, dry_run: bool) -> Value {
    let engine = Engine::new(Config::parse("steward.yaml", file).unwrap(), Arc::new(Direct(sim.clone())), None);
    let origin = Origin { detail: Detail::Notable, ..Origin::message("test".into()) };
    json!(engine.on_command(&Command::Sweep(Sweep { dry_run, ..Sweep::default() }), &origin).await)
}

fn two_vms_share_an_address(cloud: &Value) -> bool {
    let interfaces = resources(cloud, "instances").flat_map(|(_, vm)| items(&vm["networkInterfaces"]));
    let addresses: Vec<_> = interfaces.filter_map(|interface| interface["networkIP"].as_str()).collect();
    BTreeSet::from_iter(&addresses).len() < addresses.len()
}

fn comparable(mut outcome: Value, cloud: &Value) -> Vec<String> {
    // Projects are planned apart, so a plan can offer one free name to a VM in each.
    if two_vms_share_an_address(cloud) {
        outcome["changes"].as_array_mut().unwrap().retain(|change| change["after"]["zone"] != REVERSE_ZONE);
    }
    let describe = |change: &mut Value| {
        // It is counted from the moment of the run.
        if change["action"] == "set-rotation" {
            change["after"]["next_rotation_time"].take();
        }
        change.to_string().replace(r#""status":"planned""#, r#""status":"applied""#)
    };
    let mut changes: Vec<_> = outcome["changes"].as_array_mut().unwrap().iter_mut().map(describe).collect();
    changes.sort();
    changes
}

/// Returns the actions on which the two agreed.
async fn plan_and_apply(sim: &Sim, file: &str) -> Result<Vec<String>, String> {
    let cloud = sim.dump();
    let plan = sweep(sim, file, true).await;
    let changes = items(&plan["changes"]).iter().filter(|change| change["status"] == "planned");
    let actions = changes.map(|change| text(&change["action"]).to_owned()).collect();
    let planned = comparable(plan, &cloud);
    let applied = comparable(sweep(sim, file, false).await, &cloud);
    if planned != applied {
        let only =
            |these: &[String], those: &[String]| Vec::from_iter(these.iter().filter(|it| !those.contains(it)).cloned());
        let (unmade, unplanned) = (only(&planned, &applied), only(&applied, &planned));
        return Err(format!("only planned: {unmade:#?}\nonly applied: {unplanned:#?}"));
    }
    Ok(actions)
}

#[tokio::test(start_paused = true)]
async fn without_races_plan_and_apply_agree() {
    let (mut failures, mut agreed) = (Vec::new(), BTreeSet::new());
    for seed in seeds(1, STRIDE) {
        match unattended::play(Scenario::new(seed), 3, plan_and_apply).await {
            Ok(actions) => agreed.extend(actions),
            Err(failure) => failures.push(failure),
        }
    }
    expect_none(&failures);
    if runs_default_seeds() {
        assert_eq!(agreed, ACTIONS_OF_A_SWEEP.map(String::from).into());
    }
}

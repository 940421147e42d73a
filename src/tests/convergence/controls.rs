//! What an operator asked for holds: nothing is written during a pause, and a sweep of one policy writes for no other.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use fastrand::Rng;
use serde_json::json;

use super::{
    broker::Broker,
    dump::{items, text},
    evidence::Evidence,
    fleet::{Fleet, Message},
    history::{Act, POLICIES},
    passing_runs, runs_default_seeds,
    scenario::{Delivery, Scenario},
    seeds,
    wire::Network,
};

const PAUSE_TAKES: Duration = Duration::from_secs(15);
/// One seed in this many is used.
const STRIDE: u64 = 5;

/// The writes that were sent from 15 seconds after a pause was taken until a later `resume` was sent.
pub fn writes_during_a_pause(evidence: &Evidence) -> Vec<String> {
    let is_paused = |time| {
        evidence.pauses.iter().any(|pause| {
            pause.taken + PAUSE_TAKES <= time && !evidence.resumes.iter().any(|&it| pause.sent < it && it <= time)
        })
    };
    let writes = evidence.log.iter().filter(|it| it.call.is_write && is_paused(it.sent));
    writes.map(|it| format!("agent {} wrote {} during a pause", it.agent, it.call.path)).collect()
}

#[test]
fn some_seed_holds_a_change_for_a_pause_and_some_for_want_of_the_store() {
    for hold in ["paused", "state-unreachable"] {
        let has_hold =
            |run: &Evidence| run.reports.iter().flat_map(|it| items(&it.changes)).any(|it| it["hold"] == hold);
        assert!(passing_runs().any(has_hold), "{hold}");
    }
}

#[test]
fn a_write_during_a_pause_is_noticed() {
    let was_paused = |run: &&Evidence| {
        run.pauses.iter().any(|pause| run.log.iter().any(|it| it.call.is_write && it.sent > pause.taken + PAUSE_TAKES))
    };
    let never_resumed = Evidence { resumes: Vec::new(), ..passing_runs().find(was_paused).unwrap().clone() };
    assert!(!writes_during_a_pause(&never_resumed).is_empty());
}

/// No event is delivered, so every message descends from the one sweep.
#[tokio::test(start_paused = true)]
async fn a_sweep_of_one_policy_and_its_follow_ups_write_for_no_other() {
    let (mut follow_ups, mut with_changes) = (0, BTreeSet::new());
    for seed in seeds(1, STRIDE) {
        fastrand::seed(seed);
        let Scenario { rules, history, faults, delivery, .. } = Scenario::new(seed);
        let network = Arc::new(Network::new(&history.world, Rng::with_seed(seed), None));
        faults.iter().for_each(|fault| network.sim.inject(fault.parse().unwrap()));
        let fleet = Arc::new(Fleet::new(network.clone(), rules, Some(Arc::default())));
        let mut broker = Broker::new(fleet.clone(), Delivery { percent_dropped: 100, ..delivery });
        let policy = POLICIES[(seed / STRIDE) as usize % POLICIES.len()];
        for next in &history.moves {
            if let Act::Step(step) = &next.act {
                network.sim.step(step.parse().unwrap()).unwrap();
            }
        }
        // Enough conflicts for a small sweep to run out of tries.
        network.sim.inject("{writes: true, times: 16, effect: {status: 409}}".parse().unwrap());
        broker.send(Message::Command(json!({"command": "sweep", "policies": [policy]})));
        broker.drain().await;

        let reports = fleet.reports.lock().unwrap();
        let changed: BTreeSet<_> =
            reports.iter().flat_map(|it| items(&it.changes)).map(|it| text(&it["policy"])).collect();
        assert!(changed.iter().all(|it| *it == policy), "STEWARD_SEED={seed}: {policy} led to {changed:?}");
        with_changes.extend(changed.into_iter().map(String::from));
        follow_ups += reports.iter().filter(|it| it.command["command"] == "reconcile").count();
    }
    if runs_default_seeds() {
        assert!(follow_ups > 0, "no sweep had a follow-up");
        assert_eq!(with_changes, POLICIES.map(String::from).into());
    }
}

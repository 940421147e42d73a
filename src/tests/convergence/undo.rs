//! A bad hour can be taken back, however its agents died and whatever replies were lost.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    broker::Broker,
    dump::{entries, items, name_in, resources, schedule_settings, text, texts},
    expect_none,
    fleet::{Fleet, Message},
    history::Act,
    rules::Rules,
    runs_default_seeds,
    scenario::{Delivery, Scenario},
    seeds,
    wire::Network,
};
use crate::{model::Sent, store::clock};

/// One seed in this many is used.
const STRIDE: u64 = 8;
const DEATHS: usize = 5;

/// Each value that `undo` answers for, under a name that begins with its kind.
fn values(cloud: &Value) -> BTreeMap<String, Value> {
    let mut values = BTreeMap::new();
    for (name, resource) in resources(cloud, "disks").chain(resources(cloud, "snapshots")) {
        values.extend(entries(&resource["labels"]).map(|(key, value)| (format!("label {name} {key}"), value.clone())));
        for schedule in texts(&resource["resourcePolicies"]).map(name_in) {
            let mut settings = schedule_settings(&cloud["resourcePolicies"][schedule]);
            settings["rule"].take();
            values.insert(format!("schedule {name} {schedule}"), settings);
        }
    }
    for set in entries(&cloud["rrsets"]).flat_map(|(_, sets)| items(sets)).filter(|set| set["type"] != "SOA") {
        let mut data = Vec::from_iter(texts(&set["rrdatas"]));
        data.sort();
        values.insert(format!("record {} {}", text(&set["name"]), text(&set["type"])), json!([set["ttl"], data]));
    }
    values
}

fn differences(one: &BTreeMap<String, Value>, other: &BTreeMap<String, Value>) -> BTreeMap<String, String> {
    let names = one.keys().chain(other.keys()).filter(|name| one.get(*name) != other.get(*name));
    names.map(|name| (name.clone(), format!("{} / {}", json!(one.get(name)), json!(other.get(name))))).collect()
}

/// Delivers all that is waiting, while agents die at random calls.
async fn drain_with_deaths(network: &Network, broker: &mut Broker, rng: &mut Rng) {
    let first = network.state().log.len();
    network.state().fatal_calls = (0..DEATHS).map(|_| first + rng.usize(..150)).collect();
    broker.drain().await;
    network.state().fatal_calls.clear();
}

/// Somebody gives two of the disks a label of their own, and one of them another value for the wrongly copied `owner`.
fn edit_since(network: &Network, expected: &mut BTreeMap<String, Value>) {
    let cloud = network.sim.dump();
    for ((name, _), key) in resources(&cloud, "disks").step_by(3).zip(["later", "owner", "later"]) {
        network.sim.step(format!("label_disk: {{disk: {name}, labels: {{{key}: mine}}}}").parse().unwrap()).unwrap();
        expected.insert(format!("label {name} {key}"), "mine".into());
    }
}

/// Returns the names of the values that the wrong file had changed, and how many agents died.
async fn trial(seed: u64) -> Result<(Vec<String>, usize), String> {
    fastrand::seed(seed);
    let (Scenario { rules, history, faults, delivery, .. }, mut rng) = (Scenario::new(seed), Rng::with_seed(seed));
    let network = Arc::new(Network::new(&history.world, rng.fork(), None));
    for next in &history.moves {
        if let Act::Step(step) = &next.act {
            network.sim.step(step.parse().unwrap()).unwrap();
        }
    }
    network.sim.settle().await;
    network.sim.take_events();
    let fleet = Arc::new(Fleet::new(network.clone(), rules, delivery.queue.then(Arc::default)));
    let mut broker = Broker::new(fleet.clone(), Delivery { percent_dropped: 0, ..delivery });
    broker.sweep().await;
    broker.sweep().await;
    let (mut expected, since) = (values(&network.sim.dump()), clock::now());

    // The file differs at random too. It keeps the longer retention, since `undo` shortens none under an ignored disk.
    let other = Rules::random(&mut rng, true);
    fleet.roll_out(Rules { is_wrong: true, retain_days: other.retain_days.min(rules.retain_days), ..other });
    fleet.slow_the_store(Duration::from_millis(rng.u64(..400)));
    let lost_replies = format!("{{writes: true, effect: lose_reply, probability: 0.3, seed: {seed}}}");
    faults.iter().chain([&lost_replies]).for_each(|fault| network.sim.inject(fault.parse().unwrap()));
    broker.send_at_least_once(Message::Command(json!({"command": "sweep"})));
    drain_with_deaths(&network, &mut broker, &mut rng).await;
    let damaged = differences(&expected, &values(&network.sim.dump()));

    broker.send(Message::Control(json!({"command": "pause"}), Sent { at: Some(clock::now()), message_id: None }));
    broker.drain().await;
    sleep(Duration::from_secs(15)).await;
    edit_since(&network, &mut expected);
    fleet.roll_out(rules);
    let undo = Message::Command(json!({"command": "undo", "since": since, "apply": true}));
    broker.send_at_least_once(undo.clone());
    drain_with_deaths(&network, &mut broker, &mut rng).await;
    // Under these faults it may have said that it could not finish, so it is sent once more without them.
    network.sim.clear_faults();
    broker.send(undo);
    broker.drain().await;

    let left = differences(&expected, &values(&network.sim.dump()));
    if left.is_empty() && broker.undelivered.is_empty() {
        return Ok((damaged.into_keys().collect(), network.state().deaths));
    }
    let timeline =
        if super::setting("STEWARD_SEED").is_some() { network.state().timeline.join("\n") } else { String::new() };
    Err(format!(
        "STEWARD_SEED={seed} fails\nexpected / found: {left:#?}\n{:?}\n{}\n{timeline}",
        broker.undelivered,
        rules.file()
    ))
}

#[tokio::test(start_paused = true)]
async fn undo_leaves_labels_schedules_and_records_as_they_were_and_keeps_what_others_did_since() {
    let (mut failures, mut damaged, mut deaths) = (Vec::new(), Vec::new(), 0);
    for seed in seeds(3, STRIDE) {
        match trial(seed).await {
            Ok((values, died)) => (damaged, deaths) = ([damaged, values].concat(), deaths + died),
            Err(failure) => failures.push(failure),
        }
    }
    expect_none(&failures);
    if runs_default_seeds() {
        assert!(deaths > 0);
        for kind in ["label", "schedule", "record"] {
            assert!(damaged.iter().any(|name| name.starts_with(kind)), "no wrong file touched a {kind}");
        }
    }
}

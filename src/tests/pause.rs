//! The stop button: it holds when the store is slow or down and when the server is full, and no event is lost to it.

use std::{sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use object_store::{
    memory::InMemory,
    throttle::{ThrottleConfig, ThrottledStore},
};
use serde_json::json;

use super::rig::{Direct, LABELS, Rig, config, simulator};
use crate::{
    engine::{Engine, Origin, Outcome},
    intake::Command,
    model::{Hold, Sent},
    server::Settings,
    sim::google::Sim,
    store::State,
};

const DISKS: usize = 20;
const WORLD: &str = "{buckets: [ops], projects: [{id: shop, vms: [{name: web, count: 20, labels: {team: a}}]}]}";

fn agent(sim: &Sim, state: State) -> Engine {
    Engine::new(config(LABELS), Arc::new(Direct(sim.clone())), None).with_state(Arc::new(state))
}

async fn sweep(agent: &Engine) -> Outcome {
    agent.on_command(&Command::for_targets(Vec::new(), false), &Origin::message("test".into())).await
}

fn held(outcome: &Outcome, hold: Hold) -> usize {
    outcome.changes.iter().filter(|change| change.hold == Some(hold)).count()
}

#[tokio::test(start_paused = true)]
async fn a_new_instance_waits_for_a_slow_store_and_writes_nothing_without_it() {
    for (wait_ms, hold) in [(1100, Hold::Paused), (60_000, Hold::StateUnreachable)] {
        let (sim, store) = (simulator(WORLD), Arc::new(ThrottledStore::new(InMemory::new(), Default::default())));
        State::on(store.clone()).pause(None, &Sent::default()).await.unwrap();
        let wait = Duration::from_millis(wait_ms);
        store.config_mut(|it| *it = ThrottleConfig { wait_get_per_call: wait, wait_list_per_call: wait, ..*it });
        let outcome = sweep(&agent(&sim, State::on(store))).await;
        assert_eq!(held(&outcome, hold), DISKS);
        assert_eq!(sim.counts().writes, 0);
        assert_eq!(outcome.wants_retry(), hold == Hold::StateUnreachable);
    }
}

#[tokio::test]
async fn a_bucket_that_answers_503_stops_every_write_and_the_message_comes_again() {
    let rig = Rig::new(WORLD, LABELS).await;
    rig.fault("{api: storage, lasting: true, effect: {status: 503}}");
    let state = State::open(&"gs://ops".parse().unwrap(), "main", Some(&rig.cloud.url)).unwrap();
    let outcome = sweep(&agent(&rig.sim, state)).await;
    assert!(outcome.findings.is_empty(), "a maker that cannot be read is not an unknown one");
    assert!(outcome.wants_retry());
    assert!(outcome.failures[0].message.contains("503"));
    assert_eq!(rig.sim.take_calls().iter().filter(|call| call.is_write).count(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_instance_drops_no_work_for_a_pause_that_another_has_just_lifted() {
    let (sim, store) = (simulator(WORLD), Arc::new(InMemory::new()));
    let (other, agent) = (State::on(store.clone()), agent(&sim, State::on(store)));
    other.pause(None, &Sent::default()).await.unwrap();
    assert_eq!(held(&sweep(&agent).await, Hold::Paused), DISKS);
    other.resume(&Sent::default()).await.unwrap();
    assert_eq!(sweep(&agent).await.totals.applied, DISKS);
}

#[tokio::test]
async fn a_pause_is_taken_while_sweeps_hold_every_slot() {
    let world = "projects: [{id: team, count: 16, vms: [{name: web, labels: {team: a}}]}]";
    let rig = Rig::with(world, LABELS, Settings { max_requests: 16, ..Settings::default() }, None).await;
    rig.fault("{path: /aggregated/instances, lasting: true, effect: {delay_ms: 3000}}");
    let sweep_of = |n| rig.command(json!({"command": "sweep", "project": format!("team-{n}")}));
    let pause = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        while rig.command(json!({"command": "test-notify"})).await.0 != 429 {
            assert_eq!(rig.sim.counts().writes, 0, "the server was never full");
        }
        rig.command(json!({"command": "pause"})).await.0
    };
    let (sweeps, status) = tokio::join!(futures::future::join_all((1..=16).map(sweep_of)), pause);
    assert_eq!(status, 200);
    assert!(sweeps.iter().all(|(_, answer)| answer["changes"][0]["hold"] == "paused"));
    assert_eq!(rig.sim.counts().writes, 0);
}

#[tokio::test]
async fn a_resume_from_before_a_pause_leaves_it_in_each_envelope() {
    let rig = Rig::new(WORLD, LABELS).await;
    let (sent, resume) = (jiff::Timestamp::now() - Duration::from_secs(60), json!({"command": "resume"}));
    rig.run(json!({"command": "pause"})).await;
    let post = || rig.agent.client.post(format!("{}commands", rig.agent.served.url));
    let data = BASE64_STANDARD.encode(resume.to_string());
    let event = json!({"specversion": "1.0", "id": "3", "type": "a", "source": "b", "time": sent, "data": resume});
    for request in [
        post().json(&json!({"message": {"data": data, "messageId": "1", "publishTime": sent}})),
        post().header("x-goog-pubsub-publish-time", sent.to_string()).json(&resume),
        post().json(&event),
    ] {
        assert_eq!(request.send().await.unwrap().status(), 200);
        assert_eq!(rig.sim.counts().writes, 0);
    }
    assert_eq!(rig.command(resume).await.1["totals"]["applied"], DISKS);
}

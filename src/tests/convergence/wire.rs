//! The network between the agents and the simulator: slow at random, recorded, and able to kill a caller.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use fastrand::Rng;
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    dump::{entries, items, name_in, text},
    evidence::{Exchange, Stage, TakenPause},
    history::Cue,
    rules::{PROJECTS_IN_SCOPE, Rules},
};
use crate::{
    cloud::{Call, Reply, Transport},
    model::{Failure, FailureKind},
    sim::google::{Sim, World},
    store::clock,
};

/// How long a step waits for the call that is its cue.
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct Network {
    pub sim: Sim,
    start: Instant,
    /// The time that the simulator's clock showed at `start`.
    start_time: Timestamp,
    /// Whoever makes this write, counting from 1 over all agents, never hears the answer.
    fatal_write: Option<usize>,
    state: Mutex<State>,
}

pub struct State {
    pub rng: Rng,
    pub log: Vec<Exchange>,
    pub stages: Vec<Stage>,
    pub timeline: Vec<String>,
    pub pauses: Vec<TakenPause>,
    pub deaths: usize,
    /// Whoever makes the calls at these places in the log never hears the answer.
    pub fatal_calls: Vec<usize>,
    writes: usize,
    ambush: Option<(Cue, oneshot::Sender<()>)>,
}

impl Network {
    pub fn new(world: &str, rng: Rng, fatal_write: Option<usize>) -> Self {
        let start_time = Timestamp::now();
        let sim = Sim::new(World::from_yaml(&format!("now: {start_time}\n{world}")).unwrap()).unwrap();
        let state = State {
            rng,
            log: Vec::new(),
            stages: Vec::new(),
            timeline: Vec::new(),
            pauses: Vec::new(),
            deaths: 0,
            fatal_calls: Vec::new(),
            writes: 0,
            ambush: None,
        };
        Self { sim, start: Instant::now(), start_time, fatal_write, state: Mutex::new(state) }
    }

    /// The time in the simulator, which follows the paused clock.
    pub fn now(&self) -> Timestamp {
        self.start_time + self.start.elapsed()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn note(&self, what: String) {
        self.state().timeline.push(format!("{:>7} ms  {what}", self.start.elapsed().as_millis()));
    }

    /// Mostly short, and now and then long enough for another agent's whole pass.
    pub fn delay(&self) -> Duration {
        let rng = &mut self.state().rng;
        Duration::from_millis(if rng.u8(..25) == 0 { rng.u64(..1500) } else { rng.u64(..15) })
    }

    pub async fn wait_for(&self, cue: Cue) {
        if let Cue::AfterMs(pause) = cue {
            return sleep(Duration::from_millis(pause)).await;
        }
        let (spring, sprung) = oneshot::channel();
        self.state().ambush = Some((cue, spring));
        drop(timeout(TIMEOUT, sprung).await);
        self.state().ambush = None;
    }

    /// If a step waits for this call, lets it go first and says how long the call is held up.
    fn hold_up(&self, call: &Call) -> Duration {
        let mut state = self.state();
        match &mut state.ambush {
            Some((Cue::Call(others @ 1..), _)) => *others -= 1,
            Some((Cue::NextWrite, _)) if call.purpose != crate::cloud::Purpose::Write => {}
            Some(_) => {
                state.ambush.take().map(|(_, spring)| spring.send(()));
                return Duration::from_millis(state.rng.u64(100..2000));
            }
            None => {}
        }
        Duration::ZERO
    }

    /// The record sets that a DNS change is about to meet.
    fn before(&self, call: &Call) -> Value {
        let sets = call.path.strip_suffix("/changes").and_then(|zone| self.sim.get(&format!("{zone}/rrsets")).ok());
        sets.unwrap_or_default()["rrsets"].take()
    }

    /// Notes the VMs as they are from this point in the log.
    pub fn note_vms(&self) {
        let mut vms = json!({});
        for project in PROJECTS_IN_SCOPE {
            let list = self.sim.get(&format!("/compute/v1/projects/{project}/aggregated/instances")).unwrap();
            for vm in entries(&list["items"]).flat_map(|(_, of_zone)| items(&of_zone["instances"])) {
                vms[name_in(text(&vm["selfLink"]))] = vm.clone();
            }
        }
        let mut state = self.state();
        let from = state.log.len();
        state.stages.push(Stage { from, vms });
    }
}

/// One agent's end of the network.
pub struct Wire {
    pub network: Arc<Network>,
    pub agent: usize,
    pub rules: Rules,
    pub knows_format_2: bool,
    pub death: CancellationToken,
}

impl Wire {
    async fn exchange(&self, call: &Call) -> Result<Reply, Failure> {
        let (network, sent) = (&self.network, clock::now());
        sleep(network.delay() + network.hold_up(call)).await;
        let target = call.url("");
        let before = network.before(call);
        let answer =
            network.sim.exchange(call.method.as_str(), &target, call.body.as_deref().unwrap_or_default()).await;

        let served = network.sim.take_calls().pop().expect("the simulator logs each call as it answers");
        // A key's patch holds the real time, which would make two runs of a seed differ.
        let detail = if served.is_write && served.request["nextRotationTime"].is_null() {
            served.request.to_string()
        } else {
            served.query.get("name").cloned().unwrap_or_default()
        };
        let lost = if served.lost { " (lost)" } else { "" };
        network
            .note(format!("agent {}: {}{lost} {} {} {detail}", self.agent, served.status, served.method, served.path));
        let is_fatal = {
            let mut state = network.state();
            state.writes += usize::from(served.is_write);
            let is_fatal = served.is_write && Some(state.writes) == network.fatal_write
                || state.fatal_calls.contains(&state.log.len());
            state.deaths += usize::from(is_fatal);
            let Self { agent, rules, knows_format_2, .. } = *self;
            state.log.push(Exchange { agent, rules, knows_format_2, call: served, sent, before });
            is_fatal
        };
        if is_fatal {
            network.note(format!("agent {} dies", self.agent));
            self.death.cancel();
            return std::future::pending().await;
        }
        sleep(network.delay()).await;
        let (status, body) = answer.ok_or_else(|| call.failure(FailureKind::Unknown, "no answer"))?;
        Ok(Reply { status, body: body.into() })
    }
}

impl Transport for Wire {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.exchange(call))
    }
}

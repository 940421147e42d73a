//! Stops an agent at a chosen call, so that a test can put the steps of a race in order.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    cloud::{Call, Reply, Transport},
    engine::{Engine, Origin, Outcome},
    intake,
    model::Failure,
    sim::google::Sim,
    tests::rig::{Direct, config},
};

/// Keeps the chosen calls from the simulator until it is released. All other calls pass.
struct Gate {
    direct: Direct,
    is_chosen: fn(&Call) -> bool,
    /// How many of the chosen calls may still pass.
    to_let_pass: AtomicUsize,
    reached: CancellationToken,
    released: CancellationToken,
}

impl Transport for Gate {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let use_up_one = |left: usize| left.checked_sub(1);
            if (self.is_chosen)(call) && self.to_let_pass.fetch_update(Relaxed, Relaxed, use_up_one).is_err() {
                self.reached.cancel();
                self.released.cancelled().await;
            }
            self.direct.send(call).await
        })
    }
}

/// An agent that stops at the first of the chosen calls.
pub struct SlowAgent {
    engine: Engine,
    gate: Arc<Gate>,
}

impl SlowAgent {
    pub fn new(sim: &Sim, rules: &str, is_chosen: fn(&Call) -> bool) -> Self {
        let (reached, released) = (CancellationToken::new(), CancellationToken::new());
        let gate = Arc::new(Gate { direct: Direct(sim.clone()), is_chosen, to_let_pass: 0.into(), reached, released });
        Self { engine: Engine::new(config(rules), gate.clone(), None), gate }
    }

    /// Lets this many of the chosen calls pass before it stops.
    pub fn after(self, calls: usize) -> Self {
        self.gate.to_let_pass.store(calls, Relaxed);
        self
    }

    /// Handles an audit entry. All of `meanwhile` happens after the agent has sent the call and before it arrives.
    pub async fn handle(self, entry: &Value, meanwhile: impl Future<Output = ()>) -> Outcome {
        let signal = intake::event(entry).unwrap();
        self.overtaken(self.engine.on_event(&signal), meanwhile).await.unwrap()
    }

    /// Like `handle`, for a command.
    pub async fn run(self, command: Value, meanwhile: impl Future<Output = ()>) -> Outcome {
        let (command, origin) = (serde_json::from_value(command).unwrap(), Origin::message("test".into()));
        self.overtaken(self.engine.on_command(&command, &origin), meanwhile).await
    }

    async fn overtaken<T>(&self, work: impl Future<Output = T>, meanwhile: impl Future<Output = ()>) -> T {
        let mut work = pin!(work);
        tokio::select! {
            _ = &mut work => panic!("the agent finished without making the chosen call"),
            () = self.gate.reached.cancelled() => {}
        }
        meanwhile.await;
        self.gate.released.cancel();
        work.await
    }
}

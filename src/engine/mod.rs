//! The loop (`pass.rs`), and what drives it: events, commands and sweeps.

mod approval;
mod batches;
mod brakes;
mod coalescer;
mod commands;
mod conclude;
mod controls;
mod deadline;
mod events;
mod execute;
mod fan_out;
mod fights;
mod hand_on;
mod inspect;
mod job;
mod keeping;
mod log;
mod notifying;
mod observe;
mod outcome;
mod pass;
mod receipts;
mod refusals;
mod reporter;
mod results;
mod round;
mod sweep;
mod taking_back;
mod tracker;
mod walk;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use approval::Approval;
use coalescer::Coalescer;
pub use commands::Envelope;
use deadline::Deadline;
pub use events::Throttled;
pub use fan_out::{CONCURRENT_PROJECTS, Watcher};
use job::Job;
use opentelemetry::metrics::Histogram;
pub use outcome::{Detail, Outcome, Projects, Record, Status, ToApprove, Totals, word};
use receipts::Followed;
use reporter::Reporting;
pub use reporter::{Entry, Reporter};
use tokio_util::sync::CancellationToken;

use crate::{
    archive::Archive,
    cloud::{Cache, Cloud, Needs, SharedReads, Transport, pubsub::Queue},
    config::{Config, Kind},
    model::FieldsRead,
    notify::{Courier, Post},
    policy::Work,
    state::State,
};

/// Leaves time to read back and to hand on the rest within Pub/Sub's ten minutes.
const TIME_LIMIT: Duration = Duration::from_secs(240);

pub struct Engine {
    config: Config,
    cloud: Cloud,
    cache: Cache,
    state: Arc<State>,
    archive: Archive,
    courier: Arc<dyn Courier>,
    jobs: Coalescer<Work, Job, Outcome>,
    /// By the command's JSON.
    commands: Coalescer<String, Detail, Outcome>,
    /// The commands topic. Without one, slow work is done in place or refused for now.
    queue: Option<Arc<dyn Queue>>,
    /// With a topic, how long a delivery goes on to further resources.
    time_limit: Duration,
    reporters: Vec<Arc<dyn Reporter>>,
    time_to_compliance: Histogram<f64>,
    stopping: CancellationToken,
    /// While this is true no further resource is taken up, so that no write goes unlogged.
    is_log_backed_up: fn() -> bool,
}

/// Who asked for some work, and how much of the result they want.
#[derive(Debug, Clone)]
pub struct Origin {
    /// Logged with every change.
    pub cause: String,
    pub detail: Detail,
    pub watcher: Option<Arc<dyn Watcher>>,
    /// What the caller approves. A command's own numbers take its place, and `sweep` then stays as their name.
    pub approval: Approval,
}

impl Origin {
    pub fn message(cause: String) -> Self {
        Self { cause, detail: Detail::Sample, watcher: None, approval: Approval::default() }
    }
}

/// One message, or one run from the command line.
struct Delivery<'a> {
    origin: &'a Origin,
    deadline: Deadline,
    /// What a dry run has drawn, which is no part of the real budgets.
    rehearsal: OnceLock<State>,
    /// Present if somebody is waiting for the command.
    followed: Option<Followed>,
}

impl Engine {
    pub fn new(config: Config, transport: Arc<dyn Transport>, queue: Option<Arc<dyn Queue>>) -> Self {
        let cloud = Cloud::new(transport, config.limits.reads_per_minute, config.limits.writes_per_minute);
        let state = Arc::new(State::in_memory());
        Self {
            cloud: cloud.keeping(needs(&config)).gated_by(state.clone()),
            state,
            archive: Archive::in_memory(),
            courier: Arc::new(Post::default()),
            config,
            cache: Cache::default(),
            jobs: Coalescer::default(),
            commands: Coalescer::default(),
            queue,
            time_limit: TIME_LIMIT,
            reporters: vec![Arc::new(log::Log::new())],
            time_to_compliance: (opentelemetry::global::meter("steward").f64_histogram("steward.time_to_compliance"))
                .with_unit("s")
                .with_description("From an audit entry's timestamp until its work was done")
                .with_boundaries(vec![0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0])
                .build(),
            stopping: CancellationToken::new(),
            is_log_backed_up: || false,
        }
    }

    /// Shares brakes, the pause and fights with the other instances that have this state.
    pub fn with_state(self, state: Arc<State>) -> Self {
        Self { cloud: self.cloud.gated_by(state.clone()), state, ..self }
    }

    pub fn with_archive(self, archive: Archive) -> Self {
        Self { archive, ..self }
    }

    /// For scenarios, whose notifications go nowhere.
    #[cfg(feature = "sim")]
    pub fn with_courier(self, courier: Arc<dyn Courier>) -> Self {
        Self { courier, ..self }
    }

    /// Stores what other instances do not know yet. Call it before the process ends.
    pub async fn flush(&self) {
        self.state.flush().await;
    }

    /// For a server that refuses work after `deadline`. A delivery needs up to twice its time limit, and then publishes.
    pub fn answering_within(self, deadline: Duration) -> Self {
        Self { time_limit: TIME_LIMIT.min(deadline * 4 / 9), ..self }
    }

    /// For dry runs only: a read that is among `reads` is not made again.
    pub fn sharing(self, reads: &SharedReads) -> Self {
        Self { cloud: self.cloud.sharing(reads), ..self }
    }

    pub fn policy_sha256(&self) -> &str {
        &self.config.sha256
    }

    pub fn waiting_while(self, is_log_backed_up: fn() -> bool) -> Self {
        Self { is_log_backed_up, ..self }
    }

    #[cfg(all(test, feature = "sim"))]
    pub fn reporting_also_to(mut self, reporter: Arc<dyn Reporter>) -> Self {
        self.reporters.push(reporter);
        self
    }

    /// From now on no write is begun. Those under way finish and are reported, and what is left is `unfinished`.
    pub fn stop_writing(&self) {
        self.stopping.cancel();
    }

    fn delivery<'a>(&self, origin: &'a Origin) -> Delivery<'a> {
        let limit = self.queue.as_ref().map(|_| self.time_limit);
        Delivery {
            origin,
            deadline: Deadline::new(limit, self.stopping.clone()),
            rehearsal: OnceLock::new(),
            followed: None,
        }
    }

    fn reporting<'a>(&'a self, origin: &'a Origin) -> Reporting<'a> {
        Reporting { reporters: &self.reporters, cause: &origin.cause }
    }
}

/// What the file's selectors read.
pub fn needs(config: &Config) -> Needs {
    let of = |kind| config.fields_read(kind);
    let mut any = FieldsRead::default();
    Kind::ALL.into_iter().for_each(|kind| any.extend(&of(kind)));
    Needs {
        instance: of(Kind::Instance),
        disk: of(Kind::Disk),
        snapshot: of(Kind::Snapshot),
        image: of(Kind::Image),
        address: of(Kind::Address),
        manager: of(Kind::InstanceGroup),
        project_metadata: any.metadata_keys,
    }
}

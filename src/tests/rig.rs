//! A simulator with an agent in front of it, and short ways to look at the result.

use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use serde_json::{Value, json};

use crate::{
    cloud::{
        self, Reply, Transport,
        pubsub::{PubSubError, Queue},
    },
    config::Config,
    engine::{Detail, Engine, Origin, Outcome},
    intake::Command,
    model::{Failure, FailureKind, UNKNOWN_IS_SAFE},
    server::Settings,
    sim::{
        google::{Call, Sim, World},
        loopback::{Agent, Served},
    },
};

pub const ZONE: &str = "projects/shop/zones/us-central1-a";
pub const KEY: &str = "projects/kms-hub/locations/us-central1/keyRings/main/cryptoKeys/disks";

pub const LABELS: &str = "labels: [{name: cost, keys: [team, env], disks: all}]\n";
pub const SNAPSHOTS: &str = "snapshots: [{name: daily, schedule: {daily: '03:00'}, retain_days: 14}]\n";
pub const DNS: &str =
    "dns: [{name: internal, zone: projects/net-hub/managedZones/corp, hostname: '{name}.{project}'}]\n";
pub const CMEK: &str = "cmek: [{name: disks, key: 'projects/kms-hub/locations/{region}/keyRings/main/cryptoKeys/disks', \
                        rotation_period: 90d, grant_to: {projects: [shop]}, rewrap: true}]\n";

/// A world with the project `shop`, whose fields are given, and hubs with zones and a key of two versions.
pub fn world(shop: &str) -> String {
    format!(
        "projects:
  - {{id: shop, {shop}}}
  - id: net-hub
    dns_zones:
      - {{name: corp, dns_name: corp.example.}}
      - {{name: ten, dns_name: 10.in-addr.arpa.}}
  - {{id: kms-hub, keys: [{{name: disks, versions: 2, rotation_days: 30, granted: [shop]}}, {{name: old}}]}}
"
    )
}

/// A policy file with these rules. Its id, mode, scope and `safe_to_write` have defaults that `rules` may replace.
pub fn config(rules: &str) -> Config {
    let defaults = ["version: 1", "id: main", "mode: enforce", "scope: {organization: 123456789012}", UNKNOWN_IS_SAFE];
    let is_missing = |line: &&str| !rules.lines().any(|own| own.split(':').next() == line.split(':').next());
    let text = defaults.into_iter().filter(is_missing).map(|line| format!("{line}\n")).collect::<String>() + rules;
    Config::parse("test.yaml", &text).unwrap_or_else(|problems| panic!("{:?}", miette::Report::new(problems)))
}

pub fn simulator(world: &str) -> Sim {
    Sim::new(World::from_yaml(world).unwrap()).unwrap()
}

/// The simulator with no socket in between, for tests on a paused clock.
pub struct Direct(pub Sim);

impl Transport for Direct {
    fn send<'a>(&'a self, call: &'a cloud::Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async {
            let target = call.url("");
            let reply = self.0.exchange(call.method.as_str(), &target, call.body.as_deref().unwrap_or_default()).await;
            let (status, body) = reply.ok_or_else(|| call.failure(FailureKind::Unknown, "the reply was lost"))?;
            Ok(Reply { status, body: body.into() })
        })
    }
}

/// For tests on a paused clock, which would run ahead while a socket waits.
pub fn without_sockets(sim: &Sim, rules: &str, topic: Option<Arc<dyn Queue>>) -> Engine {
    Engine::new(config(rules), Arc::new(Direct(sim.clone())), topic)
}

pub async fn deliver(engine: &Engine, command: &Value) -> Outcome {
    let command = Command::read(command, jiff::Timestamp::now()).unwrap();
    engine.on_command(&command, &Origin::message("test".into())).await
}

/// A commands topic that keeps what is published.
#[derive(Default)]
pub struct Mailbox {
    pub messages: Mutex<Vec<Value>>,
    pub broken: std::sync::atomic::AtomicBool,
}

impl Mailbox {
    pub fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.messages.lock().unwrap())
    }
}

impl Queue for Mailbox {
    fn publish(&self, data: Vec<u8>) -> BoxFuture<'_, Result<String, PubSubError>> {
        Box::pin(async move {
            if self.broken.load(std::sync::atomic::Ordering::SeqCst) {
                return Err(PubSubError::new("the mailbox", "broken"));
            }
            self.messages.lock().unwrap().push(serde_json::from_slice(&data).unwrap());
            Ok("1".into())
        })
    }
}

pub struct Rig {
    pub sim: Sim,
    pub cloud: Served,
    pub agent: Agent,
    rules: String,
}

impl Rig {
    pub async fn new(world: &str, rules: &str) -> Self {
        Self::with(world, rules, Settings::default(), None).await
    }

    pub async fn with(world: &str, rules: &str, settings: Settings, queue: Option<Arc<dyn Queue>>) -> Self {
        let sim = simulator(world);
        let cloud = Served::cloud(&sim).await.unwrap();
        let agent = Agent::start(cloud.engine(config(rules), queue).unwrap(), settings).await.unwrap();
        Self { sim, cloud, agent, rules: rules.into() }
    }

    /// Another agent on the same cloud, with a cache of its own.
    pub async fn another_agent(&self, rules: &str) -> Agent {
        Agent::start(self.cloud.engine(config(rules), None).unwrap(), Settings::default()).await.unwrap()
    }

    /// Rolls out a changed policy file.
    pub async fn redeploy(&mut self, rules: &str) {
        self.agent = self.another_agent(rules).await;
        self.rules = rules.into();
    }

    pub fn step(&self, step: &str) {
        self.sim.step(step.parse().unwrap()).unwrap();
    }

    pub fn fault(&self, fault: &str) {
        self.sim.inject(fault.parse().unwrap());
    }

    /// Plays a step and returns its last audit entry, undelivered. Earlier entries are dropped.
    pub fn entry(&self, step: &str) -> Value {
        self.step(step);
        self.sim.take_events().pop().expect("the step wrote an entry")
    }

    /// Plays a step and delivers everything that follows from it.
    pub async fn play(&self, step: &str) -> Vec<Value> {
        self.step(step);
        self.agent.catch_up(&self.sim).await.unwrap()
    }

    #[must_use = "the entry may have been ignored or refused"]
    pub async fn event(&self, entry: &Value) -> (u16, Value) {
        self.agent.push("events", entry).await.unwrap()
    }

    #[must_use = "the command may have been ignored or refused"]
    pub async fn command(&self, command: Value) -> (u16, Value) {
        self.agent.push("commands", &command).await.unwrap()
    }

    /// Delivers an entry, which must be worked on and acknowledged.
    pub async fn handle(&self, entry: &Value) -> Value {
        worked_on(self.event(entry).await)
    }

    /// Sends a command, which must be worked on and acknowledged.
    pub async fn run(&self, command: Value) -> Value {
        worked_on(self.command(command).await)
    }

    pub async fn sweep(&self) -> Value {
        self.run(json!({"command": "sweep"})).await
    }

    /// What `steward plan --all --output json` would print.
    pub async fn plan(&self) -> Value {
        let engine = self.cloud.engine(config(&self.rules), None).unwrap();
        let origin =
            Origin { cause: "test".into(), detail: Detail::Everything, watcher: None, approval: Default::default() };
        json!(
            engine
                .on_command(&Command::Sweep(crate::intake::Sweep { dry_run: true, ..Default::default() }), &origin)
                .await
        )
    }

    /// Plans again, expects nothing, and returns the codes of the findings.
    pub async fn converged(&self) -> Vec<String> {
        self.sim.clear_faults();
        let plan = self.plan().await;
        assert_eq!((&plan["changes"], &plan["failures"]), (&json!([]), &json!([])), "{plan:#}");
        assert!(plan["projects"]["swept"].as_u64() > Some(0), "the plan looked at nothing: {plan:#}");
        column(&plan["findings"], "code")
    }

    /// The agent's calls since this was last asked. With the outside data at hand, each is held against Google's
    /// discovery documents.
    pub fn calls(&self) -> Vec<Call> {
        let calls = self.sim.take_calls();
        if super::shared().is_some() && !std::thread::panicking() {
            assert_eq!(super::conformance::check(&calls), Vec::<String>::new());
        }
        calls
    }

    /// Asserts that the agent has made calls since they were last asked for, and that none is of this sort.
    #[track_caller]
    pub fn assert_no_call(&self, is_unwanted: impl Fn(&Call) -> bool) {
        let calls = self.calls();
        assert!(!calls.is_empty(), "the agent made no call at all");
        assert_eq!(calls.iter().find(|call| is_unwanted(call)).map(|call| &call.path), None);
    }

    /// The last two segments of the path of each write since the calls were last asked for.
    pub fn writes(&self) -> Vec<String> {
        let tail =
            |path: &str| path.rsplit('/').take(2).collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("/");
        self.calls().iter().filter(|call| call.is_write).map(|call| tail(&call.path)).collect()
    }

    /// A disk, snapshot, image or address by its bare name.
    pub fn storage(&self, name: &str) -> Value {
        let dump = self.sim.dump();
        let mut all =
            ["disks", "snapshots", "images", "addresses"].into_iter().flat_map(|kind| dump[kind].as_object().unwrap());
        all.find(|(full, _)| full.ends_with(&format!("/{name}"))).unwrap_or_else(|| panic!("no {name}")).1.clone()
    }

    /// Without Steward's mark.
    pub fn labels(&self, name: &str) -> Value {
        let mut labels = self.storage(name)["labels"].as_object().cloned().unwrap_or_default();
        labels.retain(|key, _| !key.starts_with("steward-mark-"));
        labels.into()
    }

    pub fn schedules(&self, disk: &str) -> Vec<String> {
        let links = self.storage(disk)["resourcePolicies"].as_array().cloned().unwrap_or_default();
        links.iter().map(|link| link.as_str().unwrap().rsplit('/').next().unwrap().to_owned()).collect()
    }

    /// `KEY/VERSION` of a disk or snapshot.
    pub fn wrapped_by(&self, name: &str) -> String {
        let storage = self.storage(name);
        let key = storage.get("diskEncryptionKey").unwrap_or(&storage["snapshotEncryptionKey"]);
        key["kmsKeyName"].as_str().unwrap().rsplit("/cryptoKeys/").next().unwrap().replace("/cryptoKeyVersions", "")
    }

    /// `NAME TYPE DATA` of each record of these types in every zone, sorted.
    pub fn records_of(&self, types: &[&str]) -> Vec<String> {
        let dump = self.sim.dump();
        let sets = dump["rrsets"].as_object().unwrap().values().flat_map(|sets| sets.as_array().unwrap());
        let line = |set: &Value| {
            let data: Vec<_> = set["rrdatas"].as_array().into_iter().flatten().map(|it| it.as_str().unwrap()).collect();
            format!("{} {} {}", set["name"].as_str().unwrap(), set["type"].as_str().unwrap(), data.join(","))
        };
        let mut lines: Vec<_> = sets.filter(|set| types.contains(&set["type"].as_str().unwrap())).map(line).collect();
        lines.sort();
        lines
    }

    pub fn records(&self) -> Vec<String> {
        self.records_of(&["A", "AAAA", "PTR"])
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.calls();
    }
}

/// The server answers 200 to a message that it ignores, too.
fn worked_on((status, answer): (u16, Value)) -> Value {
    assert!(status == 200 && answer["outcome"] != "ignore", "{status} {answer:#}");
    answer
}

/// One text field of each item of a JSON list.
pub fn column(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap_or_default().to_owned()).collect()
}

//! `undo`, and the journal that it reads.

mod command;
mod journal;
mod labels;
mod records;
mod schedules;

use std::{ops::Deref, sync::Arc};

use jiff::Timestamp;
use object_store::memory::InMemory;
use serde_json::{Value, json};

use super::rig::{Rig, column, deliver, without_sockets, world};
use crate::{
    engine::{Detail, Engine, Origin},
    intake::Command,
    store::{State, clock},
};

const EVERYTHING: &str = "labels: [{name: all, keys: ['*'], disks: all, snapshots: true}]\n";
const WEB: &str = "vms: [{name: web, labels: {team: a, env: dev, owner: ops}}]";

/// A cloud and a store. Each run is a new process, with a policy file of its own.
struct Site {
    rig: Rig,
    store: Arc<InMemory>,
    /// The start of the period that is undone.
    since: Timestamp,
}

impl Deref for Site {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Site {
    async fn new(shop: &str) -> Self {
        Self { rig: Rig::new(&world(shop), "").await, store: Arc::default(), since: clock::now() }
    }

    /// A site that `rules` brought to policy before the period.
    async fn settled(shop: &str, rules: &str) -> Self {
        let site = Self::new(shop).await;
        site.sweep(rules).await;
        Self { since: clock::now(), ..site }
    }

    fn engine(&self, rules: &str) -> Engine {
        without_sockets(&self.sim, rules, None).with_state(Arc::new(State::on(self.store.clone())))
    }

    async fn sweep(&self, rules: &str) -> Value {
        let engine = self.engine(rules);
        let outcome = deliver(&engine, &json!({"command": "sweep"})).await;
        engine.flush().await;
        json!(outcome)
    }

    fn command(&self, mut fields: Value) -> Value {
        fields["command"] = "undo".into();
        fields.as_object_mut().unwrap().entry("since").or_insert(json!(self.since));
        fields
    }

    async fn run(&self, rules: &str, fields: Value) -> Value {
        let (engine, origin) =
            (self.engine(rules), Origin { detail: Detail::Everything, ..Origin::message("test".into()) });
        let command: Command = serde_json::from_value(self.command(fields)).unwrap();
        let outcome = engine.on_command(&command, &origin).await;
        engine.flush().await;
        json!(outcome)
    }

    /// Also holds that the plan writes nothing and shows what is then done, and that doing it again changes nothing.
    async fn undo_only(&self, rules: &str, mut fields: Value) -> Value {
        self.calls();
        let plan = self.run(rules, fields.clone()).await;
        assert_eq!(self.writes(), [""; 0]);
        fields["apply"] = true.into();
        let done = self.run(rules, fields.clone()).await;
        assert_eq!(plan["changes"].to_string().replace("planned", "applied"), done["changes"].to_string());
        assert_eq!((&done["failures"], &done["refusals"]), (&json!([]), &Value::Null));
        assert_eq!(self.run(rules, fields).await["changes"], json!([]));
        done
    }

    async fn undo(&self, rules: &str) -> Value {
        self.undo_only(rules, json!({})).await
    }

    /// An `undo` that need not go well.
    async fn attempt(&self, rules: &str) -> Value {
        self.run(rules, json!({"apply": true})).await
    }

    fn label_values(&self, name: &str) -> Value {
        let mut labels = self.labels(name);
        labels.as_object_mut().unwrap().retain(|key, _| !key.starts_with("steward-mark-"));
        labels
    }
}

#[track_caller]
fn assert_says(outcome: &Value, why: &str) {
    assert!(column(&outcome["skips"], "message").iter().any(|it| it.contains(why)), "{why}: {outcome:#}");
}

#[track_caller]
fn assert_refuses(outcome: &Value, why: &str) {
    assert!(outcome["refusals"].to_string().contains(why), "{why}: {outcome:#}");
}

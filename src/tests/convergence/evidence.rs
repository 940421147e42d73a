//! What a run leaves behind for the checker.

use std::{collections::BTreeSet, ops::Range};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    dump::{entries, items, name_in, text},
    history::Migration,
    rules::Rules,
};
use crate::sim::google::Call;

#[derive(Clone)]
pub struct Evidence {
    /// The policy at the end.
    pub rules: Rules,
    /// The policy at the start, which differs if the file was changed.
    pub first_rules: Rules,
    /// The cloud once all messages were acknowledged.
    pub end: Value,
    /// The cloud as the same history leaves it when there is no agent.
    pub untended: Value,
    pub renamed_to: BTreeSet<String>,
    /// The `rotate-key` commands that were sent.
    pub rotations: Vec<Value>,
    pub migrations: Vec<Migration>,
    pub log: Vec<Exchange>,
    /// The length of the log at `end`. What follows it comes from repeated messages and one more sweep.
    pub settled_at: usize,
    pub reports: Vec<Report>,
    pub undelivered: Vec<String>,
    pub pauses: Vec<TakenPause>,
    /// When each `resume` was sent.
    pub resumes: Vec<Timestamp>,
    pub deaths: usize,
    pub timeline: Vec<String>,
}

/// A `pause` that an agent acknowledged.
#[derive(Clone)]
pub struct TakenPause {
    pub sent: Timestamp,
    pub taken: Timestamp,
}

/// One call of an agent, with its answer.
#[derive(Clone)]
pub struct Exchange {
    pub agent: usize,
    /// The policy that this agent was started with.
    pub rules: Rules,
    pub call: Call,
    pub sent: Timestamp,
    /// For a DNS change, the zone's `rrsets` and the `vms` of `shop` as it found them.
    pub before: Value,
}

/// What an agent said that it did for a message. One that died before it answered reports no changes.
#[derive(Clone)]
pub struct Report {
    pub agent: usize,
    /// Null if the message was an event.
    pub command: Value,
    /// The part of the log between the delivery and the answer.
    pub calls: Range<usize>,
    pub changes: Value,
}

impl Evidence {
    /// The changes of one kind that agents reported as applied.
    pub fn applied<'a>(&'a self, action: &'a str) -> impl Iterator<Item = &'a Value> {
        let changes = self.reports.iter().flat_map(|report| items(&report.changes));
        changes.filter(move |change| change["action"] == action && change["status"] == "applied")
    }

    /// The names at which an agent replaced a record that was made by hand for a VM.
    pub fn adopted(&self) -> impl Iterator<Item = &Value> {
        let granted = self.log.iter().filter(|it| it.call.is_write && it.call.status == 200);
        let deleted = granted.flat_map(|it| items(&it.call.request["deletions"]));
        let is_hand_made =
            |set: &&Value| text(&set["name"]).starts_with("old") || text(&set["name"]).contains(".1.9.10.");
        deleted.filter(is_hand_made).map(|set| &set["name"])
    }

    /// Whether this is true of the policy at some time in the run.
    pub fn ever(&self, holds: impl Fn(&Rules) -> bool) -> bool {
        holds(&self.first_rules) || holds(&self.rules)
    }

    /// Whether this is true of the policy throughout the run.
    pub fn always(&self, holds: impl Fn(&Rules) -> bool) -> bool {
        holds(&self.first_rules) && holds(&self.rules)
    }
}

impl Exchange {
    /// Every version of a Compute resource that this call showed to its agent.
    pub fn shown<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Value> {
        // Agents do not ask for self links, so a resource is known by its own name and by where it was found.
        let (path, reply) = (name_in(&self.call.path), &self.call.reply);
        let project = path.split("/aggregated/").next().unwrap_or_default();
        let mut found = vec![(path.rsplit_once('/').unwrap_or_default().0.to_owned(), reply)];
        found.extend(items(&reply["items"]).iter().map(|item| (path.to_owned(), item)));
        for (scope, lists) in entries(&reply["items"]) {
            for (collection, list) in entries(lists) {
                found.extend(items(list).iter().map(|item| (format!("{project}/{scope}/{collection}"), item)));
            }
        }
        let is_it = move |(parent, it): &(String, &Value)| format!("{parent}/{}", text(&it["name"])) == name;
        found.into_iter().filter(is_it).map(|(_, resource)| resource).filter(|_| !self.call.lost)
    }
}

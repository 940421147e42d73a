//! Whose each label value is, worked out from the agents' writes.
//!
//! The mark is never decoded. It only shows which of the writes a resource's labels go back to, since a write that
//! was accepted may still have failed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::tests::convergence::{
    dump::{attachment, entries, is_mark, name_in, text, texts},
    evidence::Exchange,
};

/// A value that an agent wrote.
#[derive(Clone)]
pub struct Written {
    pub value: Value,
    /// The ids of the VMs that it can have come from.
    pub givers: BTreeSet<String>,
}

pub type OwnValues = BTreeMap<String, Written>;

/// By resource and mark, the values that were Steward's when that mark was written.
#[derive(Default)]
pub struct Authorship(BTreeMap<(String, String), OwnValues>);

/// What an agent knew when it wrote a resource's labels.
pub struct Basis<'a> {
    /// Each read that bore the write's fingerprint. That is a hash of the labels, so they all show the same ones.
    pub reads: Vec<&'a Value>,
    /// Each state in which it had seen one of the disk's VMs, with the attachment.
    pub vms: Vec<(&'a Value, &'a Value)>,
}

impl<'a> Basis<'a> {
    pub fn of(name: &'a str, write: &'a Exchange, earlier: &'a [Exchange]) -> Option<Self> {
        let heard = || earlier.iter().filter(|it| it.agent == write.agent && !it.call.is_write);
        let seen = |name: &'a str| heard().flat_map(move |read| read.shown(name));
        let reads: Vec<_> =
            seen(name).filter(|read| read["labelFingerprint"] == write.call.request["labelFingerprint"]).collect();
        let users: BTreeSet<_> = reads.iter().flat_map(|read| texts(&read["users"])).map(name_in).collect();
        let vms = users.into_iter().flat_map(seen).filter_map(|vm| Some((vm, attachment(vm, name)?))).collect();
        (!reads.is_empty()).then_some(Self { reads, vms })
    }

    pub fn labels(&self) -> &'a Value {
        &self.reads[0]["labels"]
    }
}

pub fn mark(labels: &Value) -> String {
    entries(labels).filter(|(key, _)| is_mark(key)).map(|(key, value)| format!("{key}={value} ")).collect()
}

/// Only clusters and projects have such values.
pub fn is_fill(value: &Value) -> bool {
    text(value).starts_with("hq")
}

impl Authorship {
    pub fn of(log: &[Exchange]) -> Self {
        let mut authorship = Self::default();
        for (index, write) in log.iter().enumerate() {
            let Some(name) = name_in(&write.call.path).strip_suffix("/setLabels") else { continue };
            let Some(basis) = Basis::of(name, write, &log[..index]) else { continue };
            let (old, new) = (basis.labels(), &write.call.request["labels"]);
            let mut own = authorship.own_values(name, old);
            own.retain(|key, written| new[key] == written.value);
            for (key, value) in entries(new).filter(|(key, value)| !is_mark(key) && old[*key] != **value) {
                let vms = basis.vms.iter().filter(|(vm, _)| write.rules.offered_by(&vm["labels"])[key] == *value);
                let givers = vms.map(|(vm, _)| text(&vm["id"]).to_owned()).collect();
                own.insert(key.clone(), Written { value: value.clone(), givers });
            }
            authorship.0.entry((name.into(), mark(new))).or_insert(own);
        }
        authorship
    }

    /// Those of a resource's labels that an agent wrote, and that nobody has changed since.
    pub fn own_values(&self, name: &str, labels: &Value) -> OwnValues {
        let mark = Some(mark(labels)).filter(|mark| !mark.is_empty());
        let mut own = mark.and_then(|mark| self.0.get(&(name.into(), mark))).cloned().unwrap_or_default();
        own.retain(|key, written| labels[key] == written.value);
        own
    }
}

//! Compute's resources and the ties between them, with undo.
//!
//! A resource is kept as JSON text: a tenth of the memory of a parsed value, and a list is only a concatenation.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use serde_json::{Value, json};

use super::{Kind, Name, Scope};
use crate::sim::google::{
    json::{self, integer},
    refusal::{Outcome, Refusal},
};

/// Regions that are listed even when they hold nothing.
const USUAL_REGIONS: [&str; 4] = ["asia-east1", "europe-west1", "us-central1", "us-east1"];

enum Undo {
    Resource(Name, Option<Box<str>>),
    Id(u64, Option<Name>),
    Tie(Name, Name, bool),
}

pub struct Store {
    resources: BTreeMap<Name, Box<str>>,
    names_by_id: BTreeMap<u64, Name>,
    /// In both directions: a group and its members, a schedule and its disks.
    ties: BTreeMap<Name, BTreeSet<Name>>,
    regions: BTreeSet<String>,
    journal: Option<Vec<Undo>>,
}

impl Default for Store {
    fn default() -> Self {
        let regions = USUAL_REGIONS.map(String::from).into();
        Self { resources: BTreeMap::new(), names_by_id: BTreeMap::new(), ties: BTreeMap::new(), regions, journal: None }
    }
}

impl Store {
    pub fn contains(&self, name: &Name) -> bool {
        self.resources.contains_key(name)
    }

    pub fn text(&self, name: &Name) -> Outcome<&str> {
        self.resources.get(name).map(AsRef::as_ref).ok_or_else(|| Refusal::not_found(name))
    }

    pub fn get(&self, name: &Name) -> Outcome<Value> {
        self.text(name).map(json::parse)
    }

    pub fn id(&self, name: &Name) -> Option<u64> {
        integer(&self.get(name).ok()?["id"])
    }

    /// The name of the resource that a path addresses by its numeric id; otherwise the name as it is.
    pub fn resolve(&self, name: Name) -> Name {
        let found = name.name.parse().ok().and_then(|id| self.names_by_id.get(&id));
        found.filter(|found| found.sibling(found.kind, &name.name) == name).cloned().unwrap_or(name)
    }

    pub fn insert(&mut self, name: &Name, resource: &Value) -> Outcome {
        if self.contains(name) {
            return Err(Refusal::already_exists(name));
        }
        if name.scope != Scope::Global && !self.regions.contains(name.scope.region()) {
            self.regions.insert(name.scope.region().to_owned());
        }
        if let Some(id) = integer(&resource["id"]) {
            self.write_id(id, Some(name.clone()));
        }
        self.write(name, Some(resource.to_string().into()));
        Ok(())
    }

    pub fn edit(&mut self, name: &Name, change: impl FnOnce(&mut Value)) -> Outcome {
        let mut resource = self.get(name)?;
        change(&mut resource);
        self.write(name, Some(resource.to_string().into()));
        Ok(())
    }

    /// Removes a resource with its ties, and returns it.
    pub fn remove(&mut self, name: &Name) -> Outcome<Value> {
        let resource = self.get(name)?;
        for other in self.tied(name).cloned().collect::<Vec<_>>() {
            self.tie(name, &other, false);
        }
        if let Some(id) = integer(&resource["id"]) {
            self.write_id(id, None);
        }
        self.write(name, None);
        Ok(resource)
    }

    /// A project's resources of one kind that come after `start`, in order.
    pub fn after(&self, start: Name) -> impl Iterator<Item = (&Name, &str)> {
        (self.resources.range((Bound::Excluded(start.clone()), Bound::Unbounded)))
            .take_while(move |(name, _)| name.kind == start.kind && name.project == start.project)
            .map(|(name, text)| (name, text.as_ref()))
    }

    /// The resources of that kind and short name anywhere in a project. It costs a look-up for each scope in use.
    pub fn find(&self, kind: Kind, project: &str, short_name: &str) -> Vec<Name> {
        let mut found = Vec::new();
        let mut start = Name::new(kind, project, Scope::Global, "");
        while let Some((next, _)) = self.after(start).next() {
            found.extend(Some(next.sibling(kind, short_name)).filter(|name| self.contains(name)));
            start = next.sibling(kind, "~");
        }
        found
    }

    pub fn tied(&self, name: &Name) -> impl DoubleEndedIterator<Item = &Name> + use<'_> {
        self.ties.get(name).into_iter().flatten()
    }

    pub fn tie_count(&self, name: &Name) -> usize {
        self.ties.get(name).map_or(0, BTreeSet::len)
    }

    pub fn tie(&mut self, one: &Name, other: &Name, tied: bool) {
        let mut was_tied = false;
        for (from, to) in [(one, other), (other, one)] {
            let ties = self.ties.entry(from.clone()).or_default();
            was_tied = if tied { !ties.insert(to.clone()) } else { ties.remove(to) };
            if ties.is_empty() {
                self.ties.remove(from);
            }
        }
        self.note(|| Undo::Tie(one.clone(), other.clone(), was_tied));
    }

    pub fn regions(&self) -> impl Iterator<Item = &str> {
        self.regions.iter().map(String::as_str)
    }

    pub fn begin(&mut self) {
        self.journal = Some(Vec::new());
    }

    /// Keeps or undoes everything since [`Store::begin`].
    pub fn end(&mut self, keep: bool) {
        for undo in self.journal.take().filter(|_| !keep).unwrap_or_default().into_iter().rev() {
            match undo {
                Undo::Resource(name, text) => self.write(&name, text),
                Undo::Id(id, name) => self.write_id(id, name),
                Undo::Tie(one, other, tied) => self.tie(&one, &other, tied),
            }
        }
    }

    pub fn dump(&self) -> Value {
        let mut dump = json!({"members": {}});
        for kind in Kind::ALL.into_iter().filter(|kind| *kind != Kind::Operation) {
            dump[kind.collection()] = json!({});
        }
        for (name, text) in self.resources.iter().filter(|(name, _)| name.kind != Kind::Operation) {
            dump[name.kind.collection()][name.to_string()] = json::parse(text);
            if name.kind == Kind::Group {
                dump["members"][name.to_string()] = self.tied(name).map(Name::to_string).collect();
            }
        }
        dump
    }

    fn write(&mut self, name: &Name, text: Option<Box<str>>) {
        let former = match text {
            Some(text) => self.resources.insert(name.clone(), text),
            None => self.resources.remove(name),
        };
        self.note(|| Undo::Resource(name.clone(), former));
    }

    fn write_id(&mut self, id: u64, name: Option<Name>) {
        let former = match name {
            Some(name) => self.names_by_id.insert(id, name),
            None => self.names_by_id.remove(&id),
        };
        self.note(|| Undo::Id(id, former));
    }

    fn note(&mut self, undo: impl FnOnce() -> Undo) {
        if let Some(journal) = &mut self.journal {
            journal.push(undo());
        }
    }
}

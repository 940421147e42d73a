//! A saved plan, as `terraform show -json` prints it. Its values can be secrets, so nothing here can be printed.

use std::collections::{BTreeMap, BTreeSet};

use miette::{bail, miette};
use serde::Deserialize;
use serde_json::Value;

use super::probe::Write;
use crate::model::{DiskRef, InstanceRef};

pub struct Plan {
    /// The managed resources by address, with those that the state has and the plan leaves out.
    pub(super) resources: BTreeMap<String, Resource>,
}

pub(super) struct Resource {
    /// Empty for the root module.
    pub module: String,
    /// Whether its code is fetched, from a registry or a repository.
    pub is_fetched: bool,
    pub type_name: String,
    pub action: Action,
    /// The state after the refresh.
    pub before: Value,
    pub after: Value,
    pub after_unknown: Value,
    /// JSON pointers to the fields that force a replacement.
    pub replace_paths: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    NotPlanned,
    Keep,
    Update,
    Create,
    Replace,
    /// It is deleted, or leaves the state.
    Remove,
}

/// The resource types that can object to a write to a disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Vm,
    VmFromTemplate,
    Disk,
}

impl Kind {
    /// JSON pointers to where the provider keeps what the write changes.
    pub fn fields(self, write: Write) -> &'static [&'static str] {
        match (self, write) {
            (Self::Disk, Write::Labels) => &["/labels", "/effective_labels"],
            (Self::Disk, Write::Schedules) => &["/resource_policies"],
            (_, Write::Labels) => &["/boot_disk/0/initialize_params/0/labels"],
            (_, Write::Schedules) => &["/boot_disk/0/initialize_params/0/resource_policies"],
        }
    }
}

impl Resource {
    pub fn kind(&self) -> Option<Kind> {
        match self.type_name.as_str() {
            "google_compute_instance" => Some(Kind::Vm),
            "google_compute_instance_from_template" | "google_compute_instance_from_machine_image" => {
                Some(Kind::VmFromTemplate)
            }
            "google_compute_disk" | "google_compute_region_disk" => Some(Kind::Disk),
            _ => None,
        }
    }

    pub fn vm(&self) -> Option<InstanceRef> {
        self.before["self_link"].as_str()?.parse().ok()
    }

    /// The disk itself, or a VM's boot disk.
    pub fn disk(&self) -> Option<DiskRef> {
        let field = if self.kind()? == Kind::Disk { "/self_link" } else { "/boot_disk/0/source" };
        self.before.pointer(field)?.as_str()?.parse().ok()
    }

    /// Whether the field's planned value, or a part of it, is known only after the apply.
    pub fn is_unknown(&self, field: &str) -> bool {
        let mut unknown = BTreeSet::new();
        unknown_paths(&self.after_unknown, "", &mut unknown);
        unknown.iter().any(|path| is_within(path, field) || is_within(field, path))
    }

    /// JSON pointers to the values that the plan changes, or may change.
    pub fn changed_paths(&self) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        unknown_paths(&self.after_unknown, "", &mut paths);
        differing_paths(&self.before, &self.after, "", &mut paths);
        paths
    }
}

pub(super) fn is_within(path: &str, field: &str) -> bool {
    path.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn children(value: &Value) -> BTreeMap<String, &Value> {
    match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, value)| (index.to_string(), value)).collect(),
        _ => BTreeMap::new(),
    }
}

fn unknown_paths(unknown: &Value, path: &str, found: &mut BTreeSet<String>) {
    if *unknown == true {
        found.insert(path.into());
    }
    children(unknown).iter().for_each(|(key, child)| unknown_paths(child, &format!("{path}/{key}"), found));
}

fn differing_paths(before: &Value, after: &Value, path: &str, found: &mut BTreeSet<String>) {
    if before == after {
        return;
    }
    let (before, after) = (children(before), children(after));
    if before.is_empty() || after.is_empty() {
        found.insert(path.into());
        return;
    }
    for key in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let [before, after] = [&before, &after].map(|side| side.get(key).copied().unwrap_or(&Value::Null));
        differing_paths(before, after, &format!("{path}/{key}"), found);
    }
}

impl Plan {
    pub fn parse(json: &[u8]) -> miette::Result<Self> {
        // The parser's own message could quote a secret.
        let file: File =
            serde_json::from_slice(json).map_err(|_| miette!("`show -json` printed something that is not a plan"))?;
        if !file.format_version.starts_with("0.") && !file.format_version.starts_with("1.") {
            bail!("the plan's JSON is in a format that this version of Steward does not know");
        }
        let mut all = Vec::new();
        file.prior_state.values.root_module.collect_into(&mut all);
        all.extend(file.resource_changes);
        // A deposed object shares its successor's address, and is deleted whatever happens.
        let managed = all.into_iter().filter(|entry| entry.mode == "managed" && entry.deposed.is_none());
        Ok(Self {
            resources: managed.map(|entry| (entry.address.clone(), entry.resource(&file.configuration))).collect(),
        })
    }
}

#[derive(Deserialize)]
struct File {
    format_version: String,
    /// A plan has it, and a state does not.
    #[serde(rename = "planned_values")]
    _planned_values: serde::de::IgnoredAny,
    #[serde(default)]
    resource_changes: Vec<Entry>,
    #[serde(default)]
    prior_state: State,
    #[serde(default)]
    configuration: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    values: StateValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateValues {
    root_module: StateModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule {
    address: String,
    resources: Vec<Entry>,
    child_modules: Vec<StateModule>,
}

impl StateModule {
    fn collect_into(self, all: &mut Vec<Entry>) {
        all.extend(self.resources.into_iter().map(|entry| Entry { module_address: self.address.clone(), ..entry }));
        self.child_modules.into_iter().for_each(|module| module.collect_into(all));
    }
}

/// A resource of the state has `values`, and one of the plan has a `change`.
#[derive(Deserialize)]
struct Entry {
    address: String,
    #[serde(default)]
    module_address: String,
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    #[serde(alias = "deposed_key")]
    deposed: Option<String>,
    #[serde(default)]
    values: Value,
    change: Option<Change>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    actions: Vec<String>,
    before: Value,
    after: Value,
    after_unknown: Value,
    replace_paths: Vec<Vec<Value>>,
}

impl Entry {
    fn resource(self, configuration: &Value) -> Resource {
        let change = self.change.unwrap_or(Change { before: self.values, ..Change::default() });
        let action = match Vec::from_iter(change.actions.iter().map(String::as_str))[..] {
            [] => Action::NotPlanned,
            ["no-op"] => Action::Keep,
            ["update"] => Action::Update,
            ["create"] => Action::Create,
            ["create", _] | [_, "create"] => Action::Replace,
            _ => Action::Remove,
        };
        let step = |step: &Value| format!("/{}", step.as_str().map_or_else(|| step.to_string(), String::from));
        Resource {
            is_fetched: is_fetched(&self.module_address, configuration),
            module: self.module_address,
            type_name: self.type_name,
            action,
            replace_paths: change.replace_paths.iter().map(|path| path.iter().map(step).collect()).collect(),
            before: change.before,
            after: change.after,
            after_unknown: change.after_unknown,
        }
    }
}

/// `module.a.module.b` for `module.a["x"].module.b[0]`.
pub(super) fn without_keys(address: &str) -> String {
    let (mut plain, mut characters) = (String::new(), address.chars());
    let (mut in_key, mut in_quotes) = (false, false);
    while let Some(character) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '"' => in_quotes = !in_quotes,
            '[' | ']' if !in_quotes => in_key = character == '[',
            _ if !in_key => plain.push(character),
            _ => {}
        }
    }
    plain
}

fn is_fetched(module: &str, configuration: &Value) -> bool {
    let mut code = &configuration["root_module"];
    without_keys(module).split('.').skip(1).step_by(2).any(|name| {
        let call = &code["module_calls"][name];
        code = &call["module"];
        call["source"].as_str().is_some_and(|source| !source.starts_with(['.', '/']))
    })
}

//! What a policy needs and an inventory lacks: the hierarchy, DNS zones and keys.
//!
//! Just enough is made up for the rules to judge the VMs and disks. What is made up is itself never judged.

use std::collections::{BTreeMap, BTreeSet};

use miette::IntoDiagnostic;
use serde_json::{Value, json};

use super::inventory::{Inventory, ProjectFacts};
use crate::{
    config::{Check, Config, GrantTo, Kind},
    model::{KeyName, KeyUse, Number, ProjectId},
    sim::google::World,
};

const KEY_FIELDS: [&str; 4] =
    ["diskEncryptionKey", "snapshotEncryptionKey", "imageEncryptionKey", "machineImageEncryptionKey"];

/// The highest version of each key that is in use.
fn keys_in(inventory: &Inventory) -> BTreeMap<KeyName, u64> {
    let mut keys = BTreeMap::new();
    for (_, resource) in inventory.resources() {
        let holders = resource["disks"].as_array().into_iter().flatten().chain([resource]);
        let names = holders.flat_map(|it| KEY_FIELDS.iter().filter_map(move |field| it[*field]["kmsKeyName"].as_str()));
        for KeyUse { key, version } in names.filter_map(|name| name.parse().ok()) {
            let highest = keys.entry(key).or_insert(1);
            *highest = version.unwrap_or(1).max(*highest);
        }
    }
    keys
}

pub struct Placeholders {
    /// The inventory's projects, with what an export says of them.
    projects: BTreeMap<ProjectId, ProjectFacts>,
}

impl Placeholders {
    pub fn new(inventory: &Inventory) -> Self {
        let with_facts = |id: ProjectId| (id.clone(), inventory.facts.get(&id).cloned().unwrap_or_default());
        Self { projects: inventory.projects().into_iter().map(with_facts).collect() }
    }

    /// The projects that the policy's scope may cover. One whose folders are unknown may be in any.
    fn covered(&self, config: &Config) -> Vec<ProjectId> {
        let scope = &config.scope;
        let covers = |(id, facts): &(&ProjectId, &ProjectFacts)| {
            let is_in =
                |folders: &[Number]| facts.folders.as_ref().map(|own| own.iter().any(|it| folders.contains(it)));
            let is_named = scope.projects.iter().any(|named| facts.is_named(id, named));
            (scope.organization.is_some() || is_named || is_in(&scope.folders).unwrap_or(!scope.folders.is_empty()))
                && is_in(&scope.exclude_folders) != Some(true)
        };
        self.projects.iter().filter(covers).map(|(id, _)| id.clone()).collect()
    }

    /// Each after its parent.
    fn folders(&self) -> Vec<Value> {
        let (mut seen, mut folders) = (BTreeSet::new(), Vec::new());
        for line in self.projects.values().filter_map(|facts| facts.folders.as_ref()) {
            for (position, folder) in line.iter().enumerate().rev().filter(|(_, folder)| seen.insert(*folder)) {
                folders
                    .push(json!({"id": folder.to_string(), "parent": line.get(position + 1).map(Number::to_string)}));
            }
        }
        folders
    }

    /// The inventory's projects, and those that hold the policies' zones and keys.
    pub fn world(&self, inventory: &Inventory, configs: &[&Config]) -> miette::Result<World> {
        let mut keys = keys_in(inventory);
        keys.retain(|key, _| {
            configs.iter().any(|config| config.key_rule(key).is_some() || !config.snapshots.is_empty())
        });
        let mut projects: BTreeMap<ProjectId, (Vec<Value>, Vec<Value>)> =
            self.projects.keys().map(|id| (id.clone(), Default::default())).collect();
        for (config, template) in
            configs.iter().flat_map(|config| config.cmek.iter().map(move |rule| (config, &rule.key)))
        {
            for project in self.covered(config) {
                projects.extend(template.home(project.as_str()).map(|home| (home, Default::default())));
                if let Some(key) = template.render(project.as_str(), "global").filter(|_| !template.is_per_region()) {
                    keys.entry(key).or_insert(1);
                }
            }
        }
        for (key, versions) in keys {
            let spec =
                json!({"name": key.name(), "ring": key.ring(), "location": key.location(), "versions": versions});
            projects.entry(key.project).or_default().0.push(spec);
        }
        let mut zones = BTreeSet::new();
        for config in configs {
            zones.extend(config.dns.iter().filter_map(|rule| rule.zone.shared().cloned()));
            zones.extend(self.covered(config).iter().flat_map(|project| config.own_zones(project)));
        }
        for zone in zones {
            let name = zone.name();
            projects
                .entry(zone.project.clone())
                .or_default()
                .1
                .push(json!({"name": name, "dns_name": format!("{name}.invalid.")}));
        }
        let spec = |(id, (keys, zones)): (ProjectId, (Vec<Value>, Vec<Value>))| {
            let ProjectFacts { number, labels, folders } = self.projects.get(&id).cloned().unwrap_or_default();
            let (labels, folder) =
                (labels.unwrap_or_default(), folders.unwrap_or_default().first().map(Number::to_string));
            json!({"id": id, "number": number, "labels": labels, "folder": folder, "keys": keys, "dns_zones": zones})
        };
        let projects: Value = projects.into_iter().map(spec).collect();
        serde_json::from_value(json!({"folders": self.folders(), "projects": projects})).into_diagnostic()
    }

    /// Takes out of the policy what could only judge a placeholder.
    pub fn narrow(&self, config: &mut Config) {
        let covered = self.covered(config);
        let scope = &mut *config.scope;
        (scope.organization, scope.projects) = (None, covered);
        (scope.folders, scope.exclude_folders) = (Vec::new(), Vec::new());
        config.dns.iter_mut().for_each(|rule| rule.reverse_zones.clear());
        config.cmek.iter_mut().for_each(|rule| (rule.rotation_period, rule.grant_to) = (None, GrantTo::default()));
        config.checks.retain(can_run);
    }

    pub fn assumptions(&self, config: &Config) -> Vec<String> {
        let scope = &config.scope;
        let is_absent = |named: &&ProjectId| !self.projects.iter().any(|(id, facts)| facts.is_named(id, named));
        let absent: Vec<_> = scope.projects.iter().filter(is_absent).map(ProjectId::as_str).collect();
        let lacks_folders = self.projects.values().any(|facts| facts.folders.is_none());
        let lacks_labels = self.projects.values().any(|facts| facts.labels.is_none());
        let absent_note = format!("The inventory holds nothing of {}, which the scope names.", absent.join(", "));
        let reads_metadata = |check: &Check| check.assert.uses("metadata");
        let notes = [
            (
                lacks_folders
                    && (scope.organization.is_some() || !scope.folders.is_empty() || !scope.exclude_folders.is_empty()),
                "Where the inventory has no folders, only `exclude_projects` keeps a project out of scope.",
            ),
            (
                config.reads_project() && (lacks_labels || lacks_folders),
                "Where the inventory does not say, projects are taken to have no labels, and to be in no folder.",
            ),
            (!absent.is_empty(), absent_note.as_str()),
            (
                !config.dns.is_empty(),
                "Each DNS zone is taken to be empty, open to every network and named ZONE.invalid. PTR records are left out.",
            ),
            (
                !config.cmek.is_empty(),
                "A key's primary version is taken to be the highest one in use. Rotation and grants are not judged.",
            ),
            (!config.checks.iter().all(can_run), "Checks on groups, clusters, node pools and keys are not run."),
            (
                config.checks.iter().any(reads_metadata),
                "Projects are taken to have no metadata, so a project-wide setting such as OS Login is not seen.",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
    }
}

fn can_run(check: &Check) -> bool {
    matches!(check.kind, Kind::Instance | Kind::Disk | Kind::SNAPSHOT)
}

//! The IAM permissions that the policies need. Custom roles and `doctor` are derived from these.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{
    config::{CmekRule, Config, Kind},
    model::{DependentKind, KeyName, PolicyName},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Permission {
    pub name: &'static str,
    pub on: GrantedOn,
    /// Needed only under `mode: enforce`.
    pub write: bool,
    /// Needed only by a rule that uses this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_with: Option<Feature>,
}

impl Permission {
    pub(super) const fn only_with(self, feature: Feature) -> Self {
        Self { only_with: Some(feature), ..self }
    }
}

/// A setting of a rule that takes permissions of its own. The Terraform module recognises each in the file too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    KeyWildcard,
    GrantTo,
    /// `rewrap`, or `migrate_from`.
    RewrapOrMigrate,
    /// A label rule's setting for the kind whose collection has this name.
    #[serde(untagged)]
    Labelling(&'static str),
}

impl Feature {
    /// The names of the rules that use it.
    fn users(self, config: &Config) -> Vec<&str> {
        let cmek =
            |uses: fn(&CmekRule) -> bool| config.cmek.iter().filter(|it| uses(it)).map(|it| it.name.as_str()).collect();
        match self {
            Self::Labelling(collection) => {
                let kind = DependentKind::of_collection(collection).map(Kind::Dependent);
                let rules = config.labels.iter().filter(|rule| kind.is_some_and(|kind| rule.is_for(kind)));
                rules.map(|rule| rule.name.as_str()).collect()
            }
            Self::KeyWildcard => cmek(|rule| rule.key.is_wildcard()),
            Self::GrantTo => cmek(|rule| !rule.grant_to.is_empty()),
            Self::RewrapOrMigrate => cmek(|rule| rule.rewrap || !rule.migrate_from.is_empty()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GrantedOn {
    /// The organization and folders of the file's scope. Google refuses these permissions on a project.
    Container,
    /// The organization, folders or projects of the file's scope.
    Scope,
    /// Each DNS zone that a rule names. For a zone for each project, the project that holds them all, or else the scope.
    Zone,
    /// Each project that holds keys. A `{region}` key is looked for in every location, and Google answers 403, not
    /// 404, for a ring that does not exist unless the permission is held above it.
    KeyProject,
    /// Each key that a rule names, or its ring.
    Key,
}

impl GrantedOn {
    pub(super) const fn read(self, name: &'static str) -> Permission {
        Permission { name, on: self, write: false, only_with: None }
    }

    pub(super) const fn write(self, name: &'static str) -> Permission {
        Permission { name, on: self, write: true, only_with: None }
    }
}

/// What it takes to find a policy's subjects, whichever policy it is.
const DISCOVERY: &[Permission] = &[
    GrantedOn::Scope.read("resourcemanager.projects.get"),
    GrantedOn::Container.read("resourcemanager.projects.list"),
    GrantedOn::Container.read("resourcemanager.folders.get"),
    GrantedOn::Container.read("resourcemanager.folders.list"),
    GrantedOn::Scope.read("compute.projects.get"),
    GrantedOn::Scope.read("compute.instances.get"),
    GrantedOn::Scope.read("compute.instances.list"),
    GrantedOn::Scope.read("compute.instances.listReferrers"),
    GrantedOn::Scope.read("compute.disks.get"),
    GrantedOn::Scope.read("compute.disks.list"),
    GrantedOn::Scope.read("compute.snapshots.get"),
    GrantedOn::Scope.read("compute.snapshots.list"),
    // Under any file, a sweep's result has each disk's schedules, and only this tells them from consistency groups.
    GrantedOn::Scope.read("compute.resourcePolicies.list"),
    // Listing a group's members takes `get`; `list` only finds the groups.
    GrantedOn::Scope.read("compute.instanceGroups.get"),
    GrantedOn::Scope.read("compute.instanceGroups.list"),
    GrantedOn::Scope.read("compute.instanceGroupManagers.get"),
    GrantedOn::Scope.read("compute.instanceGroupManagers.list"),
    GrantedOn::Scope.read("container.clusters.get"),
    GrantedOn::Scope.read("container.clusters.list"),
];

/// What it takes to wait for a Compute write.
const OPERATIONS: &[Permission] = &[
    GrantedOn::Scope.write("compute.zoneOperations.get"),
    GrantedOn::Scope.write("compute.regionOperations.get"),
    GrantedOn::Scope.write("compute.globalOperations.get"),
];

/// Every policy, with all that it needs to run alone.
pub fn permissions() -> impl Iterator<Item = (PolicyName, BTreeSet<Permission>)> {
    super::POLICIES.iter().map(|policy| {
        let own = (policy.permissions)();
        let compute_writes = own.iter().filter(|it| it.write && it.on == GrantedOn::Scope);
        let mut settings: BTreeSet<_> = compute_writes.map(|it| it.only_with).collect();
        if settings.contains(&None) {
            settings = [None].into();
        }
        let operations =
            settings.into_iter().flat_map(|only_with| OPERATIONS.iter().map(move |it| Permission { only_with, ..*it }));
        (policy.name, DISCOVERY.iter().copied().chain(own).chain(operations).collect())
    })
}

/// What the file's rules need: the reads of each policy that has a rule, and its writes if one of them enforces.
pub fn needed_by(config: &Config) -> BTreeSet<Permission> {
    needed_by_rules(config, |_, _| true)
}

/// What the rules that name a key need. One rule's `grant_to` is no reason to hold `setIamPolicy` on another's key.
pub fn needed_for_key(config: &Config, key: &KeyName) -> BTreeSet<Permission> {
    let names_key = |name: &str| config.cmek.iter().any(|rule| rule.name.as_str() == name && rule.key.matches(key));
    needed_by_rules(config, |policy, rule| policy == PolicyName::Cmek && names_key(rule))
}

fn needed_by_rules(config: &Config, counts: impl Fn(PolicyName, &str) -> bool) -> BTreeSet<Permission> {
    let is_needed = |policy: PolicyName, permission: &Permission| {
        let all = || config.rules(policy).iter().map(|rule| rule.name.as_str()).collect();
        let rules = permission.only_with.map_or_else(all, |feature| feature.users(config));
        rules.iter().any(|rule| counts(policy, rule) && (!permission.write || config.enforces(policy, rule)))
    };
    permissions().flat_map(|(policy, all)| all.into_iter().filter(move |it| is_needed(policy, it))).collect()
}

//! A rule for a customer-managed encryption key.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    config::{
        At, KeyTemplate, Mode, Name, Problem, Rollout, RotationPeriod, Selector,
        scalars::{TextOrNumber, not_blank},
    },
    model::{Number, ProjectId},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CmekRule {
    /// Names the rule in plans and logs.
    pub name: At<Name>,
    /// CEL over the disk or snapshot that should be on the key. Rotation and grants ignore it. Default: all.
    #[serde(default, deserialize_with = "not_blank")]
    pub when: Option<Selector>,
    /// `report` keeps this rule from writing. Default: the file's mode.
    #[serde(default, deserialize_with = "not_blank")]
    pub mode: Option<Mode>,
    /// The share of projects in which the rule enforces, such as `10%`. It reports in the rest. Default: `100%`.
    #[serde(default, deserialize_with = "not_blank")]
    pub rollout: Option<Rollout>,
    /// `projects/P/locations/L/keyRings/R/cryptoKeys/K`, which may hold `{region}` and `{project}`. With `*` as K it
    /// is every key of the ring, such as Autokey's.
    pub key: KeyTemplate,
    /// The longest rotation period allowed, such as `90d` or `2160h`. At least 24 hours.
    pub rotation_period: Option<RotationPeriod>,
    /// The projects whose Compute and GKE service agents may use the key.
    #[serde(default)]
    pub grant_to: GrantTo,
    /// Keep disks and snapshots on the key's primary version.
    #[serde(default)]
    pub rewrap: bool,
    /// The keys that the `migrate-key` command may move a disk away from.
    #[serde(default)]
    pub migrate_from: Vec<KeyTemplate>,
    /// `enforce` also writes to keys that Terraform, Pulumi, Config Connector or Crossplane made.
    /// Default: `report`.
    #[serde(default)]
    pub terraform: Mode,
}

impl CmekRule {
    pub(in crate::config) fn error(&self) -> Option<Problem> {
        let message = "`migrate_from` needs one key to move to, and this rule's `key` is a wildcard";
        (self.key.is_wildcard() && !self.migrate_from.is_empty()).then(|| Problem::error(&self.name, message))
    }

    pub(in crate::config) fn warning(&self) -> Option<Problem> {
        let message = "with a wildcard in `key`, `grant_to` lets each of these projects use every key of the ring; \
                       Autokey makes its own grants, so leave `grant_to` out for its ring";
        let grants_widely = self.key.is_wildcard() && !self.key.is_per_project() && !self.grant_to.is_empty();
        grants_widely.then(|| Problem::warning(&self.name, message))
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GrantTo {
    /// Project ids or numbers, within the file's scope.
    #[serde(default)]
    #[schemars(with = "Option<Vec<TextOrNumber>>", !default)]
    pub projects: Vec<ProjectId>,
    /// Folder numbers: every project below one that is within the file's scope.
    #[serde(default)]
    #[schemars(with = "Option<Vec<TextOrNumber>>", !default)]
    pub folders: Vec<Number>,
}

impl GrantTo {
    pub fn is_empty(&self) -> bool {
        self.projects.is_empty() && self.folders.is_empty()
    }
}

//! The policy file: its format, its CEL selectors and templates, and what makes it valid. No I/O.

mod checks;
mod diagnostics;
mod heading;
mod hiding;
mod index;
pub mod input;
pub mod prices;
mod rollout;
mod rules;
mod scalars;
pub mod schema;
mod selector;
mod template;
#[cfg(test)]
mod tests;
mod unlisted;
mod validate;

use std::{collections::BTreeSet, num::NonZeroU32};

pub use checks::Check;
use checks::CheckEntry;
pub use diagnostics::{Booleans, Problem, Problems, parse_yaml};
pub use heading::Heading;
use index::Index;
pub use rollout::Rollout;
#[cfg(feature = "sim")]
pub use rules::GrantTo;
pub use rules::{
    Address, CmekRule, Destination, DnsRule, LabelRule, LabelSource, MessageFormat, NotifyRule, OnConflict,
    OnDiskDelete, SnapshotRule, WhichDisks,
};
use scalars::TextOrNumber;
pub use scalars::{At, CalendarDay, LabelGlob, LabelKey, Name, ProjectGlob, RotationPeriod};
use schemars::JsonSchema;
pub use selector::{AnyOf, Facts, FindingFacts, Kind, Resource, Selector};
use serde::Deserialize;
use sha2::{Digest, Sha256};
pub use template::{Hostname, KeyTemplate, TemplatePart, ValueTemplate, ZoneTemplate};
pub use unlisted::Unlisted;
// The manual's generated pages state these.
#[cfg(all(test, feature = "sim"))]
pub use {
    checks::baseline,
    diagnostics::{MAX_YAML_DEPTH, MAX_YAML_NODES},
    selector::{MAX_EXPRESSION_BYTES, MAX_EXPRESSION_DEPTH},
};

use crate::model::{
    FieldsRead, KeyName, Number, PolicyName, ProjectId, ResourceName, StoreLocation, Target, UNKNOWN_IS_SAFE, ZoneRef,
};

pub const MAX_FILE_BYTES: usize = 1 << 20;
/// What Secret Manager holds, where the Terraform module keeps the file.
const MAX_DEPLOYED_BYTES: usize = 64 << 10;

/// Steward's policy file, format 1.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The format of this file: 1.
    #[schemars(with = "u32", range(min = 1, max = 1))]
    version: At<u32>,
    /// Marks what this deployment owns. Deployments with different ids leave each other's records and schedules alone.
    pub id: Name,
    /// `report` (the default) plans and logs, and writes nothing. `enforce` writes.
    #[serde(default)]
    pub mode: Mode,
    /// The projects to look after.
    pub scope: At<Scope>,
    /// Where the pause, the brakes, the journal, makers and the results of sweeps are kept: `gs://BUCKET/PREFIX`, or a folder's path from
    /// this file. Default: the folder `.steward` beside this file.
    #[serde(default, deserialize_with = "scalars::not_blank")]
    #[schemars(with = "Option<String>")]
    pub state: Option<StoreLocation>,
    /// Whether the label `steward-ignore=true` stops writes to a resource, or to everything in a project.
    #[serde(default = "yes")]
    pub allow_ignore_label: bool,
    /// CEL: the VMs whose disks may get labels and schedules although Terraform or a tool like it made them, or may have.
    /// It is tested on a disk that has no VM. A list selects what any of its items does. Default: none.
    #[serde(default)]
    pub safe_to_write: AnyOf,
    /// Rules that copy labels to disks, snapshots, images and addresses.
    #[serde(default)]
    pub labels: Vec<LabelRule>,
    /// Rules that give disks a snapshot schedule.
    #[serde(default)]
    pub snapshots: Vec<SnapshotRule>,
    /// Rules that give VMs DNS records.
    #[serde(default)]
    pub dns: Vec<DnsRule>,
    /// Rules for customer-managed encryption keys.
    #[serde(default)]
    pub cmek: Vec<CmekRule>,
    /// Checks, which yield findings and never write.
    #[serde(default, rename = "checks")]
    check_entries: Vec<At<CheckEntry>>,
    /// Resources to leave alone, with the reason.
    #[serde(default)]
    pub exemptions: Vec<Exemption>,
    /// Rules that tell somebody of new and resolved findings.
    #[serde(default)]
    pub notify: Vec<NotifyRule>,
    /// How fast Steward calls Google, and how much it may remove.
    #[serde(default)]
    pub limits: Limits,
    /// Dollars for a GiB and month, in place of the [list prices](reports.md#what-disks-cost), as in `{pd-ssd: 0.12}`.
    /// `TYPE/iops` and `TYPE/throughput` price one provisioned IOPS or MiB/s.
    #[serde(default)]
    #[schemars(with = "Option<std::collections::BTreeMap<String, f64>>", !default)]
    pub prices: prices::Prices,
    /// `checks`, with built-in sets spelt out.
    #[serde(skip)]
    pub checks: Vec<Check>,
    #[serde(skip)]
    pub unlisted: Unlisted,
    #[serde(skip)]
    index: Index,
    /// Of the file's bytes, as `sha256sum` prints it.
    #[serde(skip)]
    pub sha256: String,
    #[serde(skip)]
    bytes: usize,
}

fn yes() -> bool {
    true
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Report,
    Enforce,
}

/// An organization, folders and projects add up; exclusions are then taken away.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    /// The organization's number.
    #[schemars(with = "Option<TextOrNumber>")]
    pub organization: Option<Number>,
    /// Folder numbers. Each includes everything below it.
    #[serde(default)]
    #[schemars(with = "Option<Vec<TextOrNumber>>", !default)]
    pub folders: Vec<Number>,
    /// Project ids or numbers.
    #[serde(default)]
    #[schemars(with = "Option<Vec<TextOrNumber>>", !default)]
    pub projects: Vec<ProjectId>,
    /// Project ids or numbers to leave out. `*` and `?` are wildcards.
    #[serde(default)]
    pub exclude_projects: Vec<ProjectGlob>,
    /// Folder numbers to leave out, with everything below them.
    #[serde(default)]
    #[schemars(with = "Option<Vec<TextOrNumber>>", !default)]
    pub exclude_folders: Vec<Number>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exemption {
    /// CEL: the resources that are exempt. A VM's exemption covers its disks.
    pub when: Selector,
    /// The policies that leave them alone. Default: all.
    pub policies: Option<Vec<PolicyName>>,
    /// Why. Shown with every skip.
    pub reason: String,
    /// The last day (UTC) on which the exemption holds, as `2027-03-31`. Default: no end.
    pub until: Option<At<CalendarDay>>,
}

impl Exemption {
    pub fn has_expired(&self, now: jiff::Timestamp) -> bool {
        self.until.as_ref().is_some_and(|until| until.0 < now.to_zoned(jiff::tz::TimeZone::UTC).date())
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// API reads a minute, for each project and instance. Calls over the limit are delayed, never dropped.
    pub reads_per_minute: NonZeroU32,
    /// API writes a minute, for each project and instance. Calls over the limit are delayed, never dropped.
    pub writes_per_minute: NonZeroU32,
    /// The most removals in an hour, for the whole deployment; the one that would pass it sets a brake.
    pub max_deletes: usize,
    /// The most resources in an hour, for the whole deployment, on which a label's value is replaced or pruned; the one
    /// that would pass it sets a brake.
    #[schemars(with = "usize")]
    max_overwrites: Option<usize>,
}

const DEFAULT_MAX_OVERWRITES: usize = 200;

impl Limits {
    /// A field that is left blank counts as absent.
    pub fn max_overwrites(&self) -> usize {
        self.max_overwrites.unwrap_or(DEFAULT_MAX_OVERWRITES)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            reads_per_minute: const { NonZeroU32::new(1200).unwrap() },
            writes_per_minute: const { NonZeroU32::new(600).unwrap() },
            max_deletes: 100,
            max_overwrites: Some(DEFAULT_MAX_OVERWRITES),
        }
    }
}

impl Config {
    /// Parses and validates a policy file. `name` is for messages.
    pub fn parse(name: &str, text: &str) -> Result<Self, Problems> {
        let mut config: Self = parse_yaml(name, text, MAX_FILE_BYTES, Booleans::AlsoYesAndNo)?;
        let mut problems = validate::errors(&config);
        config.checks = checks::expand(std::mem::take(&mut config.check_entries), &mut problems);
        problems.extend(index::compile_patterns(&config).err());
        config.index = Index::of(&config);
        (config.sha256, config.bytes) = (format!("{:x}", Sha256::digest(text)), text.len());
        if problems.is_empty() { Ok(config) } else { Err(Problems::new(name, text, problems)) }
    }

    /// What loads, but is probably not what its author wants.
    pub fn warnings(&self, now: jiff::Timestamp) -> Vec<Problem> {
        validate::warnings(self, now)
    }

    /// What to tell somebody whose older VMs this file may leave alone, because it says nothing of unknown makers.
    pub fn note_on_unknown_makers(&self) -> Option<String> {
        let mut settings =
            self.labels.iter().map(|it| it.terraform).chain(self.snapshots.iter().map(|it| it.terraform));
        let is_settled = self.safe_to_write.iter().any(|selector| selector.uses("maker"));
        (!is_settled && settings.any(|mode| mode == Mode::Report)).then(|| {
            format!(
                "The boot disks of VMs that Steward did not see being made may be held, since Terraform may have made \
                 them. `steward plan` counts them. If it made none, add this to the policy file: {UNKNOWN_IS_SAFE}"
            )
        })
    }

    /// Whether a rule may write, as far as its rollout goes. A rule can be stricter than the file, never looser.
    pub fn enforces(&self, policy: PolicyName, rule: &str) -> bool {
        self.rollout(policy, rule).is_some()
    }

    /// Whether a rule may write to a project's resources or, with no project, to what projects share.
    pub fn enforces_in(&self, policy: PolicyName, rule: &str, project: Option<&ProjectId>) -> bool {
        self.rollout(policy, rule).is_some_and(|share| share.holds(project))
    }

    /// Absent if the file or the rule is in report mode.
    pub fn rollout(&self, policy: PolicyName, rule: &str) -> Option<Rollout> {
        self.index.writing_rules.get(&policy)?.get(rule).copied().filter(|_| self.mode == Mode::Enforce)
    }

    /// From now on `fields_read` also has what another file's selectors read.
    pub fn read_also_for(&mut self, other: &Self) {
        for (kind, fields) in &other.index.fields_read {
            self.index.fields_read.entry(*kind).or_default().extend(fields);
        }
    }

    pub fn rules(&self, policy: PolicyName) -> Rules<'_> {
        Rules { config: self, policy }
    }

    /// What selectors can read of a resource of this kind. They give the same results without the rest of it.
    pub fn fields_read(&self, kind: Kind) -> FieldsRead {
        self.index.fields_read.get(&kind).cloned().unwrap_or_default()
    }

    /// Whether a rule or an exemption depends on a project's labels or on the folders that it is in.
    pub fn reads_project(&self) -> bool {
        self.index.reads_project
    }

    /// The DNS zones that are the same for every project.
    pub fn shared_zones(&self) -> BTreeSet<&ZoneRef> {
        self.dns.iter().flat_map(DnsRule::shared_zones).collect()
    }

    /// The DNS zones that rules with `{project}` in their `zone` give to one project.
    pub fn own_zones(&self, project: &ProjectId) -> BTreeSet<ZoneRef> {
        let own = self.dns.iter().filter(|rule| rule.has_zone_per_project());
        own.filter_map(|rule| rule.zone.render(project)).collect()
    }

    /// The rules that name a zone for the VMs of a project.
    pub fn zone_rules(&self, zone: &ZoneRef, project: &ProjectId) -> impl Iterator<Item = &DnsRule> {
        let is_named = move |rule: &&DnsRule| {
            rule.reverse_zones.contains(zone) || rule.zone.render(project).is_some_and(|named| named == *zone)
        };
        self.dns.iter().filter(is_named)
    }

    /// Whether this names a key or a DNS zone that rules give to several projects.
    pub fn is_shared(&self, resource: &ResourceName) -> bool {
        match resource {
            ResourceName::Target(Target::Key(key)) => self.key_rule(key).is_none_or(|rule| !rule.key.is_per_project()),
            ResourceName::KeyPattern(_) => true,
            ResourceName::Zone(zone) => self.shared_zones().contains(zone),
            ResourceName::Target(_) | ResourceName::Schedule(_) | ResourceName::Other(_) => false,
        }
    }

    /// The first rule that names a key.
    pub fn key_rule(&self, key: &KeyName) -> Option<&CmekRule> {
        self.cmek.iter().find(|rule| rule.key.matches(key))
    }
}

/// What the rules of every policy have.
#[derive(Clone, Copy)]
pub struct RuleHead<'a> {
    pub name: &'a At<Name>,
    pub mode: Option<Mode>,
    rollout: Option<Rollout>,
}

/// The names and modes of one policy's rules.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    config: &'a Config,
    policy: PolicyName,
}

impl<'a> Rules<'a> {
    pub fn is_empty(self) -> bool {
        self.get(0).is_none()
    }

    pub fn iter(self) -> impl Iterator<Item = RuleHead<'a>> {
        (0..).map_while(move |position| self.get(position))
    }

    fn get(self, position: usize) -> Option<RuleHead<'a>> {
        let config = self.config;
        let head = |name, mode, rollout| RuleHead { name, mode, rollout };
        match self.policy {
            PolicyName::Labels => config.labels.get(position).map(|it| head(&it.name, it.mode, it.rollout)),
            PolicyName::Snapshots => config.snapshots.get(position).map(|it| head(&it.name, it.mode, it.rollout)),
            PolicyName::Dns => config.dns.get(position).map(|it| head(&it.name, it.mode, it.rollout)),
            PolicyName::Cmek => config.cmek.get(position).map(|it| head(&it.name, it.mode, it.rollout)),
            PolicyName::Checks => config.checks.get(position).map(|it| head(&it.name, Some(Mode::Report), None)),
        }
    }
}

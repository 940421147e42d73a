//! A rule that copies labels.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    config::{
        At, Kind, LabelGlob, Mode, Name, Problem, Rollout, Selector,
        scalars::{LabelKey, not_blank},
    },
    model::{DependentKind, Labels},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelRule {
    /// Names the rule in plans and logs.
    pub name: At<Name>,
    /// CEL over the VM or, where `from` lets the rule reach a resource that has no VM, over that resource. Default: all.
    #[serde(default, deserialize_with = "not_blank")]
    pub when: Option<Selector>,
    /// `report` keeps this rule from writing. Default: the file's mode.
    #[serde(default, deserialize_with = "not_blank")]
    pub mode: Option<Mode>,
    /// The share of projects in which the rule enforces, such as `10%`. It reports in the rest. Default: `100%`.
    #[serde(default, deserialize_with = "not_blank")]
    pub rollout: Option<Rollout>,
    /// The label keys to copy. `*` and `?` are wildcards.
    pub keys: At<Vec<LabelGlob>>,
    /// Where values come from, in order. A cluster's or a project's value fills a missing key and never overwrites.
    /// With either, a rule under `disks: all` also reaches detached disks, Kubernetes volumes and snapshots whose disk
    /// is gone.
    #[serde(default = "only_the_vm")]
    #[schemars(with = "Vec<LabelSource>", extend("default" = ["vm"]))]
    pub from: At<Vec<LabelSource>>,
    /// For a key, its other spellings at the source, as in `{cost-center: [cost_center]}`. The key itself wins.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, Vec<String>>>", !default)]
    pub aliases: BTreeMap<String, At<Vec<At<LabelKey>>>>,
    /// Report a resource that still lacks one of the keys, with the finding `label-missing`.
    #[serde(default)]
    pub required: bool,
    /// Which of the VM's disks get them. Default: `boot`.
    #[serde(default)]
    pub disks: WhichDisks,
    /// Also copy the selected labels to the disk's snapshots.
    #[serde(default)]
    pub snapshots: bool,
    /// Also label reserved addresses, each after the VM that uses it.
    #[serde(default)]
    pub addresses: bool,
    /// Also label images, each after the disk that it was made from.
    #[serde(default)]
    pub images: bool,
    /// What to do where the disk has another value. Default: `overwrite`.
    #[serde(default)]
    pub on_conflict: OnConflict,
    /// Drop from the boot disk a key that no source has, if `keys` names it without a wildcard.
    #[serde(default)]
    pub prune: bool,
    /// `enforce` also writes to what Terraform, Pulumi, Config Connector or Crossplane made. Default: `report`.
    #[serde(default)]
    pub terraform: Mode,
}

impl LabelRule {
    pub fn selects(&self, key: &str) -> bool {
        self.keys.iter().any(|glob| glob.matches(key))
    }

    pub fn is_for(&self, kind: Kind) -> bool {
        match kind {
            Kind::Disk => true,
            Kind::Dependent(DependentKind::Snapshot) => self.snapshots,
            Kind::Dependent(DependentKind::Image) => self.images,
            Kind::Dependent(DependentKind::Address) => self.addresses,
            Kind::Instance | Kind::InstanceGroup | Kind::NodePool | Kind::Cluster | Kind::Key => false,
        }
    }

    /// Whether it has values for a resource that has no VM.
    pub fn has_fallback(&self) -> bool {
        self.from.iter().any(|&source| source != LabelSource::Vm)
    }

    /// The keys and values that a source's labels give. Of two values for a key, the first counts.
    pub fn values_in<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = (&'a str, &'a str)> {
        let own = labels.iter().filter(|(key, _)| self.selects(key));
        let respelt = (self.aliases.iter())
            .filter_map(|(key, aliases)| Some((key, aliases.iter().find_map(|alias| labels.get(&alias.0))?)));
        own.chain(respelt).map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub(in crate::config) fn errors(&self) -> Vec<Problem> {
        let mut problems = self.alias_errors();
        if self.keys.is_empty() {
            problems.push(Problem::error(&self.keys, "no key is listed; name some, or write `[\"*\"]` for all"));
        }
        let sources = BTreeSet::from_iter(self.from.iter());
        if sources.is_empty() {
            problems.push(Problem::error(&self.from, "no source is listed; name `vm`, `cluster` or `project`"));
        } else if sources.len() < self.from.len() {
            problems.push(Problem::error(&self.from, "a source is listed twice; remove the repeat"));
        } else if self.prune && !sources.contains(&LabelSource::Vm) {
            problems.push(Problem::error(&self.from, "`prune` follows the VM; add `vm` here, or take `prune` out"));
        }
        problems
    }

    fn alias_errors(&self) -> Vec<Problem> {
        let (mut problems, mut meanings) = (Vec::new(), BTreeMap::new());
        for (key, aliases) in &self.aliases {
            if let Err(why) = key.parse::<LabelKey>() {
                problems.push(Problem::error(aliases, why));
            } else if !self.selects(key) {
                problems.push(Problem::error(aliases, format!("the rule does not copy `{key}`; add it to `keys`")));
            }
            for alias in aliases.iter() {
                if alias.0 == *key {
                    problems.push(Problem::error(alias, "a key is no alias of itself; remove this"));
                } else if let Some(other) = meanings.insert(&alias.0, key).filter(|other| *other != key) {
                    let message = format!("`{}` cannot stand for both `{other}` and `{key}`; keep one", alias.0);
                    problems.push(Problem::error(alias, message));
                }
            }
        }
        problems
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LabelSource {
    Vm,
    Cluster,
    Project,
}

fn only_the_vm() -> At<Vec<LabelSource>> {
    At::nowhere(vec![LabelSource::Vm])
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WhichDisks {
    #[default]
    Boot,
    All,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnConflict {
    #[default]
    Overwrite,
    Keep,
}

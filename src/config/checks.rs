//! Checks: users' own, and the built-in set, which is written the same way.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    diagnostics::did_you_mean,
    scalars::not_blank,
    {At, Kind, Name, Problem, Selector, selector::CheckKind},
};

/// Either `use`, with `disable` and `enable`, or a check of your own.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CheckEntry {
    /// A built-in set.
    #[serde(rename = "use")]
    set: Option<BuiltIn>,
    /// Checks of the set to switch off, by name.
    #[serde(default)]
    disable: Vec<At<Name>>,
    /// Optional checks of the set to switch on, by name.
    #[serde(default)]
    enable: Vec<At<Name>>,
    /// Names your check in findings.
    name: Option<At<Name>>,
    /// The kind of resource that it looks at.
    kind: Option<CheckKind>,
    /// CEL: the resources that it applies to. Default: all of that kind.
    #[serde(default, deserialize_with = "not_blank")]
    when: Option<Selector>,
    /// CEL: what must be true.
    assert: Option<Selector>,
    /// The finding's message when `assert` is false. It takes the same placeholders as `remedy`.
    message: Option<String>,
    /// How to fix it. `{name}`, `{project}`, `{zone}`, `{region}`, `{location}`, `{cluster}`, `{labels.KEY}` and
    /// `{flags}` (gcloud's flags for where the resource is) are filled in.
    remedy: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum BuiltIn {
    Baseline,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub name: At<Name>,
    pub kind: Kind,
    pub when: Option<Selector>,
    pub assert: Selector,
    pub message: String,
    pub remedy: String,
    /// Off unless it is listed under `enable`.
    #[serde(default)]
    pub optional: bool,
    /// What a VM should have, in words that fit into the remedy of the group or service that made it.
    pub setting: Option<String>,
    /// Remedies for the VMs of an owner that can change the setting in place, by the owner's name.
    #[serde(default)]
    pub by_owner: BTreeMap<String, String>,
    /// The first that applies takes the place of the check's own words.
    #[serde(default)]
    pub variants: Vec<Variant>,
    /// A user's remedy is printed whoever owns the resource.
    #[serde(skip)]
    pub is_users: bool,
}

/// A way of failing a built-in check that needs other words.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub when: Selector,
    pub message: Option<String>,
    pub remedy: String,
    pub setting: Option<String>,
}

/// The built-in set, with its optional checks.
pub fn baseline() -> Vec<Check> {
    serde_saphyr::from_str(include_str!("baseline.yaml")).expect("the built-in checks are tested")
}

pub(super) fn expand(entries: Vec<At<CheckEntry>>, problems: &mut Vec<Problem>) -> Vec<Check> {
    let mut checks: Vec<Check> = Vec::new();
    let mut names = BTreeSet::new();
    let mut built_in = None;
    for entry in entries {
        let misfit = Problem::error(&entry, "a check is either `use: baseline`, or has `name`, `kind` and `assert`");
        let (place, known) = (entry.place, checks.len());
        match entry.into_inner() {
            CheckEntry {
                set: Some(BuiltIn::Baseline),
                disable,
                enable,
                name: None,
                kind: None,
                when: None,
                assert: None,
                message: None,
                remedy: None,
            } => {
                let set = built_in.get_or_insert_with(Baseline::load);
                checks.extend(set.take(&disable, &enable, place, problems));
            }
            CheckEntry {
                set: None,
                disable,
                enable,
                name: Some(name),
                kind: Some(kind),
                when,
                assert: Some(assert),
                message,
                remedy,
            } if disable.is_empty() && enable.is_empty() => {
                let message = message.unwrap_or_else(|| format!("fails the check {name}"));
                let remedy = remedy.unwrap_or_else(|| format!("Change it to pass `{name}`, or add an exemption."));
                checks.push(Check {
                    name,
                    kind: kind.into(),
                    when,
                    assert,
                    message,
                    remedy,
                    optional: false,
                    setting: None,
                    by_owner: BTreeMap::new(),
                    variants: Vec::new(),
                    is_users: true,
                });
            }
            _ => problems.push(misfit),
        }
        let repeats: Vec<_> = checks[known..].iter().filter(|check| !names.insert(check.name.to_string())).collect();
        problems.extend(repeats.first().map(|check| repeated(&check.name)));
    }
    checks
}

fn repeated(name: &At<Name>) -> Problem {
    Problem::error(name, format!("two checks are named `{name}`; rename one"))
}

/// The built-in set, parsed once however many entries use it.
struct Baseline(Vec<Slot>);

struct Slot {
    name: Name,
    optional: bool,
    /// Absent once an entry has taken it.
    check: Option<Check>,
}

impl Baseline {
    fn load() -> Self {
        let slot = |check: Check| Slot { name: check.name.clone(), optional: check.optional, check: Some(check) };
        Self(baseline().into_iter().map(slot).collect())
    }

    /// The checks that the entry at `place` switches on.
    fn take(
        &mut self,
        disable: &[At<Name>],
        enable: &[At<Name>],
        place: Option<(u64, u64)>,
        problems: &mut Vec<Problem>,
    ) -> Vec<Check> {
        let names: Vec<_> = self.0.iter().map(|slot| slot.name.as_str()).collect();
        for name in disable.iter().chain(enable).filter(|name| !names.contains(&name.as_str())) {
            let hint = did_you_mean(name.as_str(), &names);
            problems.push(Problem::error(name, format!("the baseline has no check `{name}`{hint}")));
        }
        let listed = |list: &[At<Name>], slot: &Slot| list.iter().any(|name| **name == slot.name);
        let is_on = |slot: &Slot| !listed(disable, slot) && (!slot.optional || listed(enable, slot));
        let placed = |slot: &Slot| At::new(slot.name.clone(), place);
        if let Some(taken) = self.0.iter().find(|slot| is_on(slot) && slot.check.is_none()) {
            problems.push(repeated(&placed(taken)));
        }
        let on = self.0.iter_mut().filter(|slot| is_on(slot));
        on.filter_map(|slot| Some(Check { name: placed(slot), ..slot.check.take()? })).collect()
    }
}

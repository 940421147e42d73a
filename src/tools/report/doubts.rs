//! What the results can and cannot say of a disk's key version and of its need for a schedule. `None` is unknown.

use std::collections::HashSet;

use super::{survey::Survey, swept::Swept};
use crate::{
    config::Config,
    model::{ActionKind, FindingCode, KeyName, PolicyName},
    store::results::{DiskFacts, RowKind, Verdict},
};

pub struct Doubts<'a> {
    config: &'a Config,
    /// A version on which one disk was found to be behind is outdated for all of them.
    outdated_versions: HashSet<(&'a str, Option<u64>)>,
    /// The resources whose key could not be read.
    key_unread: HashSet<&'a str>,
    /// Those on which a selector of the snapshots policy failed.
    selection_unknown: HashSet<&'a str>,
}

impl<'a> Doubts<'a> {
    pub fn of(config: &'a Config, survey: &'a Survey) -> Self {
        let behind_codes = [ActionKind::Rewrap.to_string(), FindingCode::OldKeyVersion.to_string()];
        let selector_failed = FindingCode::SelectorFailed.to_string();
        let [mut behind, mut key_unread, mut selection_unknown] = [(); 3].map(|()| HashSet::<&str>::new());
        for problem in survey.results.iter().flat_map(|result| &result.problems) {
            if behind_codes.iter().any(|code| **code == *problem.fault.code) {
                behind.insert(&problem.resource);
            } else if problem.fault.policy == PolicyName::Cmek.as_str() && problem.kind == RowKind::Unknown {
                key_unread.insert(&problem.resource);
            } else if problem.fault.policy == PolicyName::Snapshots.as_str() && *problem.fault.code == *selector_failed
            {
                selection_unknown.insert(&problem.resource);
            }
        }
        let disks = survey.results.iter().flat_map(|result| &result.disks);
        let behind = disks.filter(|disk| behind.contains(disk.resource.as_str()));
        let outdated_versions = behind.map(|disk| (disk.key.as_str(), disk.key_version)).collect();
        Self { config, outdated_versions, key_unread, selection_unknown }
    }

    /// `was_judged` says that the file's present rules got to the disk.
    pub fn is_key_outdated(&self, result: &Swept, disk: &DiskFacts, was_judged: bool) -> Option<bool> {
        let Ok(key) = disk.key.parse::<KeyName>() else { return Some(false) };
        if result.is_outdated || disk.key_version.is_none() {
            return None;
        }
        if self.outdated_versions.contains(&(disk.key.as_str(), disk.key_version)) {
            return Some(true);
        }
        // A key that a rule names is read for every disk on it, even one that is exempt or not selected.
        let is_named = self.config.key_rule(&key).is_some();
        let was_compared = was_judged && is_named && !self.key_unread.contains(disk.resource.as_str());
        let is_compliant = result.verdict(&disk.resource, PolicyName::Cmek) == Some(Verdict::Compliant);
        (is_compliant || was_compared).then_some(false)
    }

    /// Whether a rule selects the disk, and it has neither a schedule nor a plan in its place.
    pub fn is_unscheduled(&self, result: &Swept, disk: &DiskFacts, was_judged: bool) -> Option<bool> {
        if self.config.snapshots.is_empty() {
            return Some(false);
        }
        let has_plan = disk.backup.as_ref().is_some_and(|backup| backup.plan.is_some());
        match result.verdict(&disk.resource, PolicyName::Snapshots) {
            _ if result.is_outdated => None,
            Some(Verdict::Compliant | Verdict::LeftAlone) => Some(false),
            _ if disk.schedules_unknown => None,
            _ if !disk.schedules.is_empty() => Some(false),
            Some(Verdict::Drift) => Some(true),
            Some(Verdict::Finding) if !self.selection_unknown.contains(disk.resource.as_str()) => Some(!has_plan),
            Some(Verdict::Finding | Verdict::Unknown) => None,
            None => was_judged.then_some(false),
        }
    }
}

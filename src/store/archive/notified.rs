//! The open findings that each notify rule has been told of, for one project.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Archive;
use crate::{
    model::Severity,
    store::{backend::Unreachable, results::Row},
};

/// What makes two findings the same one. Their messages may differ from day to day.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FindingKey {
    pub code: String,
    pub policy: String,
    pub rule: String,
    pub resource: String,
}

impl FindingKey {
    /// The same finding about the resource's group, if it has one.
    pub fn about(&self, group: Option<&str>) -> Self {
        Self { resource: group.unwrap_or(&self.resource).into(), ..self.clone() }
    }

    pub fn severity(&self) -> Severity {
        Severity::of_code(&self.code)
    }
}

impl From<&Row> for FindingKey {
    fn from(Row { code, policy, rule, resource, .. }: &Row) -> Self {
        let policy = policy.map(|policy| policy.as_str().into()).unwrap_or_default();
        Self { code: code.clone(), policy, rule: rule.clone(), resource: resource.clone() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Notified {
    /// When the sweep began that last changed this.
    pub as_of: Timestamp,
    pub rules: BTreeMap<String, NotifiedRule>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NotifiedRule {
    /// How often this has changed: by a digest, or because resources came and went with nothing to say.
    pub digests: u64,
    /// A member of a group has its own entry, which is all that dd177c0 understands.
    pub open: BTreeSet<FindingKey>,
    /// The group of each member in `open`, since a sweep no longer says that of one that is gone. dd177c0 drops it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub groups: BTreeMap<String, String>,
}

impl Archive {
    /// `subject` is a project's id, or another name that no project can have.
    pub async fn notified(&self, subject: &str) -> Result<Notified, Unreachable> {
        self.present(&folder(subject)).await
    }

    /// Changes only the rules in `told`, since others may be notified meanwhile, and forgets those not in `in_file`.
    pub async fn remember(&self, subject: &str, told: &Notified, in_file: &[&str]) -> Result<(), Unreachable> {
        let merge = |present: &Notified| {
            let mut rules = present.rules.clone();
            rules.retain(|name, _| in_file.contains(&name.as_str()));
            let is_ahead = |(name, rule): &(&String, &NotifiedRule)| {
                present.rules.get(*name).is_none_or(|stored| stored.digests < rule.digests)
            };
            rules.extend(told.rules.iter().filter(is_ahead).map(|(name, rule)| (name.clone(), rule.clone())));
            (rules != present.rules).then(|| Notified { as_of: told.as_of.max(present.as_of), rules })
        };
        self.change(&folder(subject), merge).await.map(drop)
    }
}

fn folder(subject: &str) -> String {
    format!("told/{subject}")
}

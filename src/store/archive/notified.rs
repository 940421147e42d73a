//! The open findings that each notify rule has been told of, for one project.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Archive;
use crate::store::{
    backend::{Found, Unreachable, documents::ENDING},
    results::Row,
};

/// What makes two findings the same one. Their messages may differ from day to day.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FindingKey {
    pub code: String,
    pub policy: String,
    pub rule: String,
    pub resource: String,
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
    /// How many digests have been delivered.
    pub digests: u64,
    pub open: BTreeSet<FindingKey>,
}

impl Archive {
    /// `subject` is a project's id, or another name that no project can have.
    pub async fn notified(&self, subject: &str) -> Result<Notified, Unreachable> {
        for name in self.documents.list(&folder(subject)).await?.iter().rev() {
            if let Found::Sound(told) = self.documents.read(name).await? {
                return Ok(told);
            }
        }
        Ok(Notified::default())
    }

    /// The object before this one stays, for a reader that has just listed it.
    pub async fn remember(&self, subject: &str, told: &Notified) -> Result<(), Unreachable> {
        let older = self.documents.list(&folder(subject)).await?;
        let number = |name: &String| name.rsplit('/').next()?.strip_suffix(ENDING)?.parse::<u64>().ok();
        let next = older.iter().filter_map(number).max().unwrap_or(0).saturating_add(1);
        self.documents.create(&format!("{}/{next:020}{ENDING}", folder(subject)), told).await?;
        self.documents.delete(older.iter().rev().skip(1)).await;
        Ok(())
    }
}

fn folder(subject: &str) -> String {
    format!("told/{subject}")
}

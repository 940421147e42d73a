//! A plan made fit for review: compared with the plan of another policy file, and counted.

mod compare;
mod risks;
mod summary;

pub use compare::{abandoned, share_one_reading};
pub use risks::{Risk, RiskKind, Sides, risks};
use serde::Serialize;
pub use summary::{ChangeGroup, Effect, FindingGroup, Summary};

use crate::{
    engine::{Outcome, Record, Totals},
    model::{Finding, display_as_in_json},
    policy::Abandoned,
};

/// A plan's changes and findings or, against an old file, those that differ.
#[derive(Serialize)]
pub struct Review {
    pub changes: Vec<Entry<Record>>,
    pub findings: Vec<Entry<Finding>>,
    #[serde(flatten)]
    pub whole: Whole,
}

/// What is said of the plan as a whole.
pub struct Whole {
    /// Without its changes and findings. Against an old file, it has the failures of both plans.
    pub outcome: Outcome,
    /// Present against an old file.
    pub old_totals: Option<Totals>,
    /// The DNS records that the old file looks after, and the new one does not.
    pub abandoned: Vec<Abandoned>,
    /// The other ways in which the new file can do harm.
    pub risks: Vec<Risk>,
}

#[derive(Clone, Serialize)]
pub struct Entry<T> {
    /// Present against an old file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
    /// As the new file has it, or as the old one did if it is gone.
    #[serde(flatten)]
    pub item: T,
    /// As the old file has it, if it is different.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<T>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Difference {
    New,
    Different,
    Gone,
}

display_as_in_json!(Difference);

impl Review {
    pub fn of(mut outcome: Outcome) -> Self {
        fn entries<T>(items: &mut Vec<T>) -> Vec<Entry<T>> {
            items.drain(..).map(|item| Entry { difference: None, item, was: None }).collect()
        }
        let (changes, findings) = (entries(&mut outcome.changes), entries(&mut outcome.findings));
        Self { changes, findings, whole: Whole { outcome, old_totals: None, abandoned: Vec::new(), risks: Vec::new() } }
    }

    /// What `--check` asks: whether anything would change or, against an old file, whether anything differs.
    pub fn has_news(&self) -> bool {
        let findings_differ = self.whole.old_totals.is_some() && !self.findings.is_empty();
        !self.changes.is_empty() || findings_differ || !self.whole.abandoned.is_empty() || !self.whole.risks.is_empty()
    }
}

/// The fields of a plan's JSON, without its three long lists.
impl Serialize for Whole {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut json = serde_json::json!(self.outcome);
        if let Some(fields) = json.as_object_mut() {
            fields.retain(|name, _| !["changes", "findings", "skips"].contains(&name.as_str()));
            if let Some(totals) = &self.old_totals {
                fields.insert("old_totals".into(), serde_json::json!(totals));
                fields.insert("abandoned".into(), serde_json::json!(self.abandoned));
                fields.insert("risks".into(), serde_json::json!(self.risks));
            }
        }
        json.serialize(serializer)
    }
}

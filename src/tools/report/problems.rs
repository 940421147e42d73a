//! One thing that is wrong or unknown, as a report holds it.

use std::{collections::HashSet, sync::Arc};

use serde::Serialize;

use crate::{
    engine::word,
    model::{PolicyName, Severity},
    store::results::{Row, RowKind},
};

/// One copy of each text. Most recur in thousands of problems.
#[derive(Default)]
pub struct Texts(HashSet<Arc<str>>);

impl Texts {
    pub fn share(&mut self, text: &str) -> Arc<str> {
        if let Some(known) = self.0.get(text) {
            return known.clone();
        }
        let new = Arc::<str>::from(text);
        self.0.insert(new.clone());
        new
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub severity: Severity,
    pub kind: RowKind,
    pub project: Arc<str>,
    pub resource: Arc<str>,
    pub policy: &'static str,
    pub rule: Arc<str>,
    pub code: Arc<str>,
    pub message: Arc<str>,
    pub remedy: Arc<str>,
    /// The managed group or node pool that the resource is a member of, or nothing.
    pub group: Arc<str>,
}

impl Problem {
    pub const COLUMNS: [&str; 10] =
        ["kind", "project", "resource", "policy", "rule", "code", "message", "remedy", "severity", "group"];

    pub fn new(row: &Row, group: &str, texts: &mut Texts) -> Arc<Self> {
        // A person must supply the label that a rule lacks, and its case is counted so.
        let is_for_a_person = row.code == Row::LACKS_LABELS && !row.rule.is_empty();
        Arc::new(Self {
            severity: row.severity(),
            kind: if is_for_a_person { RowKind::Finding } else { row.kind },
            project: texts.share(row.project()),
            resource: texts.share(&row.resource),
            policy: row.policy.map_or("", PolicyName::as_str),
            rule: texts.share(&row.rule),
            code: texts.share(&row.code),
            message: texts.share(&row.message),
            remedy: texts.share(&row.remedy),
            group: texts.share(group),
        })
    }

    pub fn is_about_its_project(&self) -> bool {
        self.resource.strip_prefix("projects/") == Some(&*self.project)
    }

    pub fn cells(&self) -> Vec<String> {
        let rest: [&str; 7] =
            [&self.project, &self.resource, self.policy, &self.rule, &self.code, &self.message, &self.remedy];
        std::iter::once(word(self.kind))
            .chain(rest.map(String::from))
            .chain([self.severity.to_string(), self.group.to_string()])
            .collect()
    }
}

//! One thing that is wrong or unknown, as a report holds it. There can be a million, and most differ only in a name.

use std::{collections::HashSet, sync::Arc};

use serde::{Serialize, Serializer};

use crate::{
    engine::word,
    model::{PolicyName, Severity},
    store::results::{Row, RowKind, project_in},
};

/// These stand for the resource's project and name in a fault's words. A row's texts have no control characters.
const PROJECT: &str = "\u{1}";
const NAME: &str = "\u{2}";

/// One copy of each text and each fault.
#[derive(Default)]
pub struct Pool {
    texts: HashSet<Arc<str>>,
    faults: HashSet<Arc<Fault>>,
}

impl Pool {
    pub fn text(&mut self, text: &str) -> Arc<str> {
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        let new = Arc::<str>::from(text);
        self.texts.insert(new.clone());
        new
    }

    fn fault(&mut self, fault: Fault) -> Arc<Fault> {
        if let Some(known) = self.faults.get(&fault) {
            return known.clone();
        }
        let new = Arc::new(fault);
        self.faults.insert(new.clone());
        new
    }
}

/// What is wrong, apart from where.
#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fault {
    pub policy: &'static str,
    rule: Arc<str>,
    pub code: Arc<str>,
    message: Arc<str>,
    remedy: Arc<str>,
    /// The managed group or node pool that the resource is a member of, or nothing.
    group: Arc<str>,
}

#[derive(Clone, PartialEq)]
pub struct Problem {
    severity: Severity,
    pub kind: RowKind,
    pub resource: Arc<str>,
    pub fault: Arc<Fault>,
}

impl Problem {
    pub const COLUMNS: [&str; 10] =
        ["kind", "project", "resource", "policy", "rule", "code", "message", "remedy", "severity", "group"];

    pub fn new(row: &Row, group: &str, pool: &mut Pool) -> Self {
        let without_names = |text: &str| text.replace(row.project(), PROJECT).replace(name_in(&row.resource), NAME);
        let fault = Fault {
            policy: row.policy.map_or("", PolicyName::as_str),
            rule: pool.text(&row.rule),
            code: pool.text(&row.code),
            message: pool.text(&without_names(&row.message)),
            remedy: pool.text(&without_names(&row.remedy)),
            group: pool.text(group),
        };
        // A person must supply the label that a rule lacks, and its case is counted so.
        let is_for_a_person = row.code == Row::LACKS_LABELS && !row.rule.is_empty();
        Self {
            severity: row.severity(),
            kind: if is_for_a_person { RowKind::Finding } else { row.kind },
            resource: pool.text(&row.resource),
            fault: pool.fault(fault),
        }
    }

    pub fn project(&self) -> &str {
        project_in(&self.resource)
    }

    pub fn message(&self) -> String {
        self.with_names(&self.fault.message)
    }

    fn with_names(&self, text: &str) -> String {
        text.replace(NAME, name_in(&self.resource)).replace(PROJECT, self.project())
    }

    pub fn is_about_its_project(&self) -> bool {
        self.resource.strip_prefix("projects/") == Some(self.project())
    }

    /// Its place in the table, where the worst come first.
    pub fn rank(&self) -> (Severity, RowKind, &str, &str, &Fault) {
        (self.severity, self.kind, self.project(), &self.resource, &self.fault)
    }

    pub fn cells(&self) -> Vec<String> {
        let Fault { policy, rule, code, remedy, group, .. } = &*self.fault;
        vec![
            word(self.kind),
            self.project().into(),
            self.resource.to_string(),
            policy.to_string(),
            rule.to_string(),
            code.to_string(),
            self.message(),
            self.with_names(remedy),
            self.severity.to_string(),
            group.to_string(),
        ]
    }
}

impl Serialize for Problem {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Self::COLUMNS.into_iter().zip(self.cells()))
    }
}

fn name_in(resource: &str) -> &str {
    resource.rsplit_once('/').map_or(resource, |(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(resource: &str, message: &str, pool: &mut Pool) -> Problem {
        Problem::new(&Row::new(RowKind::Finding, resource, "code", message, message), "", pool)
    }

    #[test]
    fn a_problem_keeps_its_words_whatever_its_names_are() {
        let message = "label a-b in a, or b \u{1}\u{2}";
        for resource in ["projects/a/disks/a-b", "projects/a-b/disks/a", "projects/a", "folders/1", ""] {
            let cells = problem(resource, message, &mut Pool::default()).cells();
            let said = Row::new(RowKind::Finding, resource, "code", message, message).message;
            assert_eq!([&cells[6], &cells[7]], [&said, &said], "{resource}");
        }
    }

    #[test]
    fn problems_that_differ_only_in_their_names_share_a_fault() {
        let mut pool = Pool::default();
        let one = problem("projects/shop/disks/web", "snapshot web in shop", &mut pool);
        let other = problem("projects/lab/disks/db", "snapshot db in lab", &mut pool);
        assert!(Arc::ptr_eq(&one.fault, &other.fault));
    }
}

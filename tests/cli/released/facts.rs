//! An interface as lines of text, each a fact such as `plan .changes[].action string set-labels`, and their comparison.

use std::{collections::BTreeSet, fmt};

use serde_json::{Value, json};

/// Fields whose values scripts branch on. Where such a value is one word, it is pinned; prose never is.
const KEYWORD_FIELDS: [&str; 19] = [
    "action", "area", "code", "command", "complete", "coverage", "dry_run", "kind", "mode", "on", "outcome", "passed",
    "policy", "reason", "route", "severity", "status", "valid", "what",
];

#[derive(Default)]
pub struct Facts(BTreeSet<String>);

impl Facts {
    pub fn add(&mut self, fact: String) {
        self.0.insert(fact);
    }

    /// Adds the path and type of every field. Of a null or an empty list only the path is known.
    pub fn add_json(&mut self, source: &str, value: &Value) {
        self.add_value(&format!("{source} "), value);
    }

    fn add_value(&mut self, path: &str, value: &Value) {
        let is_keyword_field = path.rsplit_once('.').is_some_and(|(_, field)| KEYWORD_FIELDS.contains(&field));
        let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                fields.iter().for_each(|(name, value)| self.add_value(&format!("{path}.{name}"), value));
            }
            Value::Array(items) if items.is_empty() => self.add(format!("{path}[]")),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(&format!("{path}[]"), item)),
            Value::Null | Value::Object(_) => self.add(path.into()),
            Value::String(text) if is_keyword_field && is_word(text) => self.add(format!("{path} string {text}")),
            Value::String(_) => self.add(format!("{path} string")),
            Value::Bool(truth) if is_keyword_field => self.add(format!("{path} boolean {truth}")),
            Value::Bool(_) => self.add(format!("{path} boolean")),
            Value::Number(_) => self.add(format!("{path} number")),
        }
    }

    /// The lines of `recorded` that neither equal a fact nor are made more exact by one.
    pub fn lacks(&self, recorded: &str) -> Vec<String> {
        let holds = |line: &str| self.0.contains(line) || self.is_refined(line);
        recorded.lines().filter(|line| !holds(line)).map(String::from).collect()
    }

    fn is_refined(&self, line: &str) -> bool {
        self.0.iter().any(|fact| refines(fact, line))
    }
}

/// Where one part of a fact ends and the next begins.
pub const BOUNDARIES: [char; 3] = [' ', '.', '['];

pub fn refines(fact: &str, start: &str) -> bool {
    fact.strip_prefix(start).is_some_and(|rest| rest.starts_with(BOUNDARIES))
}

/// Leaves out each fact that a more exact one implies.
impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().filter(|fact| !self.is_refined(fact)).try_for_each(|fact| writeln!(f, "{fact}"))
    }
}

fn lost_between(released: &Value, today: &Value) -> Vec<String> {
    let [released, today] = [released, today].map(|value| {
        let mut facts = Facts::default();
        facts.add_json("plan", value);
        facts
    });
    today.lacks(&released.to_string())
}

#[test]
fn added_fields_and_values_and_reworded_messages_pass() {
    let released = json!({"findings": [{"code": "old", "message": "It is old.", "rule": null}], "later": []});
    let today = json!({
        "findings": [{"code": "new"}, {"code": "old", "message": "Too old.", "rule": "cost", "link": "x"}],
        "later": ["projects/shop"],
        "version": 2,
    });
    assert_eq!(lost_between(&released, &today), [""; 0]);
}

#[test]
fn a_field_that_is_removed_renamed_retyped_or_given_another_keyword_fails() {
    let released = json!({"changes": [{"status": "held", "count": 1}]});
    let (count, status) = ("plan .changes[].count number", "plan .changes[].status string held");
    for (change, lost) in [
        (json!({"status": "held"}), count),
        (json!({"status": "held", "counts": 1}), count),
        (json!({"status": "held", "count": "1"}), count),
        (json!({"status": "held-back", "count": 1}), status),
    ] {
        assert_eq!(lost_between(&released, &json!({"changes": [change]})), [lost]);
    }
}

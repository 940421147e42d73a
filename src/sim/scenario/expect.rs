//! What a scenario expects, and how that differs from what happened.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::{
    engine::{Outcome, Record, Status},
    model::{ActionKind, Finding, Hold, PolicyName, text::plain},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expected {
    changes: Vec<Change>,
    findings: Vec<Found>,
    failures: Vec<Failed>,
    skips: Vec<Skipped>,
    /// Checked only if it is given.
    notifications: Option<Vec<Notified>>,
}

/// Declares a pattern: a mapping whose fields, where given, must fit those of the outcome's JSON.
macro_rules! pattern {
    ($name:ident { $($required:ident),+; $($field:ident: $type:ty),* }) => {
        #[derive(Deserialize, Serialize)]
        #[serde(deny_unknown_fields)]
        struct $name {
            $($required: String,)+
            $(#[serde(skip_serializing_if = "Option::is_none")] $field: Option<$type>,)*
        }
    };
}

pattern!(Change { action, resource; policy: PolicyName, rule: String, status: String, before: Value, after: Value, count: usize });
pattern!(Found { code, resource; policy: PolicyName, rule: String, message: String, count: usize });
pattern!(Notified { rule; project: String, new: usize, resolved: usize, count: usize });
pattern!(Failed { kind; call: String });
pattern!(Skipped { reason, resource; policy: PolicyName, rule: String, message: String });

/// A pattern as JSON, and how many things must fit it.
struct Pattern {
    fields: Value,
    count: usize,
}

impl Pattern {
    fn new(pattern: &impl Serialize) -> Self {
        let mut fields = json!(pattern);
        let count = fields.as_object_mut().and_then(|it| it.remove("count")?.as_u64()).unwrap_or(1);
        Self { fields, count: count as usize }
    }

    fn fits(&self, actual: &Value) -> bool {
        // With no status, a change fits whatever the mode. One that failed or that the guard stopped does not.
        let is_ordinary = actual["why"].is_null()
            || [Hold::ReportMode, Hold::Rollout].iter().any(|hold| actual["hold"] == json!(hold));
        let field_fits = |(name, wanted): (&String, &Value)| match (name.as_str(), wanted.as_str()) {
            ("resource", Some(tail)) => fits(wanted, &actual[name]) || fits(&json!(format!("*/{tail}")), &actual[name]),
            ("message" | "call", Some(part)) => fits(&json!(format!("*{part}*")), &actual[name]),
            _ => fits(wanted, &actual[name]),
        };
        (is_ordinary || self.fields.get("status").is_some())
            && self.fields.as_object().into_iter().flatten().all(field_fits)
    }
}

/// Mappings and lists need only hold what is named. Single values are compared as text, so `2024` needs no quotes.
fn fits(wanted: &Value, actual: &Value) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    match (wanted, actual) {
        (Value::Object(fields), Value::Object(_)) => fields.iter().all(|(name, value)| fits(value, &actual[name])),
        (Value::Array(wanted), Value::Array(items)) if wanted.is_empty() => items.is_empty(),
        (Value::Array(wanted), Value::Array(items)) => {
            wanted.iter().all(|one| items.iter().any(|item| fits(one, item)))
        }
        (Value::Null, _) | (_, Value::Null) => wanted == actual,
        (Value::Object(_) | Value::Array(_), _) | (_, Value::Object(_) | Value::Array(_)) => false,
        _ => WildMatch::new(&text(wanted)).matches(&text(actual)),
    }
}

#[derive(Serialize)]
pub struct Difference {
    /// Expected and absent; otherwise present and not expected.
    pub missing: bool,
    what: &'static str,
    /// In the form that a scenario takes, so that it can be pasted into one.
    item: String,
}

impl Difference {
    fn new(missing: bool, what: &'static str, fields: &Value) -> Self {
        let names: &[&str] = match what {
            "change" => &["action", "resource", "policy", "rule", "status", "before", "after", "count"],
            "notification" => &["rule", "project", "new", "resolved", "count"],
            "finding" => &["code", "resource", "policy", "rule", "message", "count"],
            _ => &["kind", "call", "reason", "resource", "policy", "rule", "message"],
        };
        let field = |name: &str| match &fields[name] {
            Value::Null => None,
            Value::String(text) if text.chars().all(|c| c.is_ascii_alphanumeric() || "/-".contains(c)) => {
                Some(format!("{name}: {text}"))
            }
            value => Some(format!("{name}: {value}")),
        };
        let named: Vec<_> = names.iter().filter_map(|name| field(name)).collect();
        let comment = fields["why"].as_str().map(|why| format!("  # {why}")).unwrap_or_default();
        Self { missing, what, item: plain(&format!("{{{}}}{comment}", named.join(", "))) }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, word) = if self.missing { ('-', "missing") } else { ('+', "unexpected") };
        write!(f, "{sign} {word} {}: {}", self.what, self.item)
    }
}

/// What earlier steps reported and did not fix. The closing plan may repeat it.
#[derive(Default)]
pub struct Known {
    changes: Vec<Record>,
    findings: std::collections::BTreeSet<Finding>,
    failures: Vec<crate::model::Failure>,
}

impl Known {
    pub fn add(&mut self, outcome: Outcome) {
        self.changes.extend(outcome.changes.into_iter().filter(|change| change.status != Status::Applied));
        self.findings.extend(outcome.findings);
        self.failures.extend(outcome.failures);
    }
}

impl Expected {
    /// Changes and findings must pair off one to one. Every failure must be named. Skips that are not named are free.
    pub fn compare(&self, outcome: &Outcome, known: &Known) -> Vec<Difference> {
        // A key's next rotation is counted from the present, so two plans for it never read the same.
        let is_repeat = |new: &Record| {
            let same = |old: &Record| (&old.resource, old.action, &old.rule) == (&new.resource, new.action, &new.rule);
            known
                .changes
                .iter()
                .any(|old| same(old) && (old.after == new.after || new.action == ActionKind::SetRotation))
        };
        let changes = outcome.changes.iter().map(|change| (json!(change), is_repeat(change)));
        let findings = outcome.findings.iter().map(|it| (json!(it), known.findings.contains(it)));
        let mut differences = pair("change", &patterns(&self.changes), &changes.collect::<Vec<_>>());
        differences.extend(pair("finding", &patterns(&self.findings), &findings.collect::<Vec<_>>()));

        if let Some(expected) = &self.notifications {
            let sent: Vec<_> = outcome.notifications.iter().map(|it| (json!(it), false)).collect();
            differences.extend(pair("notification", &patterns(expected), &sent));
        }

        let (failed, skipped) = (patterns(&self.failures), patterns(&self.skips));
        let failures: Vec<_> = outcome.failures.iter().map(|it| json!({"kind": it.kind, "call": it.call})).collect();
        let skips: Vec<_> = outcome.skips.iter().filter(|_| !skipped.is_empty()).map(|skip| json!(skip)).collect();
        for (what, patterns, actual) in [("failure", &failed, &failures), ("skip", &skipped, &skips)] {
            let absent = patterns.iter().filter(|pattern| !actual.iter().any(|it| pattern.fits(it)));
            differences.extend(absent.map(|pattern| Difference::new(true, what, &pattern.fields)));
        }
        for (failure, mut fields) in outcome.failures.iter().zip(failures) {
            if !known.failures.contains(failure) && !failed.iter().any(|pattern| pattern.fits(&fields)) {
                fields["why"] = json!(failure.message);
                differences.push(Difference::new(false, "failure", &fields));
            }
        }
        differences
    }
}

fn patterns(list: &[impl Serialize]) -> Vec<Pattern> {
    list.iter().map(Pattern::new).collect()
}

/// Pairs patterns with the things that fit them. A thing that is marked as a repeat may go without.
fn pair(what: &'static str, patterns: &[Pattern], actual: &[(Value, bool)]) -> Vec<Difference> {
    let candidates = |(thing, _): &(Value, bool)| (0..patterns.len()).filter(|&it| patterns[it].fits(thing)).collect();
    let candidates: Vec<Vec<usize>> = actual.iter().map(candidates).collect();
    let mut seats = vec![Vec::new(); patterns.len()];
    let mut order: Vec<_> = (0..actual.len()).collect();
    order.sort_by_key(|&thing| actual[thing].1);
    order.retain(|&thing| {
        !seat(thing, patterns, &candidates, &mut seats, &mut vec![false; patterns.len()]) && !actual[thing].1
    });
    let short = patterns.iter().zip(&seats).filter(|(pattern, taken)| taken.len() < pattern.count);
    let missing = short.map(|(pattern, taken)| {
        let mut fields = pattern.fields.clone();
        if pattern.count > 1 {
            fields["count"] = json!(pattern.count);
            fields["why"] = json!(format!("only {} fit", taken.len()));
        }
        Difference::new(true, what, &fields)
    });
    missing.chain(order.iter().map(|&thing| Difference::new(false, what, &actual[thing].0))).collect()
}

/// Finds a thing a pattern, moving others on if need be, so that a loose pattern never starves a strict one.
fn seat(
    thing: usize,
    patterns: &[Pattern],
    candidates: &[Vec<usize>],
    seats: &mut [Vec<usize>],
    tried: &mut [bool],
) -> bool {
    for &pattern in &candidates[thing] {
        if std::mem::replace(&mut tried[pattern], true) {
            continue;
        }
        if seats[pattern].len() < patterns[pattern].count {
            seats[pattern].push(thing);
            return true;
        }
        for place in 0..seats[pattern].len() {
            if seat(seats[pattern][place], patterns, candidates, seats, tried) {
                seats[pattern][place] = thing;
                return true;
            }
        }
    }
    false
}

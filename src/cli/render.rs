//! An outcome as text for a terminal: each resource with its changes, findings and skips.

use std::collections::{BTreeMap, BTreeSet};

use console::style;
use serde_json::Value;

use crate::{
    engine::{Outcome, Projects, Record, Status, ToApprove, Totals, notify::Notification},
    model::{
        Failure, Finding, Hold, PolicyName, ProjectId, Skip, UNKNOWN_IS_SAFE,
        text::{count, plain},
    },
};

pub fn source(policy: Option<PolicyName>, rule: Option<&str>) -> String {
    let names: Vec<_> = policy.map(PolicyName::as_str).into_iter().chain(rule).collect();
    if names.is_empty() { String::new() } else { format!(" [{}]", plain(&names.join("/"))) }
}

/// A before or an after as lines that can be compared: one for each field, or each item of a list.
pub fn lines(value: &Value) -> BTreeSet<String> {
    let text = |value: &Value| plain(&value.as_str().map_or_else(|| value.to_string(), String::from));
    let fields = value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let field = |(key, value): (&String, &Value)| match value {
        Value::Array(items) => items.iter().map(text).collect(),
        value => vec![format!("{}: {}", plain(key), text(value))],
    };
    fields.flat_map(field).collect()
}

/// `-` and `+` for what differs, and with `context` also what does not.
pub fn difference(before: &BTreeSet<String>, after: &BTreeSet<String>, indent: &str, context: bool) -> Vec<String> {
    let same = before.intersection(after).filter(|_| context).map(|line| style(format!("{indent}  {line}")).dim());
    let removed = before.difference(after).map(|line| style(format!("{indent}- {line}")).red());
    let added = after.difference(before).map(|line| style(format!("{indent}+ {line}")).green());
    same.chain(removed).chain(added).map(|line| line.to_string()).collect()
}

pub fn change(change: &Record) -> Vec<String> {
    let status = match change.status {
        Status::Applied => style("applied").green(),
        Status::Planned => style("planned").cyan(),
        Status::Held => style("held   ").yellow(),
        Status::Failed => style("failed ").red(),
        Status::Unconfirmed => style("unconfirmed").red(),
    };
    let why = change.why.as_ref().map(|why| format!(": {}", plain(why))).unwrap_or_default();
    let heading =
        format!("  {} {}{}{why}", status.bold(), change.action, source(Some(change.policy), Some(&change.rule)));
    std::iter::once(heading).chain(difference(&lines(&change.before), &lines(&change.after), "    ", true)).collect()
}

pub fn finding(finding: &Finding) -> Vec<String> {
    let source = source(Some(finding.policy), finding.rule.as_deref());
    vec![
        format!("  {} {}{source}: {}", style("finding").yellow().bold(), finding.code, plain(&finding.message)),
        format!("    {}", style(plain(&finding.remedy)).dim()),
    ]
}

pub fn skip(skip: &Skip) -> String {
    let source = source(skip.policy, skip.rule.as_deref());
    style(format!("  skipped {}{source}: {}", skip.reason, plain(&skip.message))).dim().to_string()
}

pub fn failure(failure: &Failure) -> String {
    format!("{} {}: {}", style("error").red().bold(), failure.kind, plain(&failure.to_string()))
}

fn notification(Notification { rule, project, new, resolved, error, .. }: &Notification) -> String {
    let about = if project.is_empty() { String::new() } else { format!(" of {project}") };
    match error {
        None => format!("Notified {rule}{about}: {new} new, {resolved} resolved."),
        Some(error) => format!("{} {rule}{about}: {}", style("Could not notify").yellow().bold(), plain(error)),
    }
}

pub fn by_resource(resources: BTreeMap<String, Vec<String>>) -> Vec<String> {
    let mut text = Vec::new();
    for (resource, lines) in resources {
        text.push(style(plain(&resource)).bold().to_string());
        text.extend(lines);
        text.push(String::new());
    }
    text
}

pub fn outcome(outcome: &Outcome) -> String {
    let mut resources = BTreeMap::<String, Vec<String>>::new();
    for record in &outcome.changes {
        resources.entry(record.resource.to_string()).or_default().extend(change(record));
    }
    for found in &outcome.findings {
        resources.entry(found.resource.to_string()).or_default().extend(finding(found));
    }
    for skipped in &outcome.skips {
        resources.entry(skipped.resource.to_string()).or_default().push(skip(skipped));
    }
    let mut text = by_resource(resources);
    text.extend(outcome.failures.iter().map(failure));
    text.extend(outcome.refusals.iter().map(|why| format!("{} {}", style("refused").red().bold(), plain(why))));
    text.extend(outcome.notifications.iter().map(notification));
    text.extend(remarks(outcome));
    if outcome.changes.iter().any(|change| change.hold == Some(Hold::BrakeOn)) {
        text.push(approval(outcome.to_approve));
    }
    text.push(style(totals(&outcome.totals)).bold().to_string());
    text.join("\n")
}

/// What is said of the run as a whole, before its totals.
pub fn remarks(outcome: &Outcome) -> Vec<String> {
    let mut text = Vec::new();
    text.extend(outcome.projects.as_ref().map(projects));
    text.extend(outcome.notes.iter().map(|note| format!("Nothing matched: {}.", plain(note))));
    text.extend(outcome.store_outage.iter().map(|why| format!("The state store cannot be used: {}.", plain(why))));
    if outcome.totals.maker_unknown > 0 {
        text.push(format!(
            "Held, because Steward did not see who made their VMs: {}. If Terraform made none of them, add this to \
             the policy file:\n  {UNKNOWN_IS_SAFE}",
            count(outcome.totals.maker_unknown, "boot disk")
        ));
    }
    if !outcome.left.later.is_empty() {
        text.push(format!("In transit, and worth another look: {}.", count(outcome.left.later.len(), "resource")));
    }
    if outcome.left.is_unfinished() {
        text.push(
            "Some work is left, because resources kept changing or the run was interrupted. Run it again.".into(),
        );
    }
    text
}

pub fn approval(ToApprove { max_deletes, max_overwrites }: ToApprove) -> String {
    format!("To approve all of this, add --max-deletes {max_deletes} --max-overwrites {max_overwrites}.")
}

fn projects(projects: &Projects) -> String {
    let named = |what: &str, list: &BTreeSet<ProjectId>| {
        let names: Vec<_> = list.iter().map(ProjectId::as_str).collect();
        if names.is_empty() { String::new() } else { format!(", {} with {what} ({})", names.len(), names.join(", ")) }
    };
    let (off, denied) =
        (named("an API off", &projects.api_disabled), named("permission denied", &projects.permission_denied));
    let unpaid = named("billing off", &projects.billing_disabled);
    format!("Projects: {} swept, {} out of scope{off}{unpaid}{denied}.", projects.swept, projects.out_of_scope)
}

pub fn totals(totals: &Totals) -> String {
    let listed = |counts: Vec<(String, usize)>| {
        let parts: Vec<_> =
            counts.iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!("{count} {what}")).collect();
        if parts.is_empty() { "none".into() } else { parts.join(", ") }
    };
    let changes =
        [("applied", totals.applied), ("planned", totals.planned), ("held", totals.held), ("failed", totals.failed)];
    let changes = listed(changes.map(|(what, count)| (what.into(), count)).into());
    let skips = listed(totals.skips.iter().map(|(reason, count)| (reason.to_string(), *count)).collect());
    format!("Changes: {changes}. Findings: {}. Skipped: {skips}.", totals.findings)
}

//! A plan's summary, and its differences from an older plan, as text for a terminal.

use std::collections::BTreeMap;

use console::style;

use super::render;
use crate::{
    engine::Record,
    model::{
        Failure, Finding,
        text::{clip, count, plain},
    },
    policy::Abandoned,
    tools::review::{ChangeGroup, Effect, Entry, FindingGroup, Review, Risk, RiskKind, Summary, Whole},
};

/// Of what an example says, after its resource.
const MAX_EXAMPLE_CHARACTERS: usize = 160;

pub fn in_full(review: &Review) -> String {
    let mut resources = BTreeMap::<String, Vec<String>>::new();
    for entry in &review.changes {
        resources.entry(entry.item.resource.to_string()).or_default().extend(entry_lines(entry, render::change));
    }
    for entry in &review.findings {
        resources.entry(entry.item.resource.to_string()).or_default().extend(entry_lines(entry, render::finding));
    }
    let mut text = risks(&review.whole);
    text.extend(render::by_resource(resources));
    text.extend(review.whole.outcome.failures.iter().map(render::failure));
    text.extend(ending(&review.whole, review.changes.len(), review.findings.len()));
    text.join("\n")
}

/// What a comparison begins with: each heading that has something under it, with those lines.
pub fn risks_by_heading(whole: &Whole) -> Vec<(&'static str, Vec<String>)> {
    let of = |kind: RiskKind| -> Vec<_> { whole.risks.iter().filter(|it| it.kind == kind).map(risk).collect() };
    let sections = [
        ("New writes to a tool's resources", of(RiskKind::ToolWrite)),
        ("Weaker backups", of(RiskKind::WeakerBackup)),
        ("DNS records that the new file abandons", whole.abandoned.iter().map(abandonment).collect()),
        ("Quota", of(RiskKind::Quota)),
    ];
    sections.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
}

fn risks(whole: &Whole) -> Vec<String> {
    let mut text = Vec::new();
    for (heading, lines) in risks_by_heading(whole) {
        text.push(style(heading).red().bold().to_string());
        text.extend(lines.iter().map(|line| format!("  {line}")));
        text.push(String::new());
    }
    text
}

fn risk(Risk { message, resources, examples, .. }: &Risk) -> String {
    plain(&match (examples.first(), *resources) {
        (None, _) => message.clone(),
        (Some(only), 1) => format!("{message}: {only}"),
        (Some(first), all) => format!("{message}: {first} and {} more", all - 1),
    })
}

fn abandonment(Abandoned { zone, rule, cause, records }: &Abandoned) -> String {
    format!("{} of the rule {} in {zone}: {}", count(*records, "record"), plain(rule), cause.explanation())
}

/// An entry as `plan` shows it, marked with how it differs from the old file's.
pub fn entry_lines<T>(entry: &Entry<T>, lines: impl Fn(&T) -> Vec<String>) -> Vec<String> {
    let marked = |mark: &str, item: &T| {
        let mut lines = lines(item);
        lines[0] = format!("  {} {}", style(format!("{mark}:")).bold(), lines[0].trim_start());
        lines
    };
    match (entry.difference, &entry.was) {
        (None, _) => lines(&entry.item),
        (Some(_), Some(was)) => [marked("was", was), marked("now", &entry.item)].concat(),
        (Some(difference), None) => marked(&difference.to_string(), &entry.item),
    }
}

pub fn summary(summary: &Summary<'_>) -> String {
    let mut text = risks(summary.whole);
    for groups in summary.changes.chunk_by(|a, b| a.kind.effect == b.kind.effect) {
        let title = match groups[0].kind.effect {
            Effect::Removal => style("Removals").red(),
            Effect::Overwrite => style("Overwrites").red(),
            Effect::Other if groups.len() == summary.changes.len() => style("Changes"),
            Effect::Other => style("Other changes"),
        };
        text.push(title.bold().to_string());
        for group in groups {
            text.extend(counted(
                group.count,
                change_heading(group),
                group.examples.iter().map(|it| change_example(it)),
            ));
        }
        text.push(String::new());
    }
    if !summary.findings.is_empty() {
        text.push(style("Findings").bold().to_string());
        for group in &summary.findings {
            let examples = group.examples.iter().map(|it| finding_example(it));
            text.extend(counted(group.count, finding_heading(group), examples));
        }
        text.push(String::new());
    }
    text.extend(failures(&summary.whole.outcome.failures));
    text.extend(summary_ending(summary));
    text.join("\n")
}

fn counted(count: usize, heading: String, examples: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let rest = count - examples.len();
    let mut lines = vec![format!("{count:>7} {heading}")];
    lines
        .extend(examples.chain((rest > 0).then(|| format!("and {rest} more"))).map(|line| format!("          {line}")));
    lines
}

pub fn change_heading(group: &ChangeGroup<'_>) -> String {
    let kind = &group.kind;
    let difference = kind.difference.map(|difference| format!("{difference}: ")).unwrap_or_default();
    format!("{difference}{}{}, {}", kind.action, render::source(Some(kind.policy), Some(kind.rule)), status(group))
}

pub fn status(ChangeGroup { kind, .. }: &ChangeGroup<'_>) -> String {
    let why = kind.hold.map(|hold| format!(": {}", hold.explanation())).unwrap_or_default();
    let was = kind.old_status.map(|status| format!(" (was {status})")).unwrap_or_default();
    format!("{}{why}{was}", kind.status)
}

pub fn finding_heading(FindingGroup { kind, .. }: &FindingGroup<'_>) -> String {
    let difference = kind.difference.map(|difference| format!("{difference}: ")).unwrap_or_default();
    format!("{difference}{}{}", kind.code, render::source(Some(kind.policy), kind.rule))
}

pub fn change_example(Entry { item, was, .. }: &Entry<Record>) -> String {
    let now = edits(item);
    let was = was.as_ref().map(edits).filter(|was| *was != now).map(|was| format!(" (was {was})")).unwrap_or_default();
    format!("{}  {now}{was}", plain(&item.resource.to_string()))
}

/// What a change takes away and adds, without the TXT records that only mark ownership.
fn edits(change: &Record) -> String {
    let (before, after) = (render::lines(&change.before), render::lines(&change.after));
    let signed =
        before.difference(&after).map(|line| ('-', line)).chain(after.difference(&before).map(|line| ('+', line)));
    let shown = signed.filter(|(_, line)| line.split(' ').nth(2) != Some("TXT"));
    let edits: Vec<_> = shown.map(|(sign, line)| format!("{sign} {line}")).collect();
    if edits.is_empty() { "its ownership records".into() } else { clip(&edits.join(", "), MAX_EXAMPLE_CHARACTERS) }
}

pub fn finding_example(Entry { item, .. }: &Entry<Finding>) -> String {
    format!("{}  {}", plain(&item.resource.to_string()), clip(&plain(&item.message), MAX_EXAMPLE_CHARACTERS))
}

/// The first failure of each kind, and how many more there are.
pub fn failures(failures: &[Failure]) -> Vec<String> {
    let mut by_kind = BTreeMap::<String, Vec<&Failure>>::new();
    for failure in failures {
        by_kind.entry(failure.kind.to_string()).or_default().push(failure);
    }
    let line = |alike: Vec<&Failure>| match alike.len() - 1 {
        0 => render::failure(alike[0]),
        more => format!("{} (and {more} more of this kind)", render::failure(alike[0])),
    };
    by_kind.into_values().map(line).collect()
}

pub fn summary_ending(summary: &Summary<'_>) -> Vec<String> {
    let changes = summary.changes.iter().map(|group| group.count).sum();
    ending(summary.whole, changes, summary.findings.iter().map(|group| group.count).sum())
}

fn ending(whole: &Whole, changes: usize, findings: usize) -> Vec<String> {
    let mut text = render::remarks(&whole.outcome);
    if !whole.outcome.to_approve.is_empty() {
        text.push(render::approval(whole.outcome.to_approve));
    }
    let totals = render::totals(&whole.outcome.totals);
    let Some(old) = &whole.old_totals else {
        text.push(style(totals).bold().to_string());
        return text;
    };
    let verdict = match changes + findings {
        0 if whole.abandoned.is_empty() && whole.risks.is_empty() => "The two files do the same.".into(),
        0 if whole.abandoned.is_empty() => {
            format!("The files differ in no change, but in {}.", count(whole.risks.len(), "risk"))
        }
        0 => {
            format!("The new file abandons {}.", count(whole.abandoned.iter().map(|it| it.records).sum(), "DNS record"))
        }
        _ => format!("The files differ in {} and {}.", count(changes, "change"), count(findings, "finding")),
    };
    text.extend([format!("Old file. {}", render::totals(old)), format!("New file. {totals}")]);
    text.push(style(verdict).bold().to_string());
    text
}

//! A plan as Markdown, for a comment on a pull request.
//!
//! Whatever comes from the cloud is put in code, where GitHub makes no link, mention or HTML of it.

use console::strip_ansi_codes;

use super::{render, review};
use crate::{
    engine::word,
    model::text::{clip, count, plain},
    tools::review::{Difference, Effect, Entry, Summary},
};

/// GitHub takes a comment of 65,536 characters. The parts' limits leave room for headings, and for a job's own words.
const MAX_ENDING_BYTES: usize = 8_000;
const MAX_TABLE_BYTES: usize = 8_000;
const MAX_RISK_BYTES: usize = 3_000;
const MAX_DETAIL_BYTES: usize = 32_000;
const MAX_LINE_CHARACTERS: usize = 400;

/// The counts, and a few examples of each.
pub fn summary(summary: &Summary<'_>) -> String {
    let changes = summary.changes.iter().map(|group| {
        let examples = group.examples.iter().map(|it| review::change_example(it));
        examples_under(format!("{} {}", group.count, review::change_heading(group)), examples)
    });
    let findings = summary.findings.iter().map(|group| {
        let examples = group.examples.iter().map(|it| review::finding_example(it));
        examples_under(format!("{} {}", group.count, review::finding_heading(group)), examples)
    });
    let total = summary.changes.len() + summary.findings.len();
    page(summary, "Examples", fit(changes.chain(findings), total, MAX_DETAIL_BYTES), "group")
}

/// The counts, and as many of the changes and findings as fit, in the same order.
pub fn in_full(summary: &Summary<'_>) -> String {
    fn item<T>(resource: &str, entry: &Entry<T>, lines: fn(&T) -> Vec<String>) -> String {
        text([plain(resource)].into_iter().chain(review::entry_lines(entry, lines)))
    }
    let changes = summary.changes.iter().flat_map(|group| &group.entries);
    let findings = summary.findings.iter().flat_map(|group| &group.entries);
    let total = changes.clone().count() + findings.clone().count();
    let changes = changes.map(|it| item(&it.item.resource.to_string(), it, render::change));
    let findings = findings.map(|it| item(&it.item.resource.to_string(), it, render::finding));
    page(summary, "Details", fit(changes.chain(findings), total, MAX_DETAIL_BYTES), "item")
}

fn examples_under(heading: String, examples: impl Iterator<Item = String>) -> String {
    text([heading].into_iter().chain(examples.map(|example| format!("  {example}"))))
}

fn page(summary: &Summary<'_>, title: &str, details: Fitted, noun: &str) -> String {
    let is_comparison = summary.whole.old_totals.is_some();
    let mut blocks = vec![format!("### Steward's plan{}", if is_comparison { ", against the old file" } else { "" })];
    let outcome = &summary.whole.outcome;
    if outcome.left.is_unfinished() || !outcome.failures.is_empty() {
        blocks.push("**Not everything could be read, so this plan may be incomplete.**".into());
    }
    let risks = review::risks_by_heading(summary.whole);
    for (heading, lines) in &risks {
        let lines = fit(lines.iter().map(|line| text([line.clone()])), lines.len(), MAX_RISK_BYTES / risks.len());
        blocks.extend([format!("**{heading}**"), fenced(&lines.items.join("\n"))]);
        blocks.extend(lines.note("line"));
    }
    let (column, rule) = if is_comparison { (" Difference |", "---|") } else { ("", "") };
    let difference = |difference: Option<Difference>| difference.map(|it| format!(" {it} |")).unwrap_or_default();
    let changes = summary.changes.iter().map(|group| {
        let kind = &group.kind;
        let effect = if kind.effect == Effect::Other { String::new() } else { format!("**{}** ", word(kind.effect)) };
        let (rule, status) = (code(&format!("{}/{}", kind.policy.as_str(), kind.rule)), review::status(group));
        format!("| {} |{} {effect}`{}` | {rule} | {status} |", group.count, difference(kind.difference), kind.action)
    });
    blocks.extend(table(&format!("| Changes |{column} Action | Rule | Status |\n|--:|{rule}---|---|---|"), changes));
    let findings = summary.findings.iter().map(|group| {
        let kind = &group.kind;
        let source: Vec<_> = [kind.policy.as_str()].into_iter().chain(kind.rule).collect();
        format!("| {} |{} `{}` | {} |", group.count, difference(kind.difference), kind.code, code(&source.join("/")))
    });
    blocks.extend(table(&format!("| Findings |{column} Code | Rule |\n|--:|{rule}---|---|"), findings));

    // The totals come last in the terminal. Here they must not be what is left out.
    let mut lines = review::summary_ending(summary);
    lines.reverse();
    lines.extend(review::failures(&outcome.failures));
    let mut ending = fit(lines.iter().map(|line| text([line.clone()])), lines.len(), MAX_ENDING_BYTES);
    ending.items.reverse();
    blocks.push(fenced(&ending.items.join("\n")));
    blocks.extend(ending.note("line"));

    if !details.items.is_empty() {
        let body = fenced(&details.items.join("\n"));
        blocks.push(format!("<details><summary>{title}</summary>\n\n{body}\n\n</details>"));
    }
    blocks.extend(details.note(noun));
    blocks.join("\n\n")
}

fn table(head: &str, rows: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let total = rows.len();
    let rows = fit(rows, total, MAX_TABLE_BYTES);
    let table = (total > 0).then(|| format!("{head}\n{}", rows.items.join("\n")));
    table.into_iter().chain(rows.note("row")).collect()
}

/// The first items of a list.
pub struct Fitted {
    pub items: Vec<String>,
    left_out: usize,
}

impl Fitted {
    pub fn note(&self, noun: &str) -> Option<String> {
        let left_out = count(self.left_out, &format!("more {noun}"));
        (self.left_out > 0).then(|| format!("Left out to fit a comment: {left_out}. `--output text` shows everything."))
    }
}

pub fn fit(items: impl Iterator<Item = String>, total: usize, max_bytes: usize) -> Fitted {
    let mut bytes = 0;
    let fits = |item: &String| {
        bytes += item.len() + 1;
        bytes <= max_bytes
    };
    let items: Vec<_> = items.take_while(fits).collect();
    Fitted { left_out: total - items.len(), items }
}

/// Lines that were made for a terminal, without their colours.
fn text(lines: impl IntoIterator<Item = String>) -> String {
    let lines: Vec<_> = lines.into_iter().map(|line| clip(&strip_ansi_codes(&line), MAX_LINE_CHARACTERS)).collect();
    lines.join("\n")
}

fn fenced(text: &str) -> String {
    fenced_as("text", text)
}

/// The fence is longer than any run of backticks inside, so nothing inside can close it.
pub fn fenced_as(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// Code in a table's cell, which a backtick or a bar would end.
pub fn code(text: &str) -> String {
    format!("`{}`", clip(&plain(text), MAX_LINE_CHARACTERS).replace('`', "\\u{60}").replace('|', "\\u{7c}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_the_cloud_cannot_leave_its_code() {
        assert_eq!(code("a`|@b\n<i>"), r"`a\u{60}\u{7c}@b\n<i>`");
        assert_eq!(fenced("````\n@all"), "`````text\n````\n@all\n`````");
    }
}

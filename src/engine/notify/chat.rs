//! A digest as a short message for Slack or Google Chat.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::{Value, json};

use super::{
    digest::{Digest, NewFinding},
    news::Matter,
};
use crate::model::{
    Severity,
    text::{clip, count},
};

// Together these keep a message within the 4,000 characters that Slack advises, and the 32,000 bytes that Chat allows.
const BULLETS_SHOWN: usize = 4;
const NAMES_SHOWN: usize = 3;
const CHARACTERS_OF_A_LINE: usize = 230;

pub fn for_slack(digest: &Digest<'_>) -> Value {
    json!({"text": text(digest), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
}

pub fn for_google_chat(digest: &Digest<'_>) -> Value {
    json!({"text": text(digest)})
}

fn text(digest: &Digest<'_>) -> String {
    let mut lines = vec![heading(digest)];
    let bullets = bullets(&digest.new);
    lines.extend(bullets.iter().take(BULLETS_SHOWN).flat_map(|findings| bullet(findings)));
    if bullets.len() > BULLETS_SHOWN {
        lines.push(format!("And {} more.", bullets[BULLETS_SHOWN..].iter().map(Vec::len).sum::<usize>()));
    }
    let resolved = worst_first(digest.resolved.iter().map(|finding| (&finding.code, finding)), |it| it.severity());
    if !resolved.is_empty() {
        let kinds: Vec<_> = resolved.iter().map(|all| format!("{} {}", all.len(), all[0].code)).collect();
        lines.push(format!("Resolved: {}.", kinds.join(", ")));
    }
    if digest.still_open > 0 {
        lines.push(format!("Still open from before: {}.", digest.still_open));
    }
    lines.push(format!("Steward {}, rule {}, message {:.12}", digest.deployment, digest.rule, digest.id));
    lines.iter().map(|line| clip(&inert(line), CHARACTERS_OF_A_LINE)).collect::<Vec<_>>().join("\n")
}

fn heading(digest: &Digest<'_>) -> String {
    let place = if digest.project.is_empty() { "shared keys and zones" } else { digest.project };
    let critical = match digest.new.iter().filter(|it| it.key.severity() == Severity::Critical).count() {
        0 => String::new(),
        critical => format!(", {critical} critical"),
    };
    match (digest.matter, digest.new.len(), digest.resolved.len()) {
        (Matter::Test, ..) => "This is a test. Findings will arrive here.".into(),
        (Matter::Brakes, 0, _) => "A brake has been lifted".into(),
        (Matter::Brakes, ..) => "A brake is on, and Steward is holding changes".into(),
        (Matter::Findings, 0, resolved) => format!("{} resolved in {place}", count(resolved, "finding")),
        (Matter::Findings, new, _) => format!("{} in {place}{critical}", count(new, "new finding")),
    }
}

/// What the findings of one bullet have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Topic<'a> {
    Kind {
        code: &'a str,
        rule: &'a str,
    },
    /// A group that fails in several ways, all of which its template has to answer for.
    Group(&'a str),
}

fn bullets<'a, 'r>(new: &'a [NewFinding<'r>]) -> Vec<Vec<&'a NewFinding<'r>>> {
    let mut ways = BTreeMap::<&str, usize>::new();
    new.iter().filter(|it| it.is_of_a_group()).for_each(|it| *ways.entry(&it.key.resource).or_default() += 1);
    let with_topic = |finding: &'a NewFinding<'r>| match ways.get(finding.key.resource.as_str()).copied() {
        Some(2..) => (Topic::Group(&finding.key.resource), finding),
        _ => (Topic::Kind { code: &finding.key.code, rule: &finding.key.rule }, finding),
    };
    worst_first(new.iter().map(with_topic), |it| it.key.severity())
}

/// Gathers the items that have one key. The worst set comes first and, of equally bad ones, the largest. Within a set
/// the items keep their order, in which the worst is first already.
fn worst_first<K: Ord, T>(items: impl Iterator<Item = (K, T)>, severity: impl Fn(&T) -> Severity) -> Vec<Vec<T>> {
    let mut sets = BTreeMap::<K, Vec<T>>::new();
    items.for_each(|(key, item)| sets.entry(key).or_default().push(item));
    let mut sets: Vec<_> = sets.into_values().collect();
    sets.sort_by_cached_key(|set| (severity(&set[0]), Reverse(set.len())));
    sets
}

/// The words of the first of several findings stand for them all.
fn bullet(findings: &[&NewFinding<'_>]) -> [String; 3] {
    let (first, row) = (findings[0], findings[0].rows[0]);
    let what = if findings.len() > 1 && findings.iter().all(|it| it.key.resource == first.key.resource) {
        format!("{}: {}", subject(first), first_few(findings, kind))
    } else {
        format!("{} {}: {}", findings.len(), kind(first), first_few(findings, subject))
    };
    [
        format!("• {}: {what}", first.key.severity()),
        format!("    {}: {}", short_name(&row.resource), row.message),
        format!("    {}", row.remedy),
    ]
}

fn first_few(findings: &[&NewFinding<'_>], name: fn(&NewFinding<'_>) -> String) -> String {
    let names = findings.iter().take(NAMES_SHOWN).map(|it| name(it)).collect::<Vec<_>>().join(", ");
    if findings.len() > NAMES_SHOWN { format!("{names} and {} more", findings.len() - NAMES_SHOWN) } else { names }
}

fn kind(NewFinding { key, .. }: &NewFinding<'_>) -> String {
    if key.rule.is_empty() { key.code.clone() } else { format!("{} ({})", key.code, key.rule) }
}

fn subject(finding: &NewFinding<'_>) -> String {
    let name = short_name(&finding.key.resource);
    if finding.is_of_a_group() { format!("{name} ({})", count(finding.rows.len(), "member")) } else { name.into() }
}

/// The collection and the name.
fn short_name(resource: &str) -> &str {
    resource.rmatch_indices('/').nth(1).map_or(resource, |(slash, _)| &resource[slash + 1..])
}

/// Both services read `<...>` as a mention or a link, and turn anything like a host name or an address into a link.
/// Chat has no way to escape these, so the characters themselves are replaced.
fn inert(line: &str) -> String {
    let characters: Vec<_> = line.chars().collect();
    let is_followed = |position: usize| characters.get(position + 1).is_some_and(|next| !next.is_whitespace());
    let mut inert = String::new();
    for (position, &character) in characters.iter().enumerate() {
        match character {
            '<' => inert.push('‹'),
            '>' => inert.push('›'),
            '&' => inert.push('＆'),
            '@' => inert.push('＠'),
            '.' | '。' | '．' if is_followed(position) => inert.push_str("[.]"),
            ':' if characters.get(position + 1).is_some_and(|next| !next.is_whitespace() && !next.is_ascii_digit()) => {
                inert.push_str("[:]");
            }
            other => inert.push(other),
        }
    }
    inert
}

//! A digest as a short message for Slack or Google Chat.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::{Value, json};

use super::digest::{Digest, Matter};
use crate::{
    model::text::{clip, count},
    store::results::Row,
};

// Together these keep a message within the 4,000 characters that Slack advises, and the 32,000 bytes that Chat allows.
const KINDS_SHOWN: usize = 4;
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
    let new = by_size(digest.new.iter().map(|&row| ((&row.code, &row.rule), row)));
    for rows in new.iter().take(KINDS_SHOWN) {
        lines.extend(kind_of_finding(rows));
    }
    if new.len() > KINDS_SHOWN {
        lines.push(format!("And {} of other kinds.", new[KINDS_SHOWN..].iter().map(Vec::len).sum::<usize>()));
    }
    let resolved = by_size(digest.resolved.iter().map(|finding| (&finding.code, finding)));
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
    match (digest.matter, digest.new.len(), digest.resolved.len()) {
        (Matter::Test, ..) => "This is a test. Findings will arrive here.".into(),
        (Matter::Brakes, 0, _) => "A brake has been lifted".into(),
        (Matter::Brakes, ..) => "A brake is on, and Steward is holding changes".into(),
        (Matter::Findings, 0, resolved) => format!("{} resolved in {place}", count(resolved, "finding")),
        (Matter::Findings, new, _) => format!("{} in {place}", count(new, "new finding")),
    }
}

/// Groups of items with the same key, largest first.
fn by_size<K: Ord, T>(items: impl Iterator<Item = (K, T)>) -> Vec<Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    items.for_each(|(key, item)| groups.entry(key).or_default().push(item));
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.len()));
    groups
}

/// The first of several findings stands for them all.
fn kind_of_finding(rows: &[&Row]) -> [String; 3] {
    let name = |row: &Row| {
        let mut parts: Vec<_> = row.resource.rsplit('/').take(2).collect();
        parts.reverse();
        parts.join("/")
    };
    let (first, names) = (rows[0], rows.iter().take(NAMES_SHOWN).map(|row| name(row)).collect::<Vec<_>>().join(", "));
    let more = if rows.len() > NAMES_SHOWN { format!(" and {} more", rows.len() - NAMES_SHOWN) } else { String::new() };
    let rule = if first.rule.is_empty() { String::new() } else { format!(" ({})", first.rule) };
    [
        format!("• {} {}{rule}: {names}{more}", rows.len(), first.code),
        format!("    {}: {}", name(first), first.message),
        format!("    {}", first.remedy),
    ]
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

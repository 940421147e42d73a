//! What one rule is to be notified of: the difference between what it knows and what a sweep found.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use jiff::Timestamp;
use sha2::{Digest as _, Sha256};

use super::news::{Fate, Matter, News};
use crate::{
    config::{Config, NotifyRule},
    model::ProjectId,
    store::{
        archive::{FindingKey, NotifiedRule},
        results::Row,
    },
};

/// A finding about one resource, or about the members of a group that fail alike.
pub struct NewFinding<'a> {
    pub key: FindingKey,
    /// The resource's own, or one for each member.
    pub rows: Vec<&'a Row>,
}

impl NewFinding<'_> {
    pub fn is_of_a_group(&self) -> bool {
        self.key.resource != self.rows[0].resource
    }
}

pub struct Digest<'a> {
    /// The same for as long as the same thing is to be said.
    pub id: String,
    pub matter: Matter,
    pub as_of: Timestamp,
    pub deployment: &'a str,
    pub rule: &'a str,
    pub project: &'a str,
    /// The worst first and, of those, the largest disks.
    pub new: Vec<NewFinding<'a>>,
    /// The worst first.
    pub resolved: Vec<FindingKey>,
    /// What the rule was notified of earlier, and is still open.
    pub still_open: usize,
    /// What the rule knows once it has this, if that is anything else. It can be so even if the digest is empty.
    pub memory: Option<NotifiedRule>,
}

impl<'a> Digest<'a> {
    pub fn between(config: &'a Config, rule: &'a NotifyRule, notified: &NotifiedRule, news: &'a News<'_>) -> Self {
        let (deployment, subject) = (config.id.as_str(), news.subject());
        // dd177c0 remembers no groups, and a member that is gone is in none of today's.
        let group_before = |it: &str| notified.groups.get(it).map(String::as_str).or(news.group_of(it));
        let as_known = |finding: &FindingKey| finding.about(group_before(&finding.resource));
        let known: BTreeSet<_> = notified.open.iter().map(as_known).collect();

        let mut memory = NotifiedRule { digests: notified.digests + 1, ..NotifiedRule::default() };
        let (mut open, mut resolved) = (BTreeMap::<FindingKey, Vec<&Row>>::new(), BTreeSet::new());
        let mut keep = |finding: &FindingKey, group: Option<&str>, row: Option<&'a Row>| {
            memory.open.insert(finding.clone());
            memory.groups.extend(group.map(|group| (finding.resource.clone(), group.to_owned())));
            open.entry(finding.about(group)).or_default().extend(row);
        };
        for (finding, row) in selected(rule, notified, news) {
            keep(finding, news.group_of(&finding.resource), Some(row));
        }
        for finding in notified.open.iter().filter(|finding| !news.open.contains_key(*finding)) {
            match news.fate_of(finding) {
                Fate::Open => keep(finding, group_before(&finding.resource), None),
                Fate::Resolved => _ = resolved.insert(as_known(finding)),
                Fate::Lapsed => {}
            }
        }
        let mut resolved: Vec<_> = resolved.into_iter().filter(|finding| !open.contains_key(finding)).collect();
        // A resource that only joined or left a group is no news.
        let is_new = |key: &FindingKey, rows: &mut Vec<&Row>| {
            !known.contains(key) && rows.iter().any(|&row| !notified.open.contains(&FindingKey::from(row)))
        };
        let mut new: Vec<_> = open.extract_if(.., is_new).map(|(key, rows)| NewFinding { key, rows }).collect();

        let (rule, new_keys) = (rule.name.as_str(), new.iter().map(|it| &it.key).collect::<Vec<_>>());
        let said = serde_json::json!([deployment, rule, subject, notified.digests, new_keys, resolved]);
        new.sort_by_cached_key(|it| {
            (it.key.severity(), Reverse(it.rows.iter().map(|row| news.gigabytes_of(&row.resource)).sum::<u64>()))
        });
        resolved.sort_by_cached_key(FindingKey::severity);
        let has_changed = memory.open != notified.open || memory.groups != notified.groups;
        Self {
            id: format!("{:.32x}", Sha256::digest(said.to_string())),
            matter: news.matter,
            as_of: news.as_of,
            deployment,
            rule,
            project: news.project.filter(|_| news.matter == Matter::Findings).map_or("", ProjectId::as_str),
            still_open: open.len(),
            memory: has_changed.then_some(memory),
            new,
            resolved,
        }
    }

    pub fn test(config: &'a Config, rule: &'a NotifyRule) -> Self {
        Self {
            id: uuid::Uuid::new_v4().simple().to_string(),
            matter: Matter::Test,
            as_of: Timestamp::now(),
            deployment: config.id.as_str(),
            rule: rule.name.as_str(),
            project: "",
            new: Vec::new(),
            resolved: Vec::new(),
            still_open: 0,
            memory: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.new.is_empty() && self.resolved.is_empty()
    }
}

/// The open findings that the rule knows already, or that its selector chooses.
fn selected<'a>(rule: &NotifyRule, notified: &NotifiedRule, news: &'a News<'_>) -> Vec<(&'a FindingKey, &'a Row)> {
    let (mut selected, mut first_error) = (Vec::new(), None);
    for (finding, row) in &news.open {
        match if notified.open.contains(finding) { Ok(true) } else { news.is_for(rule, finding) } {
            Ok(is_for_it) => selected.extend(is_for_it.then_some((finding, row))),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    if let Some(error) = first_error {
        let (rule, subject) = (rule.name.as_str(), news.subject());
        tracing::warn!(
            rule,
            subject,
            error,
            "a notify rule's selector failed, so it was not notified of some findings"
        );
    }
    selected
}

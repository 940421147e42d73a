//! Counts and sums of the disks' table.

use std::{cmp::Reverse, collections::BTreeMap, str::FromStr};

use serde::Serialize;

use super::disks::DiskRow;
use crate::{
    config::{
        Config, LabelKey,
        prices::{LIST_DATE, LIST_SOURCE, Usd},
    },
    store::results::project_in,
};

#[derive(Serialize)]
struct Amount {
    disks: usize,
    gb: u64,
    /// Of the disks that have a price. Absent if there are disks and none has.
    usd_month: Option<Usd>,
    unpriced: usize,
}

impl Default for Amount {
    fn default() -> Self {
        Self { disks: 0, gb: 0, usd_month: Some(Usd::default()), unpriced: 0 }
    }
}

impl Amount {
    fn add(&mut self, row: &DiskRow) {
        self.disks += 1;
        self.gb = self.gb.saturating_add(row.disk.gb);
        self.unpriced += usize::from(row.usd_month.is_none());
        let sum = self.usd_month.unwrap_or_default().plus(row.usd_month.unwrap_or_default());
        self.usd_month = Some(sum).filter(|_| self.unpriced < self.disks);
    }
}

/// What the dollars rest on.
#[derive(Serialize)]
pub struct PriceList {
    date: &'static str,
    source: &'static str,
    /// What the policy file gives its own price for.
    overridden: Vec<String>,
}

impl PriceList {
    pub fn of(config: &Config) -> Self {
        Self { date: LIST_DATE, source: LIST_SOURCE, overridden: config.prices.own() }
    }
}

#[derive(Serialize)]
struct KeyVersion {
    /// A key's name, `google-managed` or `customer-supplied`.
    key: String,
    version: Option<u64>,
    /// Whether this version is not the primary. Absent if that is unknown.
    outdated: Option<bool>,
    #[serde(flatten)]
    amount: Amount,
}

/// A figure is absent if it would be zero only because something was not read.
#[derive(Serialize)]
pub struct Storage {
    total: Amount,
    /// Lacks at least one of the labels that the rules name.
    unlabelled: Option<Amount>,
    lacking: BTreeMap<String, Amount>,
    /// A rule selects it, and it has no schedule.
    unscheduled: Option<Amount>,
    schedule_unknown: Amount,
    on_old_key_version: Option<Amount>,
    key_version_unknown: Amount,
    /// Attached to no VM.
    detached: Option<Amount>,
    key_versions: Vec<KeyVersion>,
}

impl Storage {
    pub fn of(config: &Config, rows: &[DiskRow], is_complete: bool) -> Self {
        let sum = |counts: fn(&DiskRow) -> bool| {
            let mut amount = Amount::default();
            rows.iter().filter(|row| counts(row)).for_each(|row| amount.add(row));
            amount
        };
        let figure = |amount: Amount, unknown: usize| {
            let is_in_doubt = unknown > 0 || rows.is_empty() && !is_complete;
            (amount.disks > 0 || !is_in_doubt).then_some(amount)
        };
        let keys = config.labels.iter().flat_map(|rule| rule.keys.iter());
        let mut lacking: BTreeMap<_, _> = keys.map(|key| (key.to_string(), Amount::default())).collect();
        let mut versions = BTreeMap::<_, Amount>::new();
        for row in rows {
            versions.entry((row.disk.key.clone(), row.disk.key_version, row.key_outdated)).or_default().add(row);
            row.lacks_labels.iter().for_each(|key| lacking.entry(key.clone()).or_default().add(row));
        }
        let version = |((key, version, outdated), amount)| KeyVersion { key, version, outdated, amount };
        let schedule_unknown = sum(|row| row.unscheduled.is_none());
        let key_version_unknown = sum(|row| row.key_outdated.is_none());
        let outdated = sum(|row| row.is_outdated).disks;
        Self {
            total: sum(|_| true),
            unlabelled: figure(sum(|row| !row.lacks_labels.is_empty()), outdated),
            lacking,
            unscheduled: figure(sum(|row| row.unscheduled == Some(true)), schedule_unknown.disks),
            schedule_unknown,
            on_old_key_version: figure(sum(|row| row.key_outdated == Some(true)), key_version_unknown.disks),
            key_version_unknown,
            detached: figure(sum(|row| row.disk.vms.is_empty()), outdated),
            key_versions: versions.into_iter().map(version).collect(),
        }
    }
}

/// What disks can be summed by.
#[derive(Debug, Clone)]
pub enum GroupKey {
    Project,
    Label(String),
}

impl GroupKey {
    pub fn label(&self) -> Option<&str> {
        match self {
            Self::Project => None,
            Self::Label(label) => Some(label),
        }
    }

    fn name(&self) -> String {
        match self.label() {
            None => "project".into(),
            Some("project") => "labels.project".into(),
            Some(label) => label.into(),
        }
    }

    fn value<'a>(&self, row: &'a DiskRow) -> &'a str {
        match self {
            Self::Project => project_in(&row.disk.resource),
            Self::Label(label) => row.disk.labels.get(label).map_or("", String::as_str),
        }
    }
}

impl FromStr for GroupKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "project" => Ok(Self::Project),
            _ => text.strip_prefix("labels.").unwrap_or(text).parse().map(|LabelKey(label)| Self::Label(label)),
        }
    }
}

/// The disks by their project or the values of their labels.
#[derive(Serialize)]
pub struct Groups {
    /// `by`, joined by commas.
    label: String,
    by: Vec<String>,
    /// The dearest first.
    values: Vec<Group>,
}

#[derive(Serialize)]
struct Group {
    /// `values`, joined by commas.
    value: String,
    /// One for each of `by`, and empty for the disks that have none.
    values: Vec<String>,
    #[serde(flatten)]
    amount: Amount,
}

impl Groups {
    pub fn of(keys: &[GroupKey], rows: &[DiskRow]) -> Self {
        let mut amounts = BTreeMap::<Vec<&str>, Amount>::new();
        for row in rows {
            amounts.entry(keys.iter().map(|key| key.value(row)).collect()).or_default().add(row);
        }
        let group = |(values, amount): (Vec<&str>, Amount)| Group {
            value: values.join(","),
            values: values.into_iter().map(String::from).collect(),
            amount,
        };
        let mut values: Vec<_> = amounts.into_iter().map(group).collect();
        values.sort_by_key(|group| Reverse((group.amount.usd_month, group.amount.gb)));
        let by: Vec<_> = keys.iter().map(GroupKey::name).collect();
        Self { label: by.join(","), by, values }
    }

    pub fn columns(&self) -> Vec<String> {
        self.by.iter().cloned().chain(["disks", "gb", "usd_month", "unpriced"].map(String::from)).collect()
    }

    pub fn as_texts(&self) -> impl Iterator<Item = Vec<String>> {
        self.values.iter().map(|Group { values, amount, .. }| {
            let dollars = amount.usd_month.map(|usd| usd.to_string()).unwrap_or_default();
            let sums = [amount.disks.to_string(), amount.gb.to_string(), dollars, amount.unpriced.to_string()];
            values.iter().cloned().chain(sums).collect()
        })
    }
}

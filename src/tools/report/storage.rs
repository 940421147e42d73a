//! Counts and sums of the disks' table.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

use super::disks::DiskRow;
use crate::config::Config;

#[derive(Default, Serialize)]
struct Amount {
    disks: usize,
    gb: u64,
}

impl Amount {
    fn add(&mut self, row: &DiskRow) {
        self.disks += 1;
        self.gb = self.gb.saturating_add(row.disk.gb);
    }
}

#[derive(Serialize)]
struct KeyVersion {
    /// A key's name, `google-managed` or `customer-supplied`.
    key: String,
    version: Option<u64>,
    /// Whether a rule found this version not to be the primary.
    outdated: bool,
    #[serde(flatten)]
    amount: Amount,
}

#[derive(Default, Serialize)]
pub struct Storage {
    total: Amount,
    /// Lacks at least one of the labels that the rules name.
    unlabelled: Amount,
    lacking: BTreeMap<String, Amount>,
    unscheduled: Amount,
    on_old_key_version: Amount,
    key_versions: Vec<KeyVersion>,
}

impl Storage {
    pub fn of(config: &Config, rows: &[DiskRow]) -> Self {
        let keys = config.labels.iter().flat_map(|rule| rule.keys.iter());
        let mut storage =
            Self { lacking: keys.map(|key| (key.to_string(), Amount::default())).collect(), ..Self::default() };
        let mut versions = BTreeMap::<_, Amount>::new();
        for row in rows {
            let counted_in = [
                (true, &mut storage.total),
                (!row.lacks_labels.is_empty(), &mut storage.unlabelled),
                (row.disk.schedules.is_empty(), &mut storage.unscheduled),
                (row.key_outdated, &mut storage.on_old_key_version),
                (true, versions.entry((row.disk.key.clone(), row.disk.key_version, row.key_outdated)).or_default()),
            ];
            counted_in.into_iter().filter(|(counts, _)| *counts).for_each(|(_, amount)| amount.add(row));
            row.lacks_labels.iter().for_each(|key| storage.lacking.entry(key.clone()).or_default().add(row));
        }
        let version = |((key, version, outdated), amount)| KeyVersion { key, version, outdated, amount };
        Self { key_versions: versions.into_iter().map(version).collect(), ..storage }
    }
}

/// The disks by the value of one label.
#[derive(Serialize)]
pub struct Groups {
    label: String,
    /// The most gigabytes first.
    values: Vec<Group>,
}

#[derive(Serialize)]
struct Group {
    /// Empty for the disks that have none.
    value: String,
    #[serde(flatten)]
    amount: Amount,
}

impl Groups {
    pub fn of(label: &str, rows: &[DiskRow]) -> Self {
        let mut amounts = BTreeMap::<&str, Amount>::new();
        for row in rows {
            amounts.entry(row.disk.labels.get(label).map_or("", String::as_str)).or_default().add(row);
        }
        let mut values: Vec<_> =
            amounts.into_iter().map(|(value, amount)| Group { value: value.into(), amount }).collect();
        values.sort_by_key(|group| Reverse(group.amount.gb));
        Self { label: label.into(), values }
    }

    pub fn columns(&self) -> Vec<String> {
        vec![self.label.clone(), "disks".into(), "gb".into()]
    }

    pub fn as_texts(&self) -> impl Iterator<Item = Vec<String>> {
        self.values.iter().map(|it| vec![it.value.clone(), it.amount.disks.to_string(), it.amount.gb.to_string()])
    }
}

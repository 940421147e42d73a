//! The table with a row for each disk, compliant and exempt ones too.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{age::hours_since, doubts::Doubts, survey::Survey};
use crate::{
    config::{Config, prices::Usd},
    model::{BackupState, DiskRef, PolicyName},
    store::results::{DiskFacts, project_in},
};

/// A rule with the key `*` could otherwise give a column to every label in the organization.
const MAX_WILDCARD_COLUMNS: usize = 32;

const FIRST_COLUMNS: [&str; 4] = ["project", "resource", "type", "gb"];
const LAST_COLUMNS: [&str; 20] = [
    "lacks_labels",
    "vms",
    "schedules",
    "last_snapshot",
    "snapshot_age_hours",
    "key",
    "key_version",
    "key_outdated",
    "exempt",
    "exempt_from",
    "exempt_reason",
    "maker",
    "creator",
    "backup",
    "last_backup",
    "max_age_hours",
    "backup_plan",
    "usd_month",
    "detached_days",
    "unscheduled",
];

pub struct DiskRow {
    pub disk: Arc<DiskFacts>,
    /// The managed group or node pool that it belongs to.
    pub group: Option<Arc<str>>,
    /// Whether the policies got to it, in a sweep that is recent enough to go by.
    pub was_reached: bool,
    /// Whether its result is too old to go by.
    pub is_outdated: bool,
    /// The keys and patterns of the label rules that none of its labels answers to.
    pub lacks_labels: Vec<String>,
    snapshot_age_hours: Option<i64>,
    /// These two are absent if they are unknown.
    pub key_outdated: Option<bool>,
    pub unscheduled: Option<bool>,
    exemptions: BTreeMap<PolicyName, String>,
    /// Absent if it is unpriced.
    pub usd_month: Option<Usd>,
    /// When its project was read.
    detached_days: Option<i64>,
}

pub struct DiskTable {
    pub rows: Vec<DiskRow>,
    /// The labels that have a column.
    labels: Vec<String>,
}

impl DiskTable {
    pub fn of(config: &Config, survey: &Survey, also_labels: &[&str]) -> Self {
        let doubts = Doubts::of(config, survey);
        let globs: Vec<_> = config.labels.iter().flat_map(|rule| rule.keys.iter()).collect();
        let mut rows = BTreeMap::new();
        let disks = survey.results.iter().flat_map(|result| {
            let was_reached = result.reached_every_disk();
            result.disks.iter().map(move |disk| (result, disk, was_reached))
        });
        for (result, disk, was_reached) in disks {
            let was_judged = was_reached && result.policy_sha256 == config.sha256;
            let lacking = globs
                .iter()
                .filter(|glob| !disk.labels.iter().any(|(key, value)| glob.matches(key) && !value.is_empty()));
            let row = DiskRow {
                disk: disk.clone(),
                group: result.groups_of_disks.get(disk.resource.as_str()).cloned(),
                was_reached,
                is_outdated: result.is_outdated,
                lacks_labels: Vec::from_iter(lacking.map(ToString::to_string).collect::<BTreeSet<_>>()),
                snapshot_age_hours: disk.last_snapshot.map(hours_since),
                key_outdated: doubts.is_key_outdated(result, disk, was_judged),
                unscheduled: doubts.is_unscheduled(result, disk, was_judged),
                exemptions: result.exemptions.get(&disk.resource).cloned().unwrap_or_default(),
                usd_month: monthly_cost(config, disk),
                detached_days: disk.detached_since.map(|it| result.finished.duration_since(it).as_hours().max(0) / 24),
            };
            rows.insert(&disk.resource, row);
        }
        let rows: Vec<_> = rows.into_values().collect();
        Self { labels: label_columns(config, &rows, also_labels), rows }
    }

    /// A label's column has the label's name, unless `prefixed` is asked for or another column has that name.
    pub fn columns(&self, prefixed: bool) -> Vec<String> {
        let is_taken = |key: &str| FIRST_COLUMNS.contains(&key) || LAST_COLUMNS.contains(&key);
        let labels =
            self.labels.iter().map(|key| if prefixed || is_taken(key) { format!("labels.{key}") } else { key.clone() });
        FIRST_COLUMNS.map(String::from).into_iter().chain(labels).chain(LAST_COLUMNS.map(String::from)).collect()
    }

    /// `unknown` stands in a cell where an empty one would mean no.
    fn values(&self, row: &DiskRow, unknown: &Value) -> Vec<Value> {
        let yes_or_no = |answer: Option<bool>| answer.map_or_else(|| unknown.clone(), Value::Bool);
        let DiskRow { disk, lacks_labels, snapshot_age_hours, exemptions, usd_month, detached_days, .. } = row;
        let last_snapshot = match (disk.snapshots_known, disk.last_snapshot) {
            (_, Some(taken)) => json!(format!("{taken:.0}")),
            (false, None) => json!("unknown"),
            (true, None) => Value::Null,
        };
        let vms: Vec<_> = disk.vms.iter().filter_map(|vm| vm.rsplit('/').next()).collect();
        let reasons = Vec::from_iter(exemptions.values().map(String::as_str).collect::<BTreeSet<_>>()).join("; ");
        let mut values =
            vec![json!(project_in(&disk.resource)), json!(disk.resource), json!(disk.disk_type), json!(disk.gb)];
        values.extend(self.labels.iter().map(|key| json!(disk.labels.get(key))));
        values.extend([
            json!(lacks_labels),
            json!(vms),
            if disk.schedules_unknown { unknown.clone() } else { json!(disk.schedules) },
            last_snapshot,
            json!(snapshot_age_hours),
        ]);
        values.extend([json!(disk.key), json!(disk.key_version), yes_or_no(row.key_outdated)]);
        values.extend([json!(!exemptions.is_empty()), json!(Vec::from_iter(exemptions.keys())), json!(reasons)]);
        values.extend([json!(disk.maker), json!(disk.creator)]);
        let backup = disk.backup.clone().unwrap_or_else(|| BackupState::Unknown.into());
        let last_backup = backup.taken.last().map(|taken| format!("{taken:.0}"));
        values.extend([json!(backup.state), json!(last_backup), json!(backup.max_age_hours), json!(backup.plan)]);
        values.extend([json!(usd_month), json!(detached_days), yes_or_no(row.unscheduled)]);
        values
    }

    /// A list's items are joined by spaces.
    pub fn as_texts(&self) -> impl Iterator<Item = Vec<String>> {
        fn text(value: Value) -> String {
            match value {
                Value::Null => String::new(),
                Value::String(text) => text,
                Value::Array(items) => items.into_iter().map(text).collect::<Vec<_>>().join(" "),
                Value::Number(dollars) if dollars.is_f64() => format!("{:.2}", dollars.as_f64().unwrap_or_default()),
                other => other.to_string(),
            }
        }
        self.rows.iter().map(|row| self.values(row, &json!("unknown")).into_iter().map(text).collect())
    }
}

/// An object for each disk, made as it is written.
impl Serialize for DiskTable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let columns = self.columns(false);
        let object = |row: &DiskRow| columns.iter().cloned().zip(self.values(row, &Value::Null)).collect::<Map<_, _>>();
        serializer.collect_seq(self.rows.iter().map(object))
    }
}

fn monthly_cost(config: &Config, disk: &DiskFacts) -> Option<Usd> {
    let name: DiskRef = disk.resource.parse().ok()?;
    config.prices.of_disk(&disk.disk_type, &name.location, disk.gb, disk.provisioned)
}

/// The keys that the rules name, and then the commonest that their wildcards match.
fn label_columns(config: &Config, rows: &[DiskRow], also: &[&str]) -> Vec<String> {
    let (wildcards, named): (Vec<_>, Vec<_>) =
        config.labels.iter().flat_map(|rule| rule.keys.iter()).partition(|glob| glob.has_wildcard());
    let mut uses = BTreeMap::<&str, usize>::new();
    rows.iter().flat_map(|row| row.disk.labels.keys()).for_each(|key| *uses.entry(key).or_default() += 1);
    let mut matched: Vec<_> =
        uses.into_iter().filter(|(key, _)| wildcards.iter().any(|glob| glob.matches(key))).collect();
    matched.sort_by_key(|&(_, uses)| Reverse(uses));
    let matched = matched.into_iter().take(MAX_WILDCARD_COLUMNS).map(|(key, _)| key);
    let mut seen = BTreeSet::new();
    let all = named.into_iter().map(|glob| glob.as_str()).chain(matched).chain(also.iter().copied());
    all.filter(|key| seen.insert(*key)).map(String::from).collect()
}

//! Every disk of a project, whether or not a rule selects it.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{
    BackupState, BackupStatus, DependentKind, Disk, Encryption, Labels, Location, Maker, ProjectId, Provenance,
    Provisioned, Readiness, ScheduleRef, View, text::plain,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DiskFacts {
    pub resource: String,
    #[serde(rename = "type")]
    pub disk_type: String,
    pub gb: u64,
    pub labels: Labels,
    /// The VMs that it is attached to, by their full names.
    pub vms: Vec<String>,
    pub schedules: Vec<String>,
    /// Whether some of `schedules` could not be looked up, and so may be resource policies of another kind.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub schedules_unknown: bool,
    /// When its newest `READY` snapshot was taken.
    pub last_snapshot: Option<Timestamp>,
    /// Whether all the snapshots that it could have were listed.
    pub snapshots_known: bool,
    /// A key's name, `google-managed` or `customer-supplied`.
    pub key: String,
    pub key_version: Option<u64>,
    #[serde(default)]
    pub maker: Maker,
    #[serde(default)]
    pub creator: Option<String>,
    /// These and the rest are absent from what dd177c0 stored.
    #[serde(default)]
    pub id: Option<String>,
    #[serde(default)]
    pub created: Option<Timestamp>,
    #[serde(default)]
    pub backup: Option<BackupStatus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detached_since: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Provisioned::is_nothing")]
    pub provisioned: Provisioned,
    /// Whether `maker` is unknown only because a read failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub maker_unread: bool,
}

/// `provenances` and `backups` go by the disk's id.
pub fn list_disks(
    view: &View,
    project: &ProjectId,
    provenances: &HashMap<String, Provenance>,
    backups: &HashMap<String, BackupStatus>,
) -> Vec<DiskFacts> {
    let Ok(disks) = view.disks(project) else { return Vec::new() };
    let mut locations: BTreeSet<_> = disks.items.iter().map(|disk| disk.name.location.widened()).collect();
    locations.extend(disks.items.first().map(|_| Location::Global));

    let (mut newest, mut unlisted) = (HashMap::<&str, Option<Timestamp>>::new(), BTreeSet::new());
    for location in locations {
        let listed = view.dependents(&DependentKind::Snapshot, project, &location);
        for snapshot in listed.iter().flat_map(|list| &list.items).filter(|it| it.readiness == Readiness::Ready) {
            if let Some(source) = snapshot.source_disk() {
                let of_disk = newest.entry(&source.id).or_default();
                *of_disk = snapshot.created.max(*of_disk);
            }
        }
        if !listed.is_ok_and(|list| list.not_understood.is_empty()) {
            unlisted.insert(location);
        }
    }

    // A consistency group is a resource policy too, and takes no snapshots.
    let takes_snapshots = |name: &ScheduleRef| {
        let listed = view.schedules(project, &name.location).ok()?;
        Some(listed.iter().find(|policy| policy.name == *name)?.spec.is_some())
    };
    let facts = |disk: &Disk| {
        let (key, key_version) = match &disk.encryption {
            Encryption::GoogleManaged => ("google-managed".into(), None),
            Encryption::CustomerSupplied => ("customer-supplied".into(), None),
            Encryption::Kms(on) => (on.key.to_string(), on.version),
        };
        let Provenance { maker, creator } = provenances.get(&disk.id).cloned().unwrap_or_default();
        let schedules = disk.resource_policies.iter().filter(|it| takes_snapshots(it) != Some(false));
        DiskFacts {
            resource: disk.name.to_string(),
            disk_type: plain(&disk.disk_type),
            gb: disk.size_gb,
            labels: disk.labels.iter().map(|(key, value)| (plain(key), plain(value))).collect(),
            vms: disk.users.iter().map(ToString::to_string).collect(),
            schedules: schedules.map(|it| it.name().into()).collect(),
            schedules_unknown: disk.resource_policies.iter().any(|it| takes_snapshots(it).is_none()),
            maker_unread: !provenances.contains_key(&disk.id),
            last_snapshot: newest.get(disk.id.as_str()).copied().flatten(),
            snapshots_known: [Location::Global, disk.name.location.widened()].iter().all(|it| !unlisted.contains(it)),
            key,
            key_version,
            maker,
            creator: creator.as_deref().map(plain),
            id: Some(plain(&disk.id)),
            created: disk.created,
            backup: Some(backups.get(&disk.id).cloned().unwrap_or_else(|| BackupState::Unknown.into())),
            detached_since: disk.detached_since(),
            provisioned: disk.provisioned,
        }
    };
    disks.items.iter().map(|disk| facts(disk)).collect()
}

//! The types of the fields of `resource` that selectors most often compare. Others are checked when they are compared.

/// Google's JSON holds a 64-bit number as a string.
pub const INT64: &str = "int64";

/// Each type with its fields. `[]` stands for the items of a list.
#[rustfmt::skip]
pub const FIELDS: [(&str, &[&str]); 5] = [
    (INT64, &[
        "archiveSizeBytes", "creationSizeBytes", "diskSizeGb", "downloadBytes", "licenseCodes[]", "physicalBlockSizeBytes",
        "provisionedIops", "provisionedThroughput", "sizeGb", "storageBytes", "disks[].diskSizeGb",
        "scheduling.maxRunDuration.seconds", "config.accelerators[].acceleratorCount", "config.bootDisk.sizeGb",
        "maxPodsConstraint.maxPodsPerNode", "defaultMaxPodsConstraint.maxPodsPerNode",
    ]),
    ("string", &[
        "id", "name", "description", "creationTimestamp", "createTime", "lastAttachTimestamp", "lastDetachTimestamp",
        "lastStartTimestamp", "lastStopTimestamp", "nextRotationTime", "rotationPeriod", "machineType", "type",
        "sourceDiskId", "sourceImageId", "sourceSnapshotId", "tags.items[]",
    ]),
    ("number", &[
        "currentNodeCount", "initialNodeCount", "prefixLength", "targetSize", "config.diskSizeGb",
        "autoscaling.minNodeCount", "autoscaling.maxNodeCount", "guestAccelerators[].acceleratorCount",
    ]),
    ("bool", &[
        "autoCreated", "canIpForward", "deletionProtection", "disks[].autoDelete", "disks[].boot",
        "scheduling.automaticRestart", "scheduling.preemptible", "config.preemptible", "config.spot",
    ]),
    ("list", &["disks", "licenseCodes", "licenses", "networkInterfaces", "serviceAccounts", "tags.items", "users"]),
];

pub fn type_of(path: &str) -> Option<&'static str> {
    FIELDS.iter().find(|(_, paths)| paths.contains(&path)).map(|(name, _)| *name)
}

/// Whether the field, or something inside it, may be listed.
pub fn leads_to_any(path: &str) -> bool {
    FIELDS.iter().flat_map(|(_, paths)| *paths).any(|listed| listed.starts_with(path))
}

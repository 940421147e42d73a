//! What passed through the view of Compute during one plan.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::{DiskRef, InstanceRef, Labels};

#[derive(Debug, Default)]
pub struct Reads {
    pub vms: BTreeMap<InstanceRef, Vm>,
    pub disks: BTreeMap<DiskRef, Disk>,
    /// The disks of which at least one read failed.
    pub failed_disks: BTreeSet<DiskRef>,
    pub troubles: BTreeSet<Trouble>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    NotARead,
    NoAnswer,
    Status(u16),
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Vm {
    pub self_link: InstanceRef,
    pub creation_timestamp: Option<Timestamp>,
    #[serde(default)]
    pub disks: Vec<Attachment>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    /// A local SSD has none.
    pub source: Option<DiskRef>,
    #[serde(default)]
    pub auto_delete: bool,
}

/// As Compute has it, without the write that is tried.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Disk {
    pub self_link: DiskRef,
    pub creation_timestamp: Option<Timestamp>,
    #[serde(default)]
    pub labels: Labels,
    #[serde(default)]
    pub users: Vec<InstanceRef>,
}

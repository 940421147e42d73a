//! What is known of one owner: its marks, what Steward may write to its resources, and the remedy to give.

use crate::model::Labels;

/// A tool or service that makes resources and goes on managing them.
#[derive(Debug, PartialEq, Eq)]
pub struct Owner {
    pub name: &'static str,
    pub role: Role,
    /// Any one of these identifies it.
    pub(super) marks: &'static [Mark],
    /// The keys that no wildcard copies and no rule changes. Each mark needs one of them, or a reserved key, so that a
    /// wildcard cannot hand a resource to the owner. A key that users also use for their own ends is not listed.
    pub(super) protected: &'static [&'static str],
    /// How to give its resource a `{setting}`. It has the placeholders of a check's remedy.
    pub remedy: &'static str,
}

/// Labels that must all be there, each written `KEY` or `KEY=VALUE`. A key's final `*` stands for any ending.
pub(super) type Mark = &'static [&'static str];

/// What an owner does with its resources, and so what Steward may write to them.
#[derive(Debug, PartialEq, Eq)]
pub enum Role {
    /// Infrastructure as code, which undoes a change or replaces the VM over it. Its disks and snapshots get new
    /// label keys and changes to Steward's own values. Its keys and its VMs' boot disks get nothing, unless the rule
    /// says `terraform: enforce`.
    Declares(DiskRemedies),
    /// Makes and discards VMs. The disks that go with them get no schedule and are never migrated. Such a VM inherits
    /// the labels of its cluster or template, so an infrastructure-as-code label on it means nothing.
    RunsVms { vm: &'static str, disks: ServiceDisks },
    /// Makes volumes, which move from node to node and so take no label from a VM.
    MakesVolumes,
    /// Installs Kubernetes, and finds by label what to delete with a cluster. Only those labels are off limits.
    Installs,
}

/// Which disks are a service's own, and which of those it throws away.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServiceDisks {
    /// Those that are deleted with a VM, and it throws them all away. Users attach disks of their own too, and a label
    /// rule may have copied the VM's mark to those, so a mark on a disk proves nothing.
    AutoDelete,
    /// Also those with its mark. It throws away only those that are deleted with a VM.
    MarkedAndKept,
    /// Also those with its mark. All but the boot disk hold a user's work.
    MarkedUserData,
    /// Also those with its mark, which move between its VMs. It throws them all away.
    MarkedScratch,
}

/// What to do about a disk that lacks a label or a schedule, when it or its VM is declared in code. Each is safe for
/// one resource, whatever its configuration. `terraform: enforce` is not, since it covers all that a rule selects.
#[derive(Debug, PartialEq, Eq)]
pub struct DiskRemedies {
    /// These have the disk's placeholders.
    pub boot_labels: &'static str,
    pub boot_schedule: &'static str,
    /// For a disk that is a resource of its own.
    pub schedule: &'static str,
}

impl Owner {
    pub fn marks(&self, labels: &Labels) -> bool {
        self.marks.iter().any(|mark| mark.iter().all(|label| has_label(labels, label)))
    }

    pub(super) fn protects(&self, key: &str) -> bool {
        self.protected.iter().any(|pattern| fits(pattern, key))
    }
}

fn has_label(labels: &Labels, label: &str) -> bool {
    match label.split_once('=') {
        Some((key, value)) => labels.get(key).is_some_and(|it| it == value),
        None if label.ends_with('*') => labels.keys().any(|key| fits(label, key)),
        None => labels.contains_key(label),
    }
}

fn fits(pattern: &str, key: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == key, |prefix| key.starts_with(prefix))
}

//! Who else owns a resource: finds the row of the table that its labels, name or description point to.

mod owner;
mod table;

pub use owner::{Owner, Role, ServiceDisks};
use table::{EXPIRY_LABELS, LABELLED};

use super::{InstanceRef, Labels, Maker};

impl Owner {
    /// The service that runs a VM with these labels.
    pub fn service(labels: &Labels) -> Option<&'static Self> {
        Self::first(labels, |role| matches!(role, Role::RunsVms { .. }))
    }

    /// The service that a disk's own labels prove to have made it.
    pub fn service_of_disk(labels: &Labels) -> Option<&'static Self> {
        Self::first(labels, |role| matches!(role, Role::RunsVms { disks, .. } if *disks != ServiceDisks::AutoDelete))
    }

    /// The infrastructure-as-code tool in whose state a resource with these labels is.
    pub fn declarer(labels: &Labels) -> Option<&'static Self> {
        Self::tool(labels).filter(|_| Self::service(labels).is_none())
    }

    /// Like `declarer`, but a mark that may have been copied from a VM does not take the disk out of the tool's state.
    pub fn declarer_of_disk(labels: &Labels) -> Option<&'static Self> {
        Self::tool(labels).filter(|_| Self::service_of_disk(labels).is_none())
    }

    /// Absent unless the maker is a tool.
    pub fn of_maker(maker: Maker) -> Option<&'static Self> {
        match maker {
            Maker::Terraform => Some(&Self::TERRAFORM),
            Maker::Pulumi => Some(&Self::PULUMI),
            Maker::ConfigConnector => Some(&Self::CONFIG_CONNECTOR),
            Maker::Group | Maker::Other | Maker::Unknown => None,
        }
    }

    /// For a tool. Crossplane runs Terraform's provider, and its calls look the same.
    pub fn as_maker(&self) -> Maker {
        Maker::ALL.into_iter().find(|&maker| Self::of_maker(maker) == Some(self)).unwrap_or(Maker::Terraform)
    }

    pub fn installer(labels: &Labels) -> Option<&'static Self> {
        Self::first(labels, |role| *role == Role::Installs)
    }

    /// Words a fix that is made by hand. A tool that declares the resource would undo such a fix, or replace the
    /// resource over it.
    pub fn through_declarer(declarer: Option<&Self>, by_hand: String) -> String {
        let Some(Self { name: tool, .. }) = declarer else { return by_hand };
        format!(
            "Make the change in {tool}, and only as an update in place. If {tool} would destroy and re-create the \
             resource, declare a new one beside it instead. Without {tool}, the fix would be: {by_hand}"
        )
    }

    /// The owner that reads this label to know what it manages or may delete.
    pub fn of_label(key: &str) -> Option<&'static Self> {
        LABELLED.iter().copied().find(|owner| owner.protects(key))
    }

    fn tool(labels: &Labels) -> Option<&'static Self> {
        Self::first(labels, |role| matches!(role, Role::Declares(_)))
    }

    fn first(labels: &Labels, is_wanted: impl Fn(&Role) -> bool) -> Option<&'static Self> {
        LABELLED.iter().copied().find(|owner| is_wanted(&owner.role) && owner.marks(labels))
    }
}

/// Whether another tool acts on whatever carries this label, so that only a rule that names it may copy it. An expiry
/// label is then copied like any other: a copy that could not follow its source would expire too soon.
pub fn is_read_by_another_tool(key: &str) -> bool {
    EXPIRY_LABELS.contains(&key) || Owner::of_label(key).is_some()
}

/// Labels that belong to Google or to Steward, and that no rule copies, changes or removes.
pub fn is_reserved_label(key: &str) -> bool {
    key.starts_with("goog-") || key.starts_with("steward-")
}

/// Whether these are the labels of a GKE node, of its boot disk or of a GKE volume.
pub fn has_gke_label(labels: &Labels) -> bool {
    Owner::GKE.marks(labels) || labels.contains_key("goog-gke-volume")
}

/// Kubernetes' disk drivers write the claim's name into the description of each disk that they make.
pub fn describes_kubernetes_volume(description: &str) -> bool {
    description.contains("kubernetes.io/created-for/")
}

/// Compute hides Autopilot's VMs, so their names are all that is known of them.
pub fn is_named_like_autopilot_node(vm: &InstanceRef) -> bool {
    vm.name().starts_with("gk3-")
}

/// A group has no labels, so GKE's are known by the names that it gives them.
pub fn is_named_like_gke_group(name: &str) -> bool {
    (name.starts_with("gke-") || name.starts_with("gk3-")) && name.ends_with("-grp")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All three of Databricks' labels for a cluster are words that users use too, and its VMs take no user's disk.
    #[test]
    fn no_wildcard_copies_a_whole_mark() {
        let is_copied = |label: &&str| !is_read_by_another_tool(label.split('=').next().unwrap());
        let marks = LABELLED.iter().flat_map(|owner| owner.marks).copied();
        let copied: Vec<_> = marks.filter(|mark| mark.iter().all(is_copied)).collect();
        assert_eq!(copied, [["vendor=databricks", "clusterid", "clustername"]]);
    }

    #[test]
    fn a_remedy_names_only_labels_that_each_of_the_owners_marks_has() {
        for owner in LABELLED {
            for key in owner.remedy.split("{labels.").skip(1).map(|rest| rest.split('}').next().unwrap()) {
                assert!(owner.marks.iter().all(|mark| mark.contains(&key)), "{}: {key}", owner.name);
            }
        }
    }
}

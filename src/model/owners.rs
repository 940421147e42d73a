//! Who else owns a resource: how each owner is recognised, what Steward may write, and the remedy to give.

use super::{InstanceRef, Labels};

/// A tool or service that makes resources and goes on managing them.
#[derive(Debug, PartialEq, Eq)]
pub struct Owner {
    pub name: &'static str,
    pub role: Role,
    /// The label keys that it sets, of which the first identifies it. A final `*` stands for any ending.
    labels: &'static [&'static str],
    /// How to give its resource a `{setting}`. It has the placeholders of a check's remedy.
    pub remedy: &'static str,
}

/// What an owner does with its resources, and so what Steward may write to them.
#[derive(Debug, PartialEq, Eq)]
pub enum Role {
    /// Infrastructure as code, which undoes a change or replaces the VM over it. Its disks and snapshots get new
    /// label keys and changes to Steward's own values. Its keys and its VMs' boot disks get nothing, unless the rule
    /// says `terraform: enforce`.
    Declares(DiskRemedies),
    /// Makes and discards VMs. The disks that go with them get no schedule and are never migrated. Such a VM inherits
    /// the labels of its cluster or template, so an infrastructure-as-code label on it means nothing.
    RunsVms { vm: &'static str, keeps_data_disks: bool },
    /// Makes volumes, which move from node to node and so take no label from a VM.
    MakesVolumes,
    /// Installs Kubernetes, and finds by label what to delete with a cluster. Only those labels are off limits.
    Installs,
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

/// For the tools that reconcile by themselves, so that nobody reads a plan first.
const LEAVE_THE_DISK: DiskRemedies = DiskRemedies {
    boot_labels: "A new `bootDisk` in the VM's spec takes effect only if the VM is deleted and re-created. Leave the \
                  spec as it is, exempt this disk, and declare the labels for new VMs.",
    boot_schedule: "A new `bootDisk` in the VM's spec takes effect only if the VM is deleted and re-created. Leave the \
                    spec as it is, take this disk's snapshots in another way, and declare a schedule for new VMs.",
    schedule: "New `resourcePolicies` in the disk's spec may take effect only if the disk is deleted and re-created. \
               Leave the spec as it is, take its snapshots in another way, and declare a schedule for new disks.",
};

/// A key is the one setting that this is asked for.
const DECLARE_ANOTHER: &str = "Do not change the key of {name} in {owner}: that takes destroying and re-creating it, and \
                               its VM too if it is a boot disk. Declare a new one beside it in {owner} with {setting} \
                               and move the data there, or exempt it.";

/// The owners that are known by a label.
static LABELLED: [&Owner; 11] = [
    &Owner::GKE,
    &Owner {
        name: "Dataproc",
        role: Role::RunsVms { vm: "a Dataproc cluster's VM", keeps_data_disks: false },
        labels: &["goog-dataproc-cluster-name"],
        remedy: "Create the Dataproc cluster {labels.goog-dataproc-cluster-name} in {region} of {project} again, \
                 with {setting}.",
    },
    &Owner {
        name: "Dataflow",
        role: Role::RunsVms { vm: "a Dataflow worker", keeps_data_disks: false },
        labels: &["goog-dataflow-job-id"],
        remedy: "Run the Dataflow job {labels.goog-dataflow-job-id} of {project} again, with {setting}.",
    },
    &Owner {
        name: "Workbench",
        role: Role::RunsVms { vm: "a Workbench instance", keeps_data_disks: true },
        labels: &["notebooks-product", "consumer-project-id", "consumer-project-number"],
        remedy: "Create the Workbench instance {vm} in {zone} of {project} again, with {setting}.",
    },
    &Owner {
        name: "Terraform",
        role: Role::Declares(DiskRemedies {
            boot_labels: "First put `boot_disk[0].initialize_params[0].labels` under the VM's `ignore_changes`. Then \
                          run `gcloud compute disks add-labels {name} --labels=KEY=VALUE {flags}`. Without the first \
                          step, a provider before 7.3 can destroy and re-create the VM.",
            boot_schedule: "First put `boot_disk[0].initialize_params[0].resource_policies` under the VM's \
                            `ignore_changes`. Then attach a schedule with \
                            `google_compute_disk_resource_policy_attachment`. Without the first step, any provider \
                            can destroy and re-create the VM.",
            schedule: "If the disk sets `resource_policies`, first put that under its `ignore_changes`, or Terraform \
                       destroys and re-creates the disk. Then attach a schedule with \
                       `google_compute_disk_resource_policy_attachment`, or its `region_disk` counterpart.",
        }),
        labels: &["goog-terraform-provisioned"],
        remedy: DECLARE_ANOTHER,
    },
    &Owner {
        name: "Pulumi",
        role: Role::Declares(DiskRemedies {
            boot_labels: "First put `bootDisk.initializeParams.labels` under the VM's `ignoreChanges`. Then run \
                          `gcloud compute disks add-labels {name} --labels=KEY=VALUE {flags}`. Without the first \
                          step, Pulumi can destroy and re-create the VM.",
            boot_schedule: "First put `bootDisk.initializeParams.resourcePolicies` under the VM's `ignoreChanges`. \
                            Then attach a schedule with `gcp.compute.DiskResourcePolicyAttachment`. Without the first \
                            step, Pulumi can destroy and re-create the VM.",
            schedule: "If the disk sets `resourcePolicies`, first put that under its `ignoreChanges`, or Pulumi \
                       destroys and re-creates the disk. Then attach a schedule with \
                       `gcp.compute.DiskResourcePolicyAttachment`, or its `RegionDisk` counterpart.",
        }),
        labels: &["goog-pulumi-provisioned"],
        remedy: DECLARE_ANOTHER,
    },
    &Owner::CONFIG_CONNECTOR,
    &Owner {
        name: "Crossplane",
        role: Role::Declares(LEAVE_THE_DISK),
        labels: &["crossplane-kind", "crossplane-name", "crossplane-provider*"],
        remedy: DECLARE_ANOTHER,
    },
    &Owner {
        name: "OpenShift",
        role: Role::Installs,
        labels: &["kubernetes-io-cluster-*"],
        remedy: "Give the machine set of {vm} {setting}, and replace the machine.",
    },
    &Owner {
        name: "Cluster API",
        role: Role::Installs,
        labels: &["capg-cluster-*", "capg-role"],
        remedy: "Give the `GCPMachineTemplate` of {vm} {setting}, and replace the machine.",
    },
    &Owner {
        name: "kOps",
        role: Role::Installs,
        labels: &["k8s-io-cluster-name", "k8s-io-*"],
        remedy: "Give the instance group of {vm} in the cluster {labels.k8s-io-cluster-name} {setting}, and roll it, \
                 which re-creates its VMs.",
    },
];

impl Owner {
    /// Old nodes have no other label, and Karpenter's are in no group.
    pub const GKE: Self = Self {
        name: "GKE",
        role: Role::RunsVms { vm: "a GKE node", keeps_data_disks: false },
        labels: &["goog-gke-node"],
        remedy: "Replace the node pool of {vm} with one that has {setting}.",
    };

    /// It leaves alone a field that its spec does not set, and a key's label says nothing of the key's IAM policy.
    pub const CONFIG_CONNECTOR: Self = Self {
        name: "Config Connector",
        role: Role::Declares(LEAVE_THE_DISK),
        labels: &["managed-by-cnrm", "cnrm-lease-*"],
        remedy: DECLARE_ANOTHER,
    };

    /// Known by the VM's live membership.
    pub const MANAGED_GROUP: Self = Self {
        name: "a managed group",
        role: Role::RunsVms { vm: "a managed group's member", keeps_data_disks: false },
        labels: &[],
        remedy: "Make a copy of {template} with {setting}, and run `gcloud compute instance-groups managed \
                 rolling-action start-update {group} --version=template=NEW_TEMPLATE {group_flags}`, which \
                 re-creates the group's VMs.",
    };

    /// Known by the disk's description, on any cluster.
    pub const KUBERNETES: Self = Self {
        name: "Kubernetes",
        role: Role::MakesVolumes,
        labels: &[],
        remedy: "Make a StorageClass with {setting}, and move the data of {name} to a new claim of that class.",
    };

    /// The service that runs a VM with these labels, or that made a disk with them for one of its VMs.
    pub fn service(labels: &Labels) -> Option<&'static Self> {
        Self::marked(labels).find(|owner| matches!(owner.role, Role::RunsVms { .. }))
    }

    /// The infrastructure-as-code tool in whose state a resource with these labels is.
    pub fn declarer(labels: &Labels) -> Option<&'static Self> {
        let declarer = Self::marked(labels).find(|owner| matches!(owner.role, Role::Declares(_)));
        declarer.filter(|_| Self::service(labels).is_none())
    }

    pub fn installer(labels: &Labels) -> Option<&'static Self> {
        Self::marked(labels).find(|owner| owner.role == Role::Installs)
    }

    /// Words a fix that is made by hand for a resource with these labels. A tool that declares the resource would undo
    /// such a fix, or replace the resource over it.
    pub fn through_declarer(labels: &Labels, by_hand: String) -> String {
        let Some(Self { name: tool, .. }) = Self::declarer(labels) else { return by_hand };
        format!(
            "Make the change in {tool}, and only as an update in place. If {tool} would destroy and re-create the \
             resource, declare a new one beside it instead. Without {tool}, the fix would be: {by_hand}"
        )
    }

    /// The owner that reads this label to know what it manages or may delete.
    pub fn of_label(key: &str) -> Option<&'static Self> {
        LABELLED.into_iter().find(|owner| owner.labels.iter().any(|pattern| fits(pattern, key)))
    }

    pub fn marks(&self, labels: &Labels) -> bool {
        self.labels.first().is_some_and(|mark| labels.keys().any(|key| fits(mark, key)))
    }

    fn marked(labels: &Labels) -> impl Iterator<Item = &'static Self> {
        LABELLED.into_iter().filter(|owner| owner.marks(labels))
    }
}

fn fits(pattern: &str, key: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == key, |prefix| key.starts_with(prefix))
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

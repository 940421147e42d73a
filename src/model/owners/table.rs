//! The owners that Steward knows. Each mark is one that the owner's own source or documentation shows.

use super::owner::{DiskRemedies, Owner, Role, ServiceDisks};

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

/// Labels that tell a janitor when to stop or delete whatever carries them: Cloud Custodian's `mark-for-op`, Google's
/// clean-up function for VMs, Cluster Toolkit's clean-up scripts, and Puppet Relay's reaper.
pub(super) const EXPIRY_LABELS: [&str; 4] = ["custodian_status", "ttl", "time-to-live", "termination_date"];

/// The owners that are known by their labels. Of two in the same role that both mark a resource, the first has it.
pub(super) static LABELLED: &[&Owner] = &[
    // Its nodes join a GKE cluster, but no pool of GKE's makes them.
    &Owner {
        name: "CAST AI",
        role: Role::RunsVms { vm: "a CAST AI node", disks: ServiceDisks::AutoDelete },
        marks: &[&["cast-managed-by"]],
        protected: &["cast-managed-by"],
        remedy: "Give the CAST AI node configuration of {vm} {setting}, and replace the node.",
    },
    &Owner::GKE,
    &Owner {
        name: "Dataproc",
        role: Role::RunsVms { vm: "a Dataproc cluster's VM", disks: ServiceDisks::MarkedAndKept },
        marks: &[&["goog-dataproc-cluster-name"]],
        protected: &["goog-dataproc-cluster-name"],
        remedy: "Create the Dataproc cluster {labels.goog-dataproc-cluster-name} in {region} of {project} again, \
                 with {setting}.",
    },
    &Owner {
        name: "Dataflow",
        role: Role::RunsVms { vm: "a Dataflow job's workers", disks: ServiceDisks::MarkedScratch },
        marks: &[&["goog-dataflow-job-id"]],
        protected: &["goog-dataflow-job-id"],
        remedy: "Run the Dataflow job {labels.goog-dataflow-job-id} of {project} again, with {setting}.",
    },
    &Owner {
        name: "Workbench",
        role: Role::RunsVms { vm: "a Workbench instance", disks: ServiceDisks::MarkedUserData },
        marks: &[&["notebooks-product"]],
        protected: &["notebooks-product", "consumer-project-id", "consumer-project-number"],
        remedy: "Create the Workbench instance {vm} in {zone} of {project} again, with {setting}.",
    },
    &Owner {
        name: "Cloud Workstations",
        role: Role::RunsVms { vm: "a workstation's VM", disks: ServiceDisks::MarkedUserData },
        marks: &[&["workstation_config_id", "workstation_id"]],
        protected: &["workstation_config_id"],
        remedy: "Move the workstation {labels.workstation_id} from {labels.workstation_config_id} to a workstation \
                 configuration with {setting}, or update that one if Cloud Workstations allows it.",
    },
    &Owner {
        name: "Batch",
        role: Role::RunsVms { vm: "a Batch job's VM", disks: ServiceDisks::AutoDelete },
        marks: &[&["batch-node", "batch-job-id", "batch-job-uid"]],
        protected: &["batch-node"],
        remedy: "Submit the Batch job {labels.batch-job-id} of {project} again, with {setting}.",
    },
    &Owner {
        name: "Image import",
        role: Role::RunsVms { vm: "an image import's VMs", disks: ServiceDisks::MarkedScratch },
        marks: &[&["gce-image-import-tmp", "gce-image-import-build-id"]],
        protected: &["gce-image-import-tmp"],
        remedy: "The image import {labels.gce-image-import-build-id} deletes {name} when it ends. Exempt what has the \
                 label `gce-image-import-tmp`, or import in a way that allows {setting}.",
    },
    // The controller and the login nodes have other roles. They last, and are in Terraform's state.
    &Owner {
        name: "Slurm",
        role: Role::RunsVms { vm: "a Slurm compute node", disks: ServiceDisks::AutoDelete },
        marks: &[&["slurm_instance_role=compute", "slurm_cluster_name"]],
        protected: &["slurm_instance_role"],
        remedy: "Give the nodeset of {vm} in the Slurm cluster {labels.slurm_cluster_name} {setting}, and deploy it, \
                 which re-creates its nodes.",
    },
    // A pool's nodes have the pool's labels, and need not have a cluster's.
    &Owner {
        name: "Databricks",
        role: Role::RunsVms { vm: "a Databricks node", disks: ServiceDisks::AutoDelete },
        marks: &[
            &["vendor=databricks", "clusterid", "clustername"],
            &["vendor=databricks", "databricksinstancepoolid"],
        ],
        protected: &["databricksinstancepoolid"],
        remedy: "Give the Databricks compute or pool of {vm} {setting} if Databricks offers that, and restart it. \
                 Otherwise exempt its nodes.",
    },
    // SkyPilot sets the same labels. People keep their work on a head node, so that is an ordinary VM.
    &Owner {
        name: "Ray",
        role: Role::RunsVms { vm: "a Ray or SkyPilot worker", disks: ServiceDisks::AutoDelete },
        marks: &[&["ray-node-type=worker", "ray-cluster-name"]],
        protected: &["ray-node-type"],
        remedy: "Launch the Ray or SkyPilot cluster {labels.ray-cluster-name} again, with {setting}.",
    },
    &Owner {
        name: "Jenkins",
        role: Role::RunsVms { vm: "a Jenkins agent", disks: ServiceDisks::AutoDelete },
        marks: &[&["jenkins_cloud_id", "jenkins_config_name"]],
        protected: &["jenkins_cloud_id"],
        remedy: "Give the instance configuration {labels.jenkins_config_name} in Jenkins, or its template, {setting}.",
    },
    &Owner {
        name: "GARM",
        role: Role::RunsVms { vm: "a GitHub Actions runner", disks: ServiceDisks::AutoDelete },
        marks: &[&["garmcontrollerid", "garmpoolid"]],
        protected: &["garmcontrollerid"],
        remedy: "Give the GARM pool {labels.garmpoolid} {setting}.",
    },
    &Owner {
        name: "Gardener",
        role: Role::RunsVms { vm: "a Gardener node", disks: ServiceDisks::AutoDelete },
        marks: &[&["worker_gardener_cloud_pool", "k8s-cluster-name"]],
        protected: &["worker_gardener_cloud_pool"],
        remedy: "Give the worker pool {labels.worker_gardener_cloud_pool} of the shoot {labels.k8s-cluster-name} \
                 {setting}, which can re-create its nodes.",
    },
    &Owner::TERRAFORM,
    &Owner::PULUMI,
    &Owner::CONFIG_CONNECTOR,
    &Owner {
        name: "Crossplane",
        role: Role::Declares(LEAVE_THE_DISK),
        marks: &[&["crossplane-kind"]],
        protected: &["crossplane-kind", "crossplane-name", "crossplane-provider*"],
        remedy: DECLARE_ANOTHER,
    },
    &Owner {
        name: "OpenShift",
        role: Role::Installs,
        marks: &[&["kubernetes-io-cluster-*"]],
        protected: &["kubernetes-io-cluster-*"],
        remedy: "Give the machine set of {vm} {setting}, and replace the machine.",
    },
    &Owner {
        name: "Cluster API",
        role: Role::Installs,
        marks: &[&["capg-cluster-*"]],
        protected: &["capg-cluster-*", "capg-role"],
        remedy: "Give the `GCPMachineTemplate` of {vm} {setting}, and replace the machine.",
    },
    &Owner {
        name: "kOps",
        role: Role::Installs,
        marks: &[&["k8s-io-cluster-name"]],
        protected: &["k8s-io-cluster-name", "k8s-io-*"],
        remedy: "Give the instance group of {vm} in the cluster {labels.k8s-io-cluster-name} {setting}, and roll it, \
                 which re-creates its VMs.",
    },
];

impl Owner {
    /// Old nodes have no other label, and Karpenter's are in no group.
    pub const GKE: Self = Self {
        name: "GKE",
        role: Role::RunsVms { vm: "a GKE node", disks: ServiceDisks::MarkedAndKept },
        marks: &[&["goog-gke-node"]],
        protected: &["goog-gke-node"],
        remedy: "Replace the node pool of {vm} with one that has {setting}.",
    };

    /// Cluster Toolkit runs Terraform, and labels what it makes at any version of the provider.
    pub const TERRAFORM: Self = Self {
        name: "Terraform",
        role: Role::Declares(DiskRemedies {
            boot_labels: "Run `steward terraform-check` in the VM's Terraform folder. It says whether a label would \
                          destroy and re-create the VM, and prints a `safe_to_write` line for the policy file. Or put \
                          `ignore_changes = [boot_disk[0].initialize_params[0].labels]` in the VM's lifecycle block, \
                          and only then run `gcloud compute disks add-labels {name} --labels=KEY=VALUE {flags}`.",
            boot_schedule: "Run `steward terraform-check` in the VM's Terraform folder. It says whether a schedule \
                            would destroy and re-create the VM, and prints a `safe_to_write` line for the policy \
                            file. Or put `ignore_changes = [boot_disk[0].initialize_params[0].resource_policies]` in \
                            the VM's lifecycle block, and only then attach a schedule with \
                            `google_compute_disk_resource_policy_attachment`.",
            schedule: "Run `steward terraform-check` in the disk's Terraform folder. It says whether a schedule would \
                       destroy and re-create the disk. It prints the `ignore_changes` that prevents that, and a \
                       `safe_to_write` line for the policy file.",
        }),
        marks: &[&["goog-terraform-provisioned"], &["ghpc_module"]],
        protected: &["goog-terraform-provisioned", "ghpc_module"],
        remedy: DECLARE_ANOTHER,
    };

    pub const PULUMI: Self = Self {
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
        marks: &[&["goog-pulumi-provisioned"]],
        protected: &["goog-pulumi-provisioned"],
        remedy: DECLARE_ANOTHER,
    };

    /// It leaves alone a field that its spec does not set, and a key's label says nothing of the key's IAM policy.
    pub const CONFIG_CONNECTOR: Self = Self {
        name: "Config Connector",
        role: Role::Declares(LEAVE_THE_DISK),
        marks: &[&["managed-by-cnrm"]],
        protected: &["managed-by-cnrm", "cnrm-lease-*"],
        remedy: DECLARE_ANOTHER,
    };

    /// Known by the VM's live membership.
    pub const MANAGED_GROUP: Self = Self {
        name: "a managed group",
        role: Role::RunsVms { vm: "a managed group's member", disks: ServiceDisks::AutoDelete },
        marks: &[],
        protected: &[],
        remedy: "Make a copy of {template} with {setting}, and run `gcloud compute instance-groups managed \
                 rolling-action start-update {group} --version=template=NEW_TEMPLATE {group_flags}`, which \
                 re-creates the group's VMs.",
    };

    /// Known by the disk's description, on any cluster.
    pub const KUBERNETES: Self = Self {
        name: "Kubernetes",
        role: Role::MakesVolumes,
        marks: &[],
        protected: &[],
        remedy: "Make a StorageClass with {setting}, and move the data of {name} to a new claim of that class.",
    };
}

//! The recorded projects that are mostly VMs and disks.

use serde_json::{Value, json};

use super::{
    plan::{NONE, Plan, about, assert_remedies_name, names, text},
    projects,
};
use crate::process::{Folder, finish};

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn gce_plain_gets_labels_schedules_and_records_even_for_its_stopped_vm() {
    let plan = Plan::of("gce-plain");
    let all = ["faulty-linux-ssh", "faulty-windows-ssh", "valid-linux-ssh"];
    for action in ["set-labels", "attach-schedule", "change-records"] {
        assert_eq!(names(plan.changes(action)), all, "{action}");
    }
    assert!(plan.changes("set-labels").iter().all(|change| change["after"] == json!({"foo": "bar"})));
    let schedules = plan.changes("create-schedule");
    assert_eq!((schedules.len(), about("/regions/europe-west2/", schedules).len()), (1, 1));
    assert_eq!(names(plan.findings("vm-os-login")), ["faulty-linux-ssh"]);
    assert_eq!(names(plan.findings("vm-external-address")), NONE);
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn gce_mig_leaves_the_disks_of_terraform_and_of_its_group_alone() {
    let plan = Plan::of("gce-mig");
    let members = ["apache-instance-3q8d", "apache-instance-7ssf"];
    let lone = ["shielded-vm-integrity-failure", "spot-vm-termination", "start-and-stop-vm"];
    let all = [&members[..], &lone].concat();
    assert_eq!(names(plan.changes("change-records")), all);
    assert_eq!(names(about("/disks/", plan.list("changes"))), NONE);
    assert_eq!(names(plan.findings("terraform-boot-disk")), lone);
    assert_eq!(names(plan.skips("snapshots", "other-owner")), members);
    assert_eq!(names(plan.findings("not-cmek")), all);
    assert_eq!(names(plan.findings("vm-secure-boot")), [&members[..], &lone[1..]].concat());
    assert_eq!(names(plan.findings("group-autohealing")), NONE);
    assert_eq!(about("/instanceGroupManagers/", plan.skips("checks", "compliant")).len(), 1);
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn gce_mig_members_are_mended_in_their_template() {
    assert_remedies_name("template", &about("/apache-instance-", Plan::of("gce-mig").findings("vm-*")));
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn config_connector_gets_a_record_and_its_checks() {
    let plan = Plan::of("config-connector");
    let vm = ["computeinstance-minimal-x1"];
    assert_eq!(names(plan.changes("change-records")), vm);
    assert_eq!(names(plan.findings("vm-os-login")), vm);
    assert_eq!(names(plan.findings("vm-secure-boot")), vm);
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn config_connector_keeps_its_mark_to_itself() {
    let plan = Plan::of("config-connector");
    let mut marked = plan.changes("set-labels");
    marked.retain(|change| change["after"].get("managed-by-cnrm").is_some());
    assert_eq!(names(marked), NONE);
}

/// The report on Dataproc's VMs. Their disks were not recorded, and a report infers them from an inventory.
fn dataproc_report() -> Value {
    let (folder, project) = (Folder::with(&[]), projects().join("dataproc"));
    let mut command = folder.steward("report --format json --config");
    command.arg(project.join("steward.yaml")).arg("--inventory").arg(project.join("instances.json"));
    finish(&mut command, "").json()
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn dataproc_vms_get_records_as_members_do_and_keep_their_labels_to_themselves() {
    let plan = Plan::of("dataproc");
    assert_eq!(names(plan.changes("change-records")).len(), 6);
    assert_eq!(names(plan.skips("labels", "gone")).len(), 6);
    assert_eq!(names(plan.findings("vm-secure-boot")), NONE);
    // The disks have no cost label, and the VMs have none to copy.
    let labels = &dataproc_report()["policies"]["labels"];
    assert!(labels["drift"] == 0 && labels["finding"] == 6, "{labels}");
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn dataproc_vms_are_mended_in_their_cluster_and_their_boot_disks_get_no_schedule() {
    assert_remedies_name("cluster", &Plan::of("dataproc").findings("vm-*"));
    let snapshots = &dataproc_report()["policies"]["snapshots"];
    assert!(snapshots["drift"] == 0 && snapshots["left_alone"] == 6, "{snapshots}");
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn workbench_disks_have_their_labels_and_its_data_is_backed_up() {
    let plan = Plan::of("workbench");
    assert_eq!(names(plan.skips("labels", "compliant")).len(), 4);
    assert_eq!(names(plan.changes("set-labels")), NONE);
    assert_eq!(about("-data-workspace", plan.changes("attach-schedule")).len(), 2);
    assert_eq!(names(plan.findings("vm-external-address")), ["notebooks2instance-ok"]);
    assert_eq!(names(plan.findings("vm-os-login")), NONE);
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn workbench_vms_are_mended_in_workbench() {
    assert_remedies_name("Workbench", &Plan::of("workbench").findings("vm-*"));
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn manageiq_tells_lone_vms_from_members_and_old_nodes() {
    let plan = Plan::of("manageiq");
    assert_eq!(plan.changes("create-schedule").len(), 4);
    assert_eq!(plan.changes("attach-schedule").len(), 9);
    assert_eq!(names(plan.skips("snapshots", "other-owner")).len(), 11);
    assert_eq!(names(plan.changes("set-labels")), NONE, "the only labels have empty values");
    assert_eq!(plan.changes("change-records").len(), 12);
    assert_eq!(about("/gke-", plan.skips("dns", "other-owner")).len(), 3);
    assert_eq!(names(about("/gke-", [plan.changes("change-records"), plan.findings("vm-*")].concat())), NONE);
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn manageiq_asks_for_os_login_on_linux_only() {
    let plan = Plan::of("manageiq");
    assert_eq!(names(about("/cfme-auto-ig-", plan.findings("vm-os-login"))), NONE);
    assert_eq!(names(plan.findings("vm-os-login")).len(), 9);
}

/// No boot disk here is `UEFI_COMPATIBLE`, and Compute refuses Shielded VM's options without that.
#[test]
#[ignore = "needs STEWARD_SHARED"]
fn manageiq_is_not_told_to_shield_a_vm_in_place_without_a_word_about_uefi() {
    let plan = Plan::of("manageiq");
    let findings = [plan.findings("vm-secure-boot"), plan.findings("vm-vtpm")].concat();
    assert!(!findings.is_empty());
    for finding in findings {
        let remedy = text(finding, "remedy");
        assert!(!remedy.contains("instances update") || remedy.contains("UEFI"), "{finding:#}");
    }
}

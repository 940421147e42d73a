use serde_json::{Value, json};

use super::{
    super::{
        clearance::clear,
        reads::{Disk, Reads, Vm},
        selector::Name,
    },
    DISK, VM, ZONE, change, plan,
};

const FROM_TEMPLATE: &str = "google_compute_instance_from_template";
const CREATED: &str = "2026-01-01T12:00:00Z";

fn link(disk: &str) -> String {
    format!("{ZONE}/disks/{disk}")
}

/// The VM `web` passed, and has `attached` beside its boot disk. The state also has the disks `good`, which passed,
/// and `bad`. Returns the last word of each address that may be named.
fn named(type_name: &str, boot: Value, attached: &[(&str, bool)], users_of_good: &[&str]) -> Vec<String> {
    let vm = format!("{ZONE}/instances/web");
    let state = |before: Value| json!({"actions": ["no-op"], "before": before});
    let plan = plan(&[
        change(type_name, "web", state(json!({"self_link": vm, "boot_disk": [{"source": link("web")}]}))),
        change(DISK, "good", state(json!({"self_link": link("good")}))),
        change(DISK, "bad", state(json!({"self_link": link("bad")}))),
    ]);
    let attachments = [("web", true)].iter().chain(attached);
    let mut disks: Vec<_> = attachments.map(|(name, auto)| json!({"source": link(name), "autoDelete": auto})).collect();
    disks.push(json!({"type": "SCRATCH"}));
    let vm: Vm = serde_json::from_value(json!({"selfLink": vm, "creationTimestamp": CREATED, "disks": disks})).unwrap();
    let users: Vec<_> = users_of_good.iter().map(|name| format!("{ZONE}/instances/{name}")).collect();
    let disks =
        [boot, json!({"selfLink": link("good"), "users": users})].map(|it| serde_json::from_value::<Disk>(it).unwrap());
    let reads = Reads {
        vms: [(vm.self_link.clone(), vm)].into(),
        disks: disks.map(|disk| (disk.self_link.clone(), disk)).into(),
        ..Reads::default()
    };
    let passed = [format!("{type_name}.web"), format!("{DISK}.good")];
    let clearance = clear(&plan, &reads, &passed.iter().map(String::as_str).collect());
    let bare = |name: &Name| match name {
        Name::Vm(vm) => vm.name().into(),
        Name::Disk(disk) => disk.name().into(),
    };
    clearance.names.iter().map(bare).collect()
}

fn inline_boot() -> Value {
    json!({"selfLink": link("web"), "creationTimestamp": CREATED})
}

#[test]
fn a_vm_is_named_only_if_each_of_its_disks_passed_or_came_with_it() {
    let cases = [
        (VM, ("good", false), true),
        (VM, ("bad", false), false),
        (VM, ("elsewhere", false), false),
        (VM, ("web-1", true), false),
        (FROM_TEMPLATE, ("web-1", true), true),
        (FROM_TEMPLATE, ("web-1", false), false),
        (FROM_TEMPLATE, ("elsewhere", true), false),
    ];
    for (type_name, disk, expected) in cases {
        assert_eq!(named(type_name, inline_boot(), &[disk], &["web"]) == ["web"], expected, "{type_name} {disk:?}");
    }
}

#[test]
fn a_boot_disk_that_another_state_may_hold_keeps_its_vm_out() {
    let older = json!({"selfLink": link("web"), "creationTimestamp": "2026-01-01T11:59:00Z"});
    let mut labelled = inline_boot();
    labelled["labels"] = json!({"goog-terraform-provisioned": "true"});
    for boot in [older, labelled] {
        assert_eq!(named(VM, boot, &[], &[]), ["good"]);
    }
}

#[test]
fn a_disk_is_named_only_if_it_has_no_vm() {
    assert_eq!(named(VM, inline_boot(), &[], &[]), ["web", "good"]);
    assert_eq!(named(VM, inline_boot(), &[], &["stranger"]), ["web"]);
}

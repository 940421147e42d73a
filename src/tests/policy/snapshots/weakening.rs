//! A rule that asks for less than before, and the disks that share its schedule.

use serde_json::Value;

use crate::tests::rig::{Rig, world};

const STRONG: &str = "schedule: {daily: '03:00'}, retain_days: 90, on_disk_delete: keep";
const SHORT: &str = "schedule: {daily: '03:00'}, retain_days: 1, on_disk_delete: keep";
const VMS: &str = "vms: [{name: web, count: 2}, {name: held}]";
const HOLD: &str = "label_vm: {vm: held, labels: {hold: litigation}}";

fn file(settings: &str) -> String {
    format!(
        "snapshots: [{{name: backup, when: '!(\"skip\" in labels)', {settings}}}]
exemptions: [{{when: '\"hold\" in labels && labels.hold == \"litigation\"', reason: litigation}},
  {{when: '\"broken\" in labels && labels.absent == \"x\"', reason: a mistake}}]
limits: {{reads_per_minute: 99999, writes_per_minute: 99999, max_deletes: 9999}}\n"
    )
}

/// The snapshot policy of each schedule on a disk.
fn policies_on(cloud: &Value, disk: &Value) -> Vec<Value> {
    let name = |link: &Value| format!("projects/{}", link.as_str().unwrap().split_once("projects/").unwrap().1);
    let links = disk["resourcePolicies"].as_array().into_iter().flatten();
    links.map(|link| cloud["resourcePolicies"][name(link)]["snapshotSchedulePolicy"].clone()).collect()
}

fn days_of(policies: &[Value]) -> Vec<u64> {
    policies.iter().map(|it| it["retentionPolicy"]["maxRetentionDays"].as_u64().unwrap()).collect()
}

fn days(rig: &Rig, disk: &str) -> Vec<u64> {
    days_of(&policies_on(&rig.sim.dump(), &rig.storage(disk)))
}

async fn with_strong_schedule(world: &str) -> Rig {
    let rig = Rig::new(world, &file(STRONG)).await;
    rig.sweep().await;
    rig
}

#[tokio::test]
async fn a_disk_that_is_exempt_ignored_or_not_selected_keeps_its_schedule_and_the_others_move() {
    for (label, weaker) in [
        ("hold: litigation", SHORT),
        ("steward-ignore: 'true'", &STRONG.replace("{daily: '03:00'}", "{weekly: [{day: monday, at: '03:00'}]}")),
        ("skip: x", &STRONG.replace("keep", "apply-retention")),
    ] {
        let mut rig = with_strong_schedule(&world(VMS)).await;
        let of = |rig: &Rig, disk| policies_on(&rig.sim.dump(), &rig.storage(disk));
        let strong = of(&rig, "held");
        rig.step(&format!("label_vm: {{vm: held, labels: {{{label}}}}}"));
        rig.redeploy(&file(weaker)).await;
        rig.calls();
        rig.sweep().await;
        let of_web: Vec<_> = rig.writes().into_iter().filter(|write| write.starts_with("web-1/")).collect();
        assert_eq!(of_web, ["web-1/addResourcePolicies", "web-1/removeResourcePolicies"], "{label}");
        assert_eq!(of(&rig, "held"), strong, "{label}");
        assert_ne!(of(&rig, "web-1"), strong, "{label}");
        rig.converged().await;
    }
}

#[tokio::test]
async fn nothing_is_weakened_while_a_disk_on_the_schedule_is_unknown() {
    for (step, fault) in [
        (None, Some("{path: /aggregated/disks, lasting: true, effect: {status: 403}}")),
        (None, Some("{path: /instances/held, lasting: true, effect: {status: 403}}")),
        (Some("set_unreachable_zones: [us-central1-b]"), None),
        (Some("label_vm: {vm: held, labels: {broken: x}}"), None),
    ] {
        let mut rig = with_strong_schedule(&world("vms: [{name: web}, {name: held, zone: us-central1-b}]")).await;
        step.inspect(|step| rig.step(step));
        fault.inspect(|fault| rig.fault(fault));
        rig.redeploy(&file(SHORT)).await;
        rig.calls();
        let (_, answer) = rig.event(&rig.entry("label_vm: {vm: web, labels: {a: b}}")).await;
        assert_ne!(answer["outcome"], "ignore");
        assert_eq!(rig.writes(), [""; 0], "{step:?} {fault:?}");
        assert_eq!(answer["totals"]["skips"]["compliant"], Value::Null, "{answer:#}");
        rig.handle(&rig.entry("create_disk: {name: new}")).await;
        assert_eq!(["web", "new"].map(|disk| days(&rig, disk)), [[90], [1]], "a new disk does not wait");
    }
}

#[tokio::test]
async fn a_new_disk_costs_no_list_once_a_schedule_fits() {
    let mut rig = with_strong_schedule(&world(VMS)).await;
    rig.step(HOLD);
    rig.redeploy(&file(SHORT)).await;
    rig.sweep().await;
    rig.calls();
    rig.handle(&rig.entry("create_disk: {name: new}")).await;
    rig.assert_no_call(|call| call.path.contains("/aggregated/"));
    assert_eq!(rig.schedules("new"), rig.schedules("web-1"));
}

#[tokio::test]
async fn an_exempt_disk_in_a_later_window_keeps_its_schedule() {
    const DISKS: usize = 520;
    let shop = format!("disks: [{{name: d, count: {DISKS}}}]");
    let mut rig = with_strong_schedule(&(world(&shop) + "settings: {operation_ms: 0}")).await;
    // In the order of names this is the last, so it is in the second window.
    assert_eq!(rig.schedules("d-99"), rig.schedules("d-1"));
    rig.step("label_disk: {disk: d-99, labels: {hold: litigation}}");
    rig.redeploy(&file(SHORT)).await;
    rig.sweep().await;
    let cloud = rig.sim.dump();
    let short = cloud["disks"].as_object().unwrap().values().filter(|disk| days_of(&policies_on(&cloud, disk)) == [1]);
    assert_eq!((short.count(), days(&rig, "d-99")), (DISKS - 1, vec![90]));
    rig.converged().await;
}

#[tokio::test]
async fn a_move_that_was_cut_short_ends_with_one_schedule_under_either_file() {
    for (settings, expected) in [(SHORT, 1), (STRONG, 90)] {
        let mut rig = with_strong_schedule(&world(VMS)).await;
        rig.step(HOLD);
        rig.redeploy(&file(SHORT)).await;
        rig.fault("{path: /removeResourcePolicies, lasting: true, effect: denied}");
        rig.sweep().await;
        assert_eq!(days(&rig, "web-1"), [90, 1]);
        rig.sim.clear_faults();
        rig.step("label_vm: {vm: held, remove: [hold]}");
        rig.redeploy(&file(settings)).await;
        rig.sweep().await;
        assert_eq!(["web-1", "held"].map(|disk| days(&rig, disk)), [[expected]; 2]);
    }
}

//! `undo` as a process: its files, its standard input and its exit codes.

use serde_json::json;

use crate::{
    http::{labelled_disks, post},
    process::{Daemon, Folder, eventually, finish},
};

const WORLD: &str = "projects: [{id: shop, vms: [{name: web, count: 3, labels: {team: a}}]}]";
const NO_RULES: &str = "version: 1\nid: main\nmode: enforce\nscope: {projects: [shop]}\n";

fn setting() -> (Folder, Daemon) {
    let bad = format!("{NO_RULES}labels: [{{name: cost, keys: [team]}}]\n");
    let folder = Folder::with(&[("world.yaml", WORLD), ("steward.yaml", NO_RULES), ("bad.yaml", &bad)]);
    let sim = folder.sim();
    (folder, sim)
}

#[test]
fn the_agents_own_log_is_undone_except_for_a_damaged_line() {
    let (folder, sim) = setting();
    let serve = format!("serve --config bad.yaml --log-format json --listen 127.0.0.1:0 --api-endpoint {}", sim.url);
    let agent = Daemon::start(&mut folder.steward(&serve));
    assert_eq!(post(&format!("{}/commands", agent.url), &json!({"command": "sweep"})), 200);
    let log = eventually("the log", || Some(agent.output()).filter(|log| log.matches("change applied").count() == 3));
    let line = log.lines().position(|line| line.contains("change applied")).unwrap() + 1;
    let mut damaged = log.clone().into_bytes();
    damaged[log.find("\"team\"").unwrap() + 2] = 0xff;
    std::fs::write(folder.path("agent.log"), damaged).unwrap();
    let undo = |flags: &str| folder.run(&format!("undo agent.log {flags} --api-endpoint {}", sim.url));

    let plan = undo("--since 1h --rule cost");
    assert!(plan.stdout.contains("planned set-labels [labels/undo:cost]\n    - team: a\n"), "{}", plan.stdout);
    assert!(plan.stdout.contains(&format!("agent.log:{line}\n  skipped unreadable: damaged line")), "{}", plan.stdout);
    assert!(undo("--since 2999-01-01 --apply").stdout.contains("2 changes made before --since"));
    assert_eq!(labelled_disks(&sim.url), 3);
    let done = undo("--apply --output json");
    assert_eq!((done.code, &done.json()["totals"]["applied"], labelled_disks(&sim.url)), (1, &json!(2), 1));
}

#[test]
fn the_output_of_apply_can_be_piped_in_and_report_mode_writes_nothing() {
    let (folder, sim) = setting();
    std::fs::write(folder.path("report.yaml"), NO_RULES.replace("enforce", "report")).unwrap();
    let applied = folder.run(&format!("apply --config bad.yaml --output json --api-endpoint {}", sim.url)).stdout;
    let undo = |file: &str| {
        finish(&mut folder.steward(&format!("undo - --apply --config {file} --api-endpoint {}", sim.url)), &applied)
    };
    assert_eq!((undo("report.yaml").code, labelled_disks(&sim.url)), (1, 3));
    assert_eq!((undo("steward.yaml").code, labelled_disks(&sim.url)), (0, 0));
}

#[test]
fn input_that_cannot_be_used_is_refused_with_the_reason() {
    let (folder, sim) = setting();
    for (arguments, code, why) in [
        ("missing.json", 1, "cannot read missing.json"),
        ("missing.json --since 2027-01-04T09:00", 2, "a time with its offset"),
    ] {
        let refused = folder.run(&format!("undo {arguments} --api-endpoint {}", sim.url));
        assert!(refused.code == code && refused.stderr.contains(why), "{}", refused.stderr);
    }
}

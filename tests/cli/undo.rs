//! `undo` as a process: its flags and its exit codes.

use serde_json::json;

use crate::{
    http::{labelled_disks, post},
    process::{Daemon, Folder},
};

const WORLD: &str = "projects: [{id: shop, vms: [{name: web, count: 3, labels: {team: a}}]}]";
const NO_RULES: &str =
    "version: 1\nid: main\nmode: enforce\nsafe_to_write: maker == 'unknown'\nscope: {projects: [shop]}\n";

fn setting() -> (Folder, Daemon) {
    let bad = format!("{NO_RULES}labels: [{{name: cost, keys: [team]}}]\n");
    let report = NO_RULES.replace("enforce", "report");
    let files = [("world.yaml", WORLD), ("steward.yaml", NO_RULES), ("bad.yaml", &bad), ("report.yaml", &report)];
    let folder = Folder::with(&files);
    let sim = folder.sim();
    (folder, sim)
}

#[test]
fn what_a_killed_agent_wrote_is_undone_without_its_log() {
    let (folder, sim) = setting();
    let serve = format!("serve --config bad.yaml --listen 127.0.0.1:0 --api-endpoint {}", sim.url);
    let agent = Daemon::start(&mut folder.steward(&serve));
    assert_eq!(post(&format!("{}/commands", agent.url), &json!({"command": "sweep"})), 200);
    drop(agent);
    let undo = |flags: &str| folder.run(&format!("undo {flags} --api-endpoint {}", sim.url));

    let plan = undo("--since 1h --rule cost");
    assert!(plan.stdout.contains("planned set-labels [labels/undo:cost]\n    - team: a\n"), "{}", plan.stdout);
    assert!(undo("--since 2h --until 1h --apply").stdout.contains("no rule wrote anything in that period"));
    assert_eq!((undo("--since 1h --apply --config report.yaml").code, labelled_disks(&sim.url)), (1, 3));
    let done = undo("--since 1h --apply --output json");
    assert_eq!((done.code, &done.json()["totals"]["applied"], labelled_disks(&sim.url)), (0, &json!(3), 0));
}

#[test]
fn a_damaged_object_is_named_and_causes_no_write() {
    let (folder, sim) = setting();
    assert_eq!(folder.run(&format!("apply --config bad.yaml --api-endpoint {}", sim.url)).code, 0);
    let first_in = |folder: std::path::PathBuf| folder.read_dir().unwrap().map(|it| it.unwrap().path()).min().unwrap();
    let object = first_in(first_in(folder.path(".steward/main/journal")));
    std::fs::write(&object, "{").unwrap();
    let undone = folder.run(&format!("undo --since 1h --apply --api-endpoint {}", sim.url));
    assert!(undone.stdout.contains(object.file_name().unwrap().to_str().unwrap()), "{}", undone.stdout);
    assert_eq!((undone.code, labelled_disks(&sim.url)), (1, 3));
}

#[test]
fn what_cannot_be_used_is_refused_with_the_reason() {
    let (folder, sim) = setting();
    for (arguments, code, why) in [
        ("--since 1h", 1, "the store has no journal"),
        ("changes.json --since 1h", 2, "unexpected argument"),
        ("--since 2027-01-04T09:00", 2, "a time with its offset"),
        ("--since 1h --until 2h", 1, "later than `since`"),
    ] {
        let refused = folder.run(&format!("undo {arguments} --api-endpoint {}", sim.url));
        let said = refused.stdout + &refused.stderr;
        assert!(refused.code == code && said.contains(why), "{said}");
    }
}

//! `steward test`, the examples, and the cases in `tests/scenarios`.

use std::{
    fs::{read_dir, read_to_string},
    path::{Path, PathBuf},
};

use crate::{
    process::{Folder, Run, finish},
    repository,
};

const POLICY: &str = "version: 1\nid: main\nmode: enforce\nscope: {projects: [shop]}\nlabels: [{name: cost, keys: [team], disks: all}]\n";
const HEAD: &str = "version: 1\nworld: {projects: [{id: shop}]}\n";
const CREATE: &str = "steps:\n  - do: {create_vm: {name: web, labels: {team: no}, disks: [{}, {name: data}]}}\n";

fn test(policy: &str, scenario: &str) -> Run {
    Folder::with(&[("steward.yaml", policy), ("a.yaml", scenario)]).run("test a.yaml")
}

fn expecting(changes: &str) -> String {
    format!("{HEAD}{CREATE}    expect: {{changes: [{changes}]}}\n")
}

fn paths(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn every_case_of_the_policies_passes() {
    let folders = paths(&repository().join("tests/scenarios")).filter(|folder| !folder.ends_with("policies"));
    let cases: Vec<_> = folders.flat_map(|folder| paths(&folder)).collect();
    assert!(!cases.is_empty());
    let tested = finish(Folder::with(&[]).steward("test").args(&cases), "");
    assert_eq!(tested.code, 0, "{}{}", tested.stdout, tested.stderr);
    assert!(tested.stdout.contains(&format!(" {} passed, 0 failed", cases.len())), "{}", tested.stdout);
}

#[test]
fn every_example_is_valid_without_warnings_and_passes_its_scenarios() {
    let examples: Vec<_> = paths(&repository().join("examples")).filter(|path| path.is_dir()).collect();
    assert!(examples.len() >= 6);
    for example in examples {
        let folder = Folder::with(&[]);
        let checked = finish(folder.steward("validate").arg(example.join("steward.yaml")), "");
        assert!(checked.stdout.contains("mode is report") && checked.stderr.is_empty(), "{}", checked.stderr);
        let scenarios = paths(&example).filter(|path| path.to_string_lossy().ends_with(".test.yaml"));
        let tested = finish(folder.steward("test").args(scenarios), "");
        assert_eq!(tested.code, 0, "{}{}", tested.stdout, tested.stderr);
    }
}

#[test]
fn one_scenario_passes_in_either_mode_unless_it_names_a_status() {
    let reporting = POLICY.replace("enforce", "report");
    let either = expecting("{action: set-labels, resource: disks/*, count: 2, after: {team: no}}");
    assert_eq!((test(POLICY, &either).code, test(&reporting, &either).code), (0, 0));
    let applied = either.replace("count", "status: applied, count");
    assert_eq!((test(POLICY, &applied).code, test(&reporting, &applied).code), (0, 1));
    assert_eq!(test(&reporting, &format!("mode: enforce\n{applied}")).code, 0);
}

#[test]
fn a_difference_is_shown_in_a_form_that_passes_when_pasted_in() {
    let failed = test(POLICY, &expecting("{action: set-labels, resource: web, after: {team: b}}"));
    assert_eq!(failed.code, 1);
    let missing =
        "  step 1 (line 4)\n    - missing change: {action: set-labels, resource: web, after: {\"team\":\"b\"}}\n";
    assert!(failed.stdout.contains(missing), "{}", failed.stdout);
    let unexpected: Vec<_> =
        failed.stdout.lines().filter_map(|it| it.strip_prefix("    + unexpected change: ")).collect();
    assert_eq!(unexpected.len(), 2);
    assert_eq!(test(POLICY, &expecting(&unexpected.join(", "))).code, 0);
}

#[test]
fn changes_pair_off_one_to_one_whatever_the_order_of_the_patterns() {
    for (changes, code) in [
        ("{action: set-labels, resource: '*'}, {action: set-labels, resource: data}", 0),
        ("{action: set-labels, resource: '*'}, {action: set-labels, resource: web}", 0),
        ("{action: set-labels, resource: '*'}", 1),
        ("{action: set-labels, resource: '*', count: 3}", 1),
        ("{action: set-labels, resource: web}, {action: set-labels, resource: web}", 1),
        ("{action: set-labels, resource: web}, {action: set-labels, resource: ata}", 1),
        ("{action: set-labels, resource: '*', count: 2, after: {team: null}}", 1),
    ] {
        assert_eq!(test(POLICY, &expecting(changes)).code, code, "{changes}");
    }
}

#[test]
fn the_closing_plan_catches_what_no_step_saw() {
    let checking = format!("{POLICY}checks: [{{name: never, kind: instance, assert: 'false'}}]");
    for (project, says) in [
        ("vms: [{name: old, labels: {team: a}}]", "+ unexpected change: {action: set-labels"),
        ("vms: [{name: old}]", "+ unexpected finding: {code: check-failed"),
        ("denied: true", "+ unexpected failure: {kind: permission-denied"),
    ] {
        let failed = test(&checking, &format!("version: 1\nworld: {{projects: [{{id: shop, {project}}}]}}"));
        assert!(
            failed.code == 1 && failed.stdout.contains("the closing plan") && failed.stdout.contains(says),
            "{}",
            failed.stdout
        );
    }
    let denied =
        "version: 1\nworld: {projects: [{id: shop, denied: true}]}\nend: {failures: [{kind: permission-denied}]}";
    assert_eq!(test(POLICY, denied).code, 0);
    assert!(test(POLICY, &denied.replace("true", "false")).stdout.contains("- missing failure"));
}

#[test]
fn a_scenario_that_cannot_be_played_says_where_and_why() {
    for (scenario, says) in [
        (format!("{HEAD}steps:\n  - do: {{creat_vm: {{name: a}}}}"), ["a.yaml:4:", "did you mean `create_vm`"]),
        (HEAD.replace("id: shop", "id: shop, vm: []"), ["a.yaml:2:31", "did you mean `vms`"]),
        (HEAD.replace("version: 1", "version: 2"), ["a.yaml:1:10", "scenario format 1"]),
        (format!("{HEAD}steps: [{{send: swep}}]"), ["a.yaml:3:16", "not a valid command"]),
        (format!("{HEAD}steps: [{{name: idle}}]"), ["a.yaml:3:", "either `do` or `send`"]),
        (format!("{HEAD}steps: [{{do: {{delete_vm: ghost}}}}]"), ["step 1 (line 3)", "ghost"]),
        (format!("{HEAD}policy: lost.yaml"), ["cannot read", "lost.yaml"]),
    ] {
        let failed = test(POLICY, &scenario);
        assert!(failed.code == 1 && says.iter().all(|it| failed.stderr.contains(it)), "{says:?}: {}", failed.stderr);
    }
    let elsewhere = test(&POLICY.replace("shop]", "shop], exclude_projects: [shop]"), HEAD);
    assert!(elsewhere.code == 1 && elsewhere.stderr.contains("covers no project"), "{}", elsewhere.stderr);
}

#[test]
fn the_simulator_points_at_a_mistake_in_its_world() {
    let refused = Folder::with(&[("w.yaml", "projects:\n  - id: shop\n    vm: []\n")])
        .run("sim --world w.yaml --listen 127.0.0.1:0");
    assert!(
        refused.stderr.contains("w.yaml:3:5") && refused.stderr.contains("did you mean `vms`"),
        "{}",
        refused.stderr
    );
}

#[test]
fn junit_and_json_tell_a_pass_a_failure_and_an_error_apart() {
    let good = format!("name: a <good> one\npolicy: lost.yaml\n{HEAD}");
    let folder =
        Folder::with(&[("p.yaml", POLICY), ("a.yaml", &good), ("b.yaml", &expecting("")), ("c.yaml", "version: x")]);
    let tested = folder.run("test a.yaml b.yaml c.yaml --config p.yaml --junit out.xml --output json");
    let json = tested.json();
    assert_eq!((tested.code, json["passed"].as_u64(), json["failed"].as_u64()), (1, Some(1), Some(2)));
    assert_eq!(json["scenarios"][1]["mismatches"][0]["differences"].as_array().unwrap().len(), 2);
    let xml = read_to_string(folder.path("out.xml")).unwrap();
    for part in [
        "tests=\"3\"",
        "failures=\"1\"",
        "errors=\"1\"",
        "a &lt;good&gt; one",
        "+ unexpected change",
        "line 1, column 10",
    ] {
        assert!(xml.contains(part), "{part}: {xml}");
    }
}

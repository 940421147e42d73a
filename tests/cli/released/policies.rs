//! The policies and scenarios that a release shipped, which users have copied.

use std::fs;

use serde_json::{Value, json};

use super::{
    breaks::assert_listed,
    release::{Release, entries},
};
use crate::{
    http::{get, post},
    process::{Daemon, Folder},
};

/// Why a scenario does not hold. A finding that it does not expect is an addition, and is let through.
fn objections(folder: &Folder, scenario: &str) -> Vec<Value> {
    let results = folder.run(&format!("test --output json {scenario}")).json();
    let verdict = &results["scenarios"][0];
    if !verdict["error"].is_null() {
        return vec![verdict["error"].clone()];
    }
    let mismatches = verdict["mismatches"].as_array().unwrap();
    let differences = mismatches.iter().flat_map(|mismatch| mismatch["differences"].as_array().unwrap());
    differences.filter(|it| !(it["what"] == "finding" && it["missing"] == false)).cloned().collect()
}

#[test]
fn the_examples_scenarios_still_hold() {
    let (mut promised, mut lost) = (String::new(), Vec::new());
    for example in Release::with("examples").iter().flat_map(|release| entries(&release.path("examples"))) {
        let (folder, files) = (Folder::copy_of(&example), entries(&example));
        let names = files.iter().filter_map(|file| file.file_name()?.to_str());
        let scenarios: Vec<_> = names.filter_map(|name| name.strip_suffix(".test.yaml")).collect();
        assert!(!scenarios.is_empty(), "{} has no scenario", example.display());
        for scenario in scenarios {
            let fact = format!("{}/{scenario}", example.file_name().unwrap().display());
            promised += &format!("{fact}\n");
            let objections = objections(&folder, &format!("{scenario}.test.yaml"));
            if !objections.is_empty() {
                println!("{fact}: {:#}", json!(objections));
                lost.push(fact);
            }
        }
    }
    assert_listed("scenarios", &promised, &lost);
}

#[test]
fn a_scenario_survives_a_new_finding_but_not_a_lost_change_or_an_unknown_field() {
    let policy = "version: 1\nid: main\nscope: {projects: [shop]}\nlabels: [{name: cost, keys: [team]}]\n";
    let scenario = "version: 1\nworld: {projects: [{id: shop, vms: [{name: web, labels: {team: a}}]}]}\n\
        steps: [{send: sweep, expect: {changes: [{action: set-labels, resource: disks/web}]}}]\n";
    let count = |policy: &str| {
        objections(&Folder::with(&[("steward.yaml", policy), ("a.test.yaml", scenario)]), "a.test.yaml").len()
    };
    assert_eq!(count(&format!("{policy}checks: [{{use: baseline}}]\n")), 0);
    assert_eq!(count(&policy.replace("team", "env")), 1);
    assert_eq!(count(&policy.replace("keys", "names")), 1);
}

#[test]
fn the_deployments_policies_still_plan_labels_and_schedules_and_write_nothing() {
    let world = "projects: [{id: my-project, vms: [{name: web, labels: {team: a, env: prod}}]}]";
    for deployment in Release::with("deploy").iter().flat_map(|release| entries(&release.path("deploy"))) {
        let folder = Folder::copy_of(&deployment);
        fs::write(folder.path("world.yaml"), world).unwrap();
        let applied = folder.run("plan --output json --world world.yaml").json();
        for action in ["set-labels", "create-schedule", "attach-schedule"] {
            let is_held = |change: &Value| change["action"] == action && change["status"] == "held";
            assert!(applied["changes"].as_array().unwrap().iter().any(is_held), "{action}: {applied:#}");
        }
        assert_eq!(applied["totals"]["applied"], 0);
    }
}

#[test]
fn the_demos_story_still_causes_a_write_at_every_step_and_ends_with_an_empty_plan() {
    for release in Release::with("demo") {
        let folder = release.folder("demo");
        let sim = folder.sim();
        let agent =
            Daemon::start(&mut folder.steward(&format!("serve --listen 127.0.0.1:0 --api-endpoint {}", sim.url)));
        let control = |route: &str, body: &Value| assert_eq!(post(&format!("{}/_sim/{route}", sim.url), body), 200);
        let writes = || {
            let calls = get(&format!("{}/_sim/calls", sim.url));
            calls.as_array().unwrap().iter().filter(|call| call["method"] != "GET").count()
        };
        control("push", &json!({"url": format!("{}/events", agent.url)}));
        for chapter in release.yaml::<Vec<Value>>("demo/story.yaml") {
            let before = writes();
            control("step", &chapter["step"]);
            control("settle", &json!({}));
            assert!(writes() > before, "nothing came of {}", chapter["title"]);
        }
        let plan = folder.run(&format!("plan --check --api-endpoint {}", sim.url));
        assert_eq!(plan.code, 0, "{}{}", plan.stdout, plan.stderr);
    }
}

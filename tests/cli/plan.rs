//! `demo`, `plan`, `apply` and `validate`.

use serde_json::json;

use crate::process::{Folder, finish};

const WORLD: &str =
    "projects: [{id: shop, vms: [{name: web, labels: {team: a}}, {name: old, labels: {steward-ignore: 'true'}}]}]";
const POLICY: &str = "version: 1\nid: main\nmode: enforce\nsafe_to_write: maker == 'unknown'\nscope: {projects: [shop]}\nlabels: [{name: cost, keys: [team]}]\n";

#[test]
fn the_demo_shows_a_change_at_every_step_and_ends_with_an_empty_plan() {
    let demo = Folder::with(&[]).run("demo");
    assert_eq!(demo.code, 0, "{}", demo.stderr);
    let steps: Vec<_> = demo.stdout.split("\n\n").filter(|part| part.starts_with(char::is_numeric)).collect();
    assert_eq!(steps.len(), 10);
    assert!(steps.iter().all(|step| step.contains("\n   + ") || step.contains("\n   - ")), "{}", demo.stdout);
    let owners = |step: &str, sign| step.lines().filter(|it| it.starts_with(sign) && it.ends_with("owner=dba")).count();
    assert_eq!((owners(steps[8], "   - "), owners(steps[9], "   + ")), (3, 3), "{}", demo.stdout);
    assert!(steps[8].contains("brake-on") && steps[8].contains("3 applied, 2 held"), "{}", steps[8]);
    assert!(demo.stdout.contains("Changes: none."));
}

#[test]
fn plan_explains_and_writes_nothing_and_apply_makes_it_empty() {
    let folder = Folder::with(&[("world.yaml", WORLD), ("steward.yaml", POLICY)]);
    let sim = folder.sim();
    let run = |command: &str| folder.run(&format!("{command} --api-endpoint {}", sim.url));
    let plan = run("plan");
    assert_eq!(plan.code, 0);
    assert!(plan.stdout.contains("disks/web\n  planned set-labels [labels/cost]\n    + team: a\n"), "{}", plan.stdout);
    assert!(plan.stdout.contains("disks/old\n  skipped exempt [labels]: labelled steward-ignore=true"));
    let coloured = finish(folder.steward("plan").env("STEWARD_API_ENDPOINT", &sim.url).env("CLICOLOR_FORCE", "1"), "");
    assert!(coloured.stdout.contains("\x1b[32m    + team: a"));

    let link = "https://www.googleapis.com/compute/v1/projects/shop/zones/us-central1-a/instances/web";
    let checked = run(&format!("plan --check --output json {link}"));
    assert_eq!(checked.code, 3);
    let change = json!({
        "resource": "projects/shop/zones/us-central1-a/disks/web", "policy": "labels", "rule": "cost",
        "action": "set-labels", "before": {}, "after": {"team": "a"}, "status": "planned",
    });
    assert_eq!(checked.json()["changes"], json!([change]));

    assert_eq!(run("apply --output json projects/shop").json()["totals"]["applied"], 1);
    assert_eq!(run("plan --check").code, 0);
}

#[test]
fn apply_writes_nothing_in_report_mode() {
    let folder = Folder::with(&[("world.yaml", WORLD), ("steward.yaml", &POLICY.replace("mode: enforce\n", ""))]);
    let sim = folder.sim();
    let applied = folder.run(&format!("apply --api-endpoint {}", sim.url));
    assert!(applied.stdout.contains("held    set-labels [labels/cost]: mode is report"), "{}", applied.stdout);
    assert_eq!(folder.run(&format!("plan --check --api-endpoint {}", sim.url)).code, 3);
}

#[test]
fn validate_points_at_an_unknown_field() {
    let folder = Folder::with(&[("steward.yaml", POLICY), ("typo.yaml", &POLICY.replace("keys", "kyes"))]);
    assert_eq!(folder.run("validate").code, 0);
    let refused = folder.run("validate --config typo.yaml");
    assert_eq!(refused.code, 1);
    assert!(
        refused.stderr.contains("typo.yaml:6:23") && refused.stderr.contains("did you mean `keys`"),
        "{}",
        refused.stderr
    );
    assert_eq!(folder.run("validate typo.yaml --output json").json()["errors"][0]["line"], 6);
}

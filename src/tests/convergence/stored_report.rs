//! After an `apply`, the report from its stored results is the report that a new look gives.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde_json::{Value, json};

use super::{
    dump::{items, text},
    expect_none, runs_default_seeds,
    scenario::Scenario,
    seeds, unattended,
};
use crate::{
    config::Config,
    engine::{Detail, Engine, Origin, Watcher},
    intake::{Command, Sweep},
    model::{ProjectId, StoreLocation},
    sim::google::Sim,
    store::archive::Archive,
    tests::rig::Direct,
    tools::report::{Options, Report, Survey, Table},
};

/// One seed in this many is used.
const STRIDE: u64 = 8;
/// In these, a write leaves another value alone, changes which rules select a disk, or takes an ignored VM's name.
const RARE_SEEDS: [u64; 4] = [515, 931, 1891, 7811];
/// These judge what the other policies write.
const CHECKS: &str = r#"checks:
  - {name: disks, kind: disk, assert: '"team" in labels', message: m, remedy: r}
  - {name: snapshots, kind: snapshot, assert: '"team" in labels', message: m, remedy: r}
"#;
/// The two reports may be made in different seconds.
static ROTATION_FROM_NOW: LazyLock<Regex> = LazyLock::new(|| Regex::new("needs next_rotation_time=[^,]+").unwrap());
const FIGURES: [&str; 6] = ["complete", "total", "policies", "storage", "dns_conflicts", "ignored"];

#[derive(Debug)]
struct Unwatched;

impl Watcher for Unwatched {
    fn found(&self, _: usize) {}
    fn finished(&self, _: &ProjectId) {}
}

/// Each figure and each row of a report, as a line.
fn lines(config: &Config, survey: &Survey) -> BTreeSet<String> {
    let options = Options { source: String::new(), assumptions: Vec::new(), expiring_days: 0, group_by: &[] };
    let report = Report::new(config, survey, options);
    let [mut findings, disks] = [Table::Findings, Table::Disks].map(|table| {
        let mut bytes = Vec::new();
        report.write_json(table, &mut bytes).unwrap();
        serde_json::from_slice::<Value>(&bytes).unwrap()
    });
    for project in findings["projects"].as_array_mut().unwrap() {
        project["swept"].take();
    }
    let rows = ["projects", "findings", "left_alone"].into_iter().flat_map(|table| items(&findings[table]));
    let figures = FIGURES.map(|name| format!("{name}: {}", findings[name]));
    let cases = survey.results.iter().flat_map(|result| &result.cases).map(|case| json!(case).to_string());
    // The sweep that gives a name to one of two VMs has other words for that than the next one.
    let words = |row: &Value| row.to_string().replace(" goes to ", " is held by ");
    let line = |row: &Value| ROTATION_FROM_NOW.replace_all(&words(row), "").into_owned();
    rows.chain(items(&disks["disks"])).map(line).chain(figures).chain(cases).collect()
}

/// Returns the actions that were applied.
async fn apply_and_compare(sim: &Sim, file: &str, archive: &Archive) -> Result<Vec<String>, String> {
    let config = Config::parse("steward.yaml", &format!("{file}{CHECKS}")).unwrap();
    let engine = Engine::new(config, Arc::new(Direct(sim.clone())), None).with_archive(archive.clone());
    let origin = Origin { detail: Detail::Notable, ..Origin::message("test".into()) };
    let (mut actions, mut is_second_try) = (Vec::new(), false);
    loop {
        let outcome = json!(engine.on_command(&Command::Sweep(Sweep::default()), &origin).await);
        let applied = items(&outcome["changes"]).iter().filter(|change| change["status"] == "applied");
        actions.extend(applied.map(|change| text(&change["action"]).to_owned()));
        let stored = lines(engine.config(), &Survey::stored(archive, engine.config(), &[], 1).await.unwrap());
        let live = lines(engine.config(), &Survey::take(&engine, &[], Unwatched).await);
        if stored == live {
            return Ok(actions);
        }
        let only = |these: &BTreeSet<String>, those| Vec::from_iter(these.difference(those).cloned()).join("\n  ");
        let (stored, live) = (only(&stored, &live), only(&live, &stored));
        // If a sweep detaches the last disk that kept a schedule from being weakened, the next one weakens it.
        let has_freed_a_patch = actions.iter().any(|it| it == "detach-schedule") && live.contains("patch-schedule");
        if is_second_try || !has_freed_a_patch {
            return Err(format!("only stored:\n  {stored}\nonly live:\n  {live}\napplied: {actions:?}"));
        }
        is_second_try = true;
    }
}

async fn agreement(scenario: Scenario) -> Result<BTreeSet<String>, String> {
    let folder = tempfile::tempdir().unwrap();
    let archive = Archive::open(&StoreLocation::Folder(folder.path().into()), "main", None).unwrap();
    unattended::play(scenario, 4, async |sim, file| apply_and_compare(sim, file, &archive).await).await
}

#[tokio::test(start_paused = true)]
async fn after_any_apply_the_stored_report_equals_the_live_one() {
    let (mut failures, mut applied) = (Vec::new(), BTreeSet::new());
    for seed in seeds(3, STRIDE).into_iter().chain(RARE_SEEDS.into_iter().filter(|_| runs_default_seeds())) {
        match agreement(Scenario::new(seed)).await {
            Ok(actions) => applied.extend(actions),
            Err(failure) => failures.push(failure),
        }
    }
    expect_none(&failures);
    if runs_default_seeds() {
        for action in ["set-labels", "create-schedule", "patch-schedule", "detach-schedule", "change-records", "rewrap"]
        {
            assert!(applied.contains(action), "{action}");
        }
    }
}

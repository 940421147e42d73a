//! The demo: a story played on the simulator, which reaches the real server as real events.

use std::{collections::BTreeSet, sync::Arc};

use miette::{IntoDiagnostic, bail};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use super::{
    google::{Sim, Step},
    loopback::{Agent, Served},
};
use crate::{
    config::Config,
    engine::{Detail, Engine, Origin, Outcome},
    intake::{Command, Sweep, Undo},
    model::is_label_mark,
    server::Settings,
    store::State,
};

pub const WORLD: &str = include_str!("world.yaml");
const POLICY: &str = include_str!("steward.yaml");

#[derive(Deserialize)]
struct Chapter {
    title: String,
    step: Step,
}

/// What the demo has to show, in the order in which it happens.
pub enum Scene<'a> {
    Started {
        cloud: &'a Url,
        agent: &'a Url,
    },
    /// A step of the story, with the simulator's state before and after the agent heard of it.
    Chapter {
        number: usize,
        title: &'a str,
        entries: usize,
        before: &'a BTreeSet<String>,
        after: &'a BTreeSet<String>,
    },
    /// A command that somebody runs, with the simulator's state before and after it.
    Command {
        number: usize,
        title: &'a str,
        outcome: &'a Outcome,
        before: &'a BTreeSet<String>,
        after: &'a BTreeSet<String>,
    },
    /// The closing plan, which should be empty.
    Planned(&'a Outcome),
}

pub async fn play(sim: &Sim, mut show: impl FnMut(Scene<'_>) -> miette::Result<()>) -> miette::Result<()> {
    let cloud = Served::cloud(sim).await?;
    let store = Arc::new(State::in_memory());
    let engine =
        |policy: &str| Ok(cloud.engine(Config::parse("steward.yaml", policy)?, None)?.with_state(store.clone()));
    let agent = Agent::start(engine(POLICY)?, Settings::default()).await?;
    show(Scene::Started { cloud: &cloud.url, agent: &agent.served.url })?;
    let story: Vec<Chapter> = serde_saphyr::from_str(include_str!("story.yaml")).into_diagnostic()?;
    let chapters = story.len();
    for (Chapter { title, step }, number) in story.into_iter().zip(1..) {
        sim.step(step).into_diagnostic()?;
        let before = state(sim);
        let answers = agent.catch_up(sim).await?;
        if let Some(answer) = answers.iter().find(|answer| answer["outcome"] == "failed") {
            bail!("the agent failed: {}", answer["failures"]);
        }
        show(Scene::Chapter { number, title: &title, entries: answers.len(), before: &before, after: &state(sim) })?;
    }
    play_bad_rule(sim, engine, chapters + 1, &mut show).await?;
    let origin =
        Origin { cause: "steward plan".into(), detail: Detail::Notable, watcher: None, approval: Default::default() };
    let plan = engine(POLICY)?.on_command(&Command::Sweep(Sweep { dry_run: true, ..Sweep::default() }), &origin).await;
    show(Scene::Planned(&plan))?;
    if !plan.changes.is_empty() || !plan.failures.is_empty() {
        bail!("the plan should have been empty");
    }
    Ok(())
}

/// A rule that copies too much is swept in until the brake stops it, and is then undone.
async fn play_bad_rule(
    sim: &Sim,
    engine: impl Fn(&str) -> miette::Result<Engine>,
    number: usize,
    show: &mut impl FnMut(Scene<'_>) -> miette::Result<()>,
) -> miette::Result<()> {
    let since = jiff::Timestamp::now();
    let origin = |cause: &str| Origin { detail: Detail::Notable, ..Origin::message(cause.into()) };
    let (bad_policy, before) = (POLICY.replace("keys: [team, env]", "keys: ['*']"), state(sim));
    let swept = engine(&bad_policy)?.on_command(&Command::Sweep(Sweep::default()), &origin("steward apply")).await;
    let (title, damaged) = ("A bad rule copies every label, until the brake stops it", state(sim));
    show(Scene::Command { number, title, outcome: &swept, before: &before, after: &damaged })?;

    let undo = Command::Undo(Undo { since, until: None, rule: None, policy: None, apply: true, part: None });
    let undone = engine(POLICY)?.on_command(&undo, &origin("steward undo")).await;
    let (title, after) = ("The rule is corrected, and `steward undo` reverses what it wrote", state(sim));
    show(Scene::Command { number: number + 1, title, outcome: &undone, before: &damaged, after: &after })?;
    if let Some(failure) = swept.failures.iter().chain(&undone.failures).next() {
        bail!("the agent failed: {failure}");
    }
    if after != before {
        bail!("the undo should have restored everything");
    }
    Ok(())
}

/// The simulator's disks, records and keys, a line a fact.
fn state(sim: &Sim) -> BTreeSet<String> {
    let cloud = sim.dump();
    let all = |kind: &str| cloud[kind].as_object().into_iter().flatten();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let last = |name: &str| name.rsplit('/').next().unwrap_or_default().to_owned();
    let mut facts = BTreeSet::new();
    let mut fact = |kind: &str, name: &str, what: String| facts.insert(format!("{kind:<6} {:<40} {what}", last(name)));
    for (name, disk) in all("disks") {
        for (key, value) in disk["labels"].as_object().into_iter().flatten().filter(|(key, _)| !is_label_mark(key)) {
            fact("disk", name, format!("label {key}={}", text(value)));
        }
        for schedule in items(&disk["resourcePolicies"]) {
            fact("disk", name, format!("schedule {}", last(&text(&schedule))));
        }
        if let Some(version) = disk["diskEncryptionKey"]["kmsKeyName"].as_str() {
            fact("disk", name, format!("key version {}", last(version)));
        }
    }
    for set in all("rrsets").flat_map(|(_, sets)| items(sets)).filter(|set| set["type"] != "TXT") {
        fact("record", &text(&set["name"]), format!("{} {}", text(&set["type"]), text(&set["rrdatas"][0])));
    }
    for (name, key) in all("cryptoKeys") {
        let seconds: u64 = text(&key["rotationPeriod"]).trim_end_matches('s').parse().unwrap_or_default();
        fact("key", name, format!("rotates every {} days", seconds / 86_400));
    }
    for (name, bindings) in all("keyBindings") {
        for member in items(bindings).iter().flat_map(|binding| items(&binding["members"])) {
            fact("key", name, format!("usable by {}", text(&member)));
        }
    }
    facts
}

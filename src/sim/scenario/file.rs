//! The format of a scenario file, version 1. `docs/scenarios.md` describes every field.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::expect::Expected;
use crate::{
    config::{At, Booleans, Mode, Problem, Problems, input::read_text, parse_yaml},
    intake::Command,
    sim::google::{self, World},
};

const MAX_SCENARIO_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    version: At<u32>,
    pub name: Option<String>,
    pub policy: Option<PathBuf>,
    /// Replaces the policy file's own.
    pub mode: Option<Mode>,
    pub world: Option<World>,
    pub world_file: Option<At<PathBuf>>,
    #[serde(default)]
    pub inventory: Vec<PathBuf>,
    #[serde(default)]
    pub steps: Vec<At<Step>>,
    /// What the closing plan may hold, besides what a step has already reported.
    #[serde(default)]
    pub end: Expected,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub name: Option<String>,
    /// Something that happens in the cloud.
    #[serde(rename = "do")]
    pub happening: Option<google::Step>,
    /// A command, or just its name.
    send: Option<At<Value>>,
    #[serde(default)]
    pub expect: Expected,
}

impl Step {
    /// `before: now` means the moment at which this is called.
    pub fn command(&self) -> Option<Result<Command, String>> {
        let now = Timestamp::now();
        let mut message = match &**self.send.as_ref()? {
            Value::String(name) => json!({"command": name}),
            message => message.clone(),
        };
        if message["before"] == "now" {
            message["before"] = json!(now);
        }
        Some(Command::read(&message, now).map_err(|refusal| refusal.to_string()))
    }
}

impl Scenario {
    /// The paths in the result lead from the working directory.
    pub fn load(path: &Path) -> miette::Result<Self> {
        let (name, text) = (path.display().to_string(), read_text(path, MAX_SCENARIO_BYTES)?);
        let mut scenario: Self = parse_yaml(&name, &text, MAX_SCENARIO_BYTES, Booleans::OnlyTrueAndFalse)?;
        let problems = scenario.problems();
        if !problems.is_empty() {
            return Err(Problems::new(&name, &text, problems).into());
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        let files = scenario.policy.iter_mut().chain(scenario.world_file.as_deref_mut()).chain(&mut scenario.inventory);
        files.for_each(|file| *file = folder.join(&file));
        Ok(scenario)
    }

    fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if *self.version != 1 {
            problems.push(Problem::error(&self.version, "this release reads scenario format 1; write `version: 1`"));
        }
        match (&self.world, &self.world_file) {
            (Some(_), Some(file)) => problems.push(Problem::error(file, "give `world` or `world_file`, not both")),
            (None, None) if self.inventory.is_empty() => {
                problems.push(Problem::error(
                    &self.version,
                    "a scenario needs a `world`, a `world_file` or an `inventory`",
                ));
            }
            _ => {}
        }
        for step in &self.steps {
            if step.happening.is_some() == step.send.is_some() {
                problems.push(Problem::error(step, "a step has either `do` or `send`"));
            }
            if let (Some(send), Some(Err(why))) = (&step.send, step.command()) {
                problems.push(Problem::error(send, why));
            }
        }
        problems
    }
}

//! Runs a user's scenario file against a policy on the simulator, and gives a verdict.

mod expect;
mod file;
pub mod junit;
mod play;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use file::Scenario;
use play::Played;
use serde::Serialize;

use crate::config::Problems;

#[derive(Default, Serialize)]
pub struct Verdict {
    pub file: String,
    pub name: Option<String>,
    pub policy: Option<String>,
    pub passed: bool,
    #[serde(flatten)]
    pub played: Played,
    /// Why it could not be played.
    error: Option<String>,
    #[serde(skip)]
    took: Duration,
}

impl Verdict {
    /// Also returns an error in the form that shows its source.
    pub async fn reach(path: &Path, config: Option<&Path>) -> (Self, Option<miette::Report>) {
        let (mut verdict, start) = (Self { file: path.display().to_string(), ..Self::default() }, Instant::now());
        let report = verdict.play(path, config).await.err();
        verdict.error = report.as_ref().map(in_words);
        verdict.passed = report.is_none() && verdict.played.mismatches.is_empty();
        verdict.took = start.elapsed();
        (verdict, report)
    }

    async fn play(&mut self, path: &Path, config: Option<&Path>) -> miette::Result<()> {
        let scenario = Scenario::load(path)?;
        let policy = config.or(scenario.policy.as_deref()).unwrap_or(Path::new("steward.yaml"));
        (self.name, self.policy) = (scenario.name.clone(), Some(policy.display().to_string()));
        play::play(&scenario, policy, &mut self.played).await
    }
}

/// An error with its causes or its list of problems, and no drawing.
fn in_words(report: &miette::Report) -> String {
    let mut lines = vec![report.chain().map(ToString::to_string).collect::<Vec<_>>().join(": ")];
    for problem in report.downcast_ref::<Problems>().into_iter().flat_map(|problems| &problems.list) {
        let place = problem.line.zip(problem.column).map(|(line, column)| format!("line {line}, column {column}: "));
        lines.push(place.unwrap_or_default() + &problem.message);
    }
    lines.join("\n")
}

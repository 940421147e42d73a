//! What `undo` and `retire` share: they show a plan, and make its changes only with `--apply`.

use std::{process::ExitCode, sync::Arc};

use super::{
    options::{Connection, Format, Output},
    output::{print, print_json},
    progress::SweepProgressBar,
    render,
    signals::stop_writing_on_signal,
};
use crate::engine::{Detail, Engine, Origin, Outcome};

#[derive(clap::Args)]
pub struct Reversal {
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    output: Output,
}

impl Reversal {
    /// Calls `work`, and prints its outcome.
    pub async fn run(
        &self,
        command: &str,
        apply: bool,
        engine: &Engine,
        work: impl AsyncFnOnce(&Origin) -> Outcome,
    ) -> miette::Result<ExitCode> {
        let watcher = Arc::new(SweepProgressBar::new());
        let origin =
            Origin { detail: Detail::Notable, watcher: Some(watcher), ..Origin::message(format!("steward {command}")) };
        let work = work(&origin);
        let outcome = if apply { stop_writing_on_signal(engine, work).await? } else { work.await };
        drop(origin);
        match self.output.output {
            Format::Text => print(render::outcome(&outcome))?,
            Format::Json => print_json(&outcome)?,
        }
        if outcome.totals.planned > 0 && !apply {
            eprintln!("Nothing was written. Add --apply to make these changes.");
        }
        let is_left_undone = apply && (outcome.totals.held > 0 || !outcome.left.later.is_empty());
        Ok(if outcome.has_failed() || is_left_undone { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

//! What `undo` and `retire` share: they show a plan, and make its changes only with `--apply`.

use std::{process::ExitCode, sync::Arc};

use super::{
    options::{Connection, Format, Output},
    output::{print, print_json},
    progress::SweepProgressBar,
    render,
    signals::stop_writing_on_signal,
};
use crate::{
    config::Name,
    engine::{Detail, Engine, Origin, Outcome},
};

#[derive(clap::Args)]
pub struct Reversal {
    /// Only reverse what this rule did; it need not be in the policy file any more
    #[arg(long, value_name = "NAME")]
    rule: Option<Name>,
    /// Make the changes, if the policy file says `mode: enforce`; without this they are only shown
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    output: Output,
}

impl Reversal {
    pub fn rule(&self) -> Option<String> {
        self.rule.as_ref().map(Name::to_string)
    }

    /// Calls `work` with whether this is a dry run, and prints its outcome.
    pub async fn run(
        &self,
        command: &str,
        engine: &Engine,
        work: impl AsyncFnOnce(bool, &Origin) -> Outcome,
    ) -> miette::Result<ExitCode> {
        let watcher = Arc::new(SweepProgressBar::new());
        let origin =
            Origin { detail: Detail::Notable, watcher: Some(watcher), ..Origin::message(format!("steward {command}")) };
        let work = work(!self.apply, &origin);
        let outcome = if self.apply { stop_writing_on_signal(engine, work).await? } else { work.await };
        drop(origin);
        match self.output.output {
            Format::Text => print(render::outcome(&outcome))?,
            Format::Json => print_json(&outcome)?,
        }
        if outcome.totals.planned > 0 && !self.apply {
            eprintln!("Nothing was written. Add --apply to make these changes.");
        }
        let is_left_undone = self.apply && (outcome.totals.held > 0 || !outcome.left.later.is_empty());
        Ok(if outcome.has_failed() || is_left_undone { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

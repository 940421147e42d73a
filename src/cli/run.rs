//! `steward run`: carries out a command in this process, and prints what came of it.

use std::{process::ExitCode, sync::Arc};

use super::{
    commands::Which,
    options::{Connection, Output},
    progress::SweepProgressBar,
    to_the_end::{run_to_the_end, show},
};
use crate::{
    engine::{Approval, Detail, Origin},
    intake::Command,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Which,
    #[command(flatten)]
    connection: Connection,
    /// Show the changes that the command would make, without making them
    #[arg(long, global = true)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args) -> miette::Result<ExitCode> {
    let command = args.command.into_command(args.dry_run)?;
    let config = args.connection.file.load()?;
    if matches!(command, Command::Pause(_) | Command::Resume(_)) {
        eprintln!("This holds for whatever keeps its state in {}.", args.connection.store(&config));
    }
    let engine = args.connection.engine(config, None)?;
    // The second looks of this run share its approval.
    let approval = Approval { sweep: uuid::Uuid::new_v4().to_string(), ..Approval::default() };
    let origin = || Origin {
        cause: format!("steward run {}", command.name()),
        detail: Detail::Notable,
        watcher: Some(Arc::new(SweepProgressBar::new())),
        approval: approval.clone(),
    };
    show(&run_to_the_end(&engine, &command, args.dry_run, origin).await?, args.output.output)
}

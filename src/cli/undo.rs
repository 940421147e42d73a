//! `steward undo`: takes back what the journal says was written in a period.

use std::process::ExitCode;

use super::{
    commands::{Undoing, Which},
    reversal::Reversal,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    undoing: Undoing,
    #[command(flatten)]
    common: Reversal,
}

pub async fn run(Args { undoing, common }: Args) -> miette::Result<ExitCode> {
    let (apply, command) = (undoing.apply, Which::Undo(undoing).into_command(false)?);
    let engine = common.connection.engine(common.connection.file.load()?, None)?;
    common.run("undo", apply, &engine, async |origin| engine.on_command(&command, origin).await).await
}

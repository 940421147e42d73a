//! `steward retire`: removes this deployment's records and detaches its schedules.

use std::process::ExitCode;

use super::reversal::Reversal;
use crate::policy::Retirement;

#[derive(clap::Args)]
pub struct Args {
    /// Leave the A, AAAA and PTR records, and remove only the TXT records that mark them as this deployment's
    #[arg(long)]
    keep_records: bool,
    #[command(flatten)]
    common: Reversal,
}

pub async fn run(Args { keep_records, common }: Args) -> miette::Result<ExitCode> {
    let (config, retirement) = (common.connection.file.load()?, Retirement { rule: common.rule(), keep_records });
    retirement.warnings(&config).iter().for_each(|warning| eprintln!("Warning: {warning}"));
    let engine = common.connection.engine(config, None)?;
    common.run("retire", &engine, async |dry_run, origin| engine.retire(&retirement, dry_run, origin).await).await
}

//! `steward undo`: reverses the changes that Steward's own logs record.

use std::{path::PathBuf, process::ExitCode};

use jiff::{Span, SpanRelativeTo, Timestamp, civil::Date, tz::TimeZone};

use super::reversal::Reversal;
use crate::{
    config::input::read_lossy,
    model::text::count,
    tools::history::{Filter, MAX_FILE_BYTES, Reader},
};

#[derive(clap::Args)]
pub struct Args {
    /// Each file holds the agent's JSON log, the output of `gcloud logging read --format=json`, or that of
    /// `steward apply --output json`; `-` means standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Only undo what was written from this time on: 2027-01-04T09:00:00Z, a day (UTC), or how long ago, such as 2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    #[command(flatten)]
    common: Reversal,
}

fn time(text: &str) -> Result<Timestamp, String> {
    let day = || {
        // A date would also be read from a time of day with no offset, and the time be dropped.
        let day = text.parse::<Date>().ok().filter(|day| day.to_string() == text)?;
        Some(day.to_zoned(TimeZone::UTC).ok()?.timestamp())
    };
    let ago = || {
        let length = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Timestamp::now().checked_sub(length.abs()).ok()
    };
    let time = text.parse().ok().or_else(day).or_else(ago);
    time.ok_or_else(|| {
        "write a time with its offset, a day or a length of time: 2027-01-04T09:00:00Z, 2027-01-04, 2h".into()
    })
}

pub async fn run(Args { files, since, common }: Args) -> miette::Result<ExitCode> {
    let engine = common.connection.engine(common.connection.file.load()?, None)?;
    let mut reader = Reader::new(Filter { rule: common.rule(), since });
    for file in &files {
        reader = reader.read(&file.display().to_string(), &read_lossy(file, MAX_FILE_BYTES)?);
    }
    let history = reader.finish();
    let damaged = history.damaged;
    let code = common.run("undo", &engine, async |dry_run, origin| engine.undo(history, dry_run, origin).await).await?;
    if damaged == 0 {
        return Ok(code);
    }
    eprintln!("Passed over {}, so some changes may be missing.", count(damaged, "damaged line"));
    Ok(ExitCode::FAILURE)
}

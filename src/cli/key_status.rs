//! `steward key-status`: prints what is on each version of a key.

use std::{collections::BTreeSet, process::ExitCode};

use console::style;
use miette::{bail, miette};

use super::{
    options::{Connection, Format, Output},
    output::{print, print_json},
    source::Files,
};
use crate::{
    model::{
        KeyName, Target,
        text::{count, plain},
    },
    tools::key_status::KeyStatus,
};

const STILL_IN_USE: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The key, written as projects/P/locations/L/keyRings/R/cryptoKeys/K
    key: KeyName,
    /// Ask about this version [default: every version but the primary]
    #[arg(long, value_name = "N")]
    key_version: Option<u64>,
    /// Exit with code 3 while anything is, or may be, on that version
    #[arg(long)]
    check: bool,
    /// Do not count clusters, for which GKE names no version; give this once you have re-encrypted them
    #[arg(long)]
    ignore_clusters: bool,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    files: Files,
}

pub async fn run(args: Args) -> miette::Result<ExitCode> {
    let config = args.connection.file.load()?;
    let source = args.files.open(&args.connection, &[&config]).await?;
    let status = KeyStatus::read(&source.engine(config)?, &args.key).await.map_err(|why| miette!("{}", plain(&why)))?;
    if let Some(number) = args.key_version.filter(|number| status.versions.iter().all(|it| it.number != *number)) {
        bail!("{} has no version {number}", status.key);
    }
    let remaining = status.count_on(args.key_version) + if args.ignore_clusters { 0 } else { status.clusters.len() };
    match args.output.output {
        Format::Text => print(text(&status, args.key_version, remaining))?,
        Format::Json => print_json(&status)?,
    }
    Ok(match (status.unreadable.is_empty(), args.check && remaining > 0) {
        (false, _) => ExitCode::FAILURE,
        (true, true) => STILL_IN_USE.into(),
        (true, false) => ExitCode::SUCCESS,
    })
}

fn text(status: &KeyStatus, asked: Option<u64>, remaining: usize) -> String {
    let mut lines = vec![style(&status.key).bold().to_string()];
    let mut section = |heading: &str, resources: &BTreeSet<Target>| {
        lines.push(format!("  {heading}: {}", count(resources.len(), "resource")));
        lines.extend(resources.iter().map(|resource| format!("    {resource}")));
    };
    for version in status.versions.iter().filter(|it| asked.is_none_or(|number| it.number == number)) {
        let primary = if Some(version.number) == status.primary { ", primary" } else { "" };
        let state = if version.enabled { "" } else { ", not enabled" };
        section(&format!("version {}{primary}{state}", version.number), &version.resources);
    }
    for (heading, resources) in
        [("version unknown", &status.on_unknown_version), ("clusters, version unknown", &status.clusters)]
    {
        if !resources.is_empty() {
            section(heading, resources);
        }
    }
    lines.extend(status.unreadable.iter().map(|why| format!("{} {}", style("unreadable").red().bold(), plain(why))));
    lines.push("Steward cannot see:".into());
    lines.extend(status.not_seen.iter().map(|what| format!("  {what}")));
    let which = asked.map_or("a version other than the primary".into(), |number| format!("version {number}"));
    let doubt = if status.unreadable.is_empty() { "" } else { " What could not be read may hold more." };
    let (remaining, projects) = (count(remaining, "resource"), count(status.projects, "project"));
    lines.push(style(format!("{remaining} in {projects} may need {which}.{doubt}")).bold().to_string());
    lines.join("\n")
}

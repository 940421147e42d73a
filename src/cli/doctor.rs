//! `steward doctor`: prints each check's result, and the fix for each gap.

use std::process::ExitCode;

use console::style;

use super::{
    options::{Connection, Format, Output},
    output::{print, print_json},
};
use crate::{
    config::Mode,
    engine::word,
    model::text::{count, plain},
    tools::doctor::{self, Check, Report, Status},
};

/// As for `plan --check`: the command worked, and found something.
const GAPS: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    /// Name this service account in the printed fixes. The checks always test the caller's own access
    #[arg(long, value_name = "EMAIL", value_parser = email)]
    agent: Option<String>,
    /// Check as if the policy file said `mode: enforce`
    #[arg(long)]
    as_enforcing: bool,
    /// Check at most this many of the projects in scope
    #[arg(long, value_name = "N", default_value_t = 500)]
    max_projects: usize,
    #[command(flatten)]
    output: Output,
}

/// The address goes into shell commands, so it may hold only plain characters.
fn email(text: &str) -> Result<String, String> {
    let is_plain =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let is_valid = text.split_once('@').is_some_and(|(name, domain)| is_plain(name) && is_plain(domain));
    if is_valid { Ok(text.into()) } else { Err("write an address, such as steward@ops.iam.gserviceaccount.com".into()) }
}

pub async fn run(args: Args) -> miette::Result<ExitCode> {
    let mut config = args.connection.file.load()?;
    if args.as_enforcing {
        config.mode = Mode::Enforce;
    }
    let agent = args.agent.as_deref().unwrap_or("$STEWARD_AGENT");
    let store = args.connection.store(&config);
    let report = doctor::examine(&config, args.connection.api_endpoint, &store, agent, args.max_projects).await;
    match args.output.output {
        Format::Json => print_json(&report)?,
        Format::Text => print(text(&report))?,
    }
    Ok(if report.gaps == 0 { ExitCode::SUCCESS } else { ExitCode::from(GAPS) })
}

fn text(report: &Report) -> String {
    let mut lines = Vec::new();
    for checks in report.checks.chunk_by(|a, b| a.area == b.area) {
        lines.push(style(word(checks[0].area)).bold().to_string());
        for Check { subject, status, message, fix, .. } in checks {
            let status = match status {
                Status::Ok => style("ok     ").green(),
                Status::Warning => style("warning").yellow(),
                Status::Gap => style("gap    ").red(),
            };
            lines.push(format!("  {} {}: {}", status.bold(), plain(subject), plain(message)));
            lines.extend(fix.iter().map(|command| format!("            {command}")));
        }
    }
    let totals = format!("{}, {}.", count(report.gaps, "gap"), count(report.warnings, "warning"));
    lines.extend([String::new(), style(totals).bold().to_string()]);
    lines.join("\n")
}

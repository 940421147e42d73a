//! `steward validate`: prints a policy file's errors and warnings.

use std::{path::PathBuf, process::ExitCode};

use serde_json::json;

use super::{
    options::{ConfigFile, Format, Output},
    output::{print, print_json},
};
use crate::{
    config::{Config, Mode, Problems, input::PolicyFile},
    model::{PolicyName, text::count},
};

#[derive(clap::Args)]
pub struct Args {
    /// Check this file instead of the one that --config names
    #[arg(value_name = "FILE")]
    path: Option<PathBuf>,
    #[command(flatten)]
    file: ConfigFile,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let file = PolicyFile::read(args.path.as_ref().unwrap_or(&args.file.config))?;
    let (name, config) = (&file.name, file.parse());
    let warnings = config.as_ref().map(|config| config.warnings(jiff::Timestamp::now())).unwrap_or_default();
    if args.output.output == Format::Json {
        let errors = config.as_ref().err().map_or(&[][..], |problems| &problems.list);
        let notes = Vec::from_iter(config.as_ref().ok().and_then(Config::note_on_unknown_makers));
        print_json(&json!({"valid": config.is_ok(), "errors": errors, "warnings": warnings, "notes": notes}))?;
        return Ok(if config.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    let config = config?;
    for warning in Problems::new(name, &file.text, warnings).into_reports() {
        eprintln!("{warning:?}");
    }
    let rules = count(PolicyName::writers().map(|policy| config.rules(policy).iter().count()).sum(), "rule");
    let (checks, exemptions) = (count(config.checks.len(), "check"), count(config.exemptions.len(), "exemption"));
    let mode = if config.mode == Mode::Enforce { "enforce, so it writes" } else { "report, so it writes nothing" };
    print(format_args!("{name} is valid: {rules}, {checks}, {exemptions}. Its mode is {mode}."))?;
    config.note_on_unknown_makers().map(print).transpose()?;
    Ok(ExitCode::SUCCESS)
}

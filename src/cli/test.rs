//! `steward test`: prints the verdict on each scenario file.

use std::{path::PathBuf, process::ExitCode};

use console::style;
use serde_json::json;

use super::{
    options::{Format, Output},
    output::{print, print_json, stream},
};
use crate::{
    model::text::{count, plain},
    sim::scenario::{Verdict, junit},
};

/// Of one step, on a terminal. JSON and JUnit have them all.
const DIFFERENCES_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The scenario files to run
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Test this policy file [default: the one that the scenario names, or steward.yaml]
    #[arg(long, env = "STEWARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: &Args) -> miette::Result<ExitCode> {
    let mut verdicts = Vec::new();
    for path in &args.files {
        let (verdict, report) = Verdict::reach(path, args.config.as_deref()).await;
        if args.output.output == Format::Text {
            print(text(&verdict))?;
            report.iter().for_each(|report| eprintln!("{report:?}"));
        }
        verdicts.push(verdict);
    }
    let failed = verdicts.iter().filter(|verdict| !verdict.passed).count();
    let passed = verdicts.len() - failed;
    match args.output.output {
        Format::Text => {
            print(style(format!("{}: {passed} passed, {failed} failed.", count(verdicts.len(), "scenario"))).bold())?
        }
        Format::Json => print_json(&json!({"passed": passed, "failed": failed, "scenarios": verdicts}))?,
    }
    if let Some(path) = &args.junit {
        let xml = junit::render(&verdicts)?;
        stream(Some(path), |out| out.write_all(xml.as_bytes()))?;
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn text(verdict: &Verdict) -> String {
    let word = if verdict.passed { style("ok  ").green() } else { style("FAIL").red() };
    let name = verdict.name.as_ref().map(|name| format!(": {}", plain(name))).unwrap_or_default();
    let mut lines = vec![format!("{} {}{name}", word.bold(), verdict.file)];
    lines.extend(verdict.policy.iter().filter(|_| !verdict.passed).map(|policy| format!("  against {policy}")));
    lines.extend(verdict.played.assumptions.iter().map(|note| style(format!("  {note}")).dim().to_string()));
    for mismatch in &verdict.played.mismatches {
        lines.push(format!("  {}", plain(&mismatch.step)));
        for difference in mismatch.differences.iter().take(DIFFERENCES_SHOWN) {
            let line = style(format!("    {difference}"));
            lines.push(if difference.missing { line.red() } else { line.green() }.to_string());
        }
        let hidden = mismatch.differences.len().saturating_sub(DIFFERENCES_SHOWN);
        if hidden > 0 {
            lines.push(format!("    and {hidden} more, which --output json lists"));
        }
    }
    lines.join("\n")
}

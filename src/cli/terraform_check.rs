//! `steward terraform-check`: prints what Terraform's next plan would do after Steward's writes.

mod page;
mod program;
mod progress;

use std::{path::PathBuf, process::ExitCode};

use miette::{IntoDiagnostic, bail, miette};
use reqwest::Url;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::{program::Program, progress::PlanProgress};
use super::{
    options::http_url,
    output::{print, print_json},
    signals::stop_on_signal,
};
use crate::{
    model::text::count,
    tools::terraform_check::{ComputeView, ENDPOINT_VARIABLE, Upstream, Verdict, check, user_argument},
};

const WOULD_REPLACE: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of a root module, in which `init` has been run
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// The program that plans, such as tofu
    #[arg(long, value_name = "PROGRAM", default_value = "terraform")]
    program: PathBuf,
    /// Pass the provider's reads of Compute, with its credentials, to this base URL [default: the provider's GOOGLE_COMPUTE_CUSTOM_ENDPOINT, or Google]
    // The variable that other commands read is for calls without credentials, so it is not read here.
    #[arg(long, value_name = "URL", value_parser = http_url)]
    api_endpoint: Option<Url>,
    /// Print text for people, JSON for scripts or Markdown for a pull request
    #[arg(long, default_value = "text")]
    output: Format,
    /// What follows `--` goes to each plan, such as -var-file=prod.tfvars
    #[arg(last = true, value_name = "PLAN_ARGUMENTS", value_parser = user_argument)]
    plan_arguments: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

pub async fn run(args: Args) -> miette::Result<ExitCode> {
    if !args.folder.is_dir() {
        bail!("{} is not a folder", args.folder.display());
    }
    let progress = PlanProgress::new();
    let view = ComputeView::start(upstream(args.api_endpoint)?, progress.read_counter()).await?;
    let program = Program {
        path: args.program,
        folder: args.folder,
        arguments: args.plan_arguments,
        stop: stop_on_signal_or_hangup()?,
        progress: &progress,
    };
    let report = check(&program, &view).await;
    progress.clear();
    let report = report?;
    match args.output {
        Format::Text => print(page::text(&report))?,
        Format::Json => print_json(&report)?,
        Format::Markdown => print(page::markdown(&report))?,
    }
    if let unchecked @ 1.. = report.count(Verdict::Unchecked) {
        eprintln!("Error: {} could not be checked.", count(unchecked, "resource"));
    }
    Ok(match report.verdict {
        Verdict::Safe | Verdict::Reverted => ExitCode::SUCCESS,
        Verdict::Unchecked => ExitCode::FAILURE,
        Verdict::Replaced => WOULD_REPLACE.into(),
    })
}

fn upstream(flag: Option<Url>) -> miette::Result<Upstream> {
    let url = match (flag, std::env::var_os(ENDPOINT_VARIABLE).filter(|it| !it.is_empty())) {
        (Some(base), _) => http_url(&format!("{}/compute/v1/", base.as_str().trim_end_matches('/'))),
        (None, Some(variable)) => http_url(&variable.to_string_lossy()),
        (None, None) => return Ok(Upstream::Google),
    };
    url.map(Upstream::Endpoint).map_err(|why| miette!("{ENDPOINT_VARIABLE}: {why}"))
}

/// A closed terminal must not leave a plan file behind either.
fn stop_on_signal_or_hangup() -> miette::Result<CancellationToken> {
    let stop = stop_on_signal()?;
    let (mut hangup, on_hangup) = (signal(SignalKind::hangup()).into_diagnostic()?, stop.clone());
    tokio::spawn(async move {
        hangup.recv().await;
        on_hangup.cancel();
    });
    Ok(stop)
}

//! The command line, which only parses flags and prints results. Each subcommand has one file.

// The subcommands.
mod apply;
mod completions;
mod decode;
#[cfg(feature = "sim")]
mod demo;
mod doctor;
mod explain;
mod init;
mod key_status;
mod permissions;
mod plan;
mod report;
mod retire;
mod run;
mod schema;
mod send;
mod serve;
#[cfg(feature = "sim")]
mod sim;
mod terraform_check;
#[cfg(feature = "sim")]
mod test;
mod undo;
mod validate;

// What they have in common, and their parts.
mod commands;
mod markdown;
mod options;
mod output;
mod progress;
mod questions;
mod render;
mod request;
mod reversal;
mod review;
mod signals;
mod source;
mod to_the_end;
pub mod waiting;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use miette::{IntoDiagnostic, WrapErr};
use tokio::runtime::Builder;

use crate::{
    cloud::default_credentials,
    telemetry::{Delivery, Export, LogFormat, Telemetry},
};

/// Keeps labels, snapshot schedules, DNS records and CMEK in policy across a Google Cloud organization.
#[derive(Parser)]
#[command(name = "steward", version)]
enum Cli {
    /// Play a short story on the built-in simulator, with no account and no network
    #[cfg(feature = "sim")]
    Demo,
    /// Run the agent, which receives events and commands over HTTP or pulls them from subscriptions
    Serve(Box<serve::Args>),
    /// Show what Steward would change, and why it would leave the rest alone
    Plan(plan::Args),
    /// Say, rule by rule, why a resource would be changed or left alone
    Explain(explain::Args),
    /// Make the changes that `plan` shows, if the policy file says `mode: enforce`
    Apply(request::Request),
    /// Take back the labels, schedules and DNS records that Steward wrote in a period
    Undo(undo::Args),
    /// Remove this deployment's DNS records and detach its snapshot schedules
    Retire(retire::Args),
    /// Publish a command to the commands topic
    Send(send::Args),
    /// Carry out a command in this process, in place of publishing it
    Run(run::Args),
    /// List what is still on each version of a key, before you disable one
    KeyStatus(key_status::Args),
    /// Ask Terraform what its next plan would do after Steward has labelled its disks or attached schedules
    TerraformCheck(terraform_check::Args),
    /// Write a commented starter policy file in report mode
    Init(init::Args),
    /// Check a policy file for mistakes
    Validate(validate::Args),
    /// Run scenario files against a policy on the simulator
    #[cfg(feature = "sim")]
    Test(test::Args),
    /// Write a compliance report as HTML, CSV or JSON, without changing any resource
    Report(report::Args),
    /// Show how Steward interprets audit entries, as one line of JSON for each
    Decode(decode::Args),
    /// Print the policy file's JSON Schema, for use in editors
    Schema,
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Check credentials, APIs, permissions, zones and keys, and print the fix for each gap
    Doctor(doctor::Args),
    /// List the IAM permissions that each policy needs, and print the log sink's filter
    Permissions(permissions::Args),
    /// Serve a simulated Google Cloud on a loopback address
    #[cfg(feature = "sim")]
    Sim(sim::Args),
}

pub fn command() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|report| {
        eprintln!("{report:?}");
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> miette::Result<ExitCode> {
    // Other commands print their results, so their log would only repeat them.
    let (format, filter, delivery, export) = match &cli {
        Cli::Serve(args) => (args.log_format(), "warn,steward=info", Delivery::Queued, args.export()),
        _ => (LogFormat::Text, "off", Delivery::Direct, Export::InBackground),
    };
    // A wrapped path or name cannot be copied or searched for.
    miette::set_hook(Box::new(|_| Box::new(miette::MietteHandlerOpts::new().wrap_lines(false).build())))?;
    let telemetry = Telemetry::start(format, filter, delivery, export, || Ok(default_credentials()?))
        .into_diagnostic()
        .wrap_err("cannot set up OTLP export")?;
    let needs_one_thread = matches!(&cli, Cli::Serve(args) if args.needs_one_thread());
    let mut runtime = if needs_one_thread { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = runtime.enable_all().build().into_diagnostic()?;
    let result = runtime.block_on(async {
        match cli {
            #[cfg(feature = "sim")]
            Cli::Demo => demo::run().await,
            Cli::Serve(args) => serve::run(*args).await,
            Cli::Plan(args) => plan::run(args).await,
            Cli::Explain(args) => explain::run(args).await,
            Cli::Apply(args) => apply::run(args).await,
            Cli::Undo(args) => undo::run(args).await,
            Cli::Retire(args) => retire::run(args).await,
            Cli::Send(args) => send::run(args).await,
            Cli::Run(args) => run::run(args).await,
            Cli::KeyStatus(args) => key_status::run(args).await,
            Cli::TerraformCheck(args) => terraform_check::run(args).await,
            Cli::Init(args) => init::run(args),
            Cli::Validate(args) => validate::run(&args),
            #[cfg(feature = "sim")]
            Cli::Test(args) => test::run(&args).await,
            Cli::Report(args) => report::run(&args).await,
            Cli::Decode(args) => decode::run(&args),
            Cli::Schema => schema::run(),
            Cli::Completions(args) => completions::run(&args, command()),
            Cli::Doctor(args) => doctor::run(args).await,
            Cli::Permissions(args) => permissions::run(&args),
            #[cfg(feature = "sim")]
            Cli::Sim(args) => sim::run(args).await,
        }
    });
    runtime.shutdown_background();
    telemetry.flush();
    result
}

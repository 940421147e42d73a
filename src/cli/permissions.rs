//! `steward permissions`: what a deployment must grant and route, taken from the code that needs it.

use std::{collections::BTreeMap, process::ExitCode};

use serde_json::json;

use super::{
    options::{Format, Output},
    output::{print, print_json},
};
use crate::{engine::word, intake, policy};

#[derive(clap::Args)]
pub struct Args {
    /// The agent's service account; the sink's filter leaves out the audit entries that this account causes
    #[arg(long, value_name = "EMAIL", default_value = "AGENT")]
    agent: String,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let (policies, filter) = (policy::permissions().collect::<BTreeMap<_, _>>(), intake::sink_filter(&args.agent));
    if args.output.output == Format::Json {
        print_json(&json!({"policies": policies, "sink_filter": filter}))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for (policy, permissions) in &policies {
        for it in permissions {
            let feature = it.only_with.map(|feature| format!(" (with {})", word(feature))).unwrap_or_default();
            users.entry((it.on, it.write, it.name)).or_default().push(format!("{}{feature}", policy.as_str()));
        }
    }
    print(format_args!("{:<12} {:<8} {:<38} POLICIES", "GRANTED ON", "MODE", "PERMISSION"))?;
    for ((on, write, name), policies) in users {
        print(format_args!(
            "{:<12} {:<8} {name:<38} {}",
            word(on),
            if write { "enforce" } else { "any" },
            policies.join(", ")
        ))?;
    }
    print(format_args!("\nThe log sink's filter:\n{filter}"))?;
    Ok(ExitCode::SUCCESS)
}

//! `steward decode`: prints how each audit entry is interpreted, with no configuration and no cloud.

use std::{path::PathBuf, process::ExitCode};

use serde_json::json;

use super::{options::Output, output::print};
use crate::{
    config::input::read_text,
    intake::exported::{interpret, messages},
};

/// A day of a large organization's entries.
const MAX_INPUT_BYTES: usize = 1 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// Each file holds one message in any envelope, JSON Lines, the output of `gcloud logging read --format=json` or a
    /// reply of `entries.list`; `-` means standard input
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
    // Accepted like everywhere else; the output is JSON Lines either way.
    #[command(flatten)]
    output: Output,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let mut code = ExitCode::SUCCESS;
    for file in &args.files {
        let text = match read_text(file, MAX_INPUT_BYTES) {
            Ok(text) => text,
            Err(report) => {
                eprintln!("{report:?}");
                code = ExitCode::FAILURE;
                continue;
            }
        };
        let messages = messages(&text);
        if messages.is_cut_short {
            eprintln!("{}: it has a `nextPageToken`, so more entries follow", file.display());
        }
        for message in messages.pieces {
            let decoded = match message {
                Ok(message) => interpret(message),
                Err(why) => {
                    eprintln!("{}: {why}", file.display());
                    code = ExitCode::FAILURE;
                    Err(why)
                }
            };
            print(match decoded {
                Ok(signal) => json!({"outcome": "reconcile", "targets": signal.targets}),
                Err(reason) => json!({"outcome": "ignore", "reason": reason}),
            })?;
        }
    }
    Ok(code)
}

//! `steward schema`: prints the policy file's JSON Schema.

use std::process::ExitCode;

use super::output::print_json;
use crate::config::{Config, schema};

pub fn run() -> miette::Result<ExitCode> {
    print_json(&schema::of::<Config>()).map(|()| ExitCode::SUCCESS)
}

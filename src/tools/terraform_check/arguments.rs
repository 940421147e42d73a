//! The arguments and the environment with which a plan is run.

use std::{ffi::OsString, path::Path};

use super::compute_view::ENDPOINT_VARIABLE;

/// These come last, and so override the user's arguments and `TF_CLI_ARGS`.
const FIXED: [&str; 7] = [
    "-json",
    "-input=false",
    "-lock=false",
    "-refresh=true",
    "-refresh-only=false",
    "-destroy=false",
    "-detailed-exitcode=false",
];

/// Refuses an argument that asks for something which the check cannot do.
pub fn user_argument(argument: &str) -> Result<String, &'static str> {
    let Some(flag) = argument.strip_prefix('-') else { return Ok(argument.into()) };
    let flag = flag.trim_start_matches('-');
    let (name, value) = flag.split_once('=').unwrap_or((flag, "true"));
    let is_on = !["false", "f", "0"].contains(&value.to_lowercase().as_str());
    match (name, is_on) {
        ("refresh", false) => Err("a plan that reads no disk cannot show what a write does; leave this out"),
        ("refresh-only" | "destroy", true) => Err("only an ordinary plan shows what a write does; leave this out"),
        ("out" | "generate-config-out", _) => Err("the check leaves no file behind; leave this out"),
        _ => Ok(argument.into()),
    }
}

pub fn plan_arguments(from_user: &[String], plan_file: &Path) -> Vec<OsString> {
    let mut out = OsString::from("-out=");
    out.push(plan_file);
    let words = ["plan"].into_iter().chain(from_user.iter().map(String::as_str)).chain(FIXED);
    words.map(OsString::from).chain([out]).collect()
}

pub fn environment(view_url: &str) -> [(&'static str, &str); 2] {
    // A remote run could not reach the view, and would leave a saved plan on the server.
    [(ENDPOINT_VARIABLE, view_url), ("TF_FORCE_LOCAL_BACKEND", "1")]
}

//! Says why a plan failed without quoting Terraform, whose messages can hold secrets.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{compute_view::ENDPOINT_VARIABLE, reads::Trouble};
use crate::model::text::plain;

const MAX_PLACES: usize = 5;
const BAD_ARGUMENT: &str = "One of the plan's arguments is not known.";
const NEEDS_INIT: &str = "The folder needs `init` first.";

/// Words in Terraform's output, and what they mean.
const CAUSES: [(&str, &str); 11] = [
    ("No configuration files", "The folder has no configuration. Name the folder of a root module."),
    ("initialization required", NEEDS_INIT),
    ("Inconsistent dependency lock file", NEEDS_INIT),
    ("Required plugins are not installed", NEEDS_INIT),
    ("Module not installed", NEEDS_INIT),
    (
        "No value for required variable",
        "A variable has no value. Give it after `--`, as in `-- -var-file=FILE`. The plan runs on this machine, without a \
         remote workspace's secrets.",
    ),
    ("flag provided but not defined", BAD_ARGUMENT),
    ("Too many command line arguments", BAD_ARGUMENT),
    ("could not find default credentials", "The provider found no credentials."),
    ("Unsupported Terraform Core version", "The configuration needs another version of the program."),
    ("Instance cannot be destroyed", "The plan would destroy a resource that has `prevent_destroy`."),
];

/// `printed` is all that `plan -json` printed.
pub fn explain_failure(printed: &str) -> Vec<String> {
    let causes = CAUSES.iter().filter(|(words, _)| printed.contains(words)).map(|(_, cause)| cause.to_string());
    let messages = printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let places: BTreeSet<_> = messages.filter_map(|message| place_of_error(&message["diagnostic"])).collect();
    let places = places.into_iter().take(MAX_PLACES).map(|place| format!("There is an error at {}.", plain(&place)));
    BTreeSet::from_iter(causes).into_iter().chain(places).collect()
}

fn place_of_error(diagnostic: &Value) -> Option<String> {
    let range = &diagnostic["range"];
    let place = format!("{}:{}", range["filename"].as_str()?, range["start"]["line"].as_u64()?);
    (diagnostic["severity"] == "error").then_some(place)
}

pub(super) fn explain_trouble(trouble: Trouble) -> Option<String> {
    Some(match trouble {
        // That is how the provider learns that something is gone.
        Trouble::Status(404) => return None,
        Trouble::Status(status) => format!("Compute answered a read with the status {status}."),
        Trouble::NoAnswer => {
            format!("Compute did not answer. If it has another address here, set {ENDPOINT_VARIABLE}.")
        }
        Trouble::NotARead => "The provider sent Compute a request that is not a read, and it was refused.".into(),
    })
}

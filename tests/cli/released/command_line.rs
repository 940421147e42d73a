//! Subcommands, flags, their values and their environment variables.

use std::sync::LazyLock;

use regex::Regex;

use super::{facts::Facts, release::assert_kept};
use crate::process::{Folder, finish};

static SUBCOMMAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^  ([a-z][a-z-]*)").unwrap());
/// The start of a flag's or an operand's entry. Its description may be on the next line, further in.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^ {2,6}(?:(-\w), )?(--[\w-]+|[<\[])").unwrap());
static NOTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[(env|alias|aliases|possible values): ([^\]=]+)").unwrap());

fn add_command(facts: &mut Facts, folder: &Folder, words: &str) {
    let help = folder.run(&format!("{words} -h")).stdout;
    add_arguments(facts, &format!("steward{words}"), &help);
    let section = help.split("\n\n").find(|section| section.starts_with("Commands:")).unwrap_or_default();
    for found in SUBCOMMAND.captures_iter(section).filter(|found| &found[1] != "help") {
        add_command(facts, folder, &format!("{words} {}", &found[1]));
    }
}

fn add_arguments(facts: &mut Facts, command: &str, help: &str) {
    facts.add(command.into());
    for (entry, description) in ENTRY.captures_iter(help).zip(ENTRY.split(help).skip(1)) {
        // An operand's name is never typed, so it is free to change.
        let name = if entry[2].starts_with("--") { &entry[2] } else { "OPERAND" };
        let mut names = vec![name];
        names.extend(entry.get(1).map(|short| short.as_str()));
        let (mut details, mut variable) = (vec![String::new()], None);
        for (_, [kind, list]) in NOTE.captures_iter(description).map(|note| note.extract()) {
            match kind {
                "env" => variable = Some(list),
                "possible values" => details.extend(list.split(", ").map(|value| format!(" value {value}"))),
                _ => names.extend(list.split(", ")),
            }
        }
        for name in names.into_iter().filter(|name| !["-h", "--help"].contains(name)) {
            details.iter().for_each(|detail| facts.add(format!("{command} {name}{detail}")));
            // The variable comes first, so that one listed break covers all its commands and none of their flags.
            variable.iter().for_each(|variable| facts.add(format!("variable {variable} of {command} {name}")));
        }
    }
}

#[test]
fn every_subcommand_flag_value_and_variable_still_exists() {
    assert_kept("command-line", |copy| {
        let mut facts = Facts::default();
        add_command(&mut facts, &copy(), "");
        facts
    });
}

#[test]
fn cloud_runs_port_variable_is_still_read() {
    // The folder has no policy file, so nothing listens even if the variable is ignored.
    let refused = finish(Folder::with(&[]).steward("serve").envs([("K_SERVICE", "steward"), ("PORT", "none")]), "");
    assert!(refused.code == 1 && refused.stderr.contains("PORT"), "{}", refused.stderr);
}

#[test]
fn a_renamed_flag_variable_or_value_fails_unless_the_old_flag_stays_as_an_alias() {
    let help = "Options:\n      --output <O>  Format [env: STEWARD_OUTPUT=] [possible values: json]\n";
    let facts_of = |help: &str| {
        let mut facts = Facts::default();
        add_arguments(&mut facts, "plan", help);
        facts
    };
    let lost = |today: String| facts_of(&today).lacks(&facts_of(help).to_string());
    let (value, variable) = ("plan --output value json", "variable STEWARD_OUTPUT of plan --output");
    assert_eq!(lost(help.replace("--output", "--output-as")), [value, variable]);
    assert_eq!(lost(help.replace("STEWARD_OUTPUT", "STEWARD_OUTPUT_AS")), [variable]);
    assert_eq!(lost(help.replace("json", "jsonl")), [value]);
    assert_eq!(lost(help.replace("--output <O>", "--as <O>  [aliases: --output]")), [""; 0]);
    assert_eq!(lost(help.replace("json", "json, yaml") + "  -q, --quiet  Say less\n"), [""; 0]);
}

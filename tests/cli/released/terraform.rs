//! The inputs and outputs of the Terraform module and of the ready-to-apply examples.

use std::{fs, path::Path};

use regex::Regex;

use super::{
    breaks::assert_listed,
    facts::Facts,
    release::{assert_kept, entries},
};

const ROOTS: [&str; 3] = ["infra", "deploy/organization", "deploy/project"];

/// Relies on the layout that `terraform fmt` gives, in which only a top-level block closes in the first column.
fn add_blocks(facts: &mut Facts, root: &str, text: &str) {
    let block = Regex::new(r#"(?ms)^(variable|output) "([^"]+)" \{(\}|.*?^\})"#).unwrap();
    let default = Regex::new(r"(?m)^  default +=").unwrap();
    for (_, [kind, name, body]) in block.captures_iter(text).map(|found| found.extract()) {
        let optional = if kind == "variable" && default.is_match(body) { " optional" } else { "" };
        facts.add(format!("{root} {kind} {name}{optional}"));
    }
}

fn todays_facts() -> Facts {
    let mut facts = Facts::default();
    for root in ROOTS {
        for file in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join(root)) {
            if file.extension().is_some_and(|ending| ending == "tf") {
                add_blocks(&mut facts, root, &fs::read_to_string(file).unwrap());
            }
        }
    }
    facts
}

/// An input with no default is the one addition that breaks those who already call the module.
fn newly_required(recorded: &str, today: &Facts) -> Vec<String> {
    let is_required = |fact: &&str| fact.contains(" variable ") && !fact.ends_with(" optional");
    let is_new = |fact: &&str| !recorded.lines().any(|line| line == *fact);
    today.to_string().lines().filter(is_required).filter(is_new).map(String::from).collect()
}

#[test]
fn every_input_and_output_still_exists_and_no_further_input_is_required() {
    let pinned = assert_kept("terraform", |_| todays_facts());
    assert_listed("terraform-required", &pinned, &newly_required(&pinned, &todays_facts()));
}

#[test]
fn a_renamed_output_a_lost_default_and_a_new_required_input_fail() {
    let module = "variable \"region\" {\n  default = 1\n}\n\noutput \"agent\" {\n  value = 1\n}\n";
    let facts_of = |text: &str| {
        let mut facts = Facts::default();
        add_blocks(&mut facts, "infra", text);
        facts
    };
    let recorded = facts_of(module).to_string();
    assert_eq!(facts_of(&module.replace("agent", "agent_email")).lacks(&recorded), ["infra output agent"]);
    assert_eq!(facts_of(&module.replace("default", "type")).lacks(&recorded), ["infra variable region optional"]);
    let grown = facts_of(&format!("variable \"zone\" {{}}\nvariable \"size\" {{\n  default = 1\n}}\n{module}"));
    assert_eq!(grown.lacks(&recorded), [""; 0]);
    assert_eq!(newly_required(&recorded, &grown), ["infra variable zone"]);
}

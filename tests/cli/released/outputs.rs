//! What the subcommands print for scripts: exit codes, JSON fields, CSV columns and the policy file's schema.

use serde::Deserialize;
use serde_json::{Deserializer, Value};

use super::{
    facts::Facts,
    release::{Release, assert_kept},
};

#[derive(Deserialize)]
struct Probe {
    name: String,
    fields_of: Option<String>,
    arguments: String,
}

#[test]
fn every_exit_code_and_json_field_still_exists() {
    let probes: Vec<Probe> = Release::pinned().yaml("probes/runs.yaml");
    let pinned = assert_kept("json-output", |copy| {
        let (sim, mut facts) = (copy().sim(), Facts::default());
        for Probe { name, fields_of, arguments } in &probes {
            // Each has a folder of its own, so that only those that name a store share state.
            let run = copy().run(&arguments.replace("SIM", &sim.url));
            facts.add(format!("{name} exits with {}", run.code));
            for value in Deserializer::from_str(&run.stdout).into_iter().map_while(Result::ok) {
                facts.add_json(fields_of.as_ref().unwrap_or(name), &value);
            }
        }
        facts
    });
    for Probe { name, fields_of, .. } in &probes {
        let has_fields = pinned.contains(&format!("{} .", fields_of.as_ref().unwrap_or(name)));
        assert!(!pinned.contains(&format!("{name} exits with 2")) && has_fields, "the probe {name} pins nothing");
    }
}

#[test]
fn every_csv_column_still_exists() {
    assert_kept("csv-columns", |copy| {
        let mut facts = Facts::default();
        for (table, flag) in [("findings", ""), ("disks", "--table disks")] {
            let report = copy().run(&format!("report --format csv --world world.yaml {flag}"));
            let mut reader = csv::Reader::from_reader(report.stdout.as_bytes());
            reader.headers().unwrap().iter().for_each(|column| facts.add(format!("{table} {column}")));
        }
        facts
    });
}

/// Adds the fields and values that `schema` allows at `path`. The names of its definitions are free to change.
fn add_schema(facts: &mut Facts, root: &Value, path: &str, schema: &Value) {
    let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    facts.add(path.into());
    for value in list("enum").chain(schema.get("const")).filter_map(Value::as_str) {
        facts.add(format!("{path} value {value}"));
    }
    let referred = schema["$ref"].as_str().and_then(|link| root.pointer(link.trim_start_matches('#')));
    for part in list("anyOf").chain(list("oneOf")).chain(list("allOf")).chain(referred) {
        add_schema(facts, root, path, part);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        add_schema(facts, root, &format!("{path}.{name}"), field);
    }
    if let Some(items) = schema.get("items") {
        add_schema(facts, root, &format!("{path}[]"), items);
    }
}

#[test]
fn the_schema_still_has_every_field_and_value_of_the_policy_file() {
    assert_kept("policy-file", |copy| {
        let (schema, mut facts) = (copy().run("schema").json(), Facts::default());
        add_schema(&mut facts, &schema, "policy", &schema);
        facts
    });
}

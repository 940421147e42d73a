//! HTTP routes, envelopes, commands and their fields, the answers to them, and the log lines that they cause.

use std::collections::BTreeMap;

use reqwest::blocking::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    facts::Facts,
    release::{Release, assert_kept},
};
use crate::{
    http,
    process::{Daemon, Folder, eventually},
};

#[derive(Deserialize)]
struct Probe {
    name: String,
    /// The method and the path.
    route: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<Value>,
}

impl Probe {
    fn send(&self, base: &str) -> Response {
        let (method, path) = self.route.split_once(' ').unwrap();
        let mut request = http::client().request(method.parse().unwrap(), format!("{base}{path}"));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(body) = &self.body {
            request = request.json(body);
        }
        request.send().unwrap()
    }
}

fn observe(folder: &Folder, probes: &[Probe]) -> Facts {
    let (sim, mut facts) = (folder.sim(), Facts::default());
    // No flag sets these. The first makes the log JSON, and the last adds the lines about skips.
    let variables = [("K_SERVICE", "steward"), ("GOOGLE_CLOUD_PROJECT", "ops"), ("RUST_LOG", "steward=debug")];
    let mut serve = folder.steward(&format!("serve --listen 127.0.0.1:0 --api-endpoint {}", sim.url));
    let agent = Daemon::start(serve.envs(variables));
    for probe in probes {
        let is_for_sim = probe.route.contains(" /_sim");
        let response = probe.send(if is_for_sim { &sim.url } else { &agent.url });
        let request = format!("request {} ({})", probe.name, probe.route);
        facts.add(format!("{request} status {}", response.status().as_u16()));
        if !is_for_sim {
            let answer = response.json().unwrap_or_default();
            facts.add_json(&format!("answer {}", probe.route), &without_states(&answer));
            add_meaning(&mut facts, &request, &answer);
        }
    }
    log_of(&agent).iter().for_each(|line| add_log_line(&mut facts, line));
    facts
}

/// Empties `before` and `after`, whose fields the output of `plan` and `apply` already pins.
fn without_states(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_states).collect(),
        Value::Object(fields) => {
            let is_state = |name: &str| name == "before" || name == "after";
            let field = |(name, value): (&String, &Value)| {
                (name.clone(), if is_state(name) && value.is_object() { json!({}) } else { without_states(value) })
            };
            fields.iter().map(field).collect()
        }
        other => other.clone(),
    }
}

/// What came of one request. An unknown command or field would show as the outcome `ignore`.
fn add_meaning(facts: &mut Facts, request: &str, answer: &Value) {
    if let Some(outcome) = answer["outcome"].as_str() {
        facts.add(format!("{request} outcome {outcome}"));
    }
    for change in answer["changes"].as_array().into_iter().flatten() {
        let [status, action] = ["status", "action"].map(|field| change[field].as_str().unwrap_or_default());
        facts.add(format!("{request} {status} {action}"));
    }
}

/// Sends one more message and waits for its line, so that no earlier line is still on its way.
fn log_of(agent: &Daemon) -> Vec<Value> {
    http::post(&format!("{}/commands", agent.url), &json!({"command": "end-of-probes"}));
    let log = eventually("the last line", || Some(agent.output()).filter(|log| log.contains("end-of-probes")));
    log.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

fn add_log_line(facts: &mut Facts, line: &Value) {
    let message = line["message"].as_str().unwrap_or_default();
    if line["severity"] == "DEBUG" {
        // Debug lines are for people, so only the variable that switches them on is pinned.
        facts.add("variable RUST_LOG".into());
    } else if !message.starts_with("listening on") {
        facts.add_json(&format!("log \"{message}\""), &without_states(line));
    }
    if line["logging.googleapis.com/trace"].as_str().is_some_and(|trace| trace.starts_with("projects/ops/traces/")) {
        facts.add("variable GOOGLE_CLOUD_PROJECT".into());
    }
}

#[test]
fn every_route_command_answer_field_and_log_field_still_exists() {
    let mut probes: Vec<Probe> = Release::pinned().yaml("probes/requests.yaml");
    // The changelog's upgrade step for disks that exist already.
    for body in probes.iter_mut().filter_map(|it| it.body.as_mut()).filter(|it| it["command"] == "migrate-key") {
        body["include_unknown"] = true.into();
    }
    assert_kept("server", |copy| observe(&copy(), &probes));
}

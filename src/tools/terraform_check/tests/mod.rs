//! These use plans that are written by hand. `.ci/steps/47-terraform-check.sh` runs the real programs.

mod arguments;
mod clearance;
mod compute_view;
mod selector;
mod verdict;

use serde_json::{Value, json};

use super::Plan;

const ZONE: &str = "projects/shop/zones/us-central1-a";
const VM: &str = "google_compute_instance";
const DISK: &str = "google_compute_disk";

/// An element of `resource_changes`.
fn change(type_name: &str, name: &str, change: Value) -> Value {
    json!({"address": format!("{type_name}.{name}"), "mode": "managed", "type": type_name, "change": change})
}

fn plan(changes: &[Value]) -> Plan {
    let file = json!({"format_version": "1.2", "planned_values": {}, "resource_changes": changes});
    Plan::parse(file.to_string().as_bytes()).unwrap()
}

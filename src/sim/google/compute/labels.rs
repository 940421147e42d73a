//! Labels and their fingerprints.

use serde_json::Value;

use super::{Kind, Name};
use crate::sim::google::{
    cloud::Cloud,
    json::{Json, digest, leaf},
    refusal::{Outcome, Refusal},
};

const MAX_LABELS: usize = 64;
const MAX_CHARACTERS: usize = 63;
const NO_LABELS: &str = "42WmSpB8rSM=";

/// A hash of the content, not a counter: equal maps have equal fingerprints.
pub fn fingerprint(labels: &Value) -> String {
    match labels.as_object() {
        Some(map) if !map.is_empty() => digest(&labels.to_string()),
        _ => NO_LABELS.to_owned(),
    }
}

/// Gives a resource exactly these labels.
pub fn replace(resource: &mut Value, labels: Value) -> Outcome {
    let invalid = |value: &str, why| Err(Refusal::invalid_field("labels", value, why));
    // Letters of scripts that have no case count as lowercase.
    let is_letter = |c: char| c.is_alphabetic() && !c.is_uppercase();
    let is_text = |text: &str| {
        text.chars().count() <= MAX_CHARACTERS
            && text.chars().all(|c| is_letter(c) || c.is_numeric() || c == '_' || c == '-')
    };
    if !labels.is_null() && labels.as_object().is_none_or(|map| map.len() > MAX_LABELS) {
        return invalid("", "Labels must be a map of at most 64 entries.");
    }
    for (key, value) in labels.as_object().into_iter().flatten() {
        if !key.starts_with(is_letter) || !is_text(key) {
            return invalid(key, "Label key violates format constraints.");
        }
        if !value.as_str().is_some_and(is_text) {
            return invalid(&value.to_string(), "Label value violates format constraints.");
        }
    }
    resource.put("labelFingerprint", fingerprint(&labels));
    resource.put("labels", labels);
    Ok(())
}

impl Cloud {
    pub(super) fn set_labels(&mut self, name: &Name, body: &Value) -> Outcome {
        let mut resource = self.store.get(name)?;
        if resource["labelFingerprint"] != body["labelFingerprint"] {
            return Err(Refusal::stale_fingerprint());
        }
        let is_autopilot_node = |vm: &str| leaf(vm).starts_with("gk3-");
        if (name.kind == Kind::Instance && is_autopilot_node(&name.name))
            || resource.texts("users").any(is_autopilot_node)
        {
            return Err(Refusal::new(403, "forbidden", format!("The resource '{name}' is managed by GKE Autopilot.")));
        }
        replace(&mut resource, body["labels"].clone())?;
        self.store.edit(name, |stored| *stored = resource)
    }
}

//! The values that a selector reads of a resource, fit to be shown. No metadata value is: it can be a secret.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{Facts, Selector};
use crate::model::{Selection, without_marks};

/// At any depth of a resource: VMs, groups and node pools all have `metadata`, and a cluster has its credentials.
const SECRET_FIELDS: [&str; 2] = ["metadata", "masterAuth"];

impl Selector {
    /// By the name under which the expression reads each.
    pub fn values_seen(&self, facts: &Facts<'_>) -> BTreeMap<String, Value> {
        let mut seen = BTreeMap::new();
        for &variable in &self.usage.variables {
            let value = match variable {
                "kind" => json!(facts.kind.as_str()),
                "name" => json!(facts.name),
                "project" => json!(facts.project),
                "zone" => json!(facts.location.zone().unwrap_or_default()),
                "region" => json!(facts.location.region().unwrap_or_default()),
                "labels" => json!(without_marks(facts.labels)),
                "project_labels" => json!(facts.project_labels),
                "folders" => json!(facts.folders),
                "now" => json!(format!("{:.0}", facts.now)),
                "group" => json!(facts.group),
                "maker" => json!(facts.provenance.maker),
                "creator" => json!(facts.provenance.creator.as_deref().unwrap_or_default()),
                "gke" => json!(facts.gke),
                "boot" => json!(facts.boot),
                "windows" => json!(facts.guest.windows),
                "uefi" => json!(facts.guest.uefi),
                "metadata" => metadata(facts, &self.usage.fields.metadata_keys),
                _ => named_parts(serde_json::from_str(facts.resource.json()).unwrap_or(json!({})), &self.usage.words),
            };
            seen.insert(variable.into(), value);
        }
        seen
    }
}

fn metadata(facts: &Facts<'_>, read: &Selection) -> Value {
    let inherited = facts.project_metadata.into_iter().flat_map(|metadata| &metadata.0);
    let inherited = inherited.map(|(key, _)| (key.as_str(), "(set on the project, not shown)"));
    let own = facts.resource.metadata_keys().map(|key| (key, "(set, not shown)"));
    inherited.chain(own).filter(|(key, _)| read.contains(key)).collect()
}

/// Keeps the fields that the expression spells out.
fn named_parts(value: Value, words: &BTreeSet<String>) -> Value {
    match value {
        Value::Object(fields) => {
            let named = fields.into_iter().filter(|(name, _)| words.contains(name)).map(|(name, value)| {
                let is_secret = SECRET_FIELDS.contains(&name.as_str());
                (name, if is_secret { json!("(not shown)") } else { named_parts(value, words) })
            });
            named.collect::<Map<_, _>>().into()
        }
        Value::Array(items) => items.into_iter().map(|item| named_parts(item, words)).collect(),
        scalar => scalar,
    }
}

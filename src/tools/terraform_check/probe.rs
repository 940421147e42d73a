//! The writes that are tried, and how each looks on a disk.

use std::{collections::BTreeSet, sync::LazyLock};

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{DiskRef, LabelOrigin, Labels, OriginKind, ValueSource, display_as_in_json, set_label};

const NAME: &str = "steward-terraform-check";

/// An ordinary label, and the mark that Steward writes with it.
static LABELS: LazyLock<Labels> = LazyLock::new(|| {
    let origin = LabelOrigin::new(ValueSource::new(OriginKind::Template, "", NAME), "");
    let mut labels = Labels::new();
    set_label(&mut labels, NAME, NAME, Some("trial"), Some(&origin));
    labels
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Write {
    Labels,
    Schedules,
}

display_as_in_json!(Write);

impl Write {
    /// Whether a map of labels or a list of schedules holds all that this write adds.
    pub fn is_in(self, field: &Value) -> bool {
        match self {
            Self::Labels => LABELS.iter().all(|(key, value)| field[key] == **value),
            Self::Schedules => {
                let mut links = field.as_array().into_iter().flatten().filter_map(Value::as_str);
                links.any(|link| link.rsplit('/').next() == Some(NAME))
            }
        }
    }

    /// Adds to what the disk has, which may include Steward's earlier writes. `json` is an object.
    pub fn add_to(self, disk: &DiskRef, json: &mut Value) {
        match self {
            Self::Labels => {
                let mut labels = json["labels"].as_object().cloned().unwrap_or_default();
                labels.extend(LABELS.iter().map(|(key, value)| (key.clone(), json!(value))));
                json["labels"] = labels.into();
                json["labelFingerprint"] = json!("c3Rld2FyZCE=");
            }
            Self::Schedules => {
                let (project, region) = (&disk.project, disk.location.widened());
                let link = format!(
                    "https://www.googleapis.com/compute/v1/projects/{project}/{region}/resourcePolicies/{NAME}"
                );
                let mut schedules = json["resourcePolicies"].as_array().cloned().unwrap_or_default();
                schedules.push(link.into());
                json["resourcePolicies"] = schedules.into();
            }
        }
    }
}

/// One write, to every disk but the spared ones.
#[derive(Debug, Clone)]
pub struct Probe {
    pub write: Write,
    pub spared: BTreeSet<DiskRef>,
}

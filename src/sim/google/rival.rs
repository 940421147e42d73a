//! Another tool that owns the labels of some disks, and puts them back whenever they change.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::{
    cloud::Cloud,
    compute::{Name, fingerprint},
    patterns::Patterns,
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rival {
    disks: Patterns,
    /// Any project by default.
    project: Option<String>,
    /// All the labels that it wants a disk to have.
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    after_ms: u64,
}

impl Cloud {
    /// Lets the first rival that owns this disk react to a change of its labels.
    pub fn provoke_rival(&mut self, disk: &Name) {
        let owns = |rival: &&Rival| {
            rival.disks.matches(&disk.name) && rival.project.as_deref().is_none_or(|project| project == &*disk.project)
        };
        let Some(rival) = self.rivals.iter().find(owns) else { return };
        let (labels, after_ms, disk) = (json!(rival.labels), rival.after_ms, disk.clone());
        let reset = move |cloud: &mut Self| {
            let Ok(stored) = cloud.store.get(&disk) else { return };
            // Its own write provokes it too, and ends here.
            if stored["labelFingerprint"] == fingerprint(&labels) {
                return;
            }
            let body = json!({"labels": labels, "labelFingerprint": stored["labelFingerprint"]});
            if let Err(refusal) = cloud.act("POST", &format!("/compute/v1/{disk}/setLabels"), &body) {
                tracing::warn!(reason = refusal.message, "the write of a simulated rival was refused");
            }
        };
        if after_ms == 0 {
            reset(self);
        } else {
            self.after(after_ms, reset);
        }
    }
}

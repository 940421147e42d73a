//! A digest as a CloudEvent in structured mode, for programs.

use serde_json::{Value, json};

use super::digest::{Digest, Matter};
use crate::{
    model::text::clip,
    store::{archive::FindingKey, results::Row},
};

// Together these keep an event well within Pub/Sub's 10 MB.
const FINDINGS_LISTED: usize = 1000;
const CHARACTERS_OF_A_TEXT: usize = 600;

pub fn of(digest: &Digest<'_>) -> Value {
    let Digest { id, matter, as_of, deployment, rule, project, new, resolved, still_open } = digest;
    let finding = |row: &&Row| {
        let mut finding = json!(FindingKey::from(*row));
        finding["message"] = clip(&row.message, CHARACTERS_OF_A_TEXT).into();
        finding["remedy"] = clip(&row.remedy, CHARACTERS_OF_A_TEXT).into();
        finding
    };
    let mut event = json!({
        "specversion": "1.0",
        "id": id,
        "source": format!("//steward/{deployment}"),
        "type": match matter {
            Matter::Findings => "steward.findings.v1",
            Matter::Brakes => "steward.brakes.v1",
            Matter::Test => "steward.test.v1",
        },
        "time": as_of,
        "datacontenttype": "application/json",
        "data": {
            "deployment": deployment,
            "rule": rule,
            "project": project,
            "counts": {"new": new.len(), "resolved": resolved.len(), "still_open": still_open},
            "new": new.iter().take(FINDINGS_LISTED).map(finding).collect::<Value>(),
            "resolved": resolved[..resolved.len().min(FINDINGS_LISTED)],
        },
    });
    if !project.is_empty() {
        event["subject"] = format!("projects/{project}").into();
    }
    event
}

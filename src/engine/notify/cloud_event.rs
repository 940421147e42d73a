//! A digest as a CloudEvent in structured mode, for programs.

use serde_json::{Value, json};

use super::{
    digest::{Digest, NewFinding},
    news::Matter,
};
use crate::{model::text::clip, store::archive::FindingKey};

/// Only an event of up to 64 KiB is sure to pass every intermediary. The rest of that is for the other fields.
const BYTES_OF_FINDINGS: usize = 60 << 10;
const CHARACTERS_OF_A_TEXT: usize = 600;

pub fn of(digest: &Digest<'_>) -> Value {
    let Digest { id, matter, as_of, deployment, rule, project, new, resolved, still_open, .. } = digest;
    let listed_resolved = |room: &mut usize| as_many_as_fit(resolved.iter().map(named), room);
    // New findings come first, but leave up to a quarter to those that are resolved.
    let mut unused = BYTES_OF_FINDINGS / 4;
    listed_resolved(&mut unused);
    let mut room = BYTES_OF_FINDINGS * 3 / 4 + unused;
    let listed_new = as_many_as_fit(new.iter().map(in_full), &mut room);
    room += BYTES_OF_FINDINGS / 4 - unused;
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
            "new": listed_new,
            "resolved": listed_resolved(&mut room),
        },
    });
    if !project.is_empty() {
        event["subject"] = format!("projects/{project}").into();
    }
    event
}

fn named(key: &FindingKey) -> Value {
    let mut json = json!(key);
    json["severity"] = json!(key.severity());
    json
}

/// The first member's words stand for its group.
fn in_full(finding: &NewFinding<'_>) -> Value {
    let (mut json, first) = (named(&finding.key), finding.rows[0]);
    json["message"] = clip(&first.message, CHARACTERS_OF_A_TEXT).into();
    json["remedy"] = clip(&first.remedy, CHARACTERS_OF_A_TEXT).into();
    if finding.is_of_a_group() {
        json["members"] = finding.rows.len().into();
        json["example"] = first.resource.as_str().into();
    }
    json
}

/// Takes their bytes, and a comma for each, from `room`.
fn as_many_as_fit(findings: impl Iterator<Item = Value>, room: &mut usize) -> Vec<Value> {
    let fits = |finding: &Value| room.checked_sub(finding.to_string().len() + 1).map(|left| *room = left).is_some();
    findings.take_while(fits).collect()
}

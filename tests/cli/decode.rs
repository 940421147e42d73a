//! `steward decode`.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::process::{Folder, finish};

fn entry(vm: &str) -> Value {
    json!({"protoPayload": {
        "serviceName": "compute.googleapis.com",
        "methodName": "v1.compute.instances.insert",
        "resourceName": format!("projects/shop/zones/us-east1-b/instances/{vm}"),
    }})
}

fn line(vm: &str) -> String {
    format!("{{\"outcome\":\"reconcile\",\"targets\":[\"projects/shop/zones/us-east1-b/instances/{vm}\"]}}\n")
}

#[test]
fn an_array_json_lines_and_standard_input_give_a_line_a_message() {
    let (a, b) = (entry("a"), entry("b"));
    for text in [
        format!("{:#}", json!([a, b])),
        format!("{a}\n{b}\n"),
        format!("\u{feff}{a}\r\n\r\n{b}"),
        format!("{a:#}\n{b:#}"),
    ] {
        let folder = Folder::with(&[("log.json", &text)]);
        assert_eq!(folder.run("decode log.json").stdout, line("a") + &line("b"));
        assert_eq!(finish(&mut folder.steward("decode"), &text).stdout, line("a") + &line("b"));
    }
}

#[test]
fn a_broken_line_or_a_missing_file_is_named_and_loses_nothing_else() {
    let folder = Folder::with(&[("log.json", &format!("{}\n{{\"cut\n{}\n", entry("a"), entry("b")))]);
    let decoded = folder.run("decode missing.json log.json");
    assert_eq!(decoded.stdout, line("a") + "{\"outcome\":\"ignore\",\"reason\":\"line 2 is not JSON\"}\n" + &line("b"));
    assert!(decoded.code == 1 && decoded.stderr.contains("cannot read missing.json"));
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn each_recorded_payload_gets_the_outcome_and_target_of_its_index() {
    let events = std::path::Path::new(&std::env::var("STEWARD_SHARED").unwrap()).join("events");
    let index = std::fs::read_to_string(events.join("index.tsv")).unwrap();
    let rows: Vec<Vec<_>> = index.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    let decoded = finish(Folder::with(&[]).steward("decode").args(rows.iter().map(|row| events.join(row[0]))), "");
    assert!(rows.len() > 40 && decoded.stdout.lines().count() == rows.len() && decoded.code == 0);
    for (row, line) in rows.iter().zip(decoded.stdout.lines()) {
        let answer: Value = serde_json::from_str(line).unwrap();
        assert!(row[1] == "either" || answer["outcome"] == row[1], "{}: {line}", row[0]);
        assert!(answer["outcome"] == "ignore" || answer["targets"] == json!([row[2]]), "{}: {line}", row[0]);
    }
}

#[test]
fn a_reply_of_an_api_is_read_or_refused_by_name() {
    let decode = |reply: Value| finish(&mut Folder::with(&[]).steward("decode"), &format!("{reply:#}"));
    let page = decode(json!({"entries": [entry("a"), entry("b")], "nextPageToken": "more"}));
    assert_eq!((page.code, page.stdout), (0, line("a") + &line("b")));
    assert!(page.stderr.contains("more entries follow"));
    let data = BASE64_STANDARD.encode(entry("a").to_string());
    assert_eq!(decode(json!({"receivedMessages": [{"ackId": "1", "message": {"data": data}}]})).stdout, line("a"));
    for (reply, name) in [
        (json!({"items": []}), "a list of Compute's"),
        (json!({"assets": []}), "Cloud Asset Inventory"),
        (json!({"error": {"code": 403, "message": "Permission denied"}}), "`error`: Permission denied"),
    ] {
        let refused = decode(reply);
        assert!(refused.code == 1 && refused.stderr.contains(name), "{}", refused.stderr);
    }
}

#[test]
#[ignore = "needs STEWARD_SHARED"]
fn a_recorded_reply_of_cloud_logging_gives_a_line_for_each_entry() {
    let shared = std::path::PathBuf::from(std::env::var("STEWARD_SHARED").unwrap());
    let text =
        std::fs::read_to_string(shared.join("samples/logging-entries-list-terraform-first-and-last.json")).unwrap();
    let entries = serde_json::from_str::<Value>(&text).unwrap()["entries"].as_array().unwrap().len();
    let decoded = finish(&mut Folder::with(&[]).steward("decode"), &text);
    assert!(entries > 1 && decoded.stdout.lines().count() == entries && decoded.code == 0, "{}", decoded.stdout);
}

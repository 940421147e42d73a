//! DNS record sets: what Cloud DNS accepts, and the form in which it stores them.

use std::net::{Ipv4Addr, Ipv6Addr};

use serde_json::{Value, json};

use super::{
    json::Json,
    refusal::{Outcome, Refusal},
};

const TYPES: [&str; 11] = ["A", "AAAA", "CAA", "CNAME", "MX", "NS", "PTR", "SOA", "SPF", "SRV", "TXT"];
const MAX_TXT_STRING_BYTES: usize = 255;
const MAX_TXT_RECORD_CHARACTERS: usize = 1000;
pub const MAX_RECORDS_PER_SET: usize = 100;

/// A set's name and type.
pub type SetKey = (String, String);

pub fn key(set: &Value) -> SetKey {
    (set.text("name").to_ascii_lowercase(), set.text("type").to_owned())
}

/// The set as it will be stored in the zone named `apex`. `field` is its place in the request.
pub fn canonical(set: &Value, apex: &str, field: &str) -> Outcome<Value> {
    let invalid = |part: &str, value: &str| Refusal::invalid(format!("Invalid value for '{field}.{part}': '{value}'"));
    let (name, kind) = key(set);
    let in_zone = name.strip_suffix(apex).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'));
    let without_wildcard = name.strip_prefix("*.").filter(|_| kind != "NS").unwrap_or(&name);
    if !in_zone || !is_domain_name(without_wildcard) {
        return Err(invalid("name", &name));
    }
    if !TYPES.contains(&&*kind) {
        return Err(invalid("type", &kind));
    }
    let ttl =
        if set["ttl"].is_null() { Some(0) } else { set["ttl"].as_u64().filter(|ttl| i32::try_from(*ttl).is_ok()) };
    let ttl = ttl.ok_or_else(|| invalid("ttl", &set["ttl"].to_string()))?;
    let mut records = Vec::new();
    for (index, data) in set.list("rrdatas").iter().enumerate() {
        let data = data.as_str().unwrap_or_default();
        let record = canonical_data(&kind, data).filter(|record| !records.contains(record));
        records.push(record.ok_or_else(|| invalid(&format!("rrdata[{index}]"), data))?);
    }
    let most = if kind == "CNAME" { 1 } else { MAX_RECORDS_PER_SET };
    if records.len() > most || records.is_empty() == set["routingPolicy"].is_null() {
        return Err(invalid("rrdatas", &set["rrdatas"].to_string()));
    }
    let policy = &set["routingPolicy"];
    let stored = json!({
        "kind": "dns#resourceRecordSet", "name": name, "type": kind, "ttl": ttl, "rrdatas": records, "routingPolicy": policy,
    });
    Ok(stored.compact())
}

/// The set as a reply shows it. Unlike the other APIs, Cloud DNS writes out its empty lists.
pub fn in_reply(set: &Value) -> Value {
    let mut set = set.clone();
    set.merge(&json!({"kind": "dns#resourceRecordSet", "signatureRrdatas": []}));
    set
}

/// Whether a deletion is the stored set exactly, down to quoting and the order of the records.
pub fn is_same(stored: &Value, deletion: &Value) -> bool {
    stored["ttl"].as_u64() == deletion["ttl"].as_u64().or(Some(0))
        && stored.list("rrdatas") == deletion.list("rrdatas")
        && stored["routingPolicy"] == deletion["routingPolicy"]
}

pub fn is_domain_name(name: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len()) && label.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_'))
    };
    // 255 bytes on the wire, where the name is one byte longer than its text.
    name.len() <= 254 && name.strip_suffix('.').is_some_and(|name| name.split('.').all(is_label))
}

fn canonical_data(kind: &str, data: &str) -> Option<String> {
    match kind {
        "A" => data.parse::<Ipv4Addr>().ok().map(|address| address.to_string()),
        "AAAA" => data.parse::<Ipv6Addr>().ok().map(|address| address.to_string()),
        "CNAME" | "NS" | "PTR" => is_domain_name(data).then(|| data.to_owned()),
        "TXT" | "SPF" => canonical_text(data),
        _ => (!data.is_empty()).then(|| data.to_owned()),
    }
}

/// Quotes every string of a TXT record. Outside quotes a space ends a string, as in a zone file.
fn canonical_text(data: &str) -> Option<String> {
    let mut strings = Vec::new();
    let mut rest = data.trim();
    while !rest.is_empty() {
        let quoted = rest.starts_with('"');
        let body = &rest[usize::from(quoted)..];
        let (mut escaped, mut bytes) = (false, 0);
        let end = body.find(|c: char| {
            let ends = !escaped && (c == '"' || (!quoted && c == ' '));
            escaped = !escaped && c == '\\';
            bytes += if ends || escaped { 0 } else { c.len_utf8() };
            ends
        });
        if escaped || bytes > MAX_TXT_STRING_BYTES || (quoted && end.is_none()) {
            return None;
        }
        let (string, after) = body.split_at(end.unwrap_or(body.len()));
        strings.push(format!("\"{string}\""));
        rest = after[usize::from(quoted)..].trim_start();
    }
    (!strings.is_empty() && data.chars().count() <= MAX_TXT_RECORD_CHARACTERS).then(|| strings.join(" "))
}

//! Reads one CloudEvent. The SDK reads the headers of a binary one, and is shown no JSON, which it would copy into a tree.

use std::borrow::Cow;

use axum::http::{HeaderMap, header::CONTENT_TYPE};
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudevents::AttributesReader;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Ignored;

pub struct CloudEvent<'a> {
    pub id: String,
    pub time: Option<Timestamp>,
    pub traceparent: Option<String>,
    pub data: Cow<'a, [u8]>,
}

/// Whether the headers say that the request is a CloudEvent.
pub fn is_announced(headers: &HeaderMap) -> bool {
    headers.contains_key("ce-specversion")
}

/// Whether the attributes are in the body.
pub fn is_structured(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"application/cloudevents+json"))
}

impl<'a> CloudEvent<'a> {
    pub fn binary(headers: &HeaderMap, body: &'a [u8]) -> Result<Self, Ignored> {
        let mut headers = headers.clone();
        // Eventarc has sent a schema that is no URL, and the SDK refuses the whole event for it.
        headers.remove("ce-dataschema");
        let event = cloudevents::binding::http::to_event(&headers, Vec::new())
            .map_err(|error| Ignored::Unusable(format!("not a valid CloudEvent: {error}")))?;
        let time = event.time().and_then(|time| Timestamp::from_microsecond(time.timestamp_micros()).ok());
        let traceparent = event.extension("traceparent").map(ToString::to_string);
        if body.is_empty() {
            Err(no_data())
        } else {
            Ok(Self { id: event.id().into(), time, traceparent, data: body.into() })
        }
    }

    pub fn structured(json: &[u8]) -> Result<Self, Ignored> {
        let event: Structured<'_> = serde_json::from_slice(json).map_err(|_| malformed())?;
        let is_base64 = event.datacontentencoding.is_some_and(|encoding| encoding.eq_ignore_ascii_case("base64"));
        let (plain, encoded) = match event.specversion.as_str() {
            "1.0" => (event.data, event.data_base64),
            "0.3" if is_base64 => (None, event.data),
            "0.3" => (event.data, None),
            _ => return Err(malformed()),
        };
        let text = |json: &RawValue| serde_json::from_str::<String>(json.get()).map_err(|_| malformed());
        let data = match (plain, encoded) {
            (Some(json), None) if event.datacontenttype.as_deref().is_none_or(is_json) => json.get().into(),
            (Some(json), None) => text(json)?.into_bytes(),
            (None, Some(json)) => BASE64_STANDARD.decode(text(json)?).map_err(|_| malformed())?,
            (Some(_), Some(_)) => return Err(malformed()),
            (None, None) => return Err(no_data()),
        };
        Ok(Self { id: event.id, time: event.time, traceparent: event.traceparent, data: data.into() })
    }
}

/// serde's own message can quote the event.
fn malformed() -> Ignored {
    Ignored::Unusable("not a valid CloudEvent: an attribute is missing or malformed".into())
}

fn no_data() -> Ignored {
    Ignored::Unusable("the event has no data".into())
}

fn is_json(content_type: &str) -> bool {
    content_type.starts_with("application/json")
        || content_type.starts_with("text/json")
        || content_type.ends_with("+json")
}

#[derive(Deserialize)]
struct Structured<'a> {
    specversion: String,
    id: String,
    #[serde(rename = "source")]
    _source: String,
    #[serde(rename = "type")]
    _type: String,
    time: Option<Timestamp>,
    datacontenttype: Option<String>,
    datacontentencoding: Option<String>,
    traceparent: Option<String>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    #[serde(borrow)]
    data_base64: Option<&'a RawValue>,
}

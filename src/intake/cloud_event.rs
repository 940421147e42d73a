//! Reads one CloudEvent. The SDK judges its attributes, and is not shown its data, which it would copy into a tree.

use std::borrow::Cow;

use axum::http::{HeaderMap, header::CONTENT_TYPE};
use base64::{Engine, prelude::BASE64_STANDARD};
use cloudevents::{AttributesReader, Event, event::SpecVersion};
use jiff::Timestamp;
use serde::de::MapAccess;
use serde_json::{Map, Value, value::RawValue};

use super::{
    Ignored,
    lenient::{Members, Read, skip},
};

/// The attributes that the SDK checks or that are used here. Any other is an extension.
#[rustfmt::skip]
const ATTRIBUTES: [&str; 10] = [
    "specversion", "id", "type", "source", "subject", "time", "schemaurl", "datacontenttype", "datacontentencoding",
    "traceparent",
];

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
        if body.is_empty() { Err(no_data()) } else { Ok(Self::new(&event, body.into())) }
    }

    /// `json` must already have been found sound.
    pub fn structured(json: &[u8]) -> Result<Self, Ignored> {
        let Ok(Read(Some(Structured { attributes, data, data_base64, has_bad_attribute: false }))) =
            serde_json::from_slice(json)
        else {
            return Err(malformed());
        };
        let encoding = attributes.get("datacontentencoding").and_then(Value::as_str);
        let is_base64 = encoding.is_some_and(|encoding| encoding.eq_ignore_ascii_case("base64"));
        let event: Event = serde_json::from_value(Value::Object(attributes)).map_err(|_| malformed())?;
        let (plain, encoded) = match event.specversion() {
            SpecVersion::V10 => (data, data_base64),
            SpecVersion::V03 if is_base64 => (None, data),
            SpecVersion::V03 => (data, None),
        };
        let text = |json: &RawValue| serde_json::from_str::<String>(json.get()).map_err(|_| malformed());
        let data = match (plain, encoded) {
            (Some(json), None) if event.datacontenttype().is_none_or(is_json) => json.get().into(),
            (Some(json), None) => text(json)?.into_bytes(),
            (None, Some(json)) => BASE64_STANDARD.decode(text(json)?).map_err(|_| malformed())?,
            (Some(_), Some(_)) => return Err(malformed()),
            (None, None) => return Err(no_data()),
        };
        Ok(Self::new(&event, data.into()))
    }

    fn new(event: &Event, data: Cow<'a, [u8]>) -> Self {
        let time = event.time().and_then(|time| Timestamp::from_microsecond(time.timestamp_micros()).ok());
        Self { id: event.id().into(), time, traceparent: event.extension("traceparent").map(ToString::to_string), data }
    }
}

/// The SDK's own message can quote the event.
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

#[derive(Default)]
struct Structured<'a> {
    attributes: Map<String, Value>,
    has_bad_attribute: bool,
    data: Option<&'a RawValue>,
    data_base64: Option<&'a RawValue>,
}

impl<'de> Members<'de> for Structured<'de> {
    fn read<A: MapAccess<'de>>(&mut self, name: &str, object: &mut A) -> Result<(), A::Error> {
        match name {
            "data" => self.data = Some(object.next_value()?),
            "data_base64" => self.data_base64 = Some(object.next_value()?),
            // As in the headers, it may be no URL.
            "dataschema" => skip(object)?,
            _ => match attribute_value(object.next_value()?) {
                Some(value) if ATTRIBUTES.contains(&name) => _ = self.attributes.insert(name.into(), value),
                Some(_) => {}
                None => self.has_bad_attribute = true,
            },
        }
        Ok(())
    }
}

/// An attribute is text, a whole number, true, false or null.
fn attribute_value(json: &RawValue) -> Option<Value> {
    if json.get().starts_with(['{', '[']) {
        return None;
    }
    serde_json::from_str(json.get()).ok().filter(|value: &Value| !value.is_number() || value.is_i64())
}

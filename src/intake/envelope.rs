//! Takes a payload out of its CloudEvent and Pub/Sub envelopes, however many it came in.
//!
//! No document is parsed into a tree, which for small objects takes a hundred times their bytes.

use std::borrow::Cow;

use axum::http::HeaderMap;
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{
    Ignored, Payload,
    cloud_event::{self, CloudEvent},
};

/// A structured CloudEvent around a push around a CloudEvent is three.
const MAX_ENVELOPES: usize = 4;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub struct Opened<'a> {
    pub payload: Payload<'a>,
    /// The id of the innermost envelope.
    pub id: Option<String>,
    /// When that envelope was published.
    pub published: Option<Timestamp>,
    /// The publisher's trace context, from a message's attributes.
    pub traceparent: Option<String>,
}

pub fn open<'a>(headers: &HeaderMap, body: &'a [u8]) -> Result<Opened<'a>, Ignored> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let id = header("x-goog-pubsub-message-id").map(String::from);
    let published = header("x-goog-pubsub-publish-time").and_then(|time| time.parse().ok());
    let mut document = Document { bytes: body.into(), what: "the body", id, published, traceparent: None };
    if cloud_event::is_announced(headers) {
        let event = if cloud_event::is_structured(headers) {
            read::<IgnoredAny>(body, document.what)?;
            CloudEvent::structured(document.json())?
        } else {
            CloudEvent::binary(headers, body)?
        };
        document = document.into_data_of(event);
    }
    for _ in 0..MAX_ENVELOPES {
        let Layer { specversion, message } = read(&document.bytes, document.what)?;
        if specversion.is_some() {
            let event = CloudEvent::structured(document.json())?;
            document = document.into_data_of(event);
        } else if let Some(message) = message.filter(|message| message.get().starts_with('{')) {
            let Push { data, message_id, publish_time, attributes } = read(message.get().as_bytes(), "the message")?;
            let Text(data) = data.ok_or_else(|| unusable("the message has no data"))?;
            let bytes = BASE64.decode(&*data).map_err(|_| unusable("the message's data is not base64"))?.into();
            let id = message_id.or(document.id);
            let traceparent = attributes.and_then(|it| it.traceparent).or(document.traceparent);
            let published = publish_time.and_then(|time| time.parse().ok()).or(document.published);
            document = Document { bytes, what: "the message's data", id, published, traceparent };
        } else {
            let Document { bytes, id, published, traceparent, .. } = document;
            return Ok(Opened { payload: Payload { json: bytes }, id, published, traceparent });
        }
    }
    Err(unusable(format!("the payload is inside {MAX_ENVELOPES} or more envelopes")))
}

/// Reads a JSON object, which errors call `what`. serde's syntax errors quote nothing of it, but its others do.
pub(super) fn read<'a, T: Deserialize<'a>>(bytes: &'a [u8], what: &str) -> Result<T, Ignored> {
    let json = without_byte_order_mark(bytes);
    match serde_json::from_slice(json) {
        _ if json.is_empty() => Err(unusable(format!("{what} is empty"))),
        Err(error) if !error.is_data() => Err(unusable(format!("{what} is not JSON: {error}"))),
        _ if !json.trim_ascii_start().starts_with(b"{") => Err(unusable(format!("{what} is not a JSON object"))),
        result => result.map_err(|error| {
            let (line, column) = (error.line(), error.column());
            unusable(format!("{what} has a repeated field or one of the wrong type at line {line} column {column}"))
        }),
    }
}

fn unusable(why: impl Into<String>) -> Ignored {
    Ignored::Unusable(why.into())
}

pub(super) fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// An envelope or the payload, with what the envelopes around it said.
struct Document<'a> {
    bytes: Cow<'a, [u8]>,
    /// Names it in errors.
    what: &'static str,
    id: Option<String>,
    published: Option<Timestamp>,
    traceparent: Option<String>,
}

impl<'a> Document<'a> {
    fn json(&self) -> &[u8] {
        without_byte_order_mark(&self.bytes)
    }

    fn into_data_of(self, event: CloudEvent<'a>) -> Self {
        let traceparent = event.traceparent.or(self.traceparent);
        // Pub/Sub's clock is better than a publisher's own.
        let published = self.published.or(event.time);
        Self { bytes: event.data, what: "the event's data", id: Some(event.id), published, traceparent }
    }
}

/// The fields that make a document an envelope.
#[derive(Deserialize)]
struct Layer<'a> {
    specversion: Option<IgnoredAny>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
}

/// The `message` of a Pub/Sub push. It spells its id and time twice; one spelling is read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Push<'a> {
    #[serde(borrow)]
    data: Option<Text<'a>>,
    message_id: Option<String>,
    publish_time: Option<String>,
    attributes: Option<Attributes>,
}

/// Borrowed where it has no escapes, which serde does not do for a `Cow` directly inside an `Option`.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Attributes {
    traceparent: Option<String>,
}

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
use serde::de::MapAccess;

use super::{
    Ignored, Payload,
    cloud_event::{self, CloudEvent},
    entry::Entry,
    lenient::{Members, Read, members, skip, value},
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
            document.read()?;
            CloudEvent::structured(document.json())?
        } else {
            CloudEvent::binary(headers, body)?
        };
        document = document.into_data_of(event);
    }
    for _ in 0..MAX_ENVELOPES {
        let Layer { is_cloud_event, push, entry } = document.read()?;
        if is_cloud_event {
            let event = CloudEvent::structured(document.json())?;
            document = document.into_data_of(event);
        } else if let Some(Push { data, id, publish_time, attributes }) = push {
            let data = data.ok_or_else(|| unusable("the message has no data"))?;
            let bytes = BASE64.decode(&*data).map_err(|_| unusable("the message's data is not base64"))?.into();
            let (id, traceparent) = (id.or(document.id), attributes.traceparent.or(document.traceparent));
            let published = publish_time.and_then(|time| time.parse().ok()).or(document.published);
            document = Document { bytes, what: "the message's data", id, published, traceparent };
        } else {
            let Document { bytes, id, published, traceparent, .. } = document;
            return Ok(Opened { payload: Payload { json: bytes, entry }, id, published, traceparent });
        }
    }
    Err(unusable(format!("the payload is inside {MAX_ENVELOPES} or more envelopes")))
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

    /// serde_json refuses nesting past 128 levels, and its syntax errors quote nothing of the text.
    fn read(&self) -> Result<Layer<'_>, Ignored> {
        if self.bytes.is_empty() {
            return Err(unusable(format!("{} is empty", self.what)));
        }
        match serde_json::from_slice(self.json()) {
            Ok(Read(Some(layer))) => Ok(layer),
            Ok(Read(None)) => Err(unusable("the payload is not a JSON object")),
            Err(error) => Err(unusable(format!("{} is not JSON: {error}", self.what))),
        }
    }

    fn into_data_of(self, event: CloudEvent<'a>) -> Self {
        let traceparent = event.traceparent.or(self.traceparent);
        // Pub/Sub's clock is better than a publisher's own.
        let published = self.published.or(event.time);
        Self { bytes: event.data, what: "the event's data", id: Some(event.id), published, traceparent }
    }
}

/// A document read as everything that it may turn out to be, so that an ordinary one is read once.
#[derive(Default)]
struct Layer<'a> {
    is_cloud_event: bool,
    push: Option<Push<'a>>,
    entry: Entry,
}

/// The `message` of a Pub/Sub push. It spells its id and time twice; one spelling is read.
#[derive(Default)]
struct Push<'a> {
    data: Option<Cow<'a, str>>,
    id: Option<String>,
    publish_time: Option<String>,
    attributes: Attributes,
}

#[derive(Default)]
struct Attributes {
    traceparent: Option<String>,
}

impl<'de> Members<'de> for Layer<'de> {
    fn read<A: MapAccess<'de>>(&mut self, name: &str, object: &mut A) -> Result<(), A::Error> {
        match name {
            "specversion" => self.is_cloud_event = skip(object).map(|()| true)?,
            "message" => self.push = value(object)?,
            _ => self.entry.read(name, object)?,
        }
        Ok(())
    }
}

impl<'de> Members<'de> for Push<'de> {
    fn read<A: MapAccess<'de>>(&mut self, name: &str, object: &mut A) -> Result<(), A::Error> {
        match name {
            "data" => self.data = value(object)?,
            "messageId" => self.id = value(object)?,
            "publishTime" => self.publish_time = value(object)?,
            "attributes" => self.attributes = members(object)?,
            _ => skip(object)?,
        }
        Ok(())
    }
}

impl<'de> Members<'de> for Attributes {
    fn read<A: MapAccess<'de>>(&mut self, name: &str, object: &mut A) -> Result<(), A::Error> {
        match name {
            "traceparent" => self.traceparent = value(object)?,
            _ => skip(object)?,
        }
        Ok(())
    }
}

//! The replies in which Google's APIs list things, as a user saves them with curl.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::model::text::plain;

/// Whose reply it is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    LogEntries,
    PulledMessages,
    Assets,
    AssetSearch,
    /// With its `kind`, such as `compute#diskList`, unless a field mask left that out.
    Compute(String),
}

impl Listing {
    /// In words that follow "it is".
    pub fn describe(&self) -> &'static str {
        match self {
            Self::LogEntries => "a reply of Cloud Logging, with `entries`",
            Self::PulledMessages => "a reply of Pub/Sub, with `receivedMessages`",
            Self::Assets => "a reply of Cloud Asset Inventory, with `assets`",
            Self::AssetSearch => "a reply to a search of Cloud Asset Inventory, with `results`",
            Self::Compute(_) => "a list of Compute's, with `items`",
        }
    }
}

pub struct Reply<'a> {
    pub listing: Listing,
    pub items: Vec<&'a RawValue>,
    pub has_next_page: bool,
    /// Whether some location did not answer.
    #[cfg_attr(not(feature = "sim"), expect(dead_code))]
    pub has_unreachables: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire<'a> {
    #[serde(borrow)]
    entries: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    received_messages: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    assets: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    results: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    items: Option<&'a RawValue>,
    kind: Option<String>,
    #[serde(alias = "next_page_token")]
    next_page_token: Option<String>,
    unreachables: Option<Vec<String>>,
    error: Option<Value>,
}

impl<'a> Reply<'a> {
    /// Nothing if the value is no reply, and an error if it is one that reports a failure.
    pub fn read(value: &'a RawValue) -> Result<Option<Self>, String> {
        let Ok(wire) = serde_json::from_str::<Wire<'a>>(value.get()) else { return Ok(None) };
        if let Some(message) = wire.error.as_ref().and_then(|error| error["message"].as_str()) {
            return Err(format!("it is an API's reply with an `error`: {}", plain(message)));
        }
        let kind = wire.kind.unwrap_or_default();
        // An empty list has no `items`.
        let is_computes = wire.items.is_some() || kind.starts_with("compute#") && kind.ends_with("List");
        let items = is_computes.then(|| wire.items.map(items_of_compute).unwrap_or_default());
        let lists = [
            (Listing::LogEntries, wire.entries),
            (Listing::PulledMessages, wire.received_messages),
            (Listing::Assets, wire.assets),
            (Listing::AssetSearch, wire.results),
            (Listing::Compute(kind), items),
        ];
        let has_next_page = wire.next_page_token.is_some_and(|token| !token.is_empty());
        let has_unreachables = wire.unreachables.is_some_and(|locations| !locations.is_empty());
        Ok(lists
            .into_iter()
            .find_map(|(listing, items)| Some(Self { listing, items: items?, has_next_page, has_unreachables })))
    }
}

/// An aggregated list has a list, or a warning, for each location. What is neither is passed on, to be refused.
fn items_of_compute<'a>(items: &'a RawValue) -> Vec<&'a RawValue> {
    let as_list = |value: &'a RawValue| serde_json::from_str::<Vec<&'a RawValue>>(value.get()).ok();
    let by_location = || {
        let locations: BTreeMap<String, BTreeMap<String, &'a RawValue>> = serde_json::from_str(items.get()).ok()?;
        Some(locations.into_values().flat_map(BTreeMap::into_values).filter_map(as_list).flatten().collect())
    };
    as_list(items).or_else(by_location).unwrap_or_else(|| vec![items])
}

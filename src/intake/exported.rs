//! Splits a saved file into its items, and runs intake alone on those that are audit entries.

use std::iter::once;

use serde_json::value::RawValue;

use super::{
    Signal,
    reply::{Listing, Reply},
};
use crate::intake;

/// Where a message says to look, or why it is ignored.
pub fn interpret(message: &RawValue) -> Result<Signal, String> {
    let opened = intake::open(&Default::default(), message.get().as_bytes());
    opened.and_then(|opened| opened.payload.event()).map_err(|ignored| ignored.to_string())
}

/// An item, or why a piece of a file is none.
type Piece<'a> = Result<&'a RawValue, String>;

/// The items of a file, be it an array or JSON Lines. One broken line spoils no other.
pub fn items_of(text: &str) -> impl Iterator<Item = Piece<'_>> {
    values(text).flat_map(items)
}

pub struct Messages<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// Whether the file ends with a reply that has a next page.
    pub is_cut_short: bool,
}

/// The messages of a file. A reply of Cloud Logging or Pub/Sub stands for those that it lists.
pub fn messages(text: &str) -> Messages<'_> {
    let (mut pieces, mut is_cut_short) = (Vec::new(), false);
    for piece in items_of(text) {
        match piece.clone().and_then(Reply::read) {
            Ok(None) => pieces.push(piece),
            Ok(Some(Reply {
                listing: Listing::LogEntries | Listing::PulledMessages, items, has_next_page, ..
            })) => {
                pieces.extend(items.into_iter().map(Ok));
                is_cut_short = has_next_page;
            }
            Ok(Some(other)) => {
                pieces.push(Err(format!("it is {}, and holds no audit entry", other.listing.describe())))
            }
            Err(why) => pieces.push(Err(why)),
        }
    }
    Messages { pieces, is_cut_short }
}

fn values(text: &str) -> Box<dyn Iterator<Item = Piece<'_>> + '_> {
    match serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<&RawValue>, _>>() {
        Ok(values) if values.is_empty() => Box::new(once(Err("it is empty".into()))),
        Ok(values) => Box::new(values.into_iter().map(Ok)),
        Err(_) if text.lines().any(|line| line.starts_with('{') && serde_json::from_str::<&RawValue>(line).is_ok()) => {
            let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
            let parse = |(line, number)| serde_json::from_str(line).map_err(|_| format!("line {number} is not JSON"));
            Box::new(lines.map(parse))
        }
        Err(error) => Box::new(once(Err(format!("it is not JSON: {error}")))),
    }
}

/// An array stands for its items.
fn items(value: Piece<'_>) -> Box<dyn Iterator<Item = Piece<'_>> + '_> {
    match value.clone().map(|value| serde_json::from_str::<Vec<&RawValue>>(value.get())) {
        Ok(Ok(items)) => Box::new(items.into_iter().map(Ok)),
        _ => Box::new(once(value)),
    }
}

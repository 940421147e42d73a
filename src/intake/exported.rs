//! Splits a file of exported audit entries into messages, and runs intake alone on each.

use std::iter::once;

use serde_json::value::RawValue;

use super::Signal;
use crate::intake;

/// Where a message says to look, or why it is ignored.
pub fn interpret(message: &RawValue) -> Result<Signal, String> {
    let opened = intake::open(&Default::default(), message.get().as_bytes());
    opened.and_then(|opened| opened.payload.event()).map_err(|ignored| ignored.to_string())
}

/// A message, or why a piece of a file is not JSON.
type Piece<'a> = Result<&'a RawValue, String>;

/// The messages of a file. One broken line of JSON Lines spoils no other.
pub fn messages(text: &str) -> impl Iterator<Item = Piece<'_>> {
    values(text).flat_map(items)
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

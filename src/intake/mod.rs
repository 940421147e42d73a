//! From the bytes of a message to what it asks for. An event says where to look and who called; a resource's state is
//! never taken from it.

#[deny(clippy::wildcard_enum_match_arm)]
mod audit;
mod cloud_event;
#[deny(clippy::wildcard_enum_match_arm)]
mod command;
mod entry;
mod envelope;
pub mod exported;
pub mod reply;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use audit::{Signal, sink_filter};
pub use command::{
    Command, FanOut, MAX_TARGETS, MigrateKey, Notify, NotifyAbout, PauseWrites, PruneDns, Resume, RotateKey,
    StoreReceipt, Sweep, SweepPart, Targets, Terms, TestNotify, Undo, UndoPart,
};
pub use envelope::open;
use jiff::Timestamp;

use crate::model::Tracking;

/// Why a message leads to no work. No redelivery would change it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Ignored {
    /// A sound message about something else.
    #[error("{0}")]
    Irrelevant(String),
    #[error("{0}")]
    Unusable(String),
}

/// A command is parsed into a tree, so its values are limited. The largest sound one has about `MAX_TARGETS`.
const MAX_COMMAND_VALUES: usize = 50_000;

/// A JSON object, out of its envelopes. The route that it came in on says how to take it.
pub struct Payload<'a> {
    json: Cow<'a, [u8]>,
}

impl Payload<'_> {
    pub fn event(&self) -> Result<Signal, Ignored> {
        audit::read(&envelope::read(&self.json, "the payload")?)
    }

    pub fn command(&self, now: Timestamp) -> Result<(Command, Option<Tracking>), Ignored> {
        let invalid = |why: String| Ignored::Unusable(format!("not a valid command: {why}"));
        // Each value follows one of these characters, or an escape that stands for one.
        if self.json.iter().filter(|byte| b"{[,\\".contains(byte)).count() > MAX_COMMAND_VALUES {
            return Err(invalid(format!("it holds too many values; `targets` takes 1 to {MAX_TARGETS} names")));
        }
        let json = serde_json::from_slice(envelope::without_byte_order_mark(&self.json));
        Command::read_message(json.map_err(|_| invalid("it is not plain JSON".into()))?, now)
    }
}

/// Reads an entry that is already parsed, as the simulator hands them out.
#[cfg(any(test, feature = "sim"))]
pub fn event(entry: &serde_json::Value) -> Result<Signal, Ignored> {
    let entry = serde::Deserialize::deserialize(entry);
    audit::read(&entry.map_err(|_| Ignored::Unusable("a field of the entry has the wrong type".into()))?)
}

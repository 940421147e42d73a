//! Names the parts of a command.

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A part of a command that somebody is waiting for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tracking {
    /// When the command was sent, which decides when its receipts expire.
    pub day: Date,
    pub command: Uuid,
    pub part: Uuid,
}

impl Tracking {
    /// The field of a command's message that holds this.
    pub const FIELD: &str = "tracking";

    pub fn of_new_command(command: Uuid, sent: Timestamp) -> Self {
        Self { day: sent.to_zoned(TimeZone::UTC).date(), command, part: command }
    }

    pub fn of_new_part(&self, part: Uuid) -> Self {
        Self { part, ..self.clone() }
    }
}

/// Names one project's part of an `undo`, which waits in the state store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UndoPartId {
    pub day: Date,
    pub id: Uuid,
}

//! How far a project's sweep has got. A continuation message carries this.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Target;

/// Policies that are worked on together. Tracks run side by side, so that an API that is down or slow holds up only
/// the track that needs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Track {
    /// Labels and schedules, since a schedule's selector reads the labels.
    Disks,
    Dns,
    Keys,
    Checks,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// The tracks that have work left, each with the resource to go on at, or with none to start from the beginning.
    pub tracks: BTreeMap<Track, Option<Target>>,
    /// How many deliveries in a row have ended where they began.
    pub stalls: u8,
}

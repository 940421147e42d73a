//! The limits that keep one mistake small across a whole deployment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Hold, display_as_in_json};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BrakeKind {
    /// A living VM loses a name, a disk loses its schedule, or a disk's snapshots become rarer or shorter-lived.
    Removal,
    /// A label's value is replaced or pruned.
    Overwrite,
}

display_as_in_json!(BrakeKind);

/// What one change spends of a budget.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Cost {
    pub kind: BrakeKind,
    pub units: usize,
}

/// The budget that changes of one kind spend.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Budget {
    /// The file's limit for any one hour. The change that would pass it sets the brake.
    Hourly { limit: usize },
    /// What a person approved for one sweep. It holds whether or not the brake is on, and never sets it.
    Approved { sweep: String, total: usize },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub since: Timestamp,
    pub reason: Option<String>,
}

/// What is known of the sending of a command. It is the same at each delivery of one message.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sent {
    pub at: Option<Timestamp>,
    pub message_id: Option<String>,
}

/// What all instances of a deployment must obey.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Controls {
    pub pause: Option<Pause>,
    /// The brakes that are on, and since when.
    pub brakes: BTreeMap<BrakeKind, Timestamp>,
    /// What has been spent of the hourly budgets in the last hour.
    pub drawn: BTreeMap<BrakeKind, usize>,
    /// False while the store does not answer. The other fields are then what was last known.
    pub is_reachable: bool,
    /// Why it does not answer.
    #[serde(skip)]
    pub outage: Option<String>,
}

impl Controls {
    /// Why nothing at all may be written. A pause that cannot be read may be on.
    pub fn hold(&self) -> Option<Hold> {
        self.hold_despite_pause_until(None)
    }

    /// The same for work that goes on through any pause that was set by a given time.
    pub fn hold_despite_pause_until(&self, time: Option<Timestamp>) -> Option<Hold> {
        if !self.is_reachable {
            return Some(Hold::StateUnreachable);
        }
        self.pause.as_ref().filter(|pause| Some(pause.since) > time).map(|_| Hold::Paused)
    }
}

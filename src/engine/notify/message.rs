//! A notification that is ready to send.

use jiff::Timestamp;

use crate::config::{Destination, MessageFormat};

pub struct Message {
    pub to: Destination,
    pub content_type: &'static str,
    pub body: String,
    pub format: MessageFormat,
    /// The same for all the messages of one sweep.
    pub round: Timestamp,
}

//! The exemptions that have ended or soon will.

use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

use crate::{
    config::Config,
    model::{PolicyName, text::plain},
};

/// An exemption that is about to end, or has.
#[derive(Serialize)]
pub struct Ending {
    pub reason: String,
    policies: Option<Vec<PolicyName>>,
    pub until: jiff::civil::Date,
    /// Negative once it has ended.
    pub days_left: i32,
}

pub fn endings(config: &Config, now: Timestamp, within_days: u16) -> Vec<Ending> {
    let today = now.to_zoned(TimeZone::UTC).date();
    let dated = config.exemptions.iter().filter_map(|exemption| {
        let until = exemption.until.as_ref()?.0;
        let days_left = (until - today).get_days();
        Some(Ending { reason: plain(exemption.reason.trim()), policies: exemption.policies.clone(), until, days_left })
    });
    let mut endings: Vec<_> = dated.filter(|ending| ending.days_left <= within_days.into()).collect();
    endings.sort_by_key(|ending| ending.until);
    endings
}

//! One object of the journal, and its name. This is a stored format, which `src/store/README.md` specifies.

use std::{fmt, ops::RangeInclusive};

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    model::Intent,
    store::backend::{
        Unreachable,
        documents::{Documents, ENDING, day_of},
    },
};

pub const FOLDER: &str = "journal";
pub const KEPT_DAYS: i64 = 90;
const TIME: &str = "%F/%H%M%S%.6f";

#[derive(Serialize, Deserialize)]
pub struct Object {
    pub intents: Vec<NumberedIntent>,
    pub confirmed: Vec<Confirmation>,
    /// The objects that this writer has stored since it last said so. One that is named and missing is a gap.
    pub follows: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct NumberedIntent {
    /// Among those of its writer.
    pub number: u64,
    pub policy_sha256: String,
    pub intent: Intent,
}

/// Says that an earlier intent of the same writer was carried out.
#[derive(Serialize, Deserialize)]
pub struct Confirmation {
    pub number: u64,
    pub identity: Option<u64>,
    /// Unix time.
    pub second: i64,
}

/// Names sort by their time, which is also that of the object's intents.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub time: Timestamp,
    /// One for each process.
    pub writer: Uuid,
    pub serial: u64,
}

impl Name {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_suffix(ENDING)?;
        let [time, writer, serial] = text.split('=').collect::<Vec<_>>()[..] else { return None };
        let time = DateTime::strptime(TIME, time).ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp();
        Some(Self { time, writer: writer.parse().ok()?, serial: serial.parse().ok()? })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{FOLDER}/{}={}={}{ENDING}", self.time.strftime(TIME), self.writer.simple(), self.serial)
    }
}

/// The objects of a period, newest first. It lists day by day, since a folder cannot begin a listing in the middle.
pub async fn names_in(documents: &Documents, period: RangeInclusive<Timestamp>) -> Result<Vec<Name>, Unreachable> {
    let start = format!("{FOLDER}/{}", period.start().strftime(TIME));
    let days = day_of(*period.start()).series(jiff::Span::new().days(1));
    let mut names = Vec::new();
    for day in days.take_while(|day| *day <= day_of(*period.end())) {
        let listed = documents.list_after(&format!("{FOLDER}/{day}"), &start).await?;
        names.extend(listed.iter().filter_map(|name| Name::parse(name)).filter(|name| name.time <= *period.end()));
    }
    names.sort_by(|a, b| b.cmp(a));
    Ok(names)
}

//! When each `resume` was sent. Messages come late, twice and out of order, so a `resume` must keep its first time, and
//! a `pause` must know whether it has been lifted already.

use jiff::{SignedDuration, Timestamp};
use object_store::path::Path;
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{
    model::Sent,
    store::backend::{
        Unreachable, clock,
        objects::{FORMAT, Objects, encode},
    },
};

const FOLDER: &str = "resumes";
/// Longer than Pub/Sub can keep a message.
const LIFE: SignedDuration = SignedDuration::from_hours(32 * 24);

/// An object's name says all that there is to know, so one listing reads them all.
struct Resume {
    sent: Timestamp,
    /// A hash of what identifies its message.
    message: String,
}

impl Resume {
    fn path(&self) -> Path {
        format!("{FOLDER}/{:020}-{}.json", self.sent.as_nanosecond().max(0), self.message).into()
    }

    fn parse(path: &Path) -> Option<Self> {
        let (nanoseconds, message) = path.filename()?.strip_suffix(".json")?.split_once('-')?;
        let sent = Timestamp::from_nanosecond(nanoseconds.parse::<u64>().ok()?.into()).ok()?;
        Some(Self { sent, message: message.into() })
    }
}

/// When a command was sent, as far as can be told. It cannot have been in the future.
pub fn time_of(sent: &Sent) -> Timestamp {
    let now = clock::now();
    sent.at.map_or(now, |at| at.min(now))
}

/// Records a `resume`, and returns the time that it got at its first delivery.
pub async fn record(objects: &Objects, sent: &Sent) -> Result<Timestamp, Unreachable> {
    let id = sent.message_id.clone().unwrap_or_else(|| Uuid::new_v4().to_string());
    let message = format!("{:.32x}", Sha256::digest(json!([id, sent.at]).to_string()));
    let resume = Resume { sent: time_of(sent), message };
    let known = list(objects).await?;
    if let Some(first) = known.iter().filter(|other| other.message == resume.message).map(|other| other.sent).min() {
        return Ok(first);
    }
    objects.create(&resume.path(), encode(&json!({"format": FORMAT}))).await?;
    let expired = known.iter().filter(|other| resume.sent.duration_since(other.sent) > LIFE);
    objects.prune(expired.map(Resume::path).collect()).await;
    Ok(resume.sent)
}

/// Whether a `resume` was sent after this time. One from the future, by a clock that is wrong, does not count.
pub async fn any_after(objects: &Objects, time: Timestamp) -> Result<bool, Unreachable> {
    let now = clock::now();
    Ok(list(objects).await?.iter().any(|resume| time < resume.sent && resume.sent <= now))
}

async fn list(objects: &Objects) -> Result<Vec<Resume>, Unreachable> {
    Ok(objects.list(FOLDER).await?.iter().filter_map(|object| Resume::parse(&object.location)).collect())
}

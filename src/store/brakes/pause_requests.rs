//! The pauses that operators put into the store themselves, so that they wait behind no message.
//!
//! Each is an object in a folder of its own, which lets IAM allow that and nothing else. It counts from the time at
//! which the store took it, whatever the operator's clock says.

use jiff::Timestamp;
use object_store::ObjectMeta;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    model::Pause,
    store::backend::{
        Unreachable,
        objects::{FORMAT, Found, Objects, encode, stored_at},
    },
};

const FOLDER: &str = "pause";
const MAX_REASON_CHARS: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Document {
    format: u64,
    reason: Option<String>,
}

pub async fn create(objects: &Objects, reason: Option<String>) -> Result<(), Unreachable> {
    let path = format!("{FOLDER}/{}.json", Uuid::new_v4().simple()).into();
    objects.create(&path, encode(&Document { format: FORMAT, reason })).await.map(drop)
}

/// The newest request. One that cannot be read is a pause all the same.
pub async fn newest(objects: &Objects) -> Result<Option<Pause>, Unreachable> {
    let Some(object) = list(objects).await?.into_iter().max_by_key(stored_at) else { return Ok(None) };
    let reason = match objects.read::<Document>(&object.location).await? {
        Found::Sound(document) => document.reason.map(|reason| reason.chars().take(MAX_REASON_CHARS).collect()),
        Found::Damaged(_) | Found::Missing => None,
    };
    Ok(Some(Pause { since: stored_at(&object), reason }))
}

pub async fn lift_until(objects: &Objects, sent: Timestamp) -> Result<(), Unreachable> {
    for object in list(objects).await?.iter().filter(|object| stored_at(object) <= sent) {
        objects.delete(&object.location).await?;
    }
    Ok(())
}

async fn list(objects: &Objects) -> Result<Vec<ObjectMeta>, Unreachable> {
    let mut listed = objects.list(FOLDER).await?;
    listed.retain(|object| object.location.extension() == Some("json"));
    Ok(listed)
}

//! The objects in `writes`, which dd177c0 stores in place of a journal. They have only a hash and a time for each write.

use std::collections::HashSet;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::path::Path;
use serde::Deserialize;
use uuid::Uuid;

use crate::store::backend::{
    Found, Unreachable,
    objects::{CALLS_AT_ONCE, Objects, warn_of},
};

const FOLDER: &str = "writes";

#[derive(Deserialize)]
struct Document {
    /// Each is a write's identity, and the Unix second at which it was made.
    writes: Vec<(u64, i64)>,
}

struct Batch {
    path: Path,
    stored: Timestamp,
    /// A batch that was sent twice has two times, and one id.
    id: Uuid,
}

async fn batches_since(objects: &Objects, since: Timestamp) -> Result<Vec<Batch>, Unreachable> {
    let parse = |path: Path| {
        let (second, id) = path.filename()?.strip_suffix(".json")?.split_once('-')?;
        Some(Batch { stored: Timestamp::from_second(second.parse().ok()?).ok()?, id: id.parse().ok()?, path })
    };
    let listed = objects.list_after(FOLDER, &format!("{FOLDER}/{:012}", since.as_second()).into()).await?;
    Ok(listed.into_iter().filter_map(|object| parse(object.location)).collect())
}

/// When the last write since then was noted.
pub async fn last_write(objects: &Objects, since: Timestamp) -> Result<Option<Timestamp>, Unreachable> {
    Ok(batches_since(objects, since).await?.iter().map(|batch| batch.stored).max())
}

/// The writes of the batches that are not yet `counted`.
pub async fn new_writes(
    objects: &Objects,
    since: Timestamp,
    counted: &mut HashSet<Uuid>,
) -> Result<Vec<(u64, i64)>, Unreachable> {
    let mut batches = batches_since(objects, since).await?;
    batches.retain(|batch| counted.insert(batch.id));
    let read = async |Batch { path, .. }| {
        let found = objects.read::<Document>(&path).await?;
        if let Found::Damaged(damage) = &found {
            warn_of(&path, damage);
        }
        Ok(if let Found::Sound(document) = found { document.writes } else { Vec::new() })
    };
    stream::iter(batches).map(read).buffer_unordered(CALLS_AT_ONCE).try_concat().boxed().await
}

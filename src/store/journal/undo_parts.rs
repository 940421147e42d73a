//! One project's part of an `undo`, while its message waits in Pub/Sub. So the journal is read once for all projects.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    model::{ProjectId, Reversals, UndoPartId},
    store::backend::{
        Found, Unreachable, clock,
        documents::{Documents, ENDING, day_of},
    },
};

const FOLDER: &str = "undo";
const KEPT_DAYS: i64 = 8;

#[derive(Serialize, Deserialize)]
pub struct StoredUndo {
    pub project: ProjectId,
    pub reversals: Arc<Reversals>,
    /// When the `undo` was sent. Only a later pause stops it.
    pub sent: Timestamp,
}

fn name(UndoPartId { day, id }: &UndoPartId) -> String {
    format!("{FOLDER}/{day}/{}{ENDING}", id.simple())
}

pub async fn store(documents: &Documents, part: &StoredUndo) -> Result<UndoPartId, Unreachable> {
    let id = UndoPartId { day: day_of(clock::now()), id: uuid::Uuid::new_v4() };
    documents.create(&name(&id), part).await.map(|()| id)
}

pub async fn read(documents: &Documents, id: &UndoPartId) -> Result<Found<StoredUndo>, Unreachable> {
    documents.read(&name(id)).await
}

pub async fn expire(documents: &Documents) -> Result<(), Unreachable> {
    documents.expire(FOLDER, KEPT_DAYS).await
}

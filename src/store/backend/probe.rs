//! Tries everything that Steward does to a store, on an object of its own that it then deletes.

use std::time::Duration;

use object_store::path::Path;
use reqwest::Url;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    OpenError, Unreachable,
    objects::{FORMAT, Found, Objects, encode},
    open,
    outage::within,
};
use crate::model::StoreLocation;

const STEP_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("cannot {verb} objects: {}", error.reason)]
    Cannot { verb: &'static str, error: Unreachable },
    #[error("the store {0}, so it cannot hold a budget")]
    Unsound(&'static str),
}

async fn step<T>(verb: &'static str, work: impl Future<Output = Result<T, Unreachable>>) -> Result<T, ProbeError> {
    within(STEP_TIME, work).await.map_err(|error| ProbeError::Cannot { verb, error })
}

pub async fn probe(location: &StoreLocation, id: &str, endpoint: Option<&Url>) -> Result<(), ProbeError> {
    let objects = Objects::new(open::scratch(location, id, endpoint)?);
    let folder = format!("probe-{}", Uuid::new_v4().simple());
    let path = Path::from(format!("{folder}/probe.json"));
    step("list", objects.list(&folder)).await?;
    // Deleting what is not there shows the permission, before anything is made that could not be removed.
    step("delete", objects.delete(&path)).await?;
    let used = exercise(&objects, &folder, &path).await;
    let deleted = step("delete", objects.delete(&path)).await;
    used.and(deleted)
}

async fn exercise(objects: &Objects, folder: &str, path: &Path) -> Result<(), ProbeError> {
    let document = json!({"format": FORMAT});
    step("create", objects.create(path, encode(&document))).await?;
    if step("create", objects.create(path, encode(&document))).await? {
        return Err(ProbeError::Unsound("let one object be created twice"));
    }
    if !matches!(step("read", objects.read::<Value>(path)).await?, Found::Sound(read) if read == document) {
        return Err(ProbeError::Unsound("did not return what was written"));
    }
    if step("list", objects.list(folder)).await?.is_empty() {
        return Err(ProbeError::Unsound("did not list a new object"));
    }
    Ok(())
}

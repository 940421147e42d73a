//! Turns a location into the store of one deployment. Opening writes nothing and sends no request.

use std::{path::PathBuf, sync::Arc, time::Duration};

use object_store::{ObjectStore, local::LocalFileSystem, path::Path, prefix::PrefixStore};
use reqwest::Url;

use super::{OpenError, bucket};
use crate::model::StoreLocation;

/// Each deployment has the part of the location that is named after its `id`.
pub fn store(
    location: &StoreLocation,
    id: &str,
    endpoint: Option<&Url>,
    request_time: Duration,
) -> Result<Arc<dyn ObjectStore>, OpenError> {
    match location {
        StoreLocation::Folder(folder) => {
            let Split { existing, missing } = split(folder.join(id))?;
            // The first write makes the missing folders. Without fsync, a power cut could forget what was spent.
            let files = LocalFileSystem::new_with_prefix(existing)?.with_fsync(true).with_automatic_cleanup(true);
            Ok(Arc::new(PrefixStore::new(files, missing)))
        }
        StoreLocation::Bucket { bucket, prefix } => {
            let prefix: Path = prefix.parts().chain([id.into()]).collect();
            Ok(Arc::new(PrefixStore::new(bucket::connect(bucket, endpoint, request_time)?, prefix)))
        }
    }
}

/// A store that needs the same access, and in which a deleted object leaves no folder behind.
pub fn scratch(location: &StoreLocation, id: &str, endpoint: Option<&Url>) -> Result<Arc<dyn ObjectStore>, OpenError> {
    match location {
        StoreLocation::Folder(folder) => {
            let files = LocalFileSystem::new_with_prefix(split(folder.join(id))?.existing)?;
            Ok(Arc::new(files.with_automatic_cleanup(true)))
        }
        StoreLocation::Bucket { .. } => store(location, id, endpoint, bucket::QUICK_REQUEST),
    }
}

/// A folder's path, cut after the last part that exists.
struct Split {
    existing: PathBuf,
    missing: Path,
}

fn split(folder: PathBuf) -> Result<Split, OpenError> {
    let unusable = |reason: String| OpenError::Folder { path: folder.clone(), reason };
    let whole = std::path::absolute(&folder).map_err(|error| unusable(error.to_string()))?;
    let existing = whole.ancestors().find(|path| path.exists()).unwrap_or(&whole);
    if !existing.is_dir() {
        return Err(OpenError::NotAFolder(existing.into()));
    }
    let rest = whole.strip_prefix(existing).ok().and_then(|rest| rest.to_str());
    let rest = rest.ok_or_else(|| unusable("its name is not UTF-8".into()))?;
    let missing = Path::parse(rest).map_err(|error| unusable(error.to_string()))?;
    Ok(Split { existing: existing.into(), missing })
}

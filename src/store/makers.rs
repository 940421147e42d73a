//! The makers of VMs and disks. This is a stored format, which `src/store/README.md` specifies.
//!
//! An object's name says all that there is to know, so one listing reads a resource's records, or a whole project's.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::{ObjectStore, path::Path};
use serde::de::DeserializeOwned;

use super::backend::{
    Unreachable,
    objects::{CALLS_AT_ONCE, Objects, stored_at},
};
use crate::model::{MakerRecord, ProjectId, ProjectMakers, Provenance, RecordKind};

const FOLDER: &str = "makers";
/// A file's name has at most 255 bytes. A longer principal is left out.
const MAX_CREATOR_BYTES: usize = 150;

#[derive(Clone)]
pub struct Makers(Objects);

impl Makers {
    pub fn on(store: Arc<dyn ObjectStore>) -> Self {
        Self(Objects::new(store))
    }

    /// A record that is there already stays as it is.
    pub async fn add(&self, project: &ProjectId, records: Vec<MakerRecord>) -> Result<(), Unreachable> {
        let add = async |record: MakerRecord| self.0.note(&path(project, &record)).await.map(drop);
        stream::iter(records).map(add).buffer_unordered(CALLS_AT_ONCE).try_collect().boxed().await
    }

    /// Deletes all the records of these ids.
    pub async fn forget(&self, project: &ProjectId, is_gone: impl Fn(u64) -> bool) -> Result<(), Unreachable> {
        let paths = self.0.list(&format!("{FOLDER}/{project}")).await?.into_iter().map(|object| object.location);
        let gone = paths.filter(|path| id_in(path).is_some_and(&is_gone)).collect();
        self.0.prune(gone).await;
        Ok(())
    }

    /// Those of one id, or of the whole project.
    pub(super) async fn read(&self, project: &ProjectId, id: Option<u64>) -> Result<ProjectMakers, Unreachable> {
        let folder = id.map_or_else(|| format!("{FOLDER}/{project}"), |id| format!("{FOLDER}/{project}/{id}"));
        let mut objects = self.0.list(&folder).await?;
        objects.sort_by_key(|object| object.last_modified);
        let mut makers = ProjectMakers::default();
        for object in objects {
            let Some(id) = id_in(&object.location) else { continue };
            let unreadable =
                || MakerRecord { id, name_hash: 0, kind: RecordKind::Unreadable, provenance: Provenance::default() };
            makers.add(parse(id, &object.location).unwrap_or_else(unreadable), stored_at(&object));
        }
        Ok(makers)
    }
}

fn path(project: &ProjectId, MakerRecord { id, name_hash, kind, provenance }: &MakerRecord) -> Path {
    let creator = provenance.creator.as_deref().filter(|creator| creator.len() <= MAX_CREATOR_BYTES);
    let (maker, creator) = (provenance.maker, BASE64_URL_SAFE_NO_PAD.encode(creator.unwrap_or_default()));
    format!("{FOLDER}/{project}/{id}/{kind}={maker}={name_hash:08x}={creator}.json").into()
}

fn id_in(path: &Path) -> Option<u64> {
    path.parts().nth(2)?.as_ref().parse().ok()
}

fn parse(id: u64, path: &Path) -> Option<MakerRecord> {
    fn word<T: DeserializeOwned>(text: &str) -> Option<T> {
        serde_json::from_value(text.into()).ok()
    }
    let parts: Vec<_> = path.filename()?.strip_suffix(".json")?.split('=').collect();
    let [kind, maker, name_hash, creator] = parts[..] else { return None };
    let creator = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(creator).ok()?).ok()?;
    let provenance = Provenance { maker: word(maker)?, creator: Some(creator).filter(|it| !it.is_empty()) };
    Some(MakerRecord { id, name_hash: u32::from_str_radix(name_hash, 16).ok()?, kind: word(kind)?, provenance })
}

//! The VMs that wait for a DNS name. This is a stored format, which `src/store/README.md` specifies.
//!
//! An object is only a hint at which VM to look. A VM that still waits is noted anew each week, and old weeks are
//! deleted, so nothing has to judge when a wait is over.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::{ObjectStore, path::Path};
use sha2::{Digest, Sha256};

use super::backend::{
    Unreachable,
    objects::{CALLS_AT_ONCE, Objects},
};
use crate::model::{InstanceRef, Wait, ZoneRef};

const FOLDER: &str = "waiting";
const SECONDS_IN_A_WEEK: i64 = 7 * 24 * 60 * 60;
const WEEKS_KEPT: i64 = 2;
/// For more VMs than this at one name, a listing is cheaper than finding out from each write that it was not needed.
const LIST_ABOVE: usize = 2;

#[derive(Clone)]
pub struct Waiting(Objects);

impl Waiting {
    pub fn on(store: Arc<dyn ObjectStore>) -> Self {
        Self(Objects::new(store))
    }

    /// Returns those that were not noted yet.
    pub async fn add(&self, waits: Vec<Wait>) -> Result<Vec<Wait>, Unreachable> {
        let mut by_folder = BTreeMap::<_, Vec<_>>::new();
        for wait in waits {
            by_folder.entry(folder(&wait.zone, &wait.name)).or_default().push(wait);
        }
        let mut unlisted = Vec::new();
        for (folder, waits) in by_folder {
            let listed = if waits.len() > LIST_ABOVE { self.0.list(&folder).await? } else { Vec::new() };
            let listed: HashSet<_> = listed.into_iter().map(|object| object.location).collect();
            let with_paths = waits.into_iter().map(|wait| (path(&folder, &wait.vm), wait));
            unlisted.extend(with_paths.filter(|(path, _)| !listed.contains(path)));
        }
        let add = async |(path, wait): (Path, Wait)| Ok(self.0.note(&path).await?.then_some(wait));
        let added = stream::iter(unlisted).map(add).buffered(CALLS_AT_ONCE).try_collect::<Vec<_>>().boxed();
        added.await.map(|added| added.into_iter().flatten().collect())
    }

    pub async fn expire(&self) -> Result<(), Unreachable> {
        let paths = self.0.list(FOLDER).await?.into_iter().map(|object| object.location);
        let is_old = |path: &Path| parse(path).is_some_and(|(week, _)| week < this_week() - WEEKS_KEPT);
        self.0.prune(paths.filter(is_old).collect()).await;
        Ok(())
    }

    /// The latest week comes first.
    pub(super) async fn read(&self, zone: &ZoneRef, name: &str) -> Result<Vec<InstanceRef>, Unreachable> {
        let objects = self.0.list(&folder(zone, name)).await?;
        let mut waiting: Vec<_> = objects.iter().filter_map(|object| parse(&object.location)).collect();
        waiting.sort_by_key(|(week, vm)| (Reverse(*week), vm.clone()));
        let mut seen = HashSet::new();
        Ok(waiting.into_iter().map(|(_, vm)| vm).filter(|vm| seen.insert(vm.clone())).collect())
    }
}

fn this_week() -> i64 {
    Timestamp::now().as_second() / SECONDS_IN_A_WEEK
}

fn folder(zone: &ZoneRef, name: &str) -> String {
    format!("{FOLDER}/{:.32x}", Sha256::digest(format!("{zone} {name}")))
}

fn path(folder: &str, vm: &InstanceRef) -> Path {
    let zone = vm.location.zone().unwrap_or_default();
    format!("{folder}/{}={}={zone}={}.json", this_week(), vm.project, vm.name()).into()
}

fn parse(path: &Path) -> Option<(i64, InstanceRef)> {
    let parts: Vec<_> = path.filename()?.strip_suffix(".json")?.split('=').collect();
    let [week, project, zone, name] = parts[..] else { return None };
    Some((week.parse().ok()?, format!("projects/{project}/zones/{zone}/instances/{name}").parse().ok()?))
}

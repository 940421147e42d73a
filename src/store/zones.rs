//! The DNS zones that Steward has written to. This is a stored format, which `src/store/README.md` specifies.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::future::try_join_all;
use object_store::{ObjectStore, path::Path};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::backend::{Unreachable, objects::Objects};
use crate::model::WrittenZone;

const FOLDER: &str = "zones";
/// No project's id has an underscore.
const SHARED: &str = "_shared";
/// How long a process trusts that nobody has deleted what it stored.
const TRUSTED_FOR: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Zones {
    objects: Objects,
    stored_at: Arc<Mutex<HashMap<WrittenZone, Instant>>>,
}

impl Zones {
    pub fn on(store: Arc<dyn ObjectStore>) -> Self {
        Self { objects: Objects::new(store), stored_at: Arc::default() }
    }

    pub async fn remember(&self, zones: BTreeSet<WrittenZone>) -> Result<(), Unreachable> {
        let remember = async |zone: WrittenZone| {
            if self.stored_at.lock().get(&zone).is_none_or(|at| at.elapsed() >= TRUSTED_FOR) {
                self.objects.note(&path(&zone)).await?;
                self.stored_at.lock().insert(zone, Instant::now());
            }
            Ok(())
        };
        try_join_all(zones.into_iter().map(remember)).await.map(drop)
    }

    pub async fn forget(&self, zones: &[WrittenZone]) {
        zones.iter().for_each(|zone| _ = self.stored_at.lock().remove(zone));
        self.objects.prune(zones.iter().map(path).collect()).await;
    }

    pub(super) async fn read(&self) -> Result<BTreeSet<WrittenZone>, Unreachable> {
        Ok(self.objects.list(FOLDER).await?.iter().filter_map(|object| parse(&object.location)).collect())
    }
}

fn path(WrittenZone { project, zone }: &WrittenZone) -> Path {
    let project = project.as_ref().map_or(SHARED, |project| project.as_str());
    format!("{FOLDER}/{}={}={project}.json", zone.project, zone.name()).into()
}

fn parse(path: &Path) -> Option<WrittenZone> {
    let parts: Vec<_> = path.filename()?.strip_suffix(".json")?.split('=').collect();
    let [home, name, project] = parts[..] else { return None };
    let project = if project == SHARED { None } else { Some(project.parse().ok()?) };
    Some(WrittenZone { project, zone: format!("projects/{home}/managedZones/{name}").parse().ok()? })
}

//! What is on each version of a key. Rules, selectors and exemptions have no say: only the file's scope does.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    engine::{CONCURRENT_PROJECTS, Engine},
    model::{
        Absent, DependentKind, Encryption, Failure, FailureKind, KeyName, Listed, Location, ProjectId, Seen, Target,
        VersionState, View,
    },
    policy::scope,
};

pub const NOT_SEEN: [&str; 3] = [
    "projects outside the file's scope, and projects that are being deleted",
    "machine images, instant snapshots, and regional snapshots in a region that has neither the key nor a disk of their project",
    "other services that may use the key, such as Cloud Storage, Cloud SQL, BigQuery and Backup and DR",
];

#[derive(Serialize)]
pub struct KeyStatus {
    pub key: KeyName,
    pub primary: Option<u64>,
    pub versions: Vec<Version>,
    /// Disks, snapshots and images for which Google names no version.
    pub on_unknown_version: BTreeSet<Target>,
    /// Clusters whose secrets, or whose Autopilot nodes, are on the key. GKE names no version for either.
    pub clusters: BTreeSet<Target>,
    pub projects: usize,
    /// What could not be read, and may hide more.
    pub unreadable: BTreeSet<String>,
    pub not_seen: [&'static str; 3],
}

#[derive(Serialize)]
pub struct Version {
    pub number: u64,
    pub enabled: bool,
    pub resources: BTreeSet<Target>,
}

/// A key as Compute may spell it: with its project's id, or with its number.
struct Spellings([KeyName; 2]);

/// What one project has on the key.
#[derive(Default)]
struct Uses {
    stored: Vec<(Option<u64>, Target)>,
    clusters: Vec<Target>,
    unreachable: Vec<String>,
}

impl KeyStatus {
    /// Fails if the key itself cannot be read.
    pub async fn read(engine: &Engine, key: &KeyName) -> Result<Self, String> {
        let now = Timestamp::now();
        let about_key = engine.answer(now, |view| Self::of_unused(view, key)).await.result;
        let (mut status, spellings) = about_key.map_err(|absent| match absent {
            Absent::Unreadable(failure) => failure.to_string(),
            Absent::Gone | Absent::Pending => format!("{key} does not exist"),
        })?;

        let projects = engine.answer(now, |view| scope::projects(&engine.config().scope, view)).await;
        status.projects = projects.result.len();
        status.unreadable.extend(projects.failures.iter().map(ToString::to_string));
        if status.projects == 0 {
            status.unreadable.insert("no project was found in the file's scope".into());
        }
        let spellings = &spellings;
        let look = async |project: ProjectId| engine.answer(now, |view| spellings.uses_in(view, &project)).await;
        let mut answers = stream::iter(projects.result).map(look).buffer_unordered(CONCURRENT_PROJECTS);
        let mut by_version = BTreeMap::<_, BTreeSet<_>>::new();
        while let Some(answer) = answers.next().await {
            let failures = answer.failures.iter().filter(|failure| !proves_empty(failure));
            status.unreadable.extend(failures.map(ToString::to_string).chain(answer.result.unreachable));
            status.clusters.extend(answer.result.clusters);
            for (version, resource) in answer.result.stored {
                by_version.entry(version).or_default().insert(resource);
            }
        }
        for version in &mut status.versions {
            version.resources = by_version.remove(&Some(version.number)).unwrap_or_default();
        }
        status.on_unknown_version = by_version.into_values().flatten().collect();
        Ok(status)
    }

    fn of_unused(view: &View, name: &KeyName) -> Seen<(Self, Spellings)> {
        let project = view.project(&name.project)?;
        let [by_id, by_number] = [&project.id, &project.number].map(|project| {
            let mut key = name.clone();
            key.project = project.clone();
            key
        });
        let (key, versions) = (view.key(&by_id), view.key_versions(&by_id));
        let primary = key?.primary.as_ref().map(|primary| primary.number);
        let mut versions: Vec<_> = (versions?.iter())
            .map(|it| Version {
                number: it.number,
                enabled: it.state == VersionState::Enabled,
                resources: BTreeSet::new(),
            })
            .collect();
        versions.sort_by_key(|version| version.number);
        let status = Self {
            key: by_id.clone(),
            primary,
            versions,
            on_unknown_version: BTreeSet::new(),
            clusters: BTreeSet::new(),
            projects: 0,
            unreadable: BTreeSet::new(),
            not_seen: NOT_SEEN,
        };
        Ok((status, Spellings([by_id, by_number])))
    }

    /// How many disks, snapshots and images are, or may be, on this version or, with none, on any but the primary.
    pub fn count_on(&self, number: Option<u64>) -> usize {
        let is_meant = |it: &&Version| number.map_or(Some(it.number) != self.primary, |number| it.number == number);
        self.versions.iter().filter(is_meant).map(|it| it.resources.len()).sum::<usize>()
            + self.on_unknown_version.len()
    }
}

/// An API cannot be turned off over its resources. A project whose billing is off may still have them.
fn proves_empty(failure: &Failure) -> bool {
    failure.kind == FailureKind::ApiDisabled
}

impl Spellings {
    fn uses_in(&self, view: &View, project: &ProjectId) -> Uses {
        let mut uses = Uses::default();
        let disks = uses.items(project, view.disks(project));
        let stored = disks.iter().map(|disk| (&disk.encryption, Target::Disk(disk.name.clone())));
        let mut stored: Vec<_> = stored.collect();

        let region_of_key = Some(self.0[0].location()).filter(|location| location.contains('-'));
        let regions = disks.iter().map(|disk| disk.name.location.widened());
        let regions = regions.chain(region_of_key.map(|region| Location::Region(region.into())));
        for kind in DependentKind::all().filter(|kind| kind.spec().key_field.is_some()) {
            for list in kind.lists(regions.clone()) {
                let items = uses.items(project, view.dependents(&kind, project, &list));
                stored.extend(items.iter().map(|it| (&*it.encryption, Target::Dependent(it.name.clone()))));
            }
        }
        for (encryption, resource) in stored {
            if let Encryption::Kms(on) = encryption
                && self.0.contains(&on.key)
            {
                uses.stored.push((on.version, resource));
            }
        }

        // The boot disks of other clusters' nodes are among the project's disks.
        for cluster in uses.items(project, view.clusters(project)) {
            let unseen_boot_disks = cluster.boot_disk_key.as_ref().filter(|_| cluster.autopilot);
            if cluster.secrets_key.iter().chain(unseen_boot_disks).any(|key| self.0.contains(key)) {
                uses.clusters.push(Target::Cluster(cluster.name.clone()));
            }
        }
        uses
    }
}

impl Uses {
    /// A list that failed has no items, and the view keeps its failure.
    fn items<'v, T>(&mut self, project: &ProjectId, list: Seen<&'v Listed<T>>) -> &'v [std::sync::Arc<T>] {
        let Ok(list) = list else { return &[] };
        self.unreachable.extend(list.unreachable.iter().map(|place| format!("{place} did not answer for {project}")));
        &list.items
    }
}

//! Reads inventories: gcloud's lists, Compute's replies, and Cloud Asset Inventory's exports and replies.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use miette::{IntoDiagnostic, WrapErr, bail, miette};
use serde_json::{Value, value::RawValue};

use super::{
    MAX_WORLD_BYTES,
    assets::{Asset, Content},
};
use crate::{
    config::{Unlisted, input::read_text},
    intake::{
        exported::items_of,
        reply::{Listing, Reply},
    },
    model::{DependentKind, Labels, Number, ProjectId, ResourceName, Target, text::count},
    sim::google::World,
};

const FORMS: &str = "an inventory is the array that gcloud's --format=json prints, a list of Compute's, or an export \
                     of Cloud Asset Inventory";

/// `gcloud compute images list` adds their images unless it is given `--no-standard-images`.
#[rustfmt::skip]
const PUBLIC_IMAGE_PROJECTS: [&str; 14] = [
    "centos-cloud", "cos-cloud", "debian-cloud", "fedora-cloud", "fedora-coreos-cloud", "opensuse-cloud", "rhel-cloud",
    "rhel-sap-cloud", "rocky-linux-cloud", "suse-cloud", "suse-sap-cloud", "ubuntu-os-cloud", "ubuntu-os-pro-cloud",
    "windows-cloud",
];

/// What an export says of a project.
#[derive(Clone, Default)]
pub struct ProjectFacts {
    pub number: Option<ProjectId>,
    pub labels: Option<Labels>,
    /// The nearest first.
    pub folders: Option<Vec<Number>>,
}

impl ProjectFacts {
    /// Whether `name` is the project's id or its number.
    pub fn is_named(&self, id: &ProjectId, name: &ProjectId) -> bool {
        id == name || self.number.as_ref() == Some(name)
    }
}

struct Version {
    as_of: Timestamp,
    is_asset: bool,
    /// Nothing if it was deleted.
    resource: Option<Value>,
}

#[derive(Default)]
pub struct Inventory {
    /// Files may overlap and a history has several versions, so the latest of each resource is kept.
    versions: BTreeMap<ResourceName, Version>,
    pub facts: BTreeMap<ProjectId, ProjectFacts>,
    /// For each list that came as replies, whether its last page was among them and every location answered.
    lists: BTreeMap<Listing, Pages>,
    other_assets: usize,
    public_images: usize,
}

#[derive(Default)]
struct Pages {
    has_last: bool,
    has_unreachables: bool,
}

impl Pages {
    fn are_all(&self) -> bool {
        self.has_last && !self.has_unreachables
    }
}

impl Inventory {
    /// A folder stands for the files below it, which is how the shards of an export come.
    pub fn read(paths: &[PathBuf]) -> miette::Result<Self> {
        let mut inventory = Self::default();
        for path in paths {
            let files = if path.is_dir() { shards_in(path)? } else { vec![path.clone()] };
            if files.is_empty() {
                bail!("the folder {} holds no inventory", path.display());
            }
            for file in files {
                let text = read_text(&file, MAX_WORLD_BYTES)?;
                inventory.add_file(&text).map_err(|why| miette!("cannot read {}: {why}", file.display()))?;
            }
        }
        inventory.drop_public_images();
        if inventory.other_assets > 0 && inventory.resources().next().is_none() {
            bail!("the export has no VM, disk, snapshot, image, address or resource policy");
        }
        Ok(inventory)
    }

    fn add_file(&mut self, text: &str) -> Result<(), String> {
        let mut number = 0;
        for piece in items_of(text) {
            let piece = piece.map_err(|why| format!("{why}; {FORMS}"))?;
            let items = match Reply::read(piece)? {
                Some(reply) => self.open(reply)?,
                None => vec![piece],
            };
            for item in items {
                number += 1;
                self.add_item(item).map_err(|why| format!("item {number}: {why}"))?;
            }
        }
        Ok(())
    }

    fn open<'a>(&mut self, reply: Reply<'a>) -> Result<Vec<&'a RawValue>, String> {
        if !matches!(reply.listing, Listing::Assets | Listing::Compute(_)) {
            return Err(format!("it is {}; {FORMS}", reply.listing.describe()));
        }
        let pages = self.lists.entry(reply.listing).or_default();
        pages.has_last |= !reply.has_next_page;
        pages.has_unreachables |= reply.has_unreachables;
        Ok(reply.items)
    }

    fn add_item(&mut self, item: &RawValue) -> Result<(), String> {
        let Some(Asset { content, as_of, folders }) = Asset::read(item)? else {
            // Compute's own word has all of a VM's metadata, so it outranks any asset.
            let resource: Value = serde_json::from_str(item.get()).map_err(|error| error.to_string())?;
            self.keep(
                name_of(&resource)?,
                Version { as_of: Timestamp::MAX, is_asset: false, resource: Some(resource) },
            );
            return Ok(());
        };
        let version = |resource| Version { as_of: as_of.unwrap_or(Timestamp::MIN), is_asset: true, resource };
        let project = match content {
            Content::Compute(resource) => {
                let name = name_of(&resource)?;
                self.keep(name.clone(), version(Some(resource)));
                project_of(&name).cloned()
            }
            Content::Deleted(name) => {
                self.keep(typed(&name), version(None));
                None
            }
            Content::Project { id, number, labels } => {
                let facts = self.facts.entry(id.clone()).or_default();
                (facts.number, facts.labels) = (number, Some(labels));
                Some(id)
            }
            Content::Other => {
                self.other_assets += 1;
                None
            }
        };
        if let Some((project, folders)) = project.zip(folders) {
            self.facts.entry(project).or_default().folders.get_or_insert(folders);
        }
        Ok(())
    }

    fn keep(&mut self, name: ResourceName, version: Version) {
        if self.versions.get(&name).is_none_or(|kept| kept.as_of <= version.as_of) {
            self.versions.insert(name, version);
        }
    }

    /// Google adds such projects from time to time. They hold nothing but images, which carry licences of their own.
    fn drop_public_images(&mut self) {
        let (mut publishers, mut in_use) = (BTreeSet::new(), BTreeSet::new());
        for (name, version) in &self.versions {
            let (Some(project), Some(resource)) = (project_of(name), &version.resource) else { continue };
            if !is_of_kind(name, DependentKind::Image) || version.is_asset {
                in_use.insert(project.clone());
            } else if PUBLIC_IMAGE_PROJECTS.contains(&project.as_str())
                || resource["licenses"].to_string().contains(&format!("projects/{project}/global/licenses/"))
            {
                publishers.insert(project.clone());
            }
        }
        let before = self.versions.len();
        self.versions
            .retain(|name, _| project_of(name).is_none_or(|it| !publishers.contains(it) || in_use.contains(it)));
        self.public_images = before - self.versions.len();
    }

    pub fn resources(&self) -> impl Iterator<Item = (&ResourceName, &Value)> {
        self.versions.iter().filter_map(|(name, version)| Some((name, version.resource.as_ref()?)))
    }

    pub fn projects(&self) -> BTreeSet<ProjectId> {
        self.resources().filter_map(|(name, _)| project_of(name)).cloned().collect()
    }

    fn has(&self, is_wanted: impl Fn(&ResourceName) -> bool) -> bool {
        self.resources().any(|(name, _)| is_wanted(name))
    }

    /// Whether some VM is known only from an export, and so lacks most of its metadata.
    pub fn has_exported_vms(&self) -> bool {
        self.versions.iter().any(|(name, version)| version.is_asset && version.resource.is_some() && is_vm(name))
    }

    /// A file with no snapshot does not say that there are none, unless it is Compute's own empty list of them.
    fn has_all_snapshots(&self) -> bool {
        let is_of_snapshots =
            |it: &Listing| matches!(it, Listing::Compute(kind) if kind.starts_with("compute#snapshot"));
        let may_hold_them =
            |it: &Listing| is_of_snapshots(it) || *it == Listing::Assets || *it == Listing::Compute(String::new());
        (self.has(|name| is_of_kind(name, DependentKind::Snapshot)) || self.lists.keys().any(is_of_snapshots))
            && self.lists.iter().all(|(listing, pages)| pages.are_all() || !may_hold_them(listing))
    }

    pub fn unlisted(&self) -> Unlisted {
        Unlisted { projects: self.projects(), has_all_snapshots: self.has_all_snapshots() }
    }

    /// What the files lack or hold in vain, whatever the policy.
    pub fn gaps(&self) -> Vec<String> {
        let has_disks = self.has(|name| matches!(name, ResourceName::Target(Target::Disk(_))));
        let has_vms = self.has(is_vm);
        let other_assets = format!("Passed over: {} of other types.", count(self.other_assets, "asset"));
        let public_images = format!("Passed over: {}.", count(self.public_images, "public image"));
        let notes = [
            (
                has_vms && !has_disks,
                "No list of disks was given, so the VMs' disks seem to have no labels and no schedule.",
            ),
            (has_disks && !has_vms, "No list of VMs was given, so attached disks cannot be judged."),
            (
                !self.lists.values().all(Pages::are_all),
                "A list lacks its last page, or a location that did not answer, so resources are missing.",
            ),
            (
                self.has_exported_vms(),
                "An export of Cloud Asset Inventory can be late, and has only four keys of a VM's metadata. Without \
                 `created-by`, the members of managed groups are taken for ordinary VMs.",
            ),
            (self.other_assets > 0, other_assets.as_str()),
            (self.public_images > 0, public_images.as_str()),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
    }

    /// What a snapshot rule cannot judge.
    pub fn gaps_in_backups(&self) -> Vec<String> {
        let is_unlisted = |link: &str| !self.versions.contains_key(&typed(link));
        let mut attached = self.resources().flat_map(|(_, it)| it["resourcePolicies"].as_array().into_iter().flatten());
        let schedules = attached.any(|link| link.as_str().is_some_and(is_unlisted)).then_some(
            "Some attached schedules are not in the inventory, so what depends on them is not judged. Add the list \
             of resource policies.",
        );
        let snapshots = if self.has_all_snapshots() {
            "The only backups are taken to be the inventory's snapshots, and their key versions to be enabled. Their \
             ages count from now."
        } else {
            "The inventory has no whole list of snapshots, so backups are not judged."
        };
        schedules.into_iter().chain([snapshots]).map(String::from).collect()
    }

    pub fn add_to(self, world: &mut World) -> miette::Result<()> {
        world
            .add_inventory(self.versions.into_values().filter_map(|version| version.resource).collect())
            .into_diagnostic()
    }
}

/// Hidden and empty files are no shards.
fn shards_in(folder: &Path) -> miette::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut files = Vec::new();
    for entry in entries.into_diagnostic().wrap_err_with(|| format!("cannot read {}", folder.display()))? {
        let is_empty = fs::metadata(entry.path()).is_ok_and(|it| it.is_file() && it.len() == 0);
        if is_empty || entry.file_name().to_string_lossy().starts_with('.') {
            continue;
        }
        let is_folder = entry.file_type().is_ok_and(|it| it.is_dir());
        files.extend(if is_folder { shards_in(&entry.path())? } else { vec![entry.path()] });
    }
    files.sort();
    Ok(files)
}

/// From a link on any host, or an asset's name.
fn typed(link: &str) -> ResourceName {
    ResourceName::from_stored(link.find("projects/").map_or(link, |start| &link[start..]))
}

fn name_of(resource: &Value) -> Result<ResourceName, String> {
    match typed(resource["selfLink"].as_str().unwrap_or_default()) {
        name @ (ResourceName::Target(Target::Instance(_) | Target::Disk(_) | Target::Dependent(_))
        | ResourceName::Schedule(_)) => Ok(name),
        _ => Err(format!("it has no selfLink of a VM, disk, snapshot, image, address or resource policy; {FORMS}")),
    }
}

fn project_of(name: &ResourceName) -> Option<&ProjectId> {
    if let ResourceName::Schedule(schedule) = name { Some(&schedule.project) } else { name.target()?.project() }
}

fn is_vm(name: &ResourceName) -> bool {
    matches!(name, ResourceName::Target(Target::Instance(_)))
}

fn is_of_kind(name: &ResourceName, kind: DependentKind) -> bool {
    matches!(name, ResourceName::Target(Target::Dependent(name)) if name.kind == kind)
}

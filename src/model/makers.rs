//! Who made a VM or a disk, as far as audit entries have told.

use std::{cell::LazyCell, collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Collection, ComputeRef, Target, display_as_in_json};

/// The line of a policy file that frees the boot disks of VMs whose maker is unknown.
pub const UNKNOWN_IS_SAFE: &str = "safe_to_write: 'maker == \"unknown\"'";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Maker {
    Terraform,
    Pulumi,
    ConfigConnector,
    /// A managed group, or a service that runs VMs.
    Group,
    Other,
    #[default]
    Unknown,
}

display_as_in_json!(Maker, RecordKind);

impl Maker {
    pub const ALL: [Self; 6] =
        [Self::Terraform, Self::Pulumi, Self::ConfigConnector, Self::Group, Self::Other, Self::Unknown];

    /// The order matters: Config Connector and Pulumi wrap Terraform's provider, and may name it too.
    pub fn of_user_agent(text: &str) -> Self {
        let marks = [
            ("kcc/", Self::ConfigConnector),
            ("pulumi", Self::Pulumi),
            ("terraform", Self::Terraform),
            ("gce managed instance group", Self::Group),
            ("managed infrastructure mixer", Self::Group),
        ];
        let text = text.to_ascii_lowercase();
        // Google's front end adds this to whatever was sent, even to nothing.
        let is_blank = text.split(',').all(|part| matches!(part.trim(), "" | "gzip(gfe)"));
        let unmarked = if is_blank { Self::Unknown } else { Self::Other };
        marks.into_iter().find(|(mark, _)| text.contains(mark)).map_or(unmarked, |(_, maker)| maker)
    }

    /// Whether it keeps a state, and may replace what no longer agrees with that.
    pub fn is_tool(self) -> bool {
        matches!(self, Self::Terraform | Self::Pulumi | Self::ConfigConnector)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Provenance {
    pub maker: Maker,
    /// A principal.
    pub creator: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RecordKind {
    Created,
    /// A tool wrote to it.
    Changed,
    /// It gave up the record's name.
    Renamed,
    /// A disk was made with its VM, whose maker and creator these are.
    CameWithVm,
    /// Something in the store that this release cannot read. It may name a tool.
    Unreadable,
}

/// What one audit entry says of a VM or a disk.
#[derive(Debug, Clone, PartialEq)]
pub struct Sighting {
    pub resource: Target,
    /// The entries about a regional disk have none.
    pub id: Option<u64>,
    pub kind: RecordKind,
    pub provenance: Provenance,
}

/// A sighting as it is kept, under the resource's id.
#[derive(Debug, Clone, PartialEq)]
pub struct MakerRecord {
    pub id: u64,
    /// Of the name that the entry gave. An entry may claim anything, so it counts only if name and id belong together.
    pub name_hash: u32,
    pub kind: RecordKind,
    pub provenance: Provenance,
}

/// Without the project, which an entry may name by its number.
fn name_hash<C: Collection>(name: &ComputeRef<C>) -> u32 {
    let digest = Sha256::digest(format!("{}/{}/{}", name.location, name.kind.collection().name, name.name()));
    u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
}

impl MakerRecord {
    pub fn new<C: Collection>(name: &ComputeRef<C>, id: u64, kind: RecordKind, provenance: Provenance) -> Self {
        Self { id, name_hash: name_hash(name), kind, provenance }
    }
}

impl Sighting {
    pub fn record(&self, id: u64) -> Option<MakerRecord> {
        let (kind, provenance) = (self.kind, self.provenance.clone());
        if let Target::Instance(vm) = &self.resource {
            return Some(MakerRecord::new(vm, id, kind, provenance));
        }
        if let Target::Disk(disk) = &self.resource { Some(MakerRecord::new(disk, id, kind, provenance)) } else { None }
    }
}

impl Provenance {
    /// What the records of these kinds come to. They are those of the resource's id, oldest first. A tool is never taken
    /// back, and only a creation can say any other maker.
    pub fn from_records<C: Collection>(name: &ComputeRef<C>, records: &[MakerRecord], kinds: &[RecordKind]) -> Self {
        let present_name = LazyCell::new(|| name_hash(name));
        let was_its_name = |hash| records.iter().any(|it| it.kind == RecordKind::Renamed && it.name_hash == hash);
        let sound = || {
            let of_kinds = records.iter().filter(|it| kinds.contains(&it.kind));
            of_kinds.filter(|it| it.name_hash == *present_name || was_its_name(it.name_hash))
        };
        let tool = sound().map(|it| it.provenance.maker).find(|maker| maker.is_tool());
        let creation = sound().find(|it| matches!(it.kind, RecordKind::Created | RecordKind::CameWithVm));
        let Provenance { maker, creator } = creation.map(|it| it.provenance.clone()).unwrap_or_default();
        let is_in_doubt = records.iter().any(|it| it.kind == RecordKind::Unreadable);
        Self { maker: tool.unwrap_or(if is_in_doubt { Maker::Unknown } else { maker }), creator }
    }
}

/// All the records of a project's VMs and disks.
#[derive(Debug, Default, PartialEq)]
pub struct ProjectMakers {
    by_id: BTreeMap<u64, RecordsOfId>,
    none: Arc<Vec<MakerRecord>>,
}

#[derive(Debug, Default, PartialEq)]
struct RecordsOfId {
    records: Arc<Vec<MakerRecord>>,
    last_stored: Timestamp,
}

impl ProjectMakers {
    /// Takes them oldest first.
    pub fn add(&mut self, record: MakerRecord, stored: Timestamp) {
        let of_id = self.by_id.entry(record.id).or_default();
        let records = Arc::make_mut(&mut of_id.records);
        records.reserve_exact(1);
        records.push(record);
        of_id.last_stored = stored;
    }

    pub fn of(&self, id: u64) -> &Arc<Vec<MakerRecord>> {
        self.by_id.get(&id).map_or(&self.none, |it| &it.records)
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    /// The ids that have got no record since `time`.
    pub fn ids_from_before(&self, time: Timestamp) -> impl Iterator<Item = u64> {
        self.by_id.iter().filter(move |(_, it)| it.last_stored < time).map(|(id, _)| *id)
    }
}

#[cfg(test)]
mod tests {
    use super::Maker::{self, *};

    #[test]
    fn a_user_agent_names_the_outermost_tool() {
        for (text, maker) in [
            ("Terraform/1.9.0 Terraform-Plugin-SDK/2.33.0 terraform-provider-google/5.1.0,gzip(gfe)", Terraform),
            ("google-api-go-client/0.5 terraform-provider-google-beta/dev", Terraform),
            (
                "Terraform/ Terraform-Plugin-SDK/2.10.1 terraform-provider-google-beta/kcc/controller-manager",
                ConfigConnector,
            ),
            ("Pulumi/3.0 pulumi-gcp/9.1.0", Pulumi),
            ("GCE Managed Instance Group for GKE", Group),
            ("google-cloud-sdk gcloud/514.0.0 command/gcloud.compute.instances.create", Other),
            ("", Unknown),
            ("gzip(gfe),gzip(gfe)", Unknown),
        ] {
            assert_eq!(Maker::of_user_agent(text), maker, "{text}");
        }
    }
}

//! Managed zones and record sets.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{InstanceRef, NetworkRef, ProjectId, ZoneRef};

/// A fully qualified name, in lower case, ending in a dot.
pub type DnsName = Arc<str>;

/// One label of a host name (RFC 1123), in lower case.
pub fn is_host_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && !text.starts_with('-')
        && !text.ends_with('-')
        && text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
}

#[derive(Debug, PartialEq)]
pub struct Zone {
    pub name: ZoneRef,
    pub dns_name: String,
    /// Whether anybody on the Internet can read its records.
    pub is_public: bool,
    /// The networks that a private zone is bound to.
    pub networks: Vec<NetworkRef>,
    /// False for forwarding, peering, Service Directory and managed reverse zones.
    pub takes_records: bool,
}

impl Zone {
    pub fn covers(&self, name: &str) -> bool {
        name.strip_suffix(&self.dns_name).is_some_and(|host| host.is_empty() || host.ends_with('.'))
    }
}

/// A record set exactly as it was read, because a deletion must equal the stored set.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordSet {
    pub name: DnsName,
    #[serde(rename = "type")]
    pub kind: Arc<str>,
    #[serde(default)]
    pub ttl: u32,
    /// Empty on a set with a routing policy.
    #[serde(default)]
    pub rrdatas: Box<[Box<str>]>,
}

impl fmt::Display for RecordSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {}", self.name, self.ttl, self.kind, self.rrdatas.join(", "))
    }
}

/// A whole zone, read once and shared by every project of a sweep.
#[derive(Debug, PartialEq)]
pub struct ZoneListing {
    /// Sorted by name.
    sets: Vec<RecordSet>,
    /// Where in `sets` the ownership records of each project's VMs are.
    by_project: BTreeMap<ProjectId, Vec<usize>>,
    wildcards: Vec<DnsName>,
}

impl ZoneListing {
    pub fn new(mut sets: Vec<RecordSet>) -> Self {
        sets.sort_unstable_by(|a, b| (&a.name, &a.kind).cmp(&(&b.name, &b.kind)));
        // Pages are no consistent snapshot, so a set can come twice.
        sets.dedup_by(|a, b| a.name == b.name && a.kind == b.kind);
        sets.shrink_to_fit();
        let mut by_project = BTreeMap::<_, Vec<_>>::new();
        for (position, set) in sets.iter().enumerate().filter(|(_, set)| &*set.kind == "TXT") {
            if let Some(vm) = set.rrdatas.iter().find_map(|text| Marker::parse(text)?.vm()) {
                by_project.entry(vm.project).or_default().push(position);
            }
        }
        let mut wildcards: Vec<_> =
            sets.iter().map(|set| &set.name).filter(|name| name.starts_with("*.")).cloned().collect();
        wildcards.dedup();
        Self { sets, by_project, wildcards }
    }

    pub fn wildcards(&self) -> &[DnsName] {
        &self.wildcards
    }

    /// The ownership records of every project and deployment.
    pub fn all_ownership_records(&self) -> impl Iterator<Item = &RecordSet> {
        self.by_project.values().flatten().map(|&position| &self.sets[position])
    }

    pub fn len(&self) -> usize {
        self.sets.len()
    }

    pub fn at(&self, name: &str) -> &[RecordSet] {
        let from = &self.sets[self.sets.partition_point(|set| &*set.name < name)..];
        &from[..from.iter().take_while(|set| &*set.name == name).count()]
    }

    /// The projects whose VMs have records of the deployment `id`.
    pub fn projects<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a ProjectId> {
        let is_ours = move |set: &RecordSet| {
            set.rrdatas.iter().any(|text| Marker::parse(text).is_some_and(|it| it.get("id") == Some(id)))
        };
        self.by_project.keys().filter(move |project| self.ownership_records(project).any(is_ours))
    }

    pub fn ownership_records(&self, project: &ProjectId) -> impl Iterator<Item = &RecordSet> {
        self.by_project.get(project).into_iter().flatten().map(|&position| &self.sets[position])
    }
}

/// Steward's mark in a TXT record or a schedule's description: `steward=1` and then `key=value` words.
#[derive(Debug, Clone, Copy)]
pub struct Marker<'a>(&'a str);

impl<'a> Marker<'a> {
    /// The stored format that this release writes. A mark of any other format is someone else's.
    pub const FORMAT: &'static str = "steward=1";

    pub fn parse(text: &'a str) -> Option<Self> {
        let marker = Self(text);
        (marker.words().next() == Some(Self::FORMAT)).then_some(marker)
    }

    /// The server may requote TXT data, so quotes carry no meaning.
    fn words(self) -> impl Iterator<Item = &'a str> {
        self.0.split([' ', '"']).filter(|word| !word.is_empty())
    }

    pub fn get(self, key: &str) -> Option<&'a str> {
        self.words().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn vm(self) -> Option<InstanceRef> {
        self.get("vm")?.parse().ok()
    }
}

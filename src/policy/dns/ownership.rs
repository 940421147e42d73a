//! Stored format 1: the TXT records that say whose a name is. `docs/formats.md` specifies it.
//!
//! Each name has an owner record beside its addresses, so one read shows both. Each VM has an index, at a name derived
//! from its own, so a delete event can find names that came from labels it can no longer read.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::adoption::is_address;
use crate::model::{DnsName, InstanceRef, Marker, RecordSet, Seen, View, Zone, is_host_label};

const INDEX_LABEL: &str = "._steward.";
const TTL: u32 = 300;

/// What a VM with one name and one address takes of a zone's quota: the address, its owner record and the index.
pub const RECORD_SETS_PER_VM: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub struct Owner {
    pub rule: String,
    pub vm: InstanceRef,
    /// Differs for a re-created VM. Its claim thereby changes the record, which fails a delete planned for the old one.
    pub instance: String,
    /// The record types at the name that are Steward's.
    pub types: BTreeSet<String>,
}

fn marker<'a>(text: &'a str, id: &str) -> Option<Marker<'a>> {
    Marker::parse(text).filter(|marker| marker.get("id") == Some(id))
}

pub fn txt(sets: &[RecordSet]) -> Option<&RecordSet> {
    sets.iter().find(|set| &*set.kind == "TXT")
}

fn markers<'a>(sets: &'a [RecordSet], id: &str) -> impl Iterator<Item = Marker<'a>> {
    txt(sets).into_iter().flat_map(|set| &set.rrdatas).filter_map(move |text| marker(text, id))
}

/// The VM that an owner record or an index of this deployment names.
pub fn holder(set: &RecordSet, id: &str) -> Option<InstanceRef> {
    markers(std::slice::from_ref(set), id).find_map(Marker::vm)
}

/// The TXT set at `name` with this deployment's lines replaced by `lines`. Other people's lines stay.
fn rewrite(name: &DnsName, old: &[RecordSet], id: &str, lines: impl Iterator<Item = String>) -> Option<RecordSet> {
    let old = txt(old);
    let others = old.into_iter().flat_map(|set| &set.rrdatas).filter(|text| marker(text, id).is_none()).cloned();
    let quote = |line: String| format!("\"{}\"", format!("{} id={id} {line}", Marker::FORMAT).replace(' ', "\" \""));
    let rrdatas: Box<[_]> = others.chain(lines.map(|line| quote(line).into())).collect();
    let ttl = old.map_or(TTL, |set| set.ttl);
    (!rrdatas.is_empty()).then(|| RecordSet { name: name.clone(), kind: "TXT".into(), ttl, rrdatas })
}

impl Owner {
    pub fn read(sets: &[RecordSet], id: &str) -> Option<Self> {
        markers(sets, id).find_map(|marker| {
            Some(Self {
                rule: marker.get("rule")?.into(),
                vm: marker.vm()?,
                instance: marker.get("instance")?.into(),
                types: marker.get("types")?.split(',').map(String::from).collect(),
            })
        })
    }

    /// The TXT set that names `owner`, or that names nobody.
    pub fn record(owner: Option<&Self>, name: &DnsName, old: &[RecordSet], id: &str) -> Option<RecordSet> {
        let line = |Self { rule, vm, instance, types }: &Self| {
            let types = types.iter().map(String::as_str).collect::<Vec<_>>().join(",");
            format!("rule={rule} vm={vm} instance={instance} types={types}")
        };
        rewrite(name, old, id, owner.map(line).into_iter())
    }

    /// A set with a routing policy has no data, and is somebody's replacement for Steward's.
    pub fn owns(&self, set: &RecordSet) -> bool {
        is_address(set) && self.types.contains(&*set.kind) && !set.rrdatas.is_empty()
    }
}

pub fn is_index(name: &str) -> bool {
    name.contains(INDEX_LABEL)
}

/// One VM's index in one zone.
pub struct Index<'a> {
    id: &'a str,
    vm: &'a InstanceRef,
    zone: &'a Zone,
    name: DnsName,
    sets: &'a [RecordSet],
}

impl<'a> Index<'a> {
    pub fn read(view: &'a View, id: &'a str, vm: &'a InstanceRef, zone: &'a Zone) -> Seen<Self> {
        let name = format!("{:.32x}{INDEX_LABEL}{}", Sha256::digest(format!("{id} {vm}")), zone.dns_name).into();
        Ok(Self { id, vm, zone, sets: view.records(&zone.name, &name)?, name })
    }

    /// A hint: a name may since have gone to another VM. Its owner record decides.
    pub fn names(&self) -> BTreeSet<DnsName> {
        let hosts = markers(self.sets, self.id).filter_map(|marker| marker.get("at"));
        let valid = hosts.filter(|host| host.split('.').all(is_host_label));
        valid.map(|host| format!("{host}.{}", self.zone.dns_name).into()).collect()
    }

    pub fn stored(&self) -> Option<RecordSet> {
        txt(self.sets).cloned()
    }

    pub fn listing(&self, names: &BTreeSet<DnsName>) -> Option<RecordSet> {
        let hosts = names.iter().filter_map(|name| name.strip_suffix(&self.zone.dns_name)?.strip_suffix('.'));
        rewrite(&self.name, self.sets, self.id, hosts.map(|host| format!("vm={} at={host}", self.vm)))
    }
}

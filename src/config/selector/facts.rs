//! The values of a selector's variables, converted to CEL's only as far as the selector reads them.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use cel::common::{
    types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp},
    value::Val,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, value::RawValue};

use crate::model::{
    DependentKind, FieldsRead, Guest, Labels, Location, Metadata, Number, ProjectId, Provenance, Raw, Selection,
    is_label_mark,
};

type Value<'a> = Box<dyn Val + 'a>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "CheckKind")]
pub enum Kind {
    Instance,
    Disk,
    Dependent(DependentKind),
    /// A managed instance group.
    InstanceGroup,
    NodePool,
    Cluster,
    Key,
}

// The kinds that a check can name.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename = "Kind", rename_all = "kebab-case")]
pub enum CheckKind {
    Instance,
    Disk,
    Snapshot,
    /// A managed instance group.
    InstanceGroup,
    NodePool,
    Cluster,
    Key,
}

impl From<CheckKind> for Kind {
    fn from(kind: CheckKind) -> Self {
        match kind {
            CheckKind::Instance => Self::Instance,
            CheckKind::Disk => Self::Disk,
            CheckKind::Snapshot => Self::SNAPSHOT,
            CheckKind::InstanceGroup => Self::InstanceGroup,
            CheckKind::NodePool => Self::NodePool,
            CheckKind::Cluster => Self::Cluster,
            CheckKind::Key => Self::Key,
        }
    }
}

impl Kind {
    pub const SNAPSHOT: Self = Self::Dependent(DependentKind::Snapshot);

    pub fn all() -> impl Iterator<Item = Self> {
        let others = [Self::Instance, Self::Disk, Self::InstanceGroup, Self::NodePool, Self::Cluster, Self::Key];
        others.into_iter().chain(DependentKind::all().map(Self::Dependent))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Instance => "instance",
            Self::Disk => "disk",
            Self::Dependent(kind) => kind.spec().name,
            Self::InstanceGroup => "instance-group",
            Self::NodePool => "node-pool",
            Self::Cluster => "cluster",
            Self::Key => "key",
        }
    }
}

/// The values of a selector's variables.
pub struct Facts<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub project: &'a ProjectId,
    pub location: &'a Location,
    pub labels: &'a Labels,
    pub gke: bool,
    pub boot: bool,
    pub guest: Guest,
    pub group: &'a str,
    pub provenance: &'a Provenance,
    pub project_metadata: Option<&'a Metadata>,
    pub project_labels: &'a Labels,
    /// Nearest first.
    pub folders: &'a [&'a Number],
    pub now: Timestamp,
    pub resource: &'a Resource<'a>,
}

impl<'a> Facts<'a> {
    pub(super) fn value_of(&self, variable: &str, read: &FieldsRead) -> Value<'a> {
        match variable {
            "kind" => text(self.kind.as_str()),
            "name" => text(self.name),
            "project" => text(self.project.as_str()),
            "zone" => text(self.location.zone().unwrap_or_default()),
            "region" => text(self.location.region().unwrap_or_default()),
            "labels" => labels(self.labels),
            "project_labels" => labels(self.project_labels),
            "folders" => numbers(self.folders.iter().copied()),
            "now" => {
                let now = chrono::DateTime::from_timestamp(self.now.as_second(), 0).unwrap_or_default();
                Box::new(CelTimestamp::from(now.fixed_offset()))
            }
            "group" => text(self.group),
            "maker" => Box::new(CelString::from(self.provenance.maker.to_string())),
            "creator" => text(self.provenance.creator.as_deref().unwrap_or_default()),
            "gke" => Box::new(CelBool::from(self.gke)),
            "boot" => Box::new(CelBool::from(self.boot)),
            "windows" => Box::new(CelBool::from(self.guest.windows)),
            "uefi" => Box::new(CelBool::from(self.guest.uefi)),
            "metadata" => self.metadata(&read.metadata_keys),
            _ => self.fields(&read.resource),
        }
    }

    fn metadata(&self, keys: &Selection) -> Value<'a> {
        let resource = self.resource;
        let inherited = (self.project_metadata.into_iter().flat_map(|metadata| &metadata.0))
            .filter(|(key, _)| keys.contains(key))
            .map(|(key, value)| (key.as_str(), text(value)));
        let own = resource.metadata_items().iter().filter(|item| keys.contains(&item.name)).map(|item| {
            let value = resource.value_of(item).downcast_ref::<CelString>();
            (item.name.as_str(), text(value.map_or("", CelString::inner)))
        });
        map(inherited.chain(own))
    }

    fn fields(&self, names: &Selection) -> Value<'a> {
        let resource = self.resource;
        let wanted = resource.fields().iter().filter(|field| names.contains(&field.name));
        map(wanted.map(|field| (field.name.as_str(), resource.value_of(field).clone_as_boxed())))
    }
}

/// A resource's JSON. Each part is parsed when a selector first reads it, and once however many others do.
pub struct Resource<'a> {
    json: &'a str,
    fields: OnceCell<Vec<Part>>,
    metadata_items: OnceCell<Vec<Part>>,
}

/// A top-level field or a metadata item.
struct Part {
    name: String,
    /// Where its value is in the JSON. A borrow inside a cell would stop `Resource` from shortening its lifetime.
    place: Range<usize>,
    value: OnceCell<Value<'static>>,
}

/// The copy parses again what it needs.
impl Clone for Resource<'_> {
    fn clone(&self) -> Self {
        Self { json: self.json, fields: OnceCell::new(), metadata_items: OnceCell::new() }
    }
}

impl<'a> Resource<'a> {
    pub fn new(raw: &'a Raw) -> Self {
        Self { json: raw.json(), fields: OnceCell::new(), metadata_items: OnceCell::new() }
    }

    pub(super) fn json(&self) -> &str {
        self.json
    }

    pub(super) fn metadata_keys(&self) -> impl Iterator<Item = &str> {
        self.metadata_items().iter().map(|item| item.name.as_str())
    }

    fn fields(&self) -> &[Part] {
        self.fields.get_or_init(|| {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(self.json).unwrap_or_default();
            fields.into_iter().map(|(name, value)| self.part(name, Some(value))).collect()
        })
    }

    fn metadata_items(&self) -> &[Part] {
        #[derive(Default, Deserialize)]
        struct Items<'a> {
            #[serde(borrow)]
            items: Vec<Item<'a>>,
        }
        #[derive(Deserialize)]
        struct Item<'a> {
            key: Option<String>,
            #[serde(borrow)]
            value: Option<&'a RawValue>,
        }
        self.metadata_items.get_or_init(|| {
            let Some(field) = self.fields().iter().find(|field| field.name == "metadata") else { return Vec::new() };
            let Items { items } = serde_json::from_str(&self.json[field.place.clone()]).unwrap_or_default();
            items.into_iter().filter_map(|item| Some(self.part(item.key?, item.value))).collect()
        })
    }

    /// `value` is a slice of this resource's JSON.
    fn part(&self, name: String, value: Option<&RawValue>) -> Part {
        let place = value.map(RawValue::get).map_or(0..0, |value| {
            let start = value.as_ptr().addr() - self.json.as_ptr().addr();
            start..start + value.len()
        });
        Part { name, place, value: OnceCell::new() }
    }

    fn value_of<'p>(&self, part: &'p Part) -> &'p (dyn Val + 'static) {
        let parse = || {
            let mut json: Json = serde_json::from_str(&self.json[part.place.clone()]).unwrap_or_default();
            if let ("labels", Json::Object(labels)) = (part.name.as_str(), &mut json) {
                labels.retain(|key, _| !is_label_mark(key));
            }
            convert(json)
        };
        part.value.get_or_init(parse).as_ref()
    }

    /// The fields and metadata items that have been converted so far.
    #[cfg(test)]
    pub(super) fn converted(&self) -> Vec<&str> {
        let parts = [&self.fields, &self.metadata_items].into_iter().filter_map(OnceCell::get).flatten();
        parts.filter(|part| part.value.get().is_some()).map(|part| part.name.as_str()).collect()
    }
}

pub(super) fn text(text: &str) -> Value<'_> {
    Box::new(CelString::from(text))
}

pub(super) fn numbers<'a>(numbers: impl IntoIterator<Item = &'a Number>) -> Value<'a> {
    Box::new(CelList::from(Vec::from_iter(numbers.into_iter().map(|it| text(it.as_str())))))
}

pub(super) fn labels(labels: &Labels) -> Value<'_> {
    map(labels.iter().filter(|(key, _)| !is_label_mark(key)).map(|(key, value)| (key.as_str(), text(value))))
}

pub(super) fn map<'a>(entries: impl Iterator<Item = (impl Into<CelMapKey<'a>>, Value<'a>)>) -> Value<'a> {
    Box::new(CelMap::from(entries.map(|(key, value)| (key.into(), value)).collect::<HashMap<_, _>>()))
}

/// The library's own conversion makes whole numbers unsigned, after which `n + 1` fails.
fn convert(json: Json) -> Value<'static> {
    match json {
        Json::Null => Box::new(CelNull),
        Json::Bool(value) => Box::new(CelBool::from(value)),
        Json::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or_default())),
        },
        Json::String(text) => Box::new(CelString::from(text)),
        Json::Array(items) => Box::new(CelList::from(items.into_iter().map(convert).collect::<Vec<_>>())),
        Json::Object(fields) => map(fields.into_iter().map(|(name, value)| (name, convert(value)))),
    }
}

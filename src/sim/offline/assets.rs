//! Cloud Asset Inventory's records, and their resources as Compute would show them.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::model::{Labels, Number, ProjectId};

/// An export drops every other key of a VM's metadata.
pub const METADATA_KEYS: [&str; 4] =
    ["block-project-ssh-keys", "enable-osconfig", "enable-oslogin", "serial-port-enable"];

#[rustfmt::skip]
const COMPUTE_TYPES: [&str; 10] = [
    "Instance", "Disk", "RegionDisk", "Snapshot", "Image", "MachineImage", "InstantSnapshot", "Address", "GlobalAddress",
    "ResourcePolicy",
];

/// Older records have these lists under a singular name, beside Compute's or in its place.
const LEGACY_LISTS: [(&str, &str); 12] = [
    ("accessConfig", "accessConfigs"),
    ("disk", "disks"),
    ("guestOsFeature", "guestOsFeatures"),
    ("license", "licenses"),
    ("licenseCode", "licenseCodes"),
    ("networkInterface", "networkInterfaces"),
    ("replicaZone", "replicaZones"),
    ("resourcePolicy", "resourcePolicies"),
    ("scope", "scopes"),
    ("serviceAccount", "serviceAccounts"),
    ("storageLocation", "storageLocations"),
    ("user", "users"),
];

/// Other fields with another name, by the field that they are in.
const RENAMED: [(&str, &str, &str); 5] = [
    ("", "allocationAffinity", "reservationAffinity"),
    ("reservationAffinity", "consumeAllocationType", "consumeReservationType"),
    ("networkInterfaces", "ipAddress", "networkIP"),
    ("accessConfigs", "externalIp", "natIP"),
    ("tags", "tag", "items"),
];

/// An export spells the envelope in snake case, and the API in camel case.
#[derive(Deserialize)]
struct Wire<'a> {
    name: Option<String>,
    #[serde(alias = "assetType")]
    asset_type: Option<String>,
    #[serde(borrow)]
    resource: Option<Resource<'a>>,
    #[serde(default)]
    ancestors: Vec<String>,
    #[serde(alias = "updateTime")]
    update_time: Option<String>,
    /// A history and a feed wrap the record, and say when it held.
    #[serde(borrow)]
    asset: Option<&'a RawValue>,
    window: Option<Window>,
    #[serde(default)]
    deleted: bool,
}

#[derive(Deserialize)]
struct Resource<'a> {
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Window {
    #[serde(alias = "startTime")]
    start_time: Option<String>,
}

pub struct Asset {
    pub content: Content,
    pub as_of: Option<Timestamp>,
    /// The folders above it, the nearest first, if the record says.
    pub folders: Option<Vec<Number>>,
}

pub enum Content {
    Compute(Value),
    /// The name of a resource that a history shows as deleted.
    Deleted(String),
    Project {
        id: ProjectId,
        number: Option<ProjectId>,
        labels: Labels,
    },
    /// Of a type that Steward does not read.
    Other,
}

impl Asset {
    /// Nothing if the item is no asset.
    pub fn read(item: &RawValue) -> Result<Option<Self>, String> {
        let Ok(outer) = serde_json::from_str::<Wire<'_>>(item.get()) else { return Ok(None) };
        let (since, is_deleted) = (outer.window.as_ref().and_then(|it| it.start_time.clone()), outer.deleted);
        let wire: Wire<'_> = match outer.asset {
            Some(inner) => serde_json::from_str(inner.get()).map_err(|error| error.to_string())?,
            None => outer,
        };
        let name = wire.name.unwrap_or_default();
        let Some(asset_type) = wire.asset_type.or(is_deleted.then(String::new)) else { return Ok(None) };
        let data = || match wire.resource.as_ref().and_then(|resource| resource.data) {
            Some(data) => serde_json::from_str::<Map<String, Value>>(data.get()).map_err(|error| error.to_string()),
            None => Err("the asset has no `resource.data`; export with `--content-type=resource`".to_owned()),
        };
        let compute_type =
            ["compute.googleapis.com/", "google.compute."].iter().find_map(|it| asset_type.strip_prefix(it));
        let content = if is_deleted {
            Content::Deleted(name)
        } else if compute_type.is_some_and(|it| COMPUTE_TYPES.contains(&it)) {
            let mut resource = data()?;
            resource.entry("selfLink").or_insert(json!(name.replace("//compute.googleapis.com/", "")));
            rename_within("", &mut resource);
            Content::Compute(resource.into())
        } else if asset_type == "cloudresourcemanager.googleapis.com/Project" {
            project(&data()?.into())
        } else {
            Content::Other
        };
        let folders = wire.ancestors.iter().filter(|it| it.starts_with("folders/")).filter_map(|it| it.parse().ok());
        let folders = (!wire.ancestors.is_empty()).then(|| folders.collect());
        Ok(Some(Self { content, as_of: since.or(wire.update_time).and_then(|time| time.parse().ok()), folders }))
    }
}

fn project(data: &Value) -> Content {
    let id = |field: &str| data[field].as_str().and_then(|text| text.parse::<ProjectId>().ok());
    let labels = Labels::deserialize(&data["labels"]).unwrap_or_default();
    id("projectId").map_or(Content::Other, |project| Content::Project {
        id: project,
        number: id("projectNumber"),
        labels,
    })
}

/// Gives the fields of `object`, which is the field `parent` or an item of it, the names and values of Compute's.
fn rename_within(parent: &str, object: &mut Map<String, Value>) {
    let lists = LEGACY_LISTS.into_iter().filter(|(old, _)| object.get(*old).is_some_and(Value::is_array));
    let others = RENAMED.into_iter().filter(|(within, ..)| *within == parent).map(|(_, old, new)| (old, new));
    for (old, new) in lists.chain(others).collect::<Vec<_>>() {
        if let Some(value) = object.remove(old) {
            object.entry(new).or_insert(value);
        }
    }
    // Labels are the user's own words.
    for (name, value) in object.iter_mut().filter(|(name, _)| name.as_str() != "labels") {
        match value {
            Value::Object(inner) => rename_within(name, inner),
            Value::Array(items) => {
                items.iter_mut().filter_map(Value::as_object_mut).for_each(|it| rename_within(name, it))
            }
            Value::String(text) => respell(name, text),
            _ => {}
        }
    }
}

fn respell(field: &str, text: &mut String) {
    *text = match field {
        "fingerprint" | "labelFingerprint" => text.replace('/', "_").replace('+', "-"),
        "consumeReservationType" => text.replace("_ALLOCATION", "_RESERVATION"),
        "keyRevocationActionType" => text.replace("_ON_KEY_REVOCATION", ""),
        _ => return,
    };
}

#[cfg(test)]
mod tests {
    use serde_json::value::to_raw_value;

    use super::*;

    fn resource_of(asset: &Value) -> Value {
        match Asset::read(&to_raw_value(asset).unwrap()).unwrap().unwrap().content {
            Content::Compute(resource) => resource,
            _ => panic!("not a resource of Compute's"),
        }
    }

    #[test]
    fn legacy_names_and_spellings_become_computes_and_labels_stay() {
        let (name, labels) = ("projects/p/zones/z/instances/vm", json!({"fingerprint": "a/b", "user": "ann"}));
        let data = json!({
            "labels": labels, "fingerprint": "a/b+c=", "keyRevocationActionType": "NONE_ON_KEY_REVOCATION",
            "networkInterface": [{"ipAddress": "10.0.0.1", "accessConfig": [{"externalIp": "203.0.113.1"}]}],
            "resourcePolicy": ["old"], "resourcePolicies": ["new"],
        });
        let asset = json!({
            "name": format!("//compute.googleapis.com/{name}"), "asset_type": "google.compute.Instance", "resource": {"data": data},
        });
        let expected = json!({
            "selfLink": name, "labels": labels, "fingerprint": "a_b-c=", "keyRevocationActionType": "NONE",
            "networkInterfaces": [{"networkIP": "10.0.0.1", "accessConfigs": [{"natIP": "203.0.113.1"}]}],
            "resourcePolicies": ["new"],
        });
        assert_eq!(resource_of(&asset), expected);
    }

    #[test]
    #[ignore = "needs STEWARD_SHARED"]
    fn a_recorded_asset_is_what_compute_showed_of_the_same_vm() {
        fn drop_kinds(value: &mut Value) {
            if let Some(fields) = value.as_object_mut() {
                fields.remove("kind");
                fields.values_mut().for_each(drop_kinds);
            }
            value.as_array_mut().into_iter().flatten().for_each(drop_kinds);
        }
        let sample = |name: &str| -> Value {
            let folder = std::path::PathBuf::from(std::env::var("STEWARD_SHARED").unwrap()).join("samples");
            serde_json::from_str(&std::fs::read_to_string(folder.join(name)).unwrap()).unwrap()
        };
        let mut shown = sample("asset-history-instance-as-compute-shows-it.json");
        drop_kinds(&mut shown);
        shown.as_object_mut().unwrap().remove("metadata");
        assert_eq!(resource_of(&sample("asset-history-instance.json")["assets"][0]), shown);
    }
}

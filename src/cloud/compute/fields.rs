//! Asks Compute only for the fields that Steward and the file's selectors read, and keeps only the selectors' part.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

use super::wire::Items;
use crate::model::{FieldsRead, Raw, Selection};

/// What the file's selectors read of each kind of resource.
#[derive(Debug, Default)]
pub struct Needs {
    /// By the name of the collection.
    pub fields: BTreeMap<&'static str, FieldsRead>,
    /// The keys that are read of a project's metadata, for a resource of any kind.
    pub project_metadata: Selection,
}

/// The fields of one kind of resource.
pub struct Fields {
    /// What Steward itself reads, in the syntax of the `fields` parameter.
    pub own: Vec<&'static str>,
    /// The others that a selector is likely to read, separated by spaces.
    pub others: &'static str,
}

impl Fields {
    /// The value of the `fields` parameter for one resource. Google refuses a name that it does not know, and a
    /// selector can use any name, so one that is not known here means asking for everything.
    pub fn mask(&self, read: &FieldsRead) -> Option<String> {
        let Selection::Only(selected) = &read.resource else { return None };
        if selected.is_empty() {
            return Some(self.own.join(","));
        }
        fn top(field: &str) -> &str {
            field.split(['(', '/']).next().unwrap_or(field)
        }
        let known = || self.own.iter().copied().map(top).chain(self.others.split_whitespace());
        if !selected.iter().all(|field| known().any(|name| name == field)) {
            return None;
        }
        let own = self.own.iter().copied().filter(|field| !selected.contains(top(field)));
        Some(own.chain(selected.iter().map(String::as_str)).collect::<Vec<_>>().join(","))
    }
}

/// The part of a resource's JSON that selectors read. `metadata` is the resource's, if it has any.
pub fn kept(json: &str, read: &FieldsRead, metadata: Option<Items<'_>>) -> Option<Raw> {
    let Selection::Only(selected) = &read.resource else { return Some(Raw::new(json)) };
    let mut fields = BTreeMap::<&str, &RawValue>::new();
    if !selected.is_empty() {
        fields = serde_json::from_str(json).ok()?;
        fields.retain(|field, _| selected.contains(*field));
    }
    let mut items = metadata.unwrap_or_default().items;
    items.retain(|item| read.metadata_keys.contains(&item.key));
    let pruned;
    if !items.is_empty() && !selected.contains("metadata") {
        pruned = to_raw_value(&Items { items }).ok()?;
        fields.insert("metadata", &pruned);
    }
    if fields.is_empty() { Some(Raw::default()) } else { serde_json::to_string(&fields).ok().map(Raw::new) }
}

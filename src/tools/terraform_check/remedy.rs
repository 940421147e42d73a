//! The HCL that ends a resource's objections. It changes nothing by itself.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    plan::{Kind, Resource, without_keys},
    probe::Write,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Remedy {
    /// The resource blocks to add it to, without the keys of `count` and `for_each`.
    pub blocks: Vec<String>,
    /// Whether those blocks are in a module that is fetched, and so cannot be edited in place.
    pub in_fetched_module: bool,
    pub hcl: String,
}

/// Blocks that need the same lines share a remedy.
pub(super) fn remedies<'a>(objections: impl Iterator<Item = (&'a str, &'a Resource, Write)>) -> Vec<Remedy> {
    let mut fields: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (address, resource, write) in objections {
        let parent = if resource.kind() == Some(Kind::Disk) { "" } else { "boot_disk[0].initialize_params[0]." };
        let field = match write {
            Write::Labels => "labels",
            Write::Schedules => "resource_policies",
        };
        fields
            .entry((resource.is_fetched, without_keys(address)))
            .or_default()
            .insert(format!("    {parent}{field},\n"));
    }
    let mut blocks: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((is_fetched, block), lines) in fields {
        blocks.entry((is_fetched, String::from_iter(lines))).or_default().push(block);
    }
    let remedy = |((in_fetched_module, lines), blocks)| Remedy {
        blocks,
        in_fetched_module,
        hcl: format!("lifecycle {{\n  ignore_changes = [\n{lines}  ]\n}}"),
    };
    blocks.into_iter().map(remedy).collect()
}

//! `docs/configuration.md`, from the policy file's schema.

use serde_json::Value;

use super::tables::{Schema, description, table};
use crate::config::{
    Check, Config, MAX_EXPRESSION_BYTES, MAX_EXPRESSION_DEPTH, MAX_FILE_BYTES, MAX_YAML_DEPTH, MAX_YAML_NODES,
    baseline, schema,
};

pub fn page() -> Vec<String> {
    let schema = Schema(schema::of::<Config>().to_value());
    let mut blocks = vec![
        "# The policy file".into(),
        "One YAML file. `steward init` writes a starter, and `steward validate` checks it. An unknown field is an error."
            .into(),
    ];
    section(&schema, "", &schema.0, &mut blocks);
    let check = |check: Check| {
        let state = if check.optional { "off" } else { "on" };
        [format!("`{}`", check.name), check.kind.as_str().into(), state.into(), check.message]
    };
    let limits = [
        ("The file", format!("{} KiB", MAX_FILE_BYTES >> 10)),
        ("YAML nesting", format!("{MAX_YAML_DEPTH} levels")),
        ("YAML values, lists and mappings", MAX_YAML_NODES.to_string()),
        ("One CEL expression", format!("{MAX_EXPRESSION_BYTES} bytes")),
        ("CEL nesting", format!("{MAX_EXPRESSION_DEPTH} levels")),
    ];
    blocks.extend([
        "## The baseline's checks".into(),
        table(["Name", "Kind", "Default", "Reports that"], baseline().into_iter().map(check)),
        "## Size limits".into(),
        table(["What", "At most"], limits.map(|(what, limit)| [what.into(), limit])),
        "## In an editor".into(),
        "Run `steward schema > steward.schema.json`. Editors that use the YAML language server then complete and check a\n\
         file that starts with this line:"
            .into(),
        "```yaml\n# yaml-language-server: $schema=steward.schema.json\n```".into(),
    ]);
    blocks
}

/// A table for the mapping at `path`, and then one for each mapping inside it.
fn section(schema: &Schema, path: &str, node: &Value, blocks: &mut Vec<String>) {
    let mappings = schema.mappings(node);
    let Some(first) = mappings.first() else { return };
    blocks.push(if path.is_empty() { "## Top level".into() } else { format!("## `{path}`") });
    let mut fields: Vec<_> = mappings.iter().flat_map(|mapping| schema.fields(mapping)).collect();
    // A choice is one mapping for each alternative, which holds that alternative's description.
    let alternatives: Vec<_> = (mappings.iter().zip(&fields).filter(|_| mappings.len() > 1))
        .map(|(mapping, (name, node, _))| {
            let mut node = (*node).clone();
            node["description"] = mapping["description"].clone();
            (*name, node)
        })
        .collect();
    if alternatives.is_empty() {
        blocks.extend(Some(description(first).to_owned()).filter(|text| !text.is_empty() && !path.is_empty()));
    } else {
        blocks.push("Exactly one of these.".into());
        fields = alternatives.iter().map(|(name, node)| (*name, node, false)).collect();
    }
    blocks.push(schema.table(fields.iter().copied()));
    for (name, node, _) in fields {
        section(schema, format!("{path}.{name}").trim_start_matches('.'), node, blocks);
    }
}

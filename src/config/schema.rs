//! The JSON Schema of the policy file or of a command.

use schemars::{JsonSchema, Schema, generate::SchemaSettings};

/// In draft 7, the newest that the common YAML editors all read.
pub fn of<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>()
}

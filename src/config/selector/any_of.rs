//! One selector or a list of them, for a field to which several teams add.

use std::{fmt, ops::Deref};

use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{Error, SeqAccess, Visitor, value::SeqAccessDeserializer},
};

use super::Selector;

/// It selects what any of its selectors does.
#[derive(Debug, Default, JsonSchema)]
#[schemars(inline, with = "Written")]
pub struct AnyOf(Vec<Selector>);

#[derive(JsonSchema)]
#[schemars(inline, untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Written {
    One(String),
    Several(Vec<String>),
}

impl Deref for AnyOf {
    type Target = [Selector];

    fn deref(&self) -> &[Selector] {
        &self.0
    }
}

// An untagged enum would lose the message and the place of a selector's error.
impl<'de> Deserialize<'de> for AnyOf {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrSeveral)
    }
}

struct OneOrSeveral;

impl<'de> Visitor<'de> for OneOrSeveral {
    type Value = AnyOf;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a selector, or a list of selectors")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<AnyOf, E> {
        text.parse().map(|selector| AnyOf(vec![selector])).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<AnyOf, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(AnyOf)
    }

    fn visit_unit<E: Error>(self) -> Result<AnyOf, E> {
        Ok(AnyOf::default())
    }
}

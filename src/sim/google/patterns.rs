//! A choice of resources by their short names.

use std::collections::BTreeSet;

use serde::Deserialize;
use wildmatch::WildMatch;

/// Names, in which `*` and `?` are wildcards. Plain names are looked up, so thousands of them cost little.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Patterns {
    plain: BTreeSet<String>,
    wild: Vec<WildMatch>,
}

impl From<Vec<String>> for Patterns {
    fn from(names: Vec<String>) -> Self {
        let (wild, plain): (BTreeSet<_>, _) = names.into_iter().partition(|name| name.contains(['*', '?']));
        Self { plain, wild: wild.iter().map(|pattern| WildMatch::new(pattern)).collect() }
    }
}

impl Patterns {
    pub fn matches(&self, name: &str) -> bool {
        self.plain.contains(name) || self.wild.iter().any(|pattern| pattern.matches(name))
    }
}

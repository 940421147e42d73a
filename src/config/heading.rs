//! The part of a policy file that says where its deployment's state is.

use serde::Deserialize;

use super::{Booleans, MAX_FILE_BYTES, Name, Problems, parse_yaml};
use crate::model::StoreLocation;

/// It is read apart from the rules, so that a file with a broken rule still leads to its pause.
#[derive(Deserialize)]
pub struct Heading {
    pub id: Name,
    pub state: Option<StoreLocation>,
}

impl Heading {
    pub fn parse(name: &str, text: &str) -> Result<Self, Problems> {
        parse_yaml(name, text, MAX_FILE_BYTES, Booleans::AlsoYesAndNo)
    }
}

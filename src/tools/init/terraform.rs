//! What somebody says of the Terraform in their organization.

use std::{fmt, str::FromStr};

use crate::model::is_number;

/// No provider version is safe for every configuration, and an old VM keeps the marks of the one that made it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Terraform {
    NotUsed,
    MayBeUsed,
}

impl FromStr for Terraform {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_version = |text: &str| text.trim_start_matches(['v', '~', '>', '=', ' ']).split('.').all(is_number);
        match text.to_lowercase().as_str() {
            "none" | "no" => Ok(Self::NotUsed),
            text if matches!(text, "unknown" | "yes") || is_version(text) => Ok(Self::MayBeUsed),
            _ => Err("write `none`, `unknown`, or the google provider's version, such as 6.12".into()),
        }
    }
}

impl fmt::Display for Terraform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::NotUsed { "none" } else { "unknown" })
    }
}

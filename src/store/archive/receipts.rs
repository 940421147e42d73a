//! What came of each part of a command that somebody is waiting for.

use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::{
    model::{StoreLocation, Tracking},
    store::backend::{
        Found, OpenError, Unreachable,
        documents::{Documents, ENDING},
    },
};

/// Beside the deployments' folders, because whoever sends a command need not know the policy file's `id`.
const FOLDER: &str = "_commands";
const RECEIPTS: &str = "receipts";
const KEPT_DAYS: i64 = 8;

/// Written once a part has been acknowledged.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Receipt {
    /// The parts that it handed its remaining work to.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub parts: Vec<Tracking>,
    pub has_failed: bool,
    pub applied: usize,
    pub planned: usize,
    pub held: usize,
    pub failed: usize,
    pub findings: usize,
    /// The first few failures and refusals.
    pub problems: Vec<String>,
    /// How many writes an `undo` left as they are, and the first few with their reasons.
    #[serde(default)]
    pub not_undone: usize,
    #[serde(default)]
    pub first_not_undone: Vec<String>,
}

#[derive(Clone)]
pub struct Receipts(Documents);

impl Receipts {
    pub fn open(location: &StoreLocation, endpoint: Option<&Url>) -> Result<Self, OpenError> {
        Documents::open(location, FOLDER, endpoint).map(Self)
    }

    /// Of a part that is delivered twice, the first receipt stands.
    pub async fn store(&self, part: &Tracking, receipt: &Receipt) -> Result<(), Unreachable> {
        self.0.create(&name(part), receipt).await
    }

    /// Those of `parts`, which belong to one command, that have a receipt.
    pub async fn finished(&self, parts: &[Tracking]) -> Result<Vec<Tracking>, Unreachable> {
        let Some(first) = parts.first() else { return Ok(Vec::new()) };
        let stored = self.0.list(&folder(first)).await?;
        Ok(parts.iter().filter(|part| stored.binary_search(&name(part)).is_ok()).cloned().collect())
    }

    pub async fn read(&self, part: &Tracking) -> Result<Found<Receipt>, Unreachable> {
        self.0.read(&name(part)).await
    }

    pub(super) async fn expire(&self) -> Result<(), Unreachable> {
        self.0.expire(RECEIPTS, KEPT_DAYS).await
    }
}

fn folder(Tracking { day, command, .. }: &Tracking) -> String {
    format!("{RECEIPTS}/{day}/{command}")
}

fn name(tracking: &Tracking) -> String {
    format!("{}/{}{ENDING}", folder(tracking), tracking.part)
}

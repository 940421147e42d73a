//! History in the state store: sweeps' results, what each notify rule has been told or is still to be, and receipts for commands.
//!
//! `src/store/README.md` describes the objects.

mod notified;
mod numbered;
mod outbox;
mod receipts;
mod results;

pub use notified::{FindingKey, Notified, NotifiedRule};
pub use receipts::{Receipts, StoredReceipt};
use reqwest::Url;
pub use results::{RESULTS_KEPT_DAYS, StoredResult};

use super::backend::{OpenError, Unreachable, documents::Documents};
use crate::model::StoreLocation;

#[derive(Clone)]
pub struct Archive {
    documents: Documents,
    /// Absent if only this process could see them.
    pub receipts: Option<Receipts>,
}

impl Archive {
    pub fn in_memory() -> Self {
        Self { documents: Documents::in_memory(), receipts: None }
    }

    /// The archive of the deployment `id`.
    pub fn open(location: &StoreLocation, id: &str, endpoint: Option<&Url>) -> Result<Self, OpenError> {
        Ok(Self {
            documents: Documents::open(location, id, endpoint)?,
            receipts: Some(Receipts::open(location, endpoint)?),
        })
    }

    /// Whether other processes can see it.
    pub fn is_shared(&self) -> bool {
        self.receipts.is_some()
    }

    /// Deletes what is too old to keep.
    pub async fn expire(&self) -> Result<(), Unreachable> {
        let receipts = async { if let Some(receipts) = &self.receipts { receipts.expire().await } else { Ok(()) } };
        let (results, outbox, receipts) = tokio::join!(self.expire_results(), self.expire_outbox(), receipts);
        results.and(outbox).and(receipts)
    }
}

/// Stands in an object's name for the shared part of a sweep. No project's id has an underscore.
const SHARED: &str = "_shared";

//! The journal: every write is on record here before it is made. `undo` reads it, and so does the detection of fights.

mod before_journal;
mod object;
mod period;
mod repeats;
mod tally;
mod undo_parts;
mod writer;

use std::{ops::RangeInclusive, sync::Arc};

use jiff::Timestamp;
use object_store::ObjectStore;
use repeats::Repeats;
pub use undo_parts::StoredUndo;
use uuid::Uuid;
use writer::Writer;

use super::backend::{Found, Unreachable, clock, documents::Documents, objects::Objects, outage::OutageLog};
use crate::model::{Choice, History, Intent, UndoPartId};

pub struct Journal {
    documents: Documents,
    objects: Objects,
    writer: Arc<Writer>,
    repeats: Arc<Repeats>,
}

impl Journal {
    pub(super) fn new(store: Arc<dyn ObjectStore>, log: Arc<OutageLog>) -> Self {
        let (documents, objects, id) = (Documents::on(store.clone()), Objects::new(store), Uuid::new_v4());
        let writer = Arc::new(Writer::new(id, documents.clone(), log.clone()));
        let repeats = Arc::new(Repeats::new(id, documents.clone(), objects.clone(), log));
        Self { documents, objects, writer, repeats }
    }

    /// Stores the intents, and returns the number of the first. After an error, none of the writes may be made.
    pub async fn record(&self, policy_sha256: &str, intents: Vec<Intent>) -> Result<u64, Unreachable> {
        self.writer.record(policy_sha256, intents).await
    }

    /// Notes that the intent with this number was carried out. Nobody waits for that to be stored.
    ///
    /// `identity` is the same on every instance for the same write. Without it, the write does not count towards a fight.
    pub fn confirm(&self, number: u64, identity: Option<u64>) {
        let second = clock::now().as_second();
        let is_repeat = identity.is_some_and(|identity| self.repeats.add(identity, second) > 1);
        self.writer.confirm(object::Confirmation { number, identity, second }, is_repeat);
    }

    /// How often any instance made this write in the last hour, as far as is known here.
    pub fn times_made(&self, identity: u64) -> usize {
        self.repeats.times(identity)
    }

    /// Learns what other instances have written, if this process is new or has met one of these writes before.
    /// Waits two seconds at most.
    pub async fn learn_about(&self, identities: impl IntoIterator<Item = u64>) {
        self.repeats.learn_about(identities).await;
    }

    pub async fn history(&self, period: RangeInclusive<Timestamp>, choice: Choice) -> Result<History, Unreachable> {
        period::read(&self.documents, &self.objects, period, choice).await
    }

    pub async fn store_undo_part(&self, part: &StoredUndo) -> Result<UndoPartId, Unreachable> {
        undo_parts::store(&self.documents, part).await
    }

    pub async fn read_undo_part(&self, id: &UndoPartId) -> Result<Found<StoredUndo>, Unreachable> {
        undo_parts::read(&self.documents, id).await
    }

    /// Deletes what is too old to keep.
    pub async fn expire(&self) -> Result<(), Unreachable> {
        undo_parts::expire(&self.documents).await?;
        self.documents.expire(object::FOLDER, object::KEPT_DAYS).await
    }

    /// Stores the confirmations that are still only in memory.
    pub(super) async fn flush(&self) {
        self.writer.flush().await;
    }
}

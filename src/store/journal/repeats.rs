//! How often each write was made in the last hour by any instance, so that a fight is noticed whoever handles its events.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use super::{
    before_journal,
    object::{Confirmation, Name, names_in},
    tally::Tally,
};
use crate::store::backend::{
    Found, Unreachable,
    clock::{self, HOUR},
    documents::Documents,
    objects::{CALLS_AT_ONCE, Objects},
    outage::{Activity, OutageLog, within},
};

const MAX_WAIT: Duration = Duration::from_secs(2);
const READ_TIME: Duration = Duration::from_secs(8);
/// At one go, and the newest first.
const MAX_OBJECTS: usize = 500;
/// For slow uploads, and for clocks that differ.
const OVERLAP: SignedDuration = SignedDuration::from_mins(2);

/// The part of an object that is needed here.
#[derive(Deserialize)]
struct Confirmations {
    confirmed: Vec<Confirmation>,
}

pub struct Repeats {
    /// This process's own writes are counted as they are made.
    writer: Uuid,
    documents: Documents,
    objects: Objects,
    log: Arc<OutageLog>,
    tally: Mutex<Tally>,
    progress: tokio::sync::Mutex<Progress>,
    has_looked: tokio::sync::OnceCell<()>,
}

#[derive(Default)]
struct Progress {
    counted: HashSet<Name>,
    counted_before_journal: HashSet<Uuid>,
    /// Everything from before this has been counted.
    caught_up_at: Timestamp,
    last_began: Option<Instant>,
}

impl Repeats {
    pub fn new(writer: Uuid, documents: Documents, objects: Objects, log: Arc<OutageLog>) -> Self {
        let (tally, progress, has_looked) = Default::default();
        Self { writer, documents, objects, log, tally, progress, has_looked }
    }

    /// Returns how often the write has now been made.
    pub fn add(&self, identity: u64, second: i64) -> usize {
        self.tally.lock().add(identity, second, clock::now().as_second());
        self.times(identity)
    }

    pub fn times(&self, identity: u64) -> usize {
        self.tally.lock().times(identity, clock::now().as_second())
    }

    /// Nearly every write is made once, and needs no look at the store.
    pub async fn learn_about(self: &Arc<Self>, identities: impl IntoIterator<Item = u64>) {
        let catch_up = async || _ = timeout(MAX_WAIT, tokio::spawn(self.clone().catch_up(Instant::now()))).await;
        if !self.has_looked.initialized() {
            self.has_looked.get_or_init(catch_up).await;
        } else if identities.into_iter().any(|identity| self.times(identity) > 0) {
            catch_up().await;
        }
    }

    async fn catch_up(self: Arc<Self>, asked: Instant) {
        let mut progress = self.progress.lock().await;
        if progress.last_began > Some(asked) {
            return;
        }
        progress.last_began = Some(Instant::now());
        match within(READ_TIME, self.count_new_objects(&mut progress)).await {
            Ok(()) => self.log.worked(Activity::ReadingJournal),
            Err(error) => self.log.failed(Activity::ReadingJournal, &error),
        }
    }

    async fn count_new_objects(&self, progress: &mut Progress) -> Result<(), Unreachable> {
        let now = clock::now();
        let from = (progress.caught_up_at - OVERLAP).max(now - HOUR);
        progress.counted.retain(|name| name.time >= from - OVERLAP);
        let earlier = before_journal::new_writes(&self.objects, from, &mut progress.counted_before_journal);
        let (mut names, earlier) = tokio::try_join!(names_in(&self.documents, from..=now + OVERLAP), earlier)?;
        earlier.into_iter().for_each(|(identity, second)| _ = self.add(identity, second));

        names.retain(|name| name.writer != self.writer && !progress.counted.contains(name));
        let is_all = names.len() <= MAX_OBJECTS;
        let read = async |name: Name| (name, self.documents.read::<Confirmations>(&name.to_string()).await);
        let mut reads = stream::iter(names).take(MAX_OBJECTS).map(read).buffer_unordered(CALLS_AT_ONCE).boxed();
        while let Some((name, found)) = reads.next().await {
            if let Found::Sound(Confirmations { confirmed }) = found? {
                confirmed.into_iter().for_each(|it| _ = it.identity.map(|identity| self.add(identity, it.second)));
            }
            progress.counted.insert(name);
        }
        if is_all {
            progress.caught_up_at = now;
        }
        Ok(())
    }
}

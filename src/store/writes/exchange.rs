//! Shares the last hour's writes among instances, in batches, so that a fight is noticed whoever handles its events.

use parking_lot::Mutex;
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Mutex as AsyncMutex,
    time::{Instant, sleep_until, timeout, timeout_at},
};
use uuid::Uuid;

use super::tally::{HOUR_SECONDS, Tally};
use crate::store::backend::{
    Unreachable, clock,
    objects::{CALLS_AT_ONCE, FORMAT, Found, Objects, encode, warn_of},
    outage::{Activity, OutageLog, within},
};

const FOLDER: &str = "writes";
const INTERVAL: Duration = Duration::from_secs(10);
const MAX_WAIT: Duration = Duration::from_secs(2);
const SYNC_TIME: Duration = Duration::from_secs(8);
const FLUSH_TIME: Duration = Duration::from_secs(3);
/// This keeps a batch within the size of an object.
const MAX_BATCH: usize = 10_000;
/// In an outage, the oldest writes beyond this many are never shared.
const MAX_UNSHARED: usize = 100_000;
/// A new instance catches up over several syncs, newest first.
const MAX_READS: usize = 500;
/// Each listing goes back this far before the last, for slow uploads and for clocks that differ.
const OVERLAP_SECONDS: i64 = 120;
const LIFE_SECONDS: i64 = 2 * HOUR_SECONDS;
const PRUNE_EVERY_SECONDS: i64 = 600;

/// A write's hash, and the Unix second at which it was made.
type Noted = (u64, i64);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: u64,
    writes: Vec<Noted>,
}

/// A batch that is sent again has a new time, so that listings find it, and the same id, so that it counts once.
struct Name {
    second: i64,
    id: Uuid,
}

impl Name {
    fn path(&self) -> Path {
        format!("{FOLDER}/{:012}-{}.json", self.second, self.id.simple()).into()
    }

    fn parse(path: &Path) -> Option<Self> {
        let (second, id) = path.filename()?.strip_suffix(".json")?.split_once('-')?;
        Some(Self { second: second.parse().ok()?, id: id.parse().ok()? }).filter(|name| name.path() == *path)
    }
}

pub struct Writes {
    /// `None` if there is nobody to share with.
    objects: Option<Objects>,
    local: Mutex<Local>,
    exchange: AsyncMutex<Exchange>,
    log: Arc<OutageLog>,
}

#[derive(Default)]
struct Local {
    tally: Tally,
    unshared: VecDeque<Noted>,
    has_repeat: bool,
    synced_at: Option<Instant>,
    is_failing: bool,
    /// Whether a sync has been started that has not yet had its turn.
    is_queued: bool,
    has_timer: bool,
}

#[derive(Default)]
struct Exchange {
    /// A batch whose upload is not known to have succeeded.
    sending: Option<(Uuid, Document)>,
    /// The batches that are in the tally, each with the time in its name.
    counted: HashMap<Uuid, i64>,
    caught_up_at: i64,
    pruned_at: i64,
}

fn now() -> i64 {
    clock::now().as_second()
}

impl Writes {
    pub fn new(objects: Option<Objects>, log: Arc<OutageLog>) -> Arc<Self> {
        Arc::new(Self { objects, local: Mutex::default(), exchange: AsyncMutex::default(), log })
    }

    pub fn note(&self, write: u64) {
        let (mut local, now) = (self.local.lock(), now());
        local.has_repeat |= local.tally.times(write, now) > 0;
        local.tally.add(write, now, now);
        if self.objects.is_some() {
            if local.unshared.len() >= MAX_UNSHARED {
                local.unshared.pop_front();
            }
            local.unshared.push_back((write, now));
        }
    }

    pub fn times(&self, write: u64) -> usize {
        self.local.lock().tally.times(write, now())
    }

    pub async fn sync(self: &Arc<Self>) {
        let Some(objects) = self.objects.clone() else { return };
        let (task, is_failing) = {
            let mut local = self.local.lock();
            let is_urgent = local.has_repeat && !local.is_failing;
            let not_before = local.synced_at.map(|at| at + INTERVAL).filter(|due| *due > Instant::now() && !is_urgent);
            if local.is_queued {
                return;
            }
            if let Some(due) = not_before {
                // No further call may come, and the writes must still reach the others.
                if !local.unshared.is_empty() && !std::mem::replace(&mut local.has_timer, true) {
                    self.share_at(due, objects);
                }
                return;
            }
            (local.is_queued, local.has_repeat, local.synced_at) = (true, false, Some(Instant::now()));
            (tokio::spawn(self.clone().take_turn(objects)), local.is_failing)
        };
        if !is_failing && timeout(MAX_WAIT, task).await.is_err() {
            self.local.lock().is_failing = true;
        }
    }

    fn share_at(self: &Arc<Self>, due: Instant, objects: Objects) {
        let writes = Arc::downgrade(self);
        tokio::spawn(async move {
            sleep_until(due).await;
            if let Some(writes) = writes.upgrade() {
                writes.local.lock().has_timer = false;
                writes.share_within(SYNC_TIME, &objects).await;
            }
        });
    }

    pub async fn flush(&self) {
        if let Some(objects) = &self.objects {
            self.share_within(FLUSH_TIME, objects).await;
        }
    }

    async fn share_within(&self, limit: Duration, objects: &Objects) {
        let deadline = Instant::now() + limit;
        if let Ok(mut exchange) = timeout_at(deadline, self.exchange.lock()).await {
            let shared = timeout_at(deadline, self.share(objects, &mut exchange)).await;
            if let Err(error) = shared.unwrap_or_else(|_| Err(Unreachable::after(limit))) {
                self.log.failed(Activity::SharingWrites, &error);
            }
        }
    }

    async fn take_turn(self: Arc<Self>, objects: Objects) {
        let mut exchange = self.exchange.lock().await;
        self.local.lock().is_queued = false;
        let both = async {
            let shared = self.share(&objects, &mut exchange).await;
            self.learn(&objects, &mut exchange).await.and(shared)
        };
        let result = within(SYNC_TIME, both).await;
        self.local.lock().is_failing = result.is_err();
        match result {
            Ok(()) => self.log.worked(Activity::SharingWrites),
            Err(error) => self.log.failed(Activity::SharingWrites, &error),
        }
    }

    async fn share(&self, objects: &Objects, exchange: &mut Exchange) -> Result<(), Unreachable> {
        // Writes that are noted meanwhile wait for the next sync, or a busy instance would never finish.
        let batches = self.local.lock().unshared.len().div_ceil(MAX_BATCH) + usize::from(exchange.sending.is_some());
        for _ in 0..batches {
            let (id, document) = exchange.sending.get_or_insert_with(|| {
                let unshared = &mut self.local.lock().unshared;
                let writes = unshared.drain(..unshared.len().min(MAX_BATCH)).collect();
                (Uuid::new_v4(), Document { format: FORMAT, writes })
            });
            let name = Name { second: now(), id: *id };
            exchange.counted.insert(name.id, name.second);
            objects.create(&name.path(), encode(document)).await?;
            exchange.sending = None;
        }
        // Only an instance that writes prunes, so a command that only reads deletes nothing.
        if batches > 0 && now() - exchange.pruned_at >= PRUNE_EVERY_SECONDS {
            exchange.pruned_at = now();
            tokio::spawn(timeout(INTERVAL * 6, prune(objects.clone())));
        }
        Ok(())
    }

    async fn learn(&self, objects: &Objects, exchange: &mut Exchange) -> Result<(), Unreachable> {
        let began = now();
        exchange.counted.retain(|_, second| began - *second < LIFE_SECONDS);
        let from =
            Name { second: (exchange.caught_up_at - OVERLAP_SECONDS).max(began - HOUR_SECONDS), id: Uuid::nil() };
        let listed = objects.list_after(FOLDER, &from.path()).await?;
        let names = listed.iter().filter_map(|meta| Name::parse(&meta.location));
        let mut new: Vec<_> = names.filter(|name| !exchange.counted.contains_key(&name.id)).collect();
        new.sort_by_key(|name| std::cmp::Reverse(name.second));
        let is_all = new.len() <= MAX_READS;
        new.truncate(MAX_READS);
        let reads = stream::iter(new).map(|name| async move { (objects.read::<Document>(&name.path()).await, name) });
        let mut reads = reads.buffer_unordered(CALLS_AT_ONCE);
        while let Some((found, name)) = reads.next().await {
            let found = found?;
            if exchange.counted.insert(name.id, name.second).is_some() {
                continue;
            }
            match found {
                Found::Sound(document) => {
                    let (mut local, now) = (self.local.lock(), now());
                    document.writes.into_iter().for_each(|(write, at)| local.tally.add(write, at, now));
                }
                Found::Damaged(damage) => warn_of(&name.path(), &damage),
                Found::Missing => {}
            }
        }
        if is_all {
            exchange.caught_up_at = began;
        }
        Ok(())
    }
}

async fn prune(objects: Objects) {
    let (listed, now) = (objects.list(FOLDER).await.unwrap_or_default(), now());
    let is_old = |path: &Path| Name::parse(path).is_some_and(|name| now - name.second >= LIFE_SECONDS);
    objects.prune(listed.into_iter().map(|meta| meta.location).filter(is_old).collect()).await;
}

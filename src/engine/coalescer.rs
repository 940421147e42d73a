//! One pass per target at a time, with duplicates merged.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;

/// A caller is only ever answered by a pass that began after it arrived, so a change that lands in mid-pass is seen.
/// However many callers wait on one pass, the next one answers them all.
pub struct Coalescer<K, J, R> {
    slots: Mutex<HashMap<K, Arc<Slot<J, R>>>>,
}

struct Slot<J, R> {
    begun: AtomicU64,
    /// The last pass that finished with someone waiting: its ordinal, its job and its result.
    last: tokio::sync::Mutex<Option<(u64, J, R)>>,
}

impl<K, J, R> Default for Coalescer<K, J, R> {
    fn default() -> Self {
        Self { slots: Mutex::default() }
    }
}

impl<K: Hash + Eq + Clone, J: PartialEq + Clone, R: Clone> Coalescer<K, J, R> {
    /// Passes with one key exclude each other; those with equal jobs are also interchangeable.
    pub async fn run(&self, key: K, job: &J, pass: impl Future<Output = R>) -> R {
        let new = || Arc::new(Slot { begun: AtomicU64::new(0), last: tokio::sync::Mutex::new(None) });
        let slot = self.slots.lock().entry(key.clone()).or_insert_with(new).clone();
        let visit = Visit { coalescer: self, key, slot: Some(slot) };
        let slot = visit.slot.as_ref().expect("only dropping a visit empties it");
        let begun_before_arrival = slot.begun.load(Ordering::SeqCst);
        let mut last = slot.last.lock().await;
        if let Some((_, _, result)) =
            last.as_ref().filter(|(ordinal, done, _)| *ordinal > begun_before_arrival && done == job)
        {
            return result.clone();
        }
        let ordinal = slot.begun.fetch_add(1, Ordering::SeqCst) + 1;
        let result = pass.await;
        // The map and this visit hold the slot; anyone more is waiting.
        *last = (Arc::strong_count(slot) > 2).then(|| (ordinal, job.clone(), result.clone()));
        result
    }
}

/// Frees the slot when its last caller leaves, cancelled or not.
struct Visit<'a, K: Hash + Eq, J, R> {
    coalescer: &'a Coalescer<K, J, R>,
    key: K,
    slot: Option<Arc<Slot<J, R>>>,
}

impl<K: Hash + Eq, J, R> Drop for Visit<'_, K, J, R> {
    fn drop(&mut self) {
        let mut slots = self.coalescer.slots.lock();
        self.slot = None;
        if slots.get(&self.key).is_some_and(|slot| Arc::strong_count(slot) == 1) {
            slots.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::future::join_all;
    use tokio::time::{sleep, timeout};

    use super::*;

    async fn counting(passes: &AtomicU64) -> u64 {
        let ordinal = passes.fetch_add(1, Ordering::SeqCst) + 1;
        sleep(Duration::from_secs(1)).await;
        ordinal
    }

    #[tokio::test(start_paused = true)]
    async fn arrivals_in_mid_pass_share_the_next_pass() {
        let (coalescer, passes) = (Coalescer::default(), AtomicU64::new(0));
        let results = join_all((0..5).map(|_| coalescer.run("vm", &(), counting(&passes)))).await;
        assert_eq!(results, [1, 2, 2, 2, 2]);
        assert!(coalescer.slots.lock().is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_dry_run_never_answers_for_a_real_one() {
        let (coalescer, passes) = (Coalescer::default(), AtomicU64::new(0));
        let results =
            join_all(["real", "dry", "real"].iter().map(|job| coalescer.run("vm", job, counting(&passes)))).await;
        assert_eq!(results, [1, 2, 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_cancelled_pass_answers_nobody() {
        let (coalescer, passes) = (Coalescer::default(), AtomicU64::new(0));
        let cancelled = timeout(Duration::from_millis(1500), coalescer.run("vm", &(), counting(&passes)));
        let results = tokio::join!(
            coalescer.run("vm", &(), counting(&passes)),
            cancelled,
            coalescer.run("vm", &(), counting(&passes))
        );
        assert_eq!((results.0, results.1.ok(), results.2), (1, None, 3));
    }
}

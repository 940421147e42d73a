//! What is said when the store does not answer.

use parking_lot::Mutex;
use std::{collections::BTreeSet, time::Duration};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the state store is unreachable: {reason}")]
pub struct Unreachable {
    pub reason: String,
}

impl Unreachable {
    pub fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into() }
    }

    pub fn after(waited: Duration) -> Self {
        Self::because(format!("no answer in {} seconds", waited.as_secs()))
    }
}

impl From<object_store::Error> for Unreachable {
    fn from(error: object_store::Error) -> Self {
        Self::because(error.to_string())
    }
}

/// Gives up on `work` after `limit`.
pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Unreachable>>) -> Result<T, Unreachable> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(Unreachable::after(limit)))
}

/// These are told apart so that a store that can be read but not written is not reported as back after every read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    ReadingBrakes,
    WritingBrakes,
    ReadingJournal,
    WritingJournal,
}

/// Logs one line when an outage begins, and one when it ends.
#[derive(Default)]
pub struct OutageLog {
    failing: Mutex<BTreeSet<Activity>>,
}

impl OutageLog {
    pub fn failed(&self, activity: Activity, error: &Unreachable) {
        let mut failing = self.failing.lock();
        if failing.is_empty() {
            tracing::warn!(reason = error.reason, "the state store is unreachable");
        }
        failing.insert(activity);
    }

    pub fn worked(&self, activity: Activity) {
        let mut failing = self.failing.lock();
        if failing.remove(&activity) && failing.is_empty() {
            tracing::info!("the state store is reachable again");
        }
    }
}

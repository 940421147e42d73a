//! What is said when the store does not answer.

use std::{collections::BTreeSet, io, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;

use crate::cloud::connections::causes;

/// With these, a failure may last for about eight seconds.
const FIRST_WAIT: Duration = Duration::from_millis(250);
const RETRIES: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the state store is unreachable: {reason}")]
pub struct Unreachable {
    pub reason: String,
    pub kind: OutageKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutageKind {
    /// Another try may work.
    Passing,
    /// The caller lacks a permission.
    Denied,
    /// No grant would help: the bucket is missing, for example, or is behind a perimeter.
    Lasting,
}

/// A bucket's answer that no retry will change. `object_store` keeps the status of only some requests.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub(super) struct Refusal {
    pub reason: String,
    pub kind: OutageKind,
}

impl Unreachable {
    pub fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), kind: OutageKind::Passing }
    }

    pub fn after(waited: Duration) -> Self {
        Self::because(format!("no answer in {} seconds", waited.as_secs()))
    }

    pub fn is_passing(&self) -> bool {
        self.kind == OutageKind::Passing
    }
}

impl From<object_store::Error> for Unreachable {
    fn from(error: object_store::Error) -> Self {
        if let Some(Refusal { reason, kind }) = causes(&error).find_map(|cause| cause.downcast_ref()) {
            return Self { reason: reason.clone(), kind: *kind };
        }
        let kind = match causes(&error).find_map(|cause| cause.downcast_ref()).map(io::Error::kind) {
            Some(io::ErrorKind::PermissionDenied) => OutageKind::Denied,
            Some(io::ErrorKind::ReadOnlyFilesystem) => OutageKind::Lasting,
            _ => OutageKind::Passing,
        };
        Self { reason: error.to_string(), kind }
    }
}

/// For what nothing else would try again. The client's own retries end within a second, and skip a lost reply.
pub async fn with_retries<T, F: Future<Output = Result<T, Unreachable>>>(
    mut work: impl FnMut() -> F,
) -> Result<T, Unreachable> {
    for wait in ExponentialBuilder::new().with_min_delay(FIRST_WAIT).with_max_times(RETRIES).build() {
        match work().await {
            Err(error) if error.is_passing() => {}
            result => return result,
        }
        tokio::time::sleep(wait).await;
    }
    work().await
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

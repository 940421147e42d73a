//! How a delivery spends its time, so that it is answered before Pub/Sub gives up on it.

use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// What a delivery stops doing, in the order in which it does.
#[derive(Debug, Clone, Copy)]
pub enum Cutoff {
    /// It goes on to no further resource.
    NewWork,
    /// It tries no write again, and waits for none.
    Writes,
    /// It waits for no read.
    Everything,
}

pub struct Deadline {
    began: Instant,
    /// Absent where there is no topic to publish the rest to.
    limit: Option<Duration>,
    stopping: CancellationToken,
}

impl Deadline {
    pub fn new(limit: Option<Duration>, stopping: CancellationToken) -> Self {
        Self { began: Instant::now(), limit, stopping }
    }

    fn at(&self, cutoff: Cutoff) -> Option<Instant> {
        let limit = self.limit?;
        let after = match cutoff {
            Cutoff::NewWork => limit,
            Cutoff::Writes => limit + limit / 2,
            Cutoff::Everything => limit * 2,
        };
        Some(self.began + after)
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    pub async fn stopped(&self) {
        self.stopping.cancelled().await;
    }

    pub fn has_passed(&self, cutoff: Cutoff) -> bool {
        self.is_stopping() || self.at(cutoff).is_some_and(|at| Instant::now() >= at)
    }

    /// Gives up on `work` at the cutoff.
    pub fn until<T>(&self, cutoff: Cutoff, work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        // An `async fn` would have room for two copies of the work.
        match self.at(cutoff) {
            Some(at) => tokio::time::timeout_at(at, work).map(Result::ok).left_future(),
            None => work.map(Some).right_future(),
        }
    }
}

//! The last look at the pause, which the client takes before it sends each write.

use futures::future::BoxFuture;
use jiff::Timestamp;

use crate::{cloud::WriteGate, model::Hold, store::State};

tokio::task_local! {
    static DESPITE_PAUSE_UNTIL: Option<Timestamp>;
}

/// Runs a write that a pause stops only if it was set after `time`. Without a time, any pause does.
pub fn despite_pause_until<T>(time: Option<Timestamp>, write: impl Future<Output = T>) -> impl Future<Output = T> {
    DESPITE_PAUSE_UNTIL.scope(time, write)
}

impl WriteGate for State {
    fn hold(&self) -> BoxFuture<'_, Option<Hold>> {
        let time = DESPITE_PAUSE_UNTIL.try_get().ok().flatten();
        Box::pin(async move { self.controls().await.hold_despite_pause_until(time) })
    }
}

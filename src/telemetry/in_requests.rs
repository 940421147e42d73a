//! Exports traces and metrics just before a message is answered, while the instance still has its CPU.

use std::{sync::OnceLock, time::Duration};

use parking_lot::Mutex;
use tokio::{task::spawn_blocking, time::Instant};

use super::{EXPORT_TIMEOUT, exporters::Exporters};

/// Each export lengthens a request, which is billed.
const TRACES_EVERY: Duration = Duration::from_secs(5);
/// Each sample is billed, and Cloud Monitoring refuses two that are under five seconds apart.
const METRICS_EVERY: Duration = Duration::from_secs(60);

static EXPORTERS: OnceLock<Exporters> = OnceLock::new();
static TRACES: Pace = Pace::new(TRACES_EVERY);
static METRICS: Pace = Pace::new(METRICS_EVERY);

pub fn start(exporters: Exporters) {
    _ = EXPORTERS.set(exporters);
}

/// What is not due waits for a later message, or for the exit. The library logs an export that fails.
pub async fn export_what_is_due() {
    let Some(Exporters { traces, metrics }) = EXPORTERS.get() else { return };
    let traces = traces.as_ref().filter(|_| TRACES.take_turn()).map(|it| spawn_blocking(|| it.force_flush()));
    let metrics = metrics.as_ref().filter(|_| METRICS.take_turn()).map(|it| spawn_blocking(|| it.force_flush()));
    _ = tokio::time::timeout(EXPORT_TIMEOUT, futures::future::join_all(traces.into_iter().chain(metrics))).await;
}

/// Gives one caller a turn in each period.
struct Pace {
    period: Duration,
    last: Mutex<Option<Instant>>,
}

impl Pace {
    const fn new(period: Duration) -> Self {
        Self { period, last: Mutex::new(None) }
    }

    fn take_turn(&self) -> bool {
        let mut last = self.last.lock();
        let is_due = last.is_none_or(|last| last.elapsed() >= self.period);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_first_message_exports_and_then_one_in_each_period() {
        let pace = Pace::new(Duration::from_secs(5));
        let mut turns = Vec::new();
        for _ in 0..7 {
            turns.push(pace.take_turn());
            tokio::time::advance(Duration::from_secs(2)).await;
        }
        assert_eq!(turns, [true, false, false, true, false, false, true]);
    }
}

//! Where the process's log lines go: to standard error, directly or through a queue.

use std::{
    io::stderr,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::fmt::writer::BoxMakeWriter;

const QUEUE_LINES: usize = 16_384;

static DROPPED: OnceLock<ErrorCounter> = OnceLock::new();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Logging waits for the reader. Nothing is lost, and lines keep their order with other output.
    Direct,
    /// Logging never waits, so a reader that stops cannot stop a server. The journal, not the log, is the record.
    Queued,
}

/// Dropping the guard writes what is still queued, for a second at most.
pub(super) fn writer(delivery: Delivery) -> (BoxMakeWriter, Option<WorkerGuard>) {
    if delivery == Delivery::Direct {
        return (BoxMakeWriter::new(stderr), None);
    }
    let (queue, guard) = NonBlockingBuilder::default().buffered_lines_limit(QUEUE_LINES).finish(stderr());
    DROPPED.get_or_init(|| queue.error_counter());
    (BoxMakeWriter::new(queue), Some(guard))
}

/// If this line is dropped too, that counts as a new loss, so it comes again until there is room.
pub(super) fn report_dropped_lines() {
    static REPORTED: AtomicUsize = AtomicUsize::new(0);
    let lines = DROPPED.get().map_or(0, ErrorCounter::dropped_lines);
    if REPORTED.fetch_max(lines, Relaxed) < lines {
        tracing::error!(lines, "log lines dropped");
    }
}

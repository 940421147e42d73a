//! Where the process's log lines go: to standard error, directly or through the queue.

use std::{
    io::{self, Write},
    sync::OnceLock,
    time::Duration,
};

use super::queue::{Polling, Queue};

/// `change applied` lines are the record of what Steward did. This holds about 100,000 of them.
const QUEUE_BYTES: usize = 64 << 20;
/// Cloud Run kills ten seconds after SIGTERM, and unfinished work can take seven of them.
const TIMEOUT_AT_EXIT: Polling = Polling { without_progress: Duration::from_secs(2), in_all: Duration::from_secs(8) };

static QUEUE: OnceLock<Queue> = OnceLock::new();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Logging waits for the reader. Nothing is lost, and lines keep their order with other output.
    Direct,
    /// Logging never waits, so a reader that stops cannot stop a server.
    Queued,
}

/// The log's reader did not take the last lines in time.
#[derive(Debug)]
pub struct LogStuck;

pub(super) fn start(delivery: Delivery) {
    if delivery == Delivery::Queued {
        let queue = QUEUE.get_or_init(|| Queue::new(QUEUE_BYTES));
        std::thread::spawn(|| queue.drain_into(io::stderr(), |lines| tracing::error!(lines, "log lines dropped")));
    }
}

/// Whether the log's queue is more than half full, so that further work might go unrecorded.
pub fn log_is_backed_up() -> bool {
    QUEUE.get().is_some_and(Queue::is_backed_up)
}

pub(super) fn flush() -> Result<(), LogStuck> {
    if QUEUE.get().is_none_or(|queue| queue.wait_until_written(TIMEOUT_AT_EXIT)) { Ok(()) } else { Err(LogStuck) }
}

/// Takes one whole line with each write.
pub(super) struct StandardError;

impl Write for StandardError {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        match QUEUE.get() {
            Some(queue) => queue.push(line),
            None => io::stderr().write_all(line)?,
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

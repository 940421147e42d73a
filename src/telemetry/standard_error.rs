//! Where the process's log lines go: to standard error, directly or through a queue.

use std::{
    io::{self, Write, stderr},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use tracing_subscriber::fmt::writer::BoxMakeWriter;

const QUEUE_BYTES: usize = 8 << 20;
/// A line goes at once unless others went this recently. Waking the thread costs more than a line does.
const GATHER_TIME: Duration = Duration::from_millis(10);
const FLUSH_TIME: Duration = Duration::from_secs(1);

static QUEUE: Queue = Queue::new();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Logging waits for the reader. Nothing is lost, and lines keep their order with other output.
    Direct,
    /// Logging never waits, so a reader that stops cannot stop a server. The journal, not the log, is the record.
    Queued,
}

struct Queue {
    lines: Mutex<Vec<u8>>,
    has_lines: Condvar,
    /// Held from taking the lines until they are written.
    writing: Mutex<()>,
    dropped: AtomicUsize,
}

impl Queue {
    const fn new() -> Self {
        Self {
            lines: Mutex::new(Vec::new()),
            has_lines: Condvar::new(),
            writing: Mutex::new(()),
            dropped: AtomicUsize::new(0),
        }
    }

    fn write_out(&self, mut output: impl Write) {
        let _writing = self.writing.lock();
        let lines = std::mem::take(&mut *self.lines.lock());
        _ = output.write_all(&lines);
    }
}

/// Each write is one whole line.
impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut lines = self.lines.lock();
        if lines.len() < QUEUE_BYTES {
            lines.extend_from_slice(line);
            self.has_lines.notify_one();
        } else {
            self.dropped.fetch_add(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn writer(delivery: Delivery) -> BoxMakeWriter {
    if delivery == Delivery::Direct {
        return BoxMakeWriter::new(stderr);
    }
    std::thread::spawn(|| {
        loop {
            QUEUE.has_lines.wait_while(&mut QUEUE.lines.lock(), |lines| lines.is_empty());
            QUEUE.write_out(stderr());
            std::thread::sleep(GATHER_TIME);
        }
    });
    BoxMakeWriter::new(|| &QUEUE)
}

/// Writes what is still queued, and gives up on a reader that has stopped.
pub(super) fn flush() {
    let (done, finished) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || drop((QUEUE.write_out(stderr()), done)));
    _ = finished.recv_timeout(FLUSH_TIME);
}

/// If this line is dropped too, that counts as a new loss, so it comes again until there is room.
pub(super) fn report_dropped_lines() {
    static REPORTED: AtomicUsize = AtomicUsize::new(0);
    let lines = QUEUE.dropped.load(Relaxed);
    if REPORTED.fetch_max(lines, Relaxed) < lines {
        tracing::error!(lines, "log lines dropped");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_drops_and_counts_whole_lines_until_it_is_written_out() {
        let (queue, line, mut output) = (Queue::new(), "x".repeat(1023) + "\n", Vec::new());
        (0..QUEUE_BYTES / line.len() + 5).for_each(|_| (&queue).write_all(line.as_bytes()).unwrap());
        queue.write_out(&mut output);
        (&queue).write_all(b"last\n").unwrap();
        queue.write_out(&mut output);
        assert!(output == (line.repeat(QUEUE_BYTES / line.len()) + "last\n").as_bytes());
        assert_eq!(queue.dropped.into_inner(), 5);
    }
}

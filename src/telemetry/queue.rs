//! A queue of log lines between any thread and the one that writes them.
//!
//! tracing-appender bounds its queue in lines, not bytes, and does not tell how full it is.

use std::{
    collections::VecDeque,
    io::{ErrorKind, Write},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// Lines are joined into writes of up to this size.
const BATCH_BYTES: usize = 16 << 10;
/// The writer pauses this long before it sleeps, so that a busy server does not wake it for every line.
const PAUSE: Duration = Duration::from_millis(5);

pub struct Queue {
    capacity: usize,
    state: Mutex<State>,
    filled: Condvar,
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    batches: VecDeque<Vec<u8>>,
    /// With the batch that is being written.
    bytes: usize,
    dropped_lines: u64,
    is_writer_asleep: bool,
}

/// How long to wait for the reader.
#[derive(Clone, Copy)]
pub struct Polling {
    pub without_progress: Duration,
    pub in_all: Duration,
}

impl Queue {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default(), filled: Condvar::new(), progressed: Condvar::new() }
    }

    /// Never waits for the reader. A line that does not fit is dropped whole, and counted.
    pub fn push(&self, line: &[u8]) {
        let mut state = self.state();
        if state.bytes + line.len() > self.capacity {
            state.dropped_lines += 1;
            return;
        }
        state.bytes += line.len();
        match state.batches.back_mut() {
            Some(batch) if batch.len() + line.len() <= BATCH_BYTES => batch.extend_from_slice(line),
            full => {
                full.into_iter().for_each(Vec::shrink_to_fit);
                state.batches.push_back(line.to_vec());
            }
        }
        if std::mem::take(&mut state.is_writer_asleep) {
            self.filled.notify_one();
        }
    }

    pub fn is_backed_up(&self) -> bool {
        self.state().bytes > self.capacity / 2
    }

    /// Writes lines for ever. Once there is room again after a loss, `report_dropped` gets the number of lines lost.
    pub fn drain_into(&self, mut output: impl Write, report_dropped: impl Fn(u64)) -> ! {
        loop {
            let batch = self.next_batch();
            write_patiently(&mut output, &batch);
            let mut state = self.state();
            state.bytes -= batch.len();
            let dropped = if state.bytes <= self.capacity / 2 { std::mem::take(&mut state.dropped_lines) } else { 0 };
            let has_caught_up = state.batches.is_empty();
            drop(state);
            self.progressed.notify_all();
            if dropped > 0 {
                report_dropped(dropped);
            }
            if has_caught_up {
                std::thread::sleep(PAUSE);
            }
        }
    }

    /// Returns whether everything was written.
    pub fn wait_until_written(&self, polling: Polling) -> bool {
        let deadline = Instant::now() + polling.in_all;
        let mut state = self.state();
        while !state.is_writer_asleep {
            let limit = deadline.saturating_duration_since(Instant::now()).min(polling.without_progress);
            let (woken, wait) = self.progressed.wait_timeout(state, limit).unwrap_or_else(PoisonError::into_inner);
            state = woken;
            if wait.timed_out() || limit.is_zero() {
                break;
            }
        }
        state.bytes == 0
    }

    fn next_batch(&self) -> Vec<u8> {
        let mut state = self.state();
        loop {
            if let Some(batch) = state.batches.pop_front() {
                return batch;
            }
            state.is_writer_asleep = true;
            self.progressed.notify_all();
            state = self.filled.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Waits out a full pipe even if it is non-blocking. Any other error means that nobody is left to tell.
fn write_patiently(output: &mut impl Write, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match output.write(bytes) {
            Ok(written @ 1..) => bytes = &bytes[written..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                std::thread::sleep(PAUSE);
            }
            Ok(0) | Err(_) => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, PipeReader},
        time::Duration,
    };

    use super::{Polling, Queue};

    const LINE_BYTES: usize = 100;

    fn line(number: usize) -> String {
        format!("{number:099}\n")
    }

    /// A queue with room for `room` lines that was given `count` before its writer started, and the pipe's far end.
    fn filled(room: usize, count: usize) -> (&'static Queue, BufReader<PipeReader>) {
        let queue: &Queue = Box::leak(Box::new(Queue::new(room * LINE_BYTES)));
        (0..count).for_each(|number| queue.push(line(number).as_bytes()));
        let (reader, writer) = std::io::pipe().unwrap();
        std::thread::spawn(|| queue.drain_into(writer, |lost| queue.push(format!("lost {lost}\n").as_bytes())));
        (queue, BufReader::new(reader))
    }

    fn polling(limit: Duration) -> Polling {
        Polling { without_progress: limit, in_all: limit }
    }

    #[test]
    fn a_reader_that_lags_gets_every_line_in_order() {
        let (queue, reader) = filled(50_000, 40_000);
        assert!(queue.is_backed_up() && !queue.wait_until_written(polling(Duration::from_millis(10))));
        let read = std::thread::spawn(|| reader.lines().take(40_000).map(|it| it.unwrap() + "\n").collect::<String>());
        assert!(queue.wait_until_written(polling(Duration::from_secs(120))) && !queue.is_backed_up());
        assert!(read.join().unwrap() == (0..40_000).map(line).collect::<String>());
    }

    #[test]
    fn lines_past_the_bound_are_dropped_whole_and_reported_once_the_pipe_drains() {
        let (_, reader) = filled(50_000, 50_123);
        let lines: Vec<_> = reader.lines().take(50_001).map(|it| it.unwrap() + "\n").collect();
        assert_eq!(lines[49_999..], [line(49_999), "lost 123\n".into()]);
    }

    #[test]
    fn a_closed_pipe_holds_nothing_up() {
        let (queue, reader) = filled(50_000, 40_000);
        drop(reader);
        assert!(queue.wait_until_written(polling(Duration::from_secs(120))));
    }
}

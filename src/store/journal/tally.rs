//! How often each write was made in the last hour, in bounded memory. No I/O.

use std::collections::HashMap;

/// Further writes are not counted until old ones expire.
const MAX_WRITES: usize = 400_000;
/// Far more than it takes to recognise a fight.
const MAX_TIMES: usize = 64;
const HOUR_SECONDS: i64 = 3600;
const EXPIRE_EVERY_SECONDS: i64 = 60;

/// Times are Unix seconds.
#[derive(Default)]
pub struct Tally {
    times: HashMap<u64, Vec<i64>>,
    expired_at: i64,
}

fn counts(at: i64, now: i64) -> bool {
    now.saturating_sub(at) < HOUR_SECONDS
}

impl Tally {
    pub fn add(&mut self, write: u64, at: i64, now: i64) {
        self.expire(now);
        if !counts(at, now) || (self.times.len() >= MAX_WRITES && !self.times.contains_key(&write)) {
            return;
        }
        let times = self.times.entry(write).or_default();
        // A time in the future would count for longer than an hour.
        times.push(at.min(now));
        if times.len() > MAX_TIMES {
            times.sort_unstable();
            times.remove(0);
        }
    }

    pub fn times(&self, write: u64, now: i64) -> usize {
        self.times.get(&write).map_or(0, |times| times.iter().filter(|at| counts(**at, now)).count())
    }

    fn expire(&mut self, now: i64) {
        if now - self.expired_at >= EXPIRE_EVERY_SECONDS {
            self.expired_at = now;
            self.times.retain(|_, times| {
                times.retain(|at| counts(*at, now));
                !times.is_empty()
            });
        }
    }
}

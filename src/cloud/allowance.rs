//! How many calls may be made now, and when the next may.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

pub enum Allowance {
    /// Refills steadily, up to `size`.
    Bucket { size: f64, per_second: f64, tokens: f64, counted: Instant },
    /// At most `calls` in any one second.
    EachSecond { calls: usize, recent: VecDeque<Instant> },
}

/// A second, and a little for calls that overtake each other on the way.
const SECOND: Duration = Duration::from_millis(1050);

impl Allowance {
    pub fn bucket(size: u32, per_minute: u32) -> Self {
        let size = f64::from(size);
        Self::Bucket { size, per_second: f64::from(per_minute) / 60.0, tokens: size, counted: Instant::now() }
    }

    pub fn each_second(calls: usize) -> Self {
        Self::EachSecond { calls, recent: VecDeque::new() }
    }

    /// Takes one call, or says how long to wait. A bucket is not spent below the share `reserve` of its size.
    pub fn take(&mut self, reserve: f64) -> Result<(), Duration> {
        let now = Instant::now();
        match self {
            Self::Bucket { size, per_second, tokens, counted } => {
                *tokens = size.min(*tokens + (now - *counted).as_secs_f64() * *per_second);
                *counted = now;
                let lacking = (*size * reserve).floor() + 1.0 - *tokens;
                if lacking > 0.0 {
                    return Err(Duration::from_secs_f64(lacking / *per_second).max(Duration::from_millis(1)));
                }
                *tokens -= 1.0;
            }
            Self::EachSecond { calls, recent } => {
                recent.retain(|&made| now - made < SECOND);
                if recent.len() == *calls {
                    return Err(SECOND - (now - recent[0]));
                }
                recent.push_back(now);
            }
        }
        Ok(())
    }
}

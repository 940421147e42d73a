//! The time of day, which instances compare with each other's.

use jiff::{SignedDuration, Timestamp};

pub const HOUR: SignedDuration = SignedDuration::from_hours(1);

#[cfg(not(test))]
pub fn now() -> Timestamp {
    Timestamp::now()
}

/// In tests it follows tokio's clock, which they can stop and move.
#[cfg(test)]
pub fn now() -> Timestamp {
    use std::{sync::LazyLock, time::Instant};
    static START: LazyLock<(Timestamp, Instant)> = LazyLock::new(|| (Timestamp::now(), Instant::now()));
    let (time, instant) = *START;
    time + tokio::time::Instant::now().into_std().saturating_duration_since(instant)
}

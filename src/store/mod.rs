//! The state store, and all that is kept in it.

pub mod archive;
mod backend;
mod brakes;
mod journal;
mod makers;
mod memory;
pub mod results;
mod state;
#[cfg(test)]
mod tests;
mod waiting;
mod zones;

#[cfg(all(test, feature = "sim"))]
pub use backend::bucket::connect as connect_to_bucket;
pub use backend::{Found, OutageKind, ProbeError, Unreachable, clock, probe::probe, with_retries, within};
pub use brakes::Spent;
pub use journal::{Journal, StoredUndo};
pub use memory::Memory;
pub use state::State;

//! The state store, and all that is kept in it.

pub mod archive;
mod backend;
mod brakes;
mod journal;
mod makers;
pub mod results;
mod state;
#[cfg(test)]
mod tests;

#[cfg(all(test, feature = "sim"))]
pub use backend::clock;
pub use backend::{Found, ProbeError, Unreachable, probe::probe, within};
pub use brakes::Spent;
pub use journal::{Journal, StoredUndo};
pub use makers::Makers;
pub use state::State;

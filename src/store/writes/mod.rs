//! The last hour's writes, by which a fight is noticed.

mod exchange;
mod tally;

pub use exchange::Writes;

//! The pause, the brakes and their budgets.

pub mod ledger;
mod pause_requests;
mod resumes;
pub mod sequence;
mod session;

pub use ledger::Spent;
pub use session::Brakes;

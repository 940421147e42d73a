//! What came of some work, and who hears of it.

mod gathered;
mod log;
mod record;
mod remainder;
mod reporter;
mod summary;
mod totals;

pub use gathered::{Gathered, Results};
pub use log::Log;
pub use record::{Record, Status};
pub use remainder::Remainder;
pub use reporter::{Entry, Reporter, Reporting};
pub use summary::{Outcome, word};
pub use totals::{Projects, ToApprove, Totals};

//! Objects in a folder or a bucket, whatever they hold.

pub mod bucket;
pub mod clock;
pub mod documents;
pub mod objects;
pub mod open;
pub mod outage;
pub mod probe;

pub use objects::Found;
pub use open::OpenError;
pub use outage::{Unreachable, within};
pub use probe::ProbeError;

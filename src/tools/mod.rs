//! What the command line offers beside the agent. Each tool stands alone.

pub mod doctor;
pub mod explain;
#[deny(clippy::wildcard_enum_match_arm)]
pub mod init;
pub mod key_status;
pub mod report;
pub mod review;
pub mod terraform_check;

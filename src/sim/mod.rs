//! The simulated cloud, and all that runs on it. The container image leaves this out.

pub mod demo;
pub mod google;
pub mod loopback;
pub mod offline;
pub mod scenario;

//! Steward keeps labels, snapshot schedules, DNS records and CMEK in policy across a Google Cloud organization.
//! `ARCHITECTURE.md` is the map.
//!
//! The modules of the loop allow no wildcard arm over an enum, so that a new action, read or kind of resource fails to
//! compile until every place has decided what to do with it.

mod cli;
#[deny(clippy::wildcard_enum_match_arm)]
mod cloud;
mod config;
#[deny(clippy::wildcard_enum_match_arm)]
mod engine;
mod intake;
#[deny(clippy::wildcard_enum_match_arm)]
mod model;
#[deny(clippy::wildcard_enum_match_arm)]
mod policy;
mod server;
#[cfg(feature = "sim")]
mod sim;
mod store;
mod telemetry;
#[cfg(all(test, feature = "sim"))]
mod tests;
mod tools;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}

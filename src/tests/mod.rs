//! Tests of the whole loop: the real server and the simulator, over loopback HTTP.
//!
//! They live inside the crate because it has no public Rust surface. `tests/` drives the binary from outside.

mod archive;
mod brakes;
mod conformance;
mod connections;
mod convergence;
mod deployment;
mod events;
mod format_1;
mod golden;
mod key_status;
mod kinds;
mod known_faults;
mod layers;
mod pause;
mod policy;
mod queued;
mod real_events;
mod recorded;
mod reference;
mod refusals;
mod released;
mod reporting;
mod retire;
mod rig;
mod scale;
mod serving;
mod shared_state;
mod slow_agent;
mod sweeps;
mod undo;

/// The folder of outside data (discovery documents, recorded events) that is not part of the project.
fn shared() -> Option<std::path::PathBuf> {
    std::env::var_os("STEWARD_SHARED").map(Into::into)
}

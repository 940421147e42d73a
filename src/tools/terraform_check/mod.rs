//! Asks Terraform what its next plan would do after Steward has written to its disks.
//!
//! Google's API looks the same for a configuration that tolerates an outside write and for one that replaces the VM over
//! it. So the user's own plan is run as it is, and again through a view of Compute in which the write has been made.

mod arguments;
mod clearance;
mod compute_view;
mod diagnosis;
mod plan;
mod probe;
mod reads;
mod remedy;
mod report;
mod selector;
#[cfg(test)]
mod tests;
mod trials;
mod verdict;

pub use arguments::{environment, plan_arguments, user_argument};
pub use compute_view::{ComputeView, ENDPOINT_VARIABLE, Upstream};
pub use diagnosis::explain_failure;
pub use plan::Plan;
pub use probe::Write;
pub use remedy::Remedy;
pub use report::{Report, Row};
pub use trials::{Planner, check};
pub use verdict::Verdict;

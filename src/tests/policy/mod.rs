//! Each policy at depth, and what they share. The files are named after those in `src/policy`.
//!
//! A case that is only a world, steps and expectations is in `tests/scenarios`.

mod checks;
mod cmek;
mod dns;
mod exemptions;
mod ignore_label;
mod labels;
mod makers;
mod owners;
mod remedies;
mod rollout;
mod select;
mod snapshots;

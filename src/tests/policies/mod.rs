//! Each policy at depth, and what they share.

mod backups;
mod chargeback;
mod checks;
mod cmek;
mod dns;
mod exemptions;
mod key_incident;
mod labels;
mod owners;
mod projects;
mod remedies;
mod rollout;
mod snapshots;
mod takeover;
mod verdicts;
mod weakening;

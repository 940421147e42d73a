//! The report stage. Everything that a pass does or finds goes through here, at the moment that it is known.

use std::sync::Arc;

use super::Record;
use crate::model::{BrakeKind, Failure, Finding, Skip};

#[derive(Clone, Copy)]
pub enum Entry<'a> {
    /// An applied change is reported as its write finishes. The others are reported when their pass ends.
    Change(&'a Record),
    Finding(&'a Finding),
    Skip(&'a Skip),
    /// A write that `undo` leaves as it is.
    NotUndone(&'a Skip),
    Failure(&'a Failure),
    /// This instance has just turned a brake on.
    BrakeSet {
        kind: BrakeKind,
        limit: usize,
    },
}

/// Somewhere that entries go, such as the log. It is called between writes, so it must not block.
pub trait Reporter: Send + Sync {
    fn report(&self, entry: Entry<'_>, cause: &str);
}

/// The reporters, for the work of one message or command.
#[derive(Clone, Copy)]
pub struct Reporting<'a> {
    pub reporters: &'a [Arc<dyn Reporter>],
    pub cause: &'a str,
}

impl Reporting<'_> {
    pub fn report(self, entry: Entry<'_>) {
        self.reporters.iter().for_each(|reporter| reporter.report(entry, self.cause));
    }

    pub fn failures(self, failures: &[Failure]) {
        failures.iter().for_each(|failure| self.report(Entry::Failure(failure)));
    }
}

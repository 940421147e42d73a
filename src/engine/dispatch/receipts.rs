//! Stores a receipt for each part of a command that somebody is waiting for.

use crate::{
    engine::{
        delivery::Delivery,
        outcome::{Outcome, Totals},
    },
    store::{archive::Receipt, within},
};

const PROBLEMS_LISTED: usize = 5;

/// A delivery that is refused leaves none, since it comes again.
pub async fn store(delivery: &Delivery<'_>, outcome: &Outcome) {
    let Some(tracking) = delivery.tracking.as_ref().filter(|_| !outcome.wants_retry()) else { return };
    let Some(receipts) = &delivery.services.archive.receipts else { return };
    let cause = delivery.cause();
    // What failed for the moment has been published.
    let lasting =
        outcome.failures.iter().filter(|it| !it.is_ordinary() && (outcome.gave_up || !it.kind.is_transient()));
    let problems: Vec<_> = outcome.refusals.iter().cloned().chain(lasting.map(ToString::to_string)).collect();
    let Totals { applied, planned, held, failed, findings, .. } = outcome.totals;
    let receipt = Receipt {
        parts: delivery.published_parts.lock().clone(),
        has_failed: !problems.is_empty(),
        applied,
        planned,
        held,
        failed,
        findings,
        problems: problems.into_iter().take(PROBLEMS_LISTED).collect(),
    };
    if let Err(error) = within(delivery.services.timeout() / 2, receipts.store(tracking, &receipt)).await {
        tracing::warn!(reason = error.reason, cause, "a command's receipt was not stored");
    }
}

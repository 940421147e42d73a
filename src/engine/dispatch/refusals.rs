//! `rotate-key` and `migrate-key` ask for one definite thing, so leaving it undone must not pass for success.

use crate::{
    engine::outcome::{Outcome, Status},
    model::{Reason, Standing, Target},
};

/// Adds why the command did not do all that it was asked to do to `target`, if it did not.
pub fn note(outcome: &mut Outcome, target: &Target) {
    let refusal = why(outcome, target).map(|why| format!("{target}: {why}"));
    outcome.refusals.extend(refusal);
}

fn why(outcome: &Outcome, target: &Target) -> Option<String> {
    let totals = &outcome.totals;
    let left = totals.findings + totals.held;
    if left > 0 {
        let held = outcome.changes.iter().filter(|change| change.status == Status::Held);
        let held = held.filter_map(|change| change.why.as_ref());
        let first = outcome.findings.iter().map(|finding| &finding.message).chain(held).next();
        let first = first.map_or("changes were held", String::as_str);
        return Some(if left == 1 { first.into() } else { format!("{first} (and {} more)", left - 1) });
    }
    // A failure speaks for itself, and what is to be tried again has not been refused.
    let is_settled = outcome.failures.is_empty() && !outcome.wants_retry();
    let is_done = totals.applied + totals.planned > 0 || totals.skips.contains_key(&Reason::Compliant);
    // A project need not hold anything to move.
    let may_be_empty = matches!(target, Target::Project(_)) && matches!(outcome.standing, Standing::InScope(_));
    let skipped = || outcome.skips.first().map_or("no rule is about it", |skip| &skip.message).into();
    (is_settled && !is_done && !may_be_empty).then(skipped)
}

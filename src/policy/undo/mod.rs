//! Undoes what Steward wrote, where that still stands and the present file would not write the same again.
//!
//! The file's exemptions do not hold it back, since adding one is the usual way to correct a rule.

mod labels;
mod patches;
mod present;
mod reach;
mod records;
mod schedules;

use super::{Context, Discovered};
use crate::model::{Action, Plan, Reversals, Standing};

pub(super) fn plan(cx: &Context<'_>, reversals: &Reversals, discovered: &Discovered, plan: &mut Plan) {
    // Labels come first, because they decide which schedules the present file wants on a disk.
    labels::plan(cx, reversals, discovered, plan);
    let relabelled: Vec<Action> = plan.changes.iter().map(|change| change.action.clone()).collect();
    schedules::plan(cx, reversals, discovered, relabelled, plan);
    records::plan(cx, reversals, discovered, plan);
    if let Standing::InScope(_) = plan.standing {
        patches::plan(cx, reversals, plan);
    }
}

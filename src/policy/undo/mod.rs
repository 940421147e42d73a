//! Undoes what Steward wrote, where that still stands and the present file would not write it again.

mod labels;
mod present;
mod schedules;

use super::{Context, Discovered};
use crate::model::{Action, Plan, Reversals, Standing};

pub(super) fn plan(cx: &Context<'_>, reversals: &Reversals, discovered: &Discovered, plan: &mut Plan) {
    // Labels come first, because they decide which schedules the present file wants on a disk.
    labels::plan(cx, reversals, discovered, plan);
    let relabelled: Vec<Action> = plan.changes.iter().map(|change| change.action.clone()).collect();
    schedules::plan_attachments(cx, reversals, discovered, relabelled, plan);
    if let Standing::InScope(_) = plan.standing {
        schedules::plan_patches(cx, reversals, plan);
    }
}

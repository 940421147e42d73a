//! The holds that cost nothing to find out: a pause, a store that does not answer, and a fight.

use super::fights;
use crate::{
    engine::run::Run,
    model::{Hold, Plan, View},
};

pub async fn hold_what_may_not_go(run: &Run<'_>, view: &View, plan: &mut Plan) {
    if plan.changes.iter().all(|change| change.hold.is_some()) {
        return;
    }
    let state = &run.services.state;
    let controls = state.confirmed_controls().await;
    match &controls.outage {
        Some(reason) => run.results().outcome().store_outage = Some(reason.clone()),
        None => state.sync_writes().await,
    }
    for change in plan.changes.iter_mut().filter(|change| change.hold.is_none()) {
        change.hold = controls.hold();
        let may_be_a_fight = change.hold.is_none() && !run.job.approval.covers_everything;
        if may_be_a_fight && fights::is_fought_over(state, &change.action, view) {
            change.hold = Some(Hold::WriteFight);
            plan.findings.push(fights::finding(change));
        }
    }
}

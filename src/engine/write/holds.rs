//! The holds that cost nothing to find out: a pause, a store that does not answer, and a fight.

use super::fights;
use crate::{
    engine::run::Run,
    model::{Hold, Plan, View},
};

pub async fn hold_what_may_not_go(run: &Run<'_>, view: &View, plan: &mut Plan) {
    let mut changes: Vec<_> = plan.changes.iter_mut().filter(|change| change.hold.is_none()).collect();
    if changes.is_empty() {
        return;
    }
    let state = &run.services.state;
    let controls = state.confirmed_controls().await;
    if let Some(reason) = &controls.outage {
        run.results().outcome().store_outage = Some(reason.clone());
    }
    if let Some(hold) = controls.hold_despite_pause_until(run.job.despite_pause_until) {
        return changes.iter_mut().for_each(|change| change.hold = Some(hold));
    }
    if run.job.approval.covers_everything {
        return;
    }
    let identities: Vec<_> = changes.iter().map(|change| fights::identity(&change.action, view)).collect();
    state.journal.learn_about(identities.iter().copied()).await;
    for (change, identity) in changes.into_iter().zip(identities) {
        if fights::is_fought_over(&state.journal, identity) {
            change.hold = Some(Hold::WriteFight);
            plan.findings.push(fights::finding(change));
        }
    }
}

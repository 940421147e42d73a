//! Pays for removals and overwrites from the deployment's budgets before they are made.

use super::{batches::Attempt, tracker::WriteTracker};
use crate::{
    engine::{outcome::Entry, run::Run},
    model::{BrakeKind, Budget, ChangeId, Finding, FindingCode, Hold, Plan, PolicyName, Reason, ResourceName, Target},
    store::{Spent, State, Unreachable},
};

const KINDS: [BrakeKind; 2] = [BrakeKind::Removal, BrakeKind::Overwrite];

/// Pays for the changes that are ready, in order, and holds those that the budget does not cover. Returns whether
/// that turned a brake on.
pub async fn spend(run: &Run<'_>, tracker: &mut WriteTracker<'_>, plan: &mut Plan, ready: &[ChangeId]) -> bool {
    let mut has_set_a_brake = false;
    for kind in KINDS {
        let is_due = |&id: &ChangeId| {
            let change = &plan.changes[id];
            change.hold.is_none() && change.cost.is_some_and(|it| it.kind == kind) && !tracker.is_paid(change)
        };
        let due: Vec<_> = ready.iter().copied().filter(is_due).collect();
        let Some(budget) = budget(run, kind).filter(|_| !due.is_empty()) else { continue };
        let costs: Vec<_> = due.iter().filter_map(|&id| plan.changes[id].cost).map(|cost| cost.units).collect();
        let Spent { granted, set_brake } = match ask_for(run, kind, &costs, &budget).await {
            Ok(answer) => answer,
            Err(error) => {
                run.results().outcome().store_outage = Some(error.reason);
                due.into_iter().for_each(|id| plan.changes[id].hold = Some(Hold::StateUnreachable));
                continue;
            }
        };
        if let (true, Budget::Hourly { limit }) = (set_brake, &budget) {
            run.delivery.reporting().report(Entry::BrakeSet { kind, limit: *limit });
            has_set_a_brake = true;
        }
        due[..granted].iter().for_each(|&id| tracker.mark_paid(&plan.changes[id]));
        for &id in &due[granted..] {
            plan.changes[id].hold = Some(Hold::BrakeOn);
            plan.findings.push(brake_on(run, kind, &budget, plan.changes[id].policy));
        }
    }
    has_set_a_brake
}

/// Gives back what was paid for the changes that were certainly not made. One that got no answer stays paid for.
pub async fn refund_unmade(run: &Run<'_>, tracker: &mut WriteTracker<'_>, plan: &Plan, attempts: &[Attempt]) {
    let mut refunds = Vec::new();
    for (id, change) in plan.changes.iter().enumerate() {
        let Some(cost) = change.cost.filter(|_| tracker.is_paid(change)) else { continue };
        let result = attempts.iter().find(|attempt| attempt.id == id).map(|attempt| &attempt.result);
        match result {
            Some(Ok(())) => tracker.mark_unpaid(change),
            Some(Err(_)) | None if tracker.is_doubtful(change) => {}
            Some(Err(_)) | None => {
                tracker.mark_unpaid(change);
                refunds.push(cost);
            }
        }
    }
    for kind in KINDS {
        let units = refunds.iter().filter(|cost| cost.kind == kind).map(|cost| cost.units).sum();
        if let Some(budget) = budget(run, kind).filter(|_| units > 0 && !run.is_dry()) {
            run.services.state.refund(kind, units, &budget).await;
        }
    }
}

fn budget(run: &Run<'_>, kind: BrakeKind) -> Option<Budget> {
    run.job.approval.budget(kind, &run.services.config.limits)
}

/// A dry run spends a copy of what is left, to show what a real run would do.
async fn ask_for(run: &Run<'_>, kind: BrakeKind, costs: &[usize], budget: &Budget) -> Result<Spent, Unreachable> {
    let state = &run.services.state;
    if !run.is_dry() {
        return state.spend(kind, costs, budget).await;
    }
    let (controls, mut left) = (state.controls().await, budget.clone());
    if let Budget::Hourly { limit } = &mut left {
        let spent = controls.drawn.get(&kind).copied().unwrap_or(0);
        *limit = if controls.brakes.contains_key(&kind) { 0 } else { limit.saturating_sub(spent) };
    }
    let copy = run.delivery.dry_run_budgets.get_or_init(State::in_memory);
    Ok(Spent { set_brake: false, ..copy.spend(kind, costs, &left).await? })
}

fn brake_on(run: &Run<'_>, kind: BrakeKind, budget: &Budget, policy: PolicyName) -> Finding {
    let field = match kind {
        BrakeKind::Removal => "max_deletes",
        BrakeKind::Overwrite => "max_overwrites",
    };
    let message = match budget {
        Budget::Hourly { limit } => {
            format!("{kind}s are held: the deployment has asked for more than {field} ({limit}) in an hour")
        }
        Budget::Approved { total, .. } => {
            format!("{kind}s are held: this sweep would make more than the {total} that were approved")
        }
    };
    let project = run.job.request.work.project();
    Finding {
        resource: project.map_or(ResourceName::NONE, |project| Target::Project(project.clone()).into()),
        policy,
        rule: None,
        code: FindingCode::BrakeOn,
        reason: Reason::Manual,
        message,
        remedy: format!(
            "Read `steward plan --summary`. If the changes are wrong, correct the file and run `steward undo`. If they \
                 are right, sweep with the {field} that the plan gives. Then run `steward send resume`."
        ),
    }
}

//! Holds the changes that the deployment as a whole may not make now: during a pause, in a fight, or past a budget.

use futures::future::BoxFuture;

use super::{Entry, execute::Attempt, fights, pass::Pass};
use crate::{
    cloud::WriteGate,
    model::{BrakeKind, Budget, ChangeId, Finding, FindingCode, Hold, Plan, PolicyName, Reason},
    state::State,
};

impl WriteGate for State {
    fn hold(&self) -> BoxFuture<'_, Option<Hold>> {
        Box::pin(async { self.controls().await.hold() })
    }
}

impl Pass<'_> {
    /// The holds that cost nothing to find out.
    pub async fn obey_controls(&mut self, plan: &mut Plan) {
        if plan.changes.iter().all(|change| change.hold.is_some()) {
            return;
        }
        let (state, approval) = (&self.run.engine.state, &self.run.job.approval);
        let controls = state.confirmed_controls().await;
        if let Some(reason) = &controls.outage {
            self.report_outage(reason);
        } else {
            state.sync_writes().await;
        }
        for change in plan.changes.iter_mut().filter(|change| change.hold.is_none()) {
            change.hold = controls.hold();
            let may_be_a_fight = change.hold.is_none() && !approval.covers_everything;
            if may_be_a_fight && fights::is_fought_over(state, &change.action, &self.observer.view) {
                change.hold = Some(Hold::WriteFight);
                plan.findings.push(fights::finding(change));
            }
        }
    }

    fn report_outage(&self, reason: &str) {
        self.run.results().outcome().store_outage = Some(reason.into());
    }

    /// Draws the cost of the changes that are ready, in order, and holds those that the budget does not cover.
    pub async fn draw(&mut self, plan: &mut Plan, ready: &[ChangeId]) {
        for kind in [BrakeKind::Removal, BrakeKind::Overwrite] {
            let is_due = |&id: &ChangeId| {
                let change = &plan.changes[id];
                change.hold.is_none() && change.cost.is_some_and(|it| it.kind == kind) && !self.tracker.is_paid(change)
            };
            let due: Vec<_> = ready.iter().copied().filter(is_due).collect();
            let Some(budget) = self.budget(kind).filter(|_| !due.is_empty()) else { continue };
            let costs: Vec<_> = due.iter().filter_map(|&id| plan.changes[id].cost).map(|cost| cost.units).collect();
            let Some(granted) = self.ask_for(kind, &costs, &budget).await else {
                due.into_iter().for_each(|id| plan.changes[id].hold = Some(Hold::StateUnreachable));
                continue;
            };
            due[..granted].iter().for_each(|&id| self.tracker.mark_paid(&plan.changes[id]));
            for &id in &due[granted..] {
                plan.changes[id].hold = Some(Hold::BrakeOn);
                plan.findings.push(self.brake_on(kind, &budget, plan.changes[id].policy));
            }
        }
    }

    fn budget(&self, kind: BrakeKind) -> Option<Budget> {
        self.run.job.approval.budget(kind, &self.run.engine.config.limits)
    }

    /// How many of the costs are granted. A dry run draws on a copy of what is left, to show what a real run would do.
    async fn ask_for(&self, kind: BrakeKind, costs: &[usize], budget: &Budget) -> Option<usize> {
        let state = &self.run.engine.state;
        if self.run.is_rehearsal() {
            let (controls, mut left) = (state.controls().await, budget.clone());
            if let Budget::Hourly { limit } = &mut left {
                let drawn = controls.drawn.get(&kind).copied().unwrap_or(0);
                *limit = if controls.brakes.contains_key(&kind) { 0 } else { limit.saturating_sub(drawn) };
            }
            let copy = self.run.delivery.rehearsal.get_or_init(State::in_memory);
            return Some(copy.draw(kind, costs, &left).await.ok()?.granted);
        }
        let drawn =
            state.draw(kind, costs, budget).await.inspect_err(|error| self.report_outage(&error.reason)).ok()?;
        if let (true, Budget::Hourly { limit }) = (drawn.set_brake, budget) {
            self.run.reporting.report(Entry::BrakeSet { kind, limit: *limit });
            let sent =
                Box::pin(self.run.engine.tell_of_brakes(self.run.job.request.work.project(), self.run.delivery)).await;
            self.run.results().outcome().notifications.extend(sent);
        }
        Some(drawn.granted)
    }

    /// Gives back what was drawn for the changes that were certainly not made. One that got no answer stays paid for.
    pub async fn settle_draws(&mut self, plan: &Plan, attempts: &[Attempt]) {
        let mut refunds = Vec::new();
        for (id, change) in plan.changes.iter().enumerate() {
            let Some(cost) = change.cost.filter(|_| self.tracker.is_paid(change)) else { continue };
            let result = attempts.iter().find(|attempt| attempt.id == id).map(|attempt| &attempt.result);
            match result {
                Some(Ok(())) => self.tracker.mark_unpaid(change),
                Some(Err(_)) | None if self.tracker.is_doubtful(change) => {}
                Some(Err(_)) | None => {
                    self.tracker.mark_unpaid(change);
                    refunds.push(cost);
                }
            }
        }
        for kind in [BrakeKind::Removal, BrakeKind::Overwrite] {
            let units = refunds.iter().filter(|cost| cost.kind == kind).map(|cost| cost.units).sum();
            if let Some(budget) = self.budget(kind).filter(|_| units > 0 && !self.run.is_rehearsal()) {
                self.run.engine.state.refund(kind, units, &budget).await;
            }
        }
    }

    fn brake_on(&self, kind: BrakeKind, budget: &Budget, policy: PolicyName) -> Finding {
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
        let project = self.run.job.request.work.project();
        Finding {
            resource: project.map(|project| format!("projects/{project}")).unwrap_or_default(),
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
}

//! Audit events: do what is quick, and hand the rest to the commands topic.

use jiff::Timestamp;

use super::{Delivery, Engine, Origin, Outcome, commands::Purpose, job::Since};
use crate::{
    intake::{Command, Signal, Sweep, Terms},
    model::{FailureKind, KeyName, PolicyName, Target},
    policy::{self, Work},
};

/// A group with more members than this would hold up other events.
const LARGE_GROUP: usize = 50;

/// The event's project has too much work under way, and there is no topic to hand the event to.
#[derive(Debug)]
pub struct Throttled;

impl Engine {
    /// Images and addresses matter only to a rule that asks for them, and without one Steward may not read them.
    pub fn is_concerned_with(&self, signal: &Signal) -> bool {
        signal.targets.iter().any(|target| policy::is_followed(&self.config, target))
    }

    pub async fn on_event(&self, signal: &Signal) -> Result<Outcome, Throttled> {
        if signal.targets.iter().filter_map(Target::project).any(|project| self.cloud.is_throttled(project)) {
            return self.defer_event(signal).await;
        }
        let origin = Origin::message(signal.cause.clone());
        let delivery = self.delivery(&origin);
        let mut outcome = Outcome::default();
        for target in &signal.targets {
            outcome.merge(self.look_at(target, &delivery).await, origin.detail);
        }
        self.end_event(signal, &mut outcome, &delivery).await;
        let is_done = outcome.failures.is_empty() && !outcome.wants_retry() && outcome.handed_on == 0;
        if let Some(time) = signal.time.filter(|_| is_done) {
            self.time_to_compliance.record(Timestamp::now().duration_since(time).as_secs_f64().max(0.0), &[]);
        }
        Ok(outcome)
    }

    /// Hands the whole event to the commands topic, where it delays no other project's events.
    pub async fn defer_event(&self, signal: &Signal) -> Result<Outcome, Throttled> {
        self.queue.as_ref().ok_or(Throttled)?;
        let origin = Origin::message(signal.cause.clone());
        let mut outcome = Outcome { later: signal.targets.iter().cloned().collect(), ..Outcome::default() };
        self.end_event(signal, &mut outcome, &self.delivery(&origin)).await;
        Ok(outcome)
    }

    async fn end_event(&self, signal: &Signal, outcome: &mut Outcome, delivery: &Delivery<'_>) {
        for target in signal.targets.iter().filter(|_| signal.primary_changed) {
            if let Target::Key(key) = target {
                outcome.merge(Box::pin(self.rewrap_everywhere(key, delivery)).await, delivery.origin.detail);
            }
        }
        for target in signal.targets.iter().filter(|_| signal.project_changed && self.config.reads_project()) {
            let sweep = Sweep { project: target.project().cloned(), ..Sweep::default() };
            outcome.merge(Box::pin(self.follow_with(sweep, delivery)).await, delivery.origin.detail);
        }
        self.defer_later(outcome, &Purpose::Reconcile(Terms::default()), false);
        self.hand_on(outcome, delivery).await;
    }

    async fn look_at(&self, target: &Target, delivery: &Delivery<'_>) -> Outcome {
        let mut job = self.job(Work::Target(target.clone()), delivery);
        (job.request.with_checks, job.since) = match target {
            Target::Manager(_) | Target::Group(_) | Target::Cluster(_) | Target::Pool(_) => (true, Since::AnyTime),
            Target::Instance(_) | Target::Disk(_) | Target::Snapshot(_) | Target::Image(_) | Target::Address(_) => {
                (false, Since::AnyTime)
            }
            // An event about something that is cached is news that the cache lacks.
            Target::Key(_) | Target::Project(_) | Target::Folder(_) => (false, Since::Start),
        };
        if self.queue.is_some() {
            job.request.max_members = LARGE_GROUP;
        }
        let mut outcome = self.run(job, delivery).await;
        self.defer_rest_of_group(&mut outcome, Sweep::default());
        // Refusing an event slows the whole subscription, so one that Google throttles waits on the other topic.
        let only_busy = outcome.failures.iter().all(|it| it.kind == FailureKind::Busy || !it.kind.is_transient());
        let is_incomplete = outcome.unfinished || outcome.needs_retry || !outcome.stragglers.is_empty();
        if self.queue.is_some() && only_busy && is_incomplete {
            outcome.leave_retries_to_follow_ups();
            outcome.failures.retain(|failure| !failure.kind.is_transient());
            outcome.later.insert(target.clone());
        }
        outcome
    }

    /// The CMEK-only sweep that follows a new primary version.
    pub(super) async fn rewrap_everywhere(&self, key: &KeyName, delivery: &Delivery<'_>) -> Outcome {
        let Some(rule) = self.config.cmek.iter().find(|rule| rule.rewrap && rule.key.matches(key)) else {
            return Outcome::default();
        };
        let project = rule.key.project_of(key).or(key.autokey_project().filter(|_| rule.key.is_wildcard()));
        let sweep = Sweep { project, policies: Some([PolicyName::Cmek].into()), ..Sweep::default() };
        self.follow_with(sweep, delivery).await
    }

    async fn follow_with(&self, sweep: Sweep, delivery: &Delivery<'_>) -> Outcome {
        if self.queue.is_none() {
            return self.sweep(&sweep, delivery).await;
        }
        Outcome { follow_ups: vec![Command::Sweep(sweep)], ..Outcome::default() }
    }
}

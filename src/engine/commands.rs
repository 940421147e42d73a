//! Commands, from the topic or from the command line.

use futures::{StreamExt, stream};

use super::{
    Approval, Delivery, Engine, Origin, Outcome, deadline::Cutoff, receipts::Followed, refusals, sweep::SweepKind,
};
use crate::{
    intake::{Command, MigrateKey, RotateKey, Sweep, SweepPart, Targets, Terms},
    model::{PolicyName, Reason, Sent, Target, Tracking},
    policy::Work,
};

const CONCURRENT_TARGETS: usize = 8;

/// What a command does to the targets that it names.
#[derive(Clone, PartialEq)]
pub enum Purpose {
    Reconcile(Terms),
    Migrate,
}

impl Purpose {
    pub fn command(&self, targets: Vec<Target>, dry_run: bool) -> Command {
        match self {
            Self::Reconcile(terms) => Command::Reconcile(Targets { targets, dry_run, terms: terms.clone() }),
            Self::Migrate => Command::MigrateKey(MigrateKey { targets, dry_run, part: None }),
        }
    }
}

/// What came with a command that arrived as a message.
#[derive(Debug, Default)]
pub struct Envelope {
    pub sent: Sent,
    pub tracking: Option<Tracking>,
}

impl Engine {
    pub async fn on_command(&self, command: &Command, origin: &Origin) -> Outcome {
        self.on_message(command, origin, &Envelope::default()).await
    }

    /// Equal commands that arrive together are run once, and publish one continuation between them.
    pub async fn on_message(&self, command: &Command, origin: &Origin, envelope: &Envelope) -> Outcome {
        let tracking = envelope.tracking.as_ref();
        let delivery = Delivery { followed: tracking.map(Followed::new), ..self.delivery(origin) };
        let run = async {
            let mut outcome = match command {
                Command::Sweep(sweep) => self.sweep(sweep, &delivery).await,
                Command::PruneDns(prune) => self.prune(prune, &delivery).await,
                Command::Reconcile(Targets { targets, dry_run, terms }) => {
                    self.run_each(targets, *dry_run, &Purpose::Reconcile(terms.clone()), &delivery).await
                }
                Command::MigrateKey(MigrateKey { targets, dry_run, part: Some(part) }) => {
                    self.run_one(targets[0].clone(), *dry_run, &Purpose::Migrate, Some(part), &delivery).await
                }
                Command::MigrateKey(MigrateKey { targets, dry_run, part: None }) => {
                    self.run_each(targets, *dry_run, &Purpose::Migrate, &delivery).await
                }
                Command::RotateKey(rotate) => self.rotate(rotate, &delivery).await,
                Command::Pause(pause) => self.pause(pause, &envelope.sent, &delivery).await,
                Command::Resume(resume) => self.resume(resume, &envelope.sent, &delivery).await,
                Command::TestNotify(test) => self.test_notify(test, &delivery).await,
            };
            self.hand_on(&mut outcome, &delivery).await;
            outcome.tidy();
            for why in &outcome.refusals {
                tracing::error!(command = command.name(), why, cause = origin.cause, "command refused");
            }
            self.leave_receipt(&outcome, &delivery).await;
            outcome
        };
        if matches!(command, Command::Pause(_) | Command::Resume(_)) {
            // What these do depends on when each was sent, so no two are equal.
            return Box::pin(run).await;
        }
        let key = command.message(tracking).to_string();
        self.commands.run(key, &origin.detail, Box::pin(run)).await
    }

    /// What is still in transit stays in `later`, so the command is refused and Pub/Sub's backoff is the timer.
    async fn run_each(&self, targets: &[Target], dry_run: bool, purpose: &Purpose, delivery: &Delivery<'_>) -> Outcome {
        let one = async |target: Target| {
            if delivery.deadline.has_passed(Cutoff::NewWork) {
                return (target, None);
            }
            let outcome = self.run_one(target.clone(), dry_run, purpose, None, delivery).await;
            (target, Some(outcome))
        };
        let mut outcomes = stream::iter(targets.to_vec()).map(one).buffer_unordered(CONCURRENT_TARGETS).boxed();
        let (mut merged, mut untried, mut failed) = (Outcome::default(), Vec::new(), Vec::new());
        while let Some((target, outcome)) = outcomes.next().await {
            let Some(mut outcome) = outcome else {
                untried.push(target);
                continue;
            };
            if outcome.wants_retry() {
                outcome.follow_ups.clear();
                failed.push(target);
            }
            merged.merge(outcome, delivery.origin.detail);
        }
        merged.unfinished |= !untried.is_empty();
        // A redelivery would publish again what other targets have handed on, and would never get to the untried ones.
        let has_handed_on = merged.handed_on > 0 || !merged.follow_ups.is_empty();
        let has_advanced = !untried.is_empty() && untried.len() < targets.len();
        if self.queue.is_some() && merged.wants_retry() && (has_handed_on || has_advanced) {
            merged.follow_ups.push(purpose.command([untried, failed].concat(), dry_run));
            merged.later.clear();
            merged.leave_retries_to_follow_ups();
        }
        merged
    }

    async fn run_one(
        &self,
        target: Target,
        dry_run: bool,
        purpose: &Purpose,
        part: Option<&SweepPart>,
        delivery: &Delivery<'_>,
    ) -> Outcome {
        let (kind, terms) = match purpose {
            Purpose::Reconcile(terms) => (SweepKind::Sweep, terms.clone()),
            Purpose::Migrate => {
                (SweepKind::Migrate, Terms { policies: Some([PolicyName::Cmek].into()), ..Terms::default() })
            }
        };
        let Terms { policies, max_deletes, max_overwrites, approval } = terms;
        // A sweep that stands in for a follow-up is a part of the approved one, and gets no budget of its own.
        let part = part.cloned().or(approval.clone().map(SweepPart::of_approved));
        let mut sweep = Sweep { dry_run, policies, max_deletes, max_overwrites, part, ..Sweep::default() };
        if let Target::Project(project) = &target {
            sweep.project = Some(project.clone());
        } else if let Target::Folder(folder) = &target {
            sweep.folder = Some(folder.clone());
        }
        if sweep.project.is_some() || sweep.folder.is_some() {
            return Box::pin(self.spread(kind, &sweep, delivery)).await;
        }
        let work = match purpose {
            Purpose::Reconcile(_) => Work::Target(target.clone()),
            Purpose::Migrate => Work::Migrate(target.clone()),
        };
        let mut job = self.job(work, delivery);
        job.dry_run = dry_run;
        job.request.policies = sweep.policies.clone();
        if max_deletes.is_some() || max_overwrites.is_some() {
            let sweep = approval.unwrap_or_else(|| delivery.origin.approval.sweep.clone());
            job.approval = Approval { sweep, max_deletes, max_overwrites, covers_everything: false };
        }
        let mut outcome = self.run(job, delivery).await;
        self.defer_rest_of_group(&mut outcome, sweep);
        if *purpose == Purpose::Migrate {
            refusals::note(&mut outcome, &target);
        }
        outcome
    }

    async fn rotate(&self, RotateKey { key, before, dry_run }: &RotateKey, delivery: &Delivery<'_>) -> Outcome {
        let mut job = self.job(Work::Rotate { key: key.clone(), before: *before }, delivery);
        job.dry_run = *dry_run;
        job.request.policies = Some([PolicyName::Cmek].into());
        let mut outcome = self.run(job, delivery).await;
        refusals::note(&mut outcome, &Target::Key(key.clone()));
        // Also when the primary was new already: an earlier delivery may have died between the two steps.
        let rotated = outcome.totals.applied > 0 || outcome.totals.skips.contains_key(&Reason::Compliant);
        if rotated && !dry_run && !outcome.wants_retry() {
            outcome.merge(self.rewrap_everywhere(key, delivery).await, delivery.origin.detail);
        }
        outcome
    }
}

//! The loop: observe, plan, guard, execute, read back, and go round again if anything moved.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};

use super::{
    conclude::{Ending, conclude, report_doubtful},
    round::Round,
};
use crate::{
    cloud::next_step,
    engine::{
        announce,
        deadline::Cutoff,
        observe::{Observer, Settled},
        run::Run,
        write::{OnRecord, WriteTracker, budget, dry_run, execute, hold_what_may_not_go},
    },
    model::{Change, ChangeId, Plan, Read, ResourceName, Step, Target, Track, View, Wait},
    policy::{self, Window},
};

/// A target that is still moving after this many rounds is left to a later delivery.
const MAX_ROUNDS: u32 = 12;

/// One track of one job.
pub struct Pass<'a> {
    pub run: &'a Run<'a>,
    pub track: Track,
    pub observer: Observer<'a>,
    pub tracker: WriteTracker<'a>,
    /// Whether a read has failed in a way that another delivery could get past.
    pub missed_a_read: bool,
    /// Those that it has dealt with.
    pub waits: HashSet<Wait>,
}

/// What planning led to.
pub enum Next {
    /// Nothing in the plan can or may be made.
    Idle(Plan),
    OutOfTime(Plan),
    Write {
        plan: Plan,
        ready: Vec<ChangeId>,
    },
}

impl<'a> Pass<'a> {
    pub fn new(run: &'a Run<'a>, track: Track) -> Self {
        Self {
            run,
            track,
            observer: run.observer(),
            tracker: WriteTracker::new(run),
            missed_a_read: false,
            waits: HashSet::new(),
        }
    }

    /// Brings a window to policy or, without one, all that the job is about.
    pub async fn repair(&mut self, window: Option<&Window<'_>>) {
        let (mut turns, mut rounds, mut pauses) = (0, 0, backoff());
        let (plan, ending) = loop {
            let (mut plan, ready) = match self.plan_from_fresh_reads(window, Cutoff::Writes).await {
                Next::Idle(plan) => break (plan, Ending::Idle),
                Next::OutOfTime(plan) => break (plan, Ending::Unfinished),
                Next::Write { plan, .. } if rounds == MAX_ROUNDS => break (plan, Ending::Unfinished),
                Next::Write { plan, ready } => (plan, ready),
            };
            let Some(round) = self.write(&mut plan, &ready, Cutoff::Writes).await else { break (plan, Ending::Idle) };
            if !self.run.is_dry() {
                self.observer.forget(&round.to_read);
                self.observer.read_forgotten(round.to_read.clone()).await;
            }
            let to_plan_again = round.to_plan_again(&self.observer.view);
            if to_plan_again.is_empty() {
                self.note_repaired(&plan, &round, |_| false);
                break (plan, Ending::Settled(round.made));
            }
            window.iter().for_each(|window| self.look_later_outside(window, &plan, &to_plan_again));
            // Finding the members that Google refuses takes rounds of its own: two at most for each refusal.
            let allowance = 2 * self.tracker.so_far.refused_grants.len();
            turns += 1;
            rounds = usize::saturating_sub(turns, allowance) as u32;
            if rounds > 1 && !self.run.is_dry() {
                tokio::time::sleep(pauses.next().unwrap_or_default()).await;
            }
        };
        self.conclude(plan, ending);
        if window.is_none() {
            report_doubtful(self.run, &mut self.tracker);
        }
    }

    /// Plans until the changes that are ready rest on reads that are fresh enough to write on.
    pub async fn plan_from_fresh_reads(&mut self, window: Option<&Window<'_>>, cutoff: Cutoff) -> Next {
        if let Some(until) = self.tracker.pause_until.take() {
            tokio::time::sleep_until(until).await;
        }
        let (began, mut refreshes) = (next_step(), 0);
        loop {
            let mut plan = self.plan(window).await;
            if self.store_waits(&plan).await {
                continue;
            }
            hold_what_may_not_go(self.run, &self.observer.view, &mut plan).await;
            let ready = self.ready(&plan, window);
            if ready.is_empty() {
                return Next::Idle(plan);
            }
            if refreshes == MAX_ROUNDS || self.run.deadline.has_passed(cutoff) {
                return Next::OutOfTime(plan);
            }
            // A window's lists can be minutes old, which is too old for taking something away.
            let oldest_source = if window.is_some() { began } else { 0 };
            let stale = self.stale_reads(ready.iter().map(|&id| &plan.changes[id]), oldest_source);
            if stale.is_empty() || self.run.is_dry() {
                self.pay_for(&mut plan, &ready).await;
                let ready = self.ready(&plan, window);
                return if ready.is_empty() { Next::Idle(plan) } else { Next::Write { plan, ready } };
            }
            self.observer.forget(&stale);
            self.observer.read_forgotten(stale).await;
            refreshes += 1;
        }
    }

    async fn pay_for(&mut self, plan: &mut Plan, ready: &[ChangeId]) {
        let has_set_a_brake = budget::spend(self.run, &mut self.tracker, plan, ready).await;
        if has_set_a_brake {
            announce::brakes(self.run.delivery, self.run.job.request.work.project());
        }
    }

    /// A VM that took over a name need not be in the window, whose next plan may then leave it out.
    pub fn look_later_outside(&self, window: &Window<'_>, plan: &Plan, unsettled: &BTreeSet<ChangeId>) {
        let vms = unsettled.iter().filter_map(|&id| Some(&plan.changes[id].action.records()?.vm));
        let outside = vms.filter(|vm| window.position_of(&(*vm).into()).is_none());
        if !self.run.is_dry() && !self.run.job.request.work.is_reversal() {
            self.run.results().left().later.extend(outside.cloned().map(Target::Instance));
        }
    }

    /// A resource that `is_open` gets its verdict from its next plan, since a rule may no longer select it by then.
    pub fn note_repaired(&self, plan: &Plan, round: &Round, is_open: impl Fn(&ResourceName) -> bool) {
        if self.run.is_dry() {
            return;
        }
        self.run.results().add_to_result(|result| {
            for change in round.made.iter().map(|&id| &plan.changes[id]) {
                let repaired = change.satisfied().into_iter().filter(|resource| !is_open(resource));
                repaired.for_each(|resource| result.add_repaired(&resource, change.policy));
            }
        });
    }

    pub fn conclude(&mut self, plan: Plan, ending: Ending) {
        self.missed_a_read |= conclude(self.run, &self.tracker, plan, ending);
    }

    /// The changes to make now, in the order of the window's units.
    fn ready(&self, plan: &Plan, window: Option<&Window<'_>>) -> Vec<ChangeId> {
        let mut ready = self.tracker.ready(plan);
        if let Some(window) = window {
            ready.sort_by_cached_key(|&id| window.position_of(&plan.changes[id].action.resource()));
        }
        ready
    }

    async fn plan(&mut self, window: Option<&Window<'_>>) -> Plan {
        let (run, track, tracker) = (self.run, self.track, &self.tracker);
        let plan = |view: &View| {
            let cx = run.context(view, track, &tracker.so_far);
            tracker.ask_about_doubtful(view, window);
            window.map_or_else(|| policy::plan(&cx), |window| policy::plan_window(&cx, window))
        };
        let Settled { result: plan, failures } = self.observer.settle(plan).await;
        self.tracker.judge_doubtful(&self.observer.view, window);
        Plan { failed_reads: failures, ..plan }
    }

    /// The reads that are too old to write these changes on.
    ///
    /// A write does not start from the cache. And before something is taken away, its source is read after the thing
    /// itself was: a VM that was gone before its record was read may have come back, and the record be the new VM's.
    /// Likewise a name that was free before the index was read may be the very one that another agent added to it.
    fn stale_reads<'c>(&mut self, changes: impl Iterator<Item = &'c Change>, oldest_source: Step) -> BTreeSet<Read> {
        let view = &self.observer.view;
        let (mut cached, mut too_early) = (BTreeSet::new(), BTreeSet::new());
        for change in changes.filter(|change| !change.action.only_adds_records()) {
            let basis = change.action.basis();
            let basis_read = basis.iter().map(|read| view.steps_of(read).end).fold(oldest_source, Step::max);
            for source in change.sources.iter().filter(|source| !basis.contains(source)) {
                let must_follow = change.action.takes_away() || matches!(source, Read::Records(..));
                if must_follow && view.steps_of(source).start < basis_read {
                    too_early.insert(source.clone());
                }
            }
            cached.extend(basis.into_iter().filter(|read| view.steps_of(read).start < self.run.began));
        }
        // In a new listing of their zone, the names would again be no newer than the index.
        self.observer.read_one_by_one(too_early.iter().filter(|read| matches!(read, Read::Records(..))).cloned());
        if cached.is_empty() { too_early } else { cached }
    }

    /// Makes the changes that are ready, in that order, and begins none after the cutoff. If they cannot be put on
    /// record first, it holds them and returns nothing.
    pub async fn write(&mut self, plan: &mut Plan, ready: &[ChangeId], cutoff: Cutoff) -> Option<Round> {
        let view = &self.observer.view;
        let Some(on_record) = OnRecord::store(self.run, view, plan, ready).await else {
            budget::refund_unmade(self.run, &mut self.tracker, plan, &[]).await;
            return None;
        };
        let attempts = if self.run.is_dry() {
            Box::pin(dry_run(self.run, plan, ready, &mut self.tracker)).await
        } else {
            execute(self.run, plan, ready, &mut self.tracker, cutoff).await
        };
        let round = Round::new(plan, ready, &attempts, view);
        if self.run.is_dry() {
            round.made.iter().for_each(|&id| self.observer.assume(&plan.changes[id].action, self.run.now));
        } else {
            on_record.confirm(self.run, &round.made);
            self.observer.forget(&round.written);
        }
        budget::refund_unmade(self.run, &mut self.tracker, plan, &attempts).await;
        Some(round)
    }
}

/// Agents that keep colliding must fall out of step, so the pause is random, and doubles up to about three seconds.
fn backoff() -> impl Iterator<Item = Duration> {
    let (shortest, longest) = (Duration::from_millis(50), Duration::from_millis(1600));
    let doubling = ExponentialBuilder::new().with_min_delay(shortest).with_max_delay(longest).without_max_times();
    doubling.with_jitter().with_jitter_seed(fastrand::u64(..)).build()
}

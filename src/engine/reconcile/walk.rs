//! A pass over many resources. Each gets one turn, window by window, before any gets a second.
//!
//! After that first walk, the sources of everything that was written are read back at once, and only the resources
//! that failed or moved go through the loop again. So nothing is listed for each window, and resources that fail for
//! ever hold up no others.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use super::{
    conclude::{Ending, report_doubtful},
    pass::{Next, Pass},
    round::Round,
};
use crate::{
    engine::{deadline::Cutoff, observe::Settled},
    model::{Change, ChangeId, InstanceRef, Plan, Read, ResourceName, Target, Track},
    policy::{EarlierWindows, Survey, Unit, Window, Work},
};

const LARGEST_WINDOW: usize = 500;
/// From this many sources on, a read-back may be a list, which is worth sharing.
const SHARED_READ_BACK: usize = 50;
/// How long labels and schedules wait for DNS before they read back alone.
const WAIT_FOR_DNS: Duration = Duration::from_secs(10);

/// How far a track got.
pub enum Reached {
    End,
    /// Time ran out, and this resource is next.
    Resource(Target),
    /// Something could not be read, so the track has to be done again.
    Nowhere,
}

/// A window whose writes have not been read back.
struct Written<'s> {
    window: Window<'s>,
    plan: Plan,
    round: Round,
    /// How many of its units had their turn.
    units_done: usize,
}

impl Pass<'_> {
    /// A window may need a few reads for each resource, and those must fit in a delivery.
    fn window_size(&self) -> usize {
        (self.run.services.config.limits.reads_per_minute.get() as usize / 2).clamp(1, LARGEST_WINDOW)
    }

    pub async fn walk(&mut self) -> Reached {
        let survey = self.survey().await;
        let units = survey.units_from(self.run.start_of(self.track));
        let (written, next) = self.first_walk(&survey, &units).await;
        self.tracker.so_far.earlier_windows = EarlierWindows::default();

        self.read_back(&written).await;
        let mut again = Vec::new();
        for written in written {
            again.extend(former_holders(&written).filter_map(|vm| survey.unit(&Target::Instance(vm.clone()))));
            again.extend(self.conclude_settled_units(written));
        }
        let mut seen = HashSet::new();
        again.retain(|unit| seen.insert(&unit.lead));
        if !again.is_empty() {
            for window in survey.windows(&again, self.window_size()) {
                self.repair(Some(&window.revisited())).await;
            }
        }
        report_doubtful(self.run, &mut self.tracker);

        // A command names these, so its continuation can do so too.
        if let Some(next) = next.filter(|_| matches!(self.run.job.request.work, Work::Several { .. })) {
            let rest = survey.units_from(Some(&next.lead));
            self.run.results().left().later.extend(rest.into_iter().flat_map(Unit::members));
        }
        match next {
            Some(unit) => Reached::Resource(unit.lead.clone()),
            None if self.missed_a_read => Reached::Nowhere,
            None => Reached::End,
        }
    }

    async fn survey(&mut self) -> Survey {
        let (run, track, so_far) = (self.run, self.track, &self.tracker.so_far);
        let Settled { result: mut survey, failures } =
            self.observer.settle(|view| Survey::take(&run.context(view, track, so_far))).await;
        let remarks = &mut survey.remarks;
        let mut plan = Plan { failed_reads: failures, ..remarks.of_the_project() };
        // The first delivery has said all this already.
        if run.start_of(track).is_none() {
            plan.findings = std::mem::take(&mut remarks.findings);
            plan.skips = std::mem::take(&mut remarks.skips);
            plan.later = std::mem::take(&mut remarks.later);
        }
        self.conclude(plan, Ending::Idle);
        survey
    }

    /// Plans and writes each window once. Returns the windows that were written to, and the next unit if time ran out.
    async fn first_walk<'s>(&mut self, survey: &'s Survey, units: &[&'s Unit]) -> (Vec<Written<'s>>, Option<&'s Unit>) {
        let mut written = Vec::new();
        for (number, window) in survey.windows(units, self.window_size()).enumerate() {
            // However long the lists took, a delivery gets some way into its first window.
            let is_late = number == 0 && self.run.deadline.has_passed(Cutoff::NewWork);
            let cutoff = if is_late { Cutoff::Writes } else { Cutoff::NewWork };
            if self.run.deadline.has_passed(cutoff) {
                return (written, window.units.first().copied());
            }
            match self.plan_from_fresh_reads(Some(&window), Cutoff::Writes).await {
                Next::Idle(plan) => {
                    self.tracker.so_far.earlier_windows.add(&plan, |_| false);
                    self.conclude(plan, Ending::Idle);
                }
                Next::OutOfTime(_) => return (written, window.units.first().copied()),
                Next::Write { mut plan, ready } => {
                    let is_late = is_late || self.run.deadline.has_passed(cutoff);
                    let cutoff = if is_late { Cutoff::Writes } else { cutoff };
                    let Some(round) = self.write(&mut plan, &ready, cutoff).await else {
                        self.conclude(plan, Ending::Idle);
                        continue;
                    };
                    let position = |id: &ChangeId| window.position_of(&plan.changes[*id].action.resource());
                    // A name that was written is read again on demand. A disk is not, just to count its schedules.
                    let is_read_again = |id: ChangeId| self.run.is_dry() || plan.changes[id].action.records().is_some();
                    self.tracker.so_far.earlier_windows.add(&plan, |id| round.made.contains(&id) && is_read_again(id));
                    let is_cut_short = self.run.deadline.has_passed(cutoff);
                    let first_untried = round.untried.iter().filter_map(position).min().filter(|_| is_cut_short);
                    let next = first_untried.map(|position| window.units[position]);
                    let units_done = first_untried.unwrap_or(window.units.len());
                    written.push(Written { window, plan, round, units_done });
                    if next.is_some() {
                        return (written, next);
                    }
                }
            }
            tokio::task::yield_now().await;
        }
        (written, None)
    }

    /// DNS and the disks' track both read the VMs back. Each waits for the other, so that one list serves both.
    async fn read_back(&mut self, written: &[Written<'_>]) {
        let reads: BTreeSet<_> = written.iter().flat_map(|written| &written.round.to_read).cloned().collect();
        if self.run.is_dry() {
            return;
        }
        if self.run.deadline.is_stopping() {
            self.run.results().left().cut_short |= !written.is_empty();
            return;
        }
        self.observer.forget(&reads);
        self.run.end_first_walk(self.track);
        if reads.len() > SHARED_READ_BACK {
            let mut walking = self.run.walking.subscribe();
            let mut has_finished = async |other| _ = walking.wait_for(|tracks| !tracks.contains(&other)).await;
            match self.track {
                Track::Dns => _ = self.run.deadline.until(Cutoff::Writes, has_finished(Track::Disks)).await,
                Track::Disks => _ = tokio::time::timeout(WAIT_FOR_DNS, has_finished(Track::Dns)).await,
                Track::Keys | Track::Checks => {}
            }
        }
        self.observer.read_forgotten(reads).await;
    }

    /// Reports the units of a window that are done with, and returns those that need the loop again.
    fn conclude_settled_units<'s>(&mut self, written: Written<'s>) -> Vec<&'s Unit> {
        let Written { window, mut plan, round, units_done } = written;
        let mut again = BTreeSet::new();
        let to_plan_again = round.to_plan_again(&self.observer.view);
        self.look_later_outside(&window, &plan, &to_plan_again);
        for &id in &to_plan_again {
            match window.position_of(&plan.changes[id].action.resource()) {
                Some(position) => _ = again.insert(position),
                // Any of the window's disks may be the one that the schedule is for.
                None => again.extend(0..units_done),
            }
        }
        again.retain(|&position| position < units_done);

        // What is left to a second look or to a continuation is reported then.
        let is_open = |position: usize| position >= units_done || again.contains(&position);
        let is_open_resource = |resource: &ResourceName| window.position_of(resource).is_some_and(is_open);
        self.note_repaired(&plan, &round, is_open_resource);
        plan.findings.retain(|finding| !is_open_resource(&finding.resource));
        plan.skips.retain(|skip| !is_open_resource(&skip.resource));
        plan.later.retain(|target| !is_open_resource(&target.clone().into()));
        let is_in_open_unit = |&id: &ChangeId| is_open_resource(&plan.changes[id].action.resource());
        let dealt_with =
            (0..plan.changes.len()).filter(is_in_open_unit).chain(round.made).chain(to_plan_again).collect();
        self.conclude(plan, Ending::Settled(dealt_with));

        if self.run.deadline.is_stopping() {
            Vec::new()
        } else {
            again.into_iter().map(|it| window.units[it]).collect()
        }
    }
}

/// The VMs whose names have gone to others or may go on the second look, and whose indexes still list them. If Google
/// refused the others, these VMs have yet to give the names up.
fn former_holders<'w>(written: &'w Written<'_>) -> impl Iterator<Item = &'w InstanceRef> {
    let Written { window, plan, round, units_done } = written;
    let had_its_turn = |change: &&Change| {
        change.hold.is_none() && window.position_of(&change.action.resource()).is_some_and(|it| it < *units_done)
    };
    let answered = round.made.iter().chain(&round.refused).map(|&id| &plan.changes[id]);
    answered.chain(plan.changes.iter().filter(had_its_turn)).flat_map(|change| {
        let taker = change.action.records().map(|records| &records.vm);
        let vms = change.sources.iter().filter_map(|read| if let Read::Instance(vm) = read { Some(vm) } else { None });
        vms.filter(move |vm| taker.is_some_and(|taker| taker != *vm))
    })
}

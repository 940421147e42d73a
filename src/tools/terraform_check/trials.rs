//! Runs the plans: one as it is, and at least one for each write.

use std::collections::{BTreeMap, BTreeSet};

use miette::miette;

use super::{
    compute_view::ComputeView,
    diagnosis::explain_trouble,
    plan::Plan,
    probe::{Probe, Write},
    reads::Reads,
    report::Report,
    verdict::{Answer, Read, Reason, SideEffect, Verdict, fields_showing, judge, objections, side_effects},
};

pub trait Planner {
    /// Plans with this URL as Compute's endpoint. `shown` is the write that the disks there have.
    async fn plan(&self, view_url: &str, shown: Option<Write>) -> miette::Result<Plan>;
}

pub async fn check(planner: &impl Planner, view: &ComputeView) -> miette::Result<Report> {
    let (as_is, reads) = plan(planner, view, None).await?;
    let mut trials = Trials { planner, view, as_is: &as_is, in_view: BTreeSet::new(), side_effects: BTreeSet::new() };
    // Labels come first, because they show which resources read through the view.
    let labels = trials.try_out(Write::Labels).await?;
    let schedules = trials.try_out(Write::Schedules).await?;
    Ok(Report::new(&as_is, &reads, &labels, &schedules, trials.side_effects))
}

async fn plan(planner: &impl Planner, view: &ComputeView, probe: Option<Probe>) -> miette::Result<(Plan, Reads)> {
    let shown = probe.as_ref().map(|probe| probe.write);
    view.show(probe);
    let result = planner.plan(view.url(), shown).await;
    let reads = view.take_reads();
    match result {
        Ok(plan) => Ok((plan, reads)),
        Err(error) => {
            let troubles = reads.troubles.iter().filter_map(|&trouble| explain_trouble(trouble));
            let lines: Vec<_> = [error.to_string()].into_iter().chain(troubles).collect();
            Err(miette!("{}", lines.join("\n")))
        }
    }
}

struct Trials<'a, P> {
    planner: &'a P,
    view: &'a ComputeView,
    as_is: &'a Plan,
    /// The addresses whose state has shown a write.
    in_view: BTreeSet<String>,
    side_effects: BTreeSet<SideEffect>,
}

impl<P: Planner> Trials<'_, P> {
    /// A replacement spreads to what depends on it, and hides the answer there. So while a plan has side effects, it is
    /// made again without the disks that were objected to.
    async fn try_out(&mut self, write: Write) -> miette::Result<BTreeMap<String, Answer>> {
        let mut answers = BTreeMap::new();
        let mut spared = BTreeSet::new();
        while self.as_is.resources.values().any(|resource| resource.kind().is_some()) {
            let (tried, reads) = plan(self.planner, self.view, Some(Probe { write, spared: spared.clone() })).await?;
            self.judge_all(write, &tried, &reads, &mut answers);
            let effects = side_effects(write, self.as_is, &tried, &answers);
            if effects.is_empty() {
                break;
            }
            self.side_effects.extend(effects);
            let objected_to: BTreeSet<_> = objections(self.as_is, &answers).into_keys().collect();
            if objected_to == spared {
                let passed = answers.values_mut().filter(|answer| answer.verdict == Verdict::Safe);
                passed.for_each(|answer| *answer = Answer::unchecked(Reason::SideEffect));
                break;
            }
            spared = objected_to;
        }
        let objections = objections(self.as_is, &answers);
        for (address, answer) in answers.iter_mut().filter(|(_, answer)| !answer.is_objection()) {
            if let Some(&verdict) = self.as_is.resources[address].disk().and_then(|disk| objections.get(&disk)) {
                *answer = Answer { verdict, reason: Reason::SameDisk };
            }
        }
        Ok(answers)
    }

    /// An objection from an earlier plan stands.
    fn judge_all(&mut self, write: Write, tried: &Plan, reads: &Reads, answers: &mut BTreeMap<String, Answer>) {
        for (address, as_is) in &self.as_is.resources {
            let has_objected = answers.get(address).is_some_and(|answer| answer.is_objection());
            let Some(kind) = as_is.kind().filter(|_| !has_objected) else { continue };
            let tried = tried.resources.get(address);
            if tried.is_some_and(|tried| !fields_showing(write, kind, tried).is_empty()) {
                self.in_view.insert(address.clone());
            }
            let is_in_view = write == Write::Schedules && self.in_view.contains(address);
            let read = match as_is.disk() {
                Some(disk) if reads.failed_disks.contains(&disk) => Read::Failed,
                Some(disk) if is_in_view && reads.disks.contains_key(&disk) => Read::Proven,
                _ => Read::Unproven,
            };
            answers.insert(address.clone(), judge(write, kind, as_is, tried, read));
        }
    }
}

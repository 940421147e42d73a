//! `undo` and `retire`: a job for each project, through the same loop as any other work.

use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::{
    Approval, Delivery, Engine, Entry, Job, Origin, Outcome, fan_out::CONCURRENT_PROJECTS, job::Since, sweep::tally,
};
use crate::{
    model::{History, Reversals},
    policy::{Retirement, Work, projects_to_retire},
};

impl Engine {
    pub async fn undo(&self, history: History, dry_run: bool, origin: &Origin) -> Outcome {
        let mut work = Vec::new();
        for (project, mut resources) in history.projects {
            // A schedule belongs to no window of disks, so the patches are a job of their own.
            let patches = Reversals { patches: std::mem::take(&mut resources.patches), ..Reversals::default() };
            let parts = [patches, resources].into_iter().filter(|part| *part != Reversals::default());
            work.extend(parts.map(|part| Work::Undo { project: project.clone(), reversals: Arc::new(part) }));
        }
        let mut outcome = Outcome::default();
        for skip in history.skips {
            self.reporting(origin).report(Entry::Skip(&skip));
            *outcome.totals.skips.entry(skip.reason).or_default() += 1;
            origin.detail.keep(skip, &mut outcome.skips);
        }
        self.take_back(work, Timestamp::now(), dry_run, &self.delivery(origin), outcome).await
    }

    pub async fn retire(&self, retirement: &Retirement, dry_run: bool, origin: &Origin) -> Outcome {
        let since = Timestamp::now();
        let found = self.answer(since, |view| projects_to_retire(&self.config, view)).await;
        let failures: Vec<_> = found.failures.iter().map(|failure| (**failure).clone()).collect();
        self.reporting(origin).failures(&failures);
        let work = found.result.into_iter().map(|project| Work::Retire { project, retirement: retirement.clone() });
        let outcome = Outcome { failures, projects: Some(Default::default()), ..Outcome::default() };
        self.take_back(work.collect(), since, dry_run, &self.delivery(origin), outcome).await
    }

    /// Runs each piece of work, and adds what came of it to `outcome`.
    async fn take_back(
        &self,
        work: Vec<Work>,
        since: Timestamp,
        dry_run: bool,
        delivery: &Delivery<'_>,
        mut outcome: Outcome,
    ) -> Outcome {
        let Origin { watcher, detail, .. } = delivery.origin;
        watcher.iter().for_each(|watcher| watcher.found(work.len()));
        let one = async |work: Work| {
            let (project, is_sweep) = (work.project().cloned(), work.is_sweep());
            // Whoever applies these changes has approved them, so they count against no limit.
            let job = Job {
                dry_run,
                since: Since::Sweep(since),
                approval: Approval::everything(),
                ..self.job(work, delivery)
            };
            let mut outcome = self.run(job, delivery).await;
            outcome.unfinished |= outcome.cursor.take().is_some();
            if let Some(project) = project {
                outcome.projects = is_sweep.then(|| tally(&project, &outcome));
                watcher.iter().for_each(|watcher| watcher.finished(&project));
            }
            outcome
        };
        let work = stream::iter(work).take_until(self.stopping.cancelled());
        let mut outcomes = work.map(one).buffer_unordered(CONCURRENT_PROJECTS).boxed();
        while let Some(of_one) = outcomes.next().await {
            outcome.merge(of_one, *detail);
        }
        outcome.unfinished |= self.stopping.is_cancelled();
        outcome.tidy();
        outcome
    }
}

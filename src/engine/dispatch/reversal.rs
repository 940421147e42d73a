//! `undo` and `retire`: a job for each project, through the same loop as any other work.

use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::{project_sweep::tally, sweeping::CONCURRENT_PROJECTS};
use crate::{
    engine::{
        delivery::Delivery,
        observe::answer,
        outcome::{Entry, Outcome},
        reconcile::reconcile,
        request::{Approval, Job, Origin, Since},
    },
    model::{History, Reversals},
    policy::{Retirement, Work, projects_to_retire},
};

pub async fn undo(delivery: &Delivery<'_>, history: History, dry_run: bool) -> Outcome {
    let mut work = Vec::new();
    for (project, mut resources) in history.projects {
        // A schedule belongs to no window of disks, so the patches are a job of their own.
        let patches = Reversals { patches: std::mem::take(&mut resources.patches), ..Reversals::default() };
        let parts = [patches, resources].into_iter().filter(|part| *part != Reversals::default());
        work.extend(parts.map(|part| Work::Undo { project: project.clone(), reversals: Arc::new(part) }));
    }
    let mut outcome = Outcome::default();
    for skip in history.skips {
        delivery.reporting().report(Entry::Skip(&skip));
        outcome.add_skip(skip, delivery.origin.detail);
    }
    run_all(delivery, work, Timestamp::now(), dry_run, outcome).await
}

pub async fn retire(delivery: &Delivery<'_>, retirement: &Retirement, dry_run: bool) -> Outcome {
    let (services, since) = (delivery.services, Timestamp::now());
    let found = answer(services, since, |view| projects_to_retire(&services.config, view)).await;
    let failures: Vec<_> = found.failures.iter().map(|failure| (**failure).clone()).collect();
    delivery.reporting().failures(&failures);
    let work = found.result.into_iter().map(|project| Work::Retire { project, retirement: retirement.clone() });
    let outcome = Outcome { failures, projects: Some(Default::default()), ..Outcome::default() };
    run_all(delivery, work.collect(), since, dry_run, outcome).await
}

/// Runs each piece of work, and adds what came of it to `outcome`.
async fn run_all(
    delivery: &Delivery<'_>,
    work: Vec<Work>,
    since: Timestamp,
    dry_run: bool,
    mut outcome: Outcome,
) -> Outcome {
    let Origin { watcher, detail, .. } = delivery.origin;
    watcher.iter().for_each(|watcher| watcher.found(work.len()));
    let one = async |work: Work| {
        let (project, is_sweep) = (work.project().cloned(), work.is_sweep());
        // Whoever applies these changes has approved them, so they count against no limit.
        let approval = Approval::everything();
        let job = Job { dry_run, since: Since::Sweep(since), approval, ..Job::new(work, delivery.origin) };
        let mut outcome = reconcile(delivery, job).await;
        if let Some(project) = project {
            outcome.projects = is_sweep.then(|| tally(&project, &outcome));
            watcher.iter().for_each(|watcher| watcher.finished(&project));
        }
        outcome
    };
    let work = stream::iter(work).take_until(delivery.deadline.stopped());
    let mut outcomes = work.map(one).buffer_unordered(CONCURRENT_PROJECTS).boxed();
    while let Some(of_one) = outcomes.next().await {
        outcome.merge(of_one, *detail);
    }
    outcome.left.cut_short |= delivery.deadline.is_stopping();
    outcome.tidy();
    outcome
}

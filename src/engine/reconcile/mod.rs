//! Runs one job, such as a VM or a project's sweep, by a pass on each of its tracks at once.

mod checks;
mod conclude;
mod groups;
mod inventory;
mod makers;
mod pass;
mod round;
mod waiting;
mod walk;
pub mod zones;

use std::collections::BTreeMap;

use futures::future::join_all;
use jiff::Timestamp;
use pass::Pass;
use walk::Reached;

use super::{
    deadline::Cutoff,
    delivery::Delivery,
    outcome::{Outcome, Remainder},
    request::{Job, Since, Wanted},
    room::Place,
    run::Run,
};
use crate::{
    cloud::on_behalf_of,
    model::{Cursor, Standing, Track, View},
    policy::{self, Work, WritesSoFar},
    store::results::SweepResult,
};

/// Equal jobs that arrive together are run once.
pub async fn reconcile(delivery: &Delivery<'_>, mut job: Job) -> Outcome {
    job.request.has_written_zones = Box::pin(zones::may_have_leftovers(delivery.services, &job)).await;
    let work = &job.request.work;
    let run = async { Box::pin(run_tracks(Run::new(&job, delivery))).await };
    delivery.services.jobs.run(work.clone(), &job, on_behalf_of(work.project().cloned(), run)).await
}

async fn run_tracks(run: Run<'_>) -> Outcome {
    let Some(_place) = run.deadline.until(Cutoff::NewWork, Box::pin(enter_room(&run))).await else {
        tracing::warn!(cause = run.delivery.cause(), "the sweep found no room in time");
        return Outcome { left: Remainder { whole_job: true, ..Remainder::default() }, ..Outcome::default() };
    };
    let reached = join_all(run.tracks.iter().map(|&track| run_track(&run, track))).await;
    let cursor = cursor(&run, &reached);
    if run.job.keeps_up_memory && cursor.is_none() && !run.deadline.is_stopping() {
        Box::pin(makers::keep_up(&run)).await;
        Box::pin(zones::keep_up(&run)).await;
    }
    if run.job.wanted != Wanted::Nothing && cursor.is_none() {
        Box::pin(groups::add_groups(&run)).await;
    }
    if run.job.wanted == Wanted::FindingsAndDisks && cursor.is_none() {
        Box::pin(inventory::add_disks(&run)).await;
        Box::pin(checks::judge_again(&run)).await;
    }
    let (mut outcome, result) = std::mem::take(&mut *run.gathered.lock()).into_parts();
    outcome.results = Vec::from_iter(result.and_then(|result| stamp(&run, result, &outcome.standing)));
    outcome.left.cursor = cursor;
    outcome
}

/// The tracks find the lists among the run's reads.
async fn enter_room(run: &Run<'_>) -> Option<Place> {
    let Work::Sweep { project, .. } = &run.job.request.work else { return None };
    let (mut observer, so_far) = (run.observer(), WritesSoFar::default());
    let count = |view: &View| {
        run.tracks.iter().map(|&track| policy::resources_to_sweep(&run.context(view, track, &so_far), project)).max()
    };
    Some(run.services.room.enter(async { observer.settle(count).await.result.unwrap_or(0) }).await)
}

async fn run_track(run: &Run<'_>, track: Track) -> Reached {
    let mut pass = Pass::new(run, track);
    let work = async {
        if run.job.request.work.is_walked_on(track, &run.services.config) {
            return Box::pin(pass.walk()).await;
        }
        pass.repair(None).await;
        Reached::End
    };
    let reached = run.deadline.until(Cutoff::Everything, work).await;
    run.end_first_walk(track);
    reached.unwrap_or_else(|| {
        run.results().left().whole_job = true;
        run.results().add_to_result(|result| result.add_gap("Google did not answer in time"));
        tracing::warn!(?track, cause = run.delivery.cause(), "Google did not answer in time");
        Reached::Nowhere
    })
}

/// Where a continuation would go on, if some track ran out of time.
fn cursor(run: &Run<'_>, reached: &[Reached]) -> Option<Cursor> {
    let mut tracks = BTreeMap::new();
    for (&track, reached) in run.tracks.iter().zip(reached) {
        match reached {
            Reached::End => {}
            Reached::Resource(next) => _ = tracks.insert(track, Some(next.clone())),
            Reached::Nowhere => _ = tracks.insert(track, run.start_of(track).cloned()),
        }
    }
    let ran_out_of_time = reached.iter().any(|reached| matches!(reached, Reached::Resource(_)));
    ran_out_of_time.then_some(Cursor { tracks, stalls: 0 })
}

/// Says whose result it is, and from when. A project outside the scope has none.
fn stamp(run: &Run<'_>, mut result: SweepResult, standing: &Standing) -> Option<SweepResult> {
    match standing {
        Standing::OutOfScope => return None,
        Standing::InScope(project) => result.project = Some(project.clone()),
        Standing::Unknown => {}
    }
    let finished = Timestamp::now();
    let began = if let Since::Sweep(began) = run.job.since { began } else { finished };
    Some(SweepResult { began, finished, policy_sha256: run.services.config.sha256.clone(), ..result })
}

//! One piece of work, such as a VM or a project's sweep, done by a pass on each of its tracks at once.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::{OwnedMutexGuard, watch};

use super::{
    Approval, Deadline, Delivery, Detail, Engine, Outcome, Reporting,
    deadline::Cutoff,
    pass::Pass,
    results::{Gathered, Results},
    walk::Reached,
};
use crate::{
    cloud::{Cache, next_step, on_behalf_of},
    config::Mode,
    model::{Changed, Cursor, Step, Target, Track},
    policy::{self, Request, Work},
};

/// Equal jobs are interchangeable, so that one run can answer several callers.
#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub request: Request,
    pub dry_run: bool,
    pub since: Since,
    /// Where an earlier delivery of this sweep stopped.
    pub cursor: Option<Cursor>,
    pub detail: Detail,
    pub approval: Approval,
    pub wanted: Wanted,
}

/// What is wanted of a job as a `SweepResult`, in `Outcome::results`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wanted {
    Nothing,
    Findings,
    FindingsAndDisks,
}

/// How old a cached answer may be.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Since {
    AnyTime,
    /// The start of the sweep that this job is part of.
    Sweep(Timestamp),
    /// The start of the job itself.
    Start,
}

/// A job that is running: what its tracks share.
pub struct Run<'a> {
    pub engine: &'a Engine,
    pub job: &'a Job,
    pub delivery: &'a Delivery<'a>,
    pub deadline: &'a Deadline,
    pub reporting: Reporting<'a>,
    pub now: Timestamp,
    /// An answer from before this step came from the cache.
    pub began: Step,
    pub tracks: Vec<Track>,
    /// The tracks read much the same things, and each is read once.
    pub reads: Cache,
    gathered: Mutex<Gathered>,
    /// The tracks that are still on their first way through the windows.
    pub walking: watch::Sender<Vec<Track>>,
    writing: Mutex<HashMap<Changed, Arc<tokio::sync::Mutex<()>>>>,
}

impl Engine {
    /// A plain job, which callers then adjust.
    pub(super) fn job(&self, work: Work, delivery: &Delivery<'_>) -> Job {
        Job {
            request: Request { work, policies: None, with_checks: true, max_members: usize::MAX },
            dry_run: false,
            since: Since::Start,
            cursor: None,
            detail: delivery.origin.detail,
            approval: delivery.origin.approval.clone(),
            wanted: if delivery.origin.detail == Detail::Results { Wanted::FindingsAndDisks } else { Wanted::Nothing },
        }
    }

    pub(super) async fn run(&self, job: Job, delivery: &Delivery<'_>) -> Outcome {
        let work = &job.request.work;
        let run = async { Box::pin(Run::new(self, &job, delivery).finish()).await };
        self.jobs.run(work.clone(), &job, on_behalf_of(work.project().cloned(), run)).await
    }
}

impl<'a> Run<'a> {
    fn new(engine: &'a Engine, job: &'a Job, delivery: &'a Delivery<'a>) -> Self {
        let mut tracks = policy::tracks(&engine.config, &job.request);
        if let Some(cursor) = &job.cursor {
            tracks.retain(|track| cursor.tracks.contains_key(track));
        }
        let reporting = engine.reporting(delivery.origin);
        Self {
            engine,
            job,
            delivery,
            deadline: &delivery.deadline,
            reporting,
            now: Timestamp::now(),
            began: next_step(),
            walking: watch::Sender::new(tracks.clone()),
            tracks,
            reads: Cache::default(),
            gathered: Mutex::new(Gathered::new(job)),
            writing: Mutex::default(),
        }
    }

    async fn finish(self) -> Outcome {
        let reached = join_all(self.tracks.iter().map(|&track| self.follow(track))).await;
        let cursor = self.cursor(&reached);
        if self.job.wanted == Wanted::FindingsAndDisks && cursor.is_none() {
            Box::pin(self.take_stock()).await;
        }
        let (mut outcome, result) = self.gathered.into_inner().unwrap_or_else(PoisonError::into_inner).into_parts();
        outcome.results =
            Vec::from_iter(result.and_then(|result| self.engine.sign(result, self.job, &outcome.standing)));
        outcome.cursor = cursor;
        outcome
    }

    async fn follow(&self, track: Track) -> Reached {
        let mut pass = Pass::new(self, track);
        let work = async {
            if self.job.request.work.can_be_large(&self.engine.config) {
                return Box::pin(pass.walk()).await;
            }
            pass.repair(None).await;
            Reached::End
        };
        let reached = self.deadline.until(Cutoff::Everything, work).await;
        self.end_first_walk(track);
        reached.unwrap_or_else(|| {
            self.results().outcome().needs_retry = true;
            self.results().add_to_result(|result| result.add_gap("Google did not answer in time"));
            tracing::warn!(?track, cause = self.reporting.cause, "Google did not answer in time");
            Reached::Nowhere
        })
    }

    /// Where a continuation would go on, if some track ran out of time.
    fn cursor(&self, reached: &[Reached]) -> Option<Cursor> {
        let mut tracks = BTreeMap::new();
        for (&track, reached) in self.tracks.iter().zip(reached) {
            match reached {
                Reached::End => {}
                Reached::Resource(next) => _ = tracks.insert(track, Some(next.clone())),
                Reached::Nowhere => _ = tracks.insert(track, self.start_of(track).cloned()),
            }
        }
        let ran_out_of_time = reached.iter().any(|reached| matches!(reached, Reached::Resource(_)));
        ran_out_of_time.then(|| Cursor { tracks, stalls: 0 })
    }

    /// Whether nothing is written, so that each write's effect is put into the view instead.
    pub fn is_rehearsal(&self) -> bool {
        self.job.dry_run || self.engine.config.mode == Mode::Report
    }

    /// The resource at which a track goes on in this delivery.
    pub fn start_of(&self, track: Track) -> Option<&'a Target> {
        self.job.cursor.as_ref()?.tracks.get(&track)?.as_ref()
    }

    pub fn results(&self) -> Results<'_> {
        let gathered = self.gathered.lock().unwrap_or_else(PoisonError::into_inner);
        Results { job: self.job, reporting: self.reporting, gathered }
    }

    pub fn end_first_walk(&self, track: Track) {
        self.walking.send_modify(|tracks| tracks.retain(|&other| other != track));
    }

    /// A disk refuses a second operation, and two tracks can write to it, so they take turns.
    pub async fn turn_to_write(&self, resource: &Changed) -> Option<OwnedMutexGuard<()>> {
        if !(self.tracks.contains(&Track::Disks) && self.tracks.contains(&Track::Keys)) {
            return None;
        }
        let turn =
            self.writing.lock().unwrap_or_else(PoisonError::into_inner).entry(resource.clone()).or_default().clone();
        Some(turn.lock_owned().await)
    }
}

//! Reads that callers share: one that is under way, or one that finished recently enough.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::OnceCell, time::Instant};

use super::Cloud;
use crate::model::{Absent, Answer, Children, Observation, Parent, Read, Step};

const LIFETIME: Duration = Duration::from_secs(60);
/// A sweep of many projects takes a while, and must not list a large zone or key ring again for each.
const LISTING_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// The next step of the process's one clock.
pub fn next_step() -> Step {
    static CLOCK: AtomicU64 = AtomicU64::new(1);
    CLOCK.fetch_add(1, Ordering::SeqCst)
}

/// Which earlier reads a caller can use.
#[derive(Debug, Clone, Copy)]
pub struct Freshness {
    /// The read must have begun at this time or later,
    pub since: Timestamp,
    /// and after this step.
    pub after: Step,
    /// Whether a read that has failed will do, so that an outage is waited out once and not for each project.
    pub accepts_failure: bool,
}

/// One read, from the moment that somebody asked for it.
struct Flight {
    asked: Timestamp,
    began: Step,
    landed: OnceCell<(Observation, Instant)>,
}

impl Flight {
    fn has_expired(&self) -> bool {
        self.landed.get().is_some_and(|(observation, at)| {
            at.elapsed()
                >= if matches!(observation.answer, Ok(Answer::Listing(_) | Answer::Keys(_) | Answer::WrittenZones(_))) {
                    LISTING_LIFETIME
                } else {
                    LIFETIME
                }
        })
    }

    fn suits(&self, freshness: Freshness) -> bool {
        let has_failed = self.landed.get().is_some_and(|(it, _)| matches!(it.answer, Err(Absent::Unreadable(_))));
        self.asked >= freshness.since
            && self.began > freshness.after
            && (freshness.accepts_failure || !has_failed)
            && !self.has_expired()
    }
}

#[derive(Default)]
pub struct Cache(Mutex<Flights>);

#[derive(Default)]
struct Flights {
    by_read: HashMap<Read, Arc<Flight>>,
    last_purge: Option<Instant>,
}

impl Cache {
    fn flights(&self) -> MutexGuard<'_, Flights> {
        let mut flights = self.0.lock();
        if flights.last_purge.get_or_insert_with(Instant::now).elapsed() >= LIFETIME {
            let is_abandoned = |flight: &Arc<Flight>| !flight.landed.initialized() && Arc::strong_count(flight) == 1;
            flights.by_read.retain(|_, flight| !flight.has_expired() && !is_abandoned(flight));
            flights.last_purge = Some(Instant::now());
        }
        flights
    }

    /// Callers that want the same answer at the same time share one read, and its failure too.
    pub async fn read(&self, cloud: &Cloud, read: &Read, freshness: Freshness) -> Observation {
        let flight = {
            let mut flights = self.flights();
            match flights.by_read.get(read).filter(|flight| flight.suits(freshness)) {
                Some(flight) => flight.clone(),
                None => {
                    let new = Arc::new(Flight { asked: Timestamp::now(), began: next_step(), landed: OnceCell::new() });
                    flights.by_read.insert(read.clone(), new.clone());
                    new
                }
            }
        };
        let fetch = async || {
            let observation = Observation { began: flight.began, ..cloud.observe(read).await };
            if let (Read::Children(parent), Ok(Answer::Children(children))) = (read, &observation.answer) {
                self.learn_ancestry(parent, children, flight.asked, &observation);
            }
            (observation, Instant::now())
        };
        flight.landed.get_or_init(fetch).await.0.clone()
    }

    /// A folder walk learns the ancestry that each project's sweep is about to ask for.
    fn learn_ancestry(&self, parent: &Parent, children: &Children, asked: Timestamp, list: &Observation) {
        let mut flights = self.flights();
        let mut learn = |read, answer| {
            let landed = OnceCell::from((Observation { answer: Ok(answer), ..*list }, Instant::now()));
            flights.by_read.insert(read, Arc::new(Flight { asked, began: list.began, landed }));
        };
        for project in &children.projects {
            learn(Read::Project(project.id.clone()), Answer::Project(project.clone()));
        }
        for folder in &children.folders {
            learn(Read::FolderParent(folder.clone()), Answer::FolderParent(parent.clone().into()));
        }
    }

    pub fn forget(&self, read: &Read) {
        if read.is_cached() {
            self.flights().by_read.remove(read);
        }
    }
}

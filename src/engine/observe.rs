//! The observe stage: reads what the planners ask for, all at once, until they ask for nothing more.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use futures::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use tokio::runtime::{Handle, RuntimeFlavor};

use super::services::Services;
use crate::{
    cloud::{Cache, Freshness, next_step},
    model::{Action, Answer, Failure, Missed, Observation, Read, View},
};

const CONCURRENT_READS: usize = 32;
/// Up to this many items of one kind are always read one by one.
const LIST_ABOVE: usize = 50;
/// A zone is shared by every project, so its listing is only worth it for one in this many of its record sets.
const SETS_PER_NAME_READ: usize = 250;

#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    /// One resource and what hangs on it.
    Small,
    Group,
    Sweep,
}

pub struct Observer<'a> {
    services: &'a Services,
    pub view: View,
    /// Where reads that the engine does not cache are shared with other observers.
    shared: Option<&'a Cache>,
    freshness: Freshness,
    size: Size,
    /// What is read one by one, above all what a list left out: only a read of each can say that it is gone.
    unlisted: HashSet<Read>,
}

/// What a planner made of a view that had all it asked for.
pub struct Settled<T> {
    pub result: T,
    /// The failed reads that it met.
    pub failures: Vec<Arc<Failure>>,
}

/// How a set of reads is going to be made.
#[derive(Default)]
struct Requests {
    singles: Vec<Read>,
    /// Each list, with the items that it is read for.
    lists: BTreeMap<Read, Vec<Read>>,
}

/// Runs `ask` until it has all the reads that it wants. Those made since `since` are not made again.
pub async fn answer<T>(services: &Services, since: Timestamp, ask: impl Fn(&View) -> T) -> Settled<T> {
    Observer::new(services, None, Freshness { since, after: 0, accepts_failure: false }, Size::Sweep).settle(ask).await
}

impl<'a> Observer<'a> {
    pub fn new(services: &'a Services, shared: Option<&'a Cache>, freshness: Freshness, size: Size) -> Self {
        Self { services, view: View::default(), shared, freshness, size, unlisted: HashSet::new() }
    }

    /// Runs `ask` against the view, reading what it misses, until it misses nothing.
    pub async fn settle<T>(&mut self, ask: impl Fn(&View) -> T) -> Settled<T> {
        self.view.take_missed();
        loop {
            let result = if self.size == Size::Small { ask(&self.view) } else { without_blocking(|| ask(&self.view)) };
            let Missed { wanted, outdated, failures } = self.view.take_missed();
            if wanted.is_empty() && outdated.is_empty() {
                let mut failures = Vec::from_iter(failures);
                failures.sort_by(|a, b| a.call.cmp(&b.call));
                return Settled { result, failures };
            }
            drop(result);
            self.forget(&outdated);
            self.read(wanted).await;
        }
    }

    /// Drops answers that may be out of date, here and in the cache.
    pub fn forget<'r>(&mut self, reads: impl IntoIterator<Item = &'r Read>) {
        let now = next_step();
        for read in reads {
            self.services.cache.forget(read);
            self.view.forget(read.clone(), now);
        }
    }

    /// Makes the view show a write that was not made.
    pub fn assume(&mut self, action: &Action, now: Timestamp) {
        for (read, answer) in action.effects(&self.view, now).unwrap_or_default() {
            let step = next_step();
            self.view.insert(read, Observation { answer: Ok(answer), began: step, ended: step });
        }
    }

    /// Reads those of `reads` that are forgotten.
    pub async fn read_forgotten(&mut self, mut reads: BTreeSet<Read>) {
        // The second time is for what a list left out.
        for _ in 0..2 {
            reads.retain(|read| self.view.forgotten_at(read).is_some());
            self.read(reads.clone()).await;
        }
    }

    /// From now on, no list answers for these.
    pub fn read_one_by_one(&mut self, reads: impl Iterator<Item = Read>) {
        self.unlisted.extend(reads);
    }

    async fn read(&mut self, wanted: BTreeSet<Read>) {
        if wanted.is_empty() {
            return;
        }
        let Requests { singles, lists } = self.group(wanted);
        let this = &*self;
        let single = async |read: Read| (this.fetch(&read, std::slice::from_ref(&read)).await, read);
        let singles = stream::iter(singles).map(single).buffer_unordered(CONCURRENT_READS).boxed().collect::<Vec<_>>();
        let (singles, listed) =
            tokio::join!(singles, join_all(lists.iter().map(|(list, items)| this.fetch(list, items))));
        for ((list, items), observation) in lists.into_iter().zip(listed) {
            if observation.answer.is_err() {
                // The items share the list's failure. An older list stays, for the items that were not asked for.
                items.into_iter().for_each(|item| self.view.insert(item, observation.clone()));
                continue;
            }
            self.view.insert(list, observation);
            // A zone's listing answers for every name, even those that it does not have.
            let is_left_out = |item: &Read| self.view.peek(item).is_err() && !matches!(item, Read::Records(..));
            self.unlisted.extend(items.into_iter().filter(is_left_out));
        }
        for (observation, read) in singles {
            self.view.insert(read, observation);
        }
    }

    fn group(&self, wanted: BTreeSet<Read>) -> Requests {
        let mut requests = Requests::default();
        for read in wanted {
            let is_left_out = self.view.list_of(&read).is_some() && self.view.forgotten_at(&read).is_none();
            match read.covering_list().filter(|_| !is_left_out && !self.unlisted.contains(&read)) {
                Some(list) => requests.lists.entry(list).or_default().push(read),
                None => requests.singles.push(read),
            }
        }
        for (_, items) in requests.lists.extract_if(.., |list, items| !self.is_worth_listing(list, items)) {
            requests.singles.extend(items);
        }
        requests
    }

    /// A list that is at hand is only read again for most of its items, or for more than the rate limit would allow
    /// one by one. That keeps the cost of a repair linear.
    fn is_worth_listing(&self, list: &Read, items: &[Read]) -> bool {
        // Listing a ring takes a permission that only a rule with a wildcard has, so such a rule asks for the list.
        if matches!(list, Read::Keys(_)) {
            return false;
        }
        let known_length = self.view.list_of(&items[0]).and_then(Answer::list_length);
        let is_first_look = self.view.peek(list).is_err() && self.view.forgotten_at(&items[0]).is_none();
        if self.size == Size::Sweep
            && is_first_look
            && matches!(list, Read::Memberships(_) | Read::Managers(_) | Read::ProjectMakers(_))
        {
            return true;
        }
        let two_minutes_of_reads = self.services.config.limits.reads_per_minute.get() as usize * 2;
        let needed = match (matches!(list, Read::Listing(_)), known_length) {
            (true, Some(sets)) => sets / SETS_PER_NAME_READ,
            (true, None) => LIST_ABOVE * 10,
            (false, Some(length)) => two_minutes_of_reads.min(length / 2),
            (false, None) => 0,
        };
        items.len() > needed.max(LIST_ABOVE)
    }

    /// Makes a read, or shares one that began after everything that it is `for_reads` was forgotten.
    async fn fetch(&self, read: &Read, for_reads: &[Read]) -> Observation {
        let Services { cloud, cache, .. } = self.services;
        let forgotten = for_reads.iter().filter_map(|read| self.view.forgotten_at(read)).max();
        let mut freshness = Freshness { after: forgotten.unwrap_or(0), ..self.freshness };
        if matches!(read, Read::Listing(_) | Read::Keys(_)) && self.size != Size::Sweep {
            // A listing is kept for a long time, and only a sweep says how old is too old.
            freshness.after = next_step();
        }
        match (read.is_cached(), self.shared) {
            (true, _) => cache.read(cloud, read, freshness).await,
            (false, Some(shared)) => shared.read(cloud, read, Freshness { accepts_failure: true, ..freshness }).await,
            (false, None) => cloud.observe(read).await,
        }
    }
}

/// Runs a long computation without holding up the server's other work.
fn without_blocking<T>(work: impl FnOnce() -> T) -> T {
    if Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}

//! What has been observed so far, and what the policies still want to see.
//!
//! A policy asks the view for whatever it needs. An answer that is not there yet comes back as `Absent::Pending` and
//! is noted; the engine then reads everything noted, all at once, and plans again. So policies stay synchronous, and
//! nothing is read that no rule needs.

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
    sync::Arc,
};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Answer, AnswerRef, Disk, DnsName, Failure, FailureKind, Read, RecordSet, ZoneRef};

pub type Seen<T> = Result<T, Absent>;

#[derive(Debug, Clone, PartialEq)]
pub enum Absent {
    /// Not read yet. The plan under way will be thrown away.
    Pending,
    /// Google said that it does not exist.
    Gone,
    Unreadable(Arc<Failure>),
}

/// Turns "it does not exist" into an ordinary answer.
pub fn if_exists<T>(seen: Seen<T>) -> Seen<Option<T>> {
    match seen {
        Err(Absent::Gone) => Ok(None),
        other => other.map(Some),
    }
}

/// Asks for every item before giving up on the first that is missing, so that their reads overlap.
pub fn all_seen<T>(items: impl IntoIterator<Item = Seen<T>>) -> Seen<Vec<T>> {
    items.into_iter().collect::<Vec<_>>().into_iter().collect()
}

/// A moment on a clock that ticks whenever a read begins or ends, so that the order of any two reads is known.
pub type Step = u64;

/// An answer, and when it was read.
#[derive(Debug, Clone)]
pub struct Observation {
    /// `Pending` marks an answer that was forgotten at `began`, and must be read again after that.
    pub answer: Seen<Answer>,
    pub began: Step,
    pub ended: Step,
}

/// What a view has been asked for and could not give.
#[derive(Debug, Default)]
pub struct Missed {
    /// Not read yet.
    pub wanted: BTreeSet<Read>,
    /// Read too early, and to be read again.
    pub outdated: BTreeSet<Read>,
    pub failures: HashSet<Arc<Failure>>,
}

#[derive(Debug, Default)]
pub struct View {
    /// An item's own entry is newer than its list's, and so comes first.
    entries: HashMap<Read, Observation>,
    missed: Mutex<Missed>,
}

impl View {
    pub(super) fn answer(&self, read: Read) -> Seen<AnswerRef<'_>> {
        let answer = self.peek(&read);
        let missed = || self.missed.lock();
        match &answer {
            Err(Absent::Pending) => _ = missed().wanted.insert(read),
            Err(Absent::Unreadable(failure)) => _ = missed().failures.insert(failure.clone()),
            Ok(list) if !list.not_understood().is_empty() => {
                missed().failures.extend(list.not_understood().iter().cloned())
            }
            Ok(_) | Err(Absent::Gone) => {}
        }
        answer
    }

    /// Runs `ask`, and keeps the failures that it meets out of the outcome. This is for reads that may turn out not
    /// to matter. If one does, the caller passes its failure to `note_failure`.
    pub fn tentatively<T>(&self, ask: impl FnOnce() -> T) -> T {
        let earlier = std::mem::take(&mut self.missed.lock().failures);
        let answer = ask();
        self.missed.lock().failures = earlier;
        answer
    }

    pub fn note_failure(&self, failure: &Arc<Failure>) {
        self.missed.lock().failures.insert(failure.clone());
    }

    /// An answer if it is at hand, without asking for it.
    pub fn peek(&self, read: &Read) -> Seen<AnswerRef<'_>> {
        match self.entries.get(read) {
            Some(entry) => entry.answer.as_ref().map(Answer::borrowed).map_err(Absent::clone),
            None => self.list_of(read).and_then(|list| list.item(read)).ok_or(Absent::Pending),
        }
    }

    /// The list that covers an item, if it is at hand.
    pub fn list_of(&self, item: &Read) -> Option<&Answer> {
        self.entries.get(&item.covering_list()?)?.answer.as_ref().ok()
    }

    /// Every record set at one name.
    pub fn records(&self, zone: &ZoneRef, name: &DnsName) -> Seen<&[RecordSet]> {
        let listed = self.entries.contains_key(&Read::Listing(zone.clone()));
        if listed && !self.entries.contains_key(&Read::Records(zone.clone(), name.clone())) {
            self.listing(zone).map(|listing| listing.at(name))
        } else {
            self.records_read_alone(zone, name).map(Vec::as_slice)
        }
    }

    /// Every disk that has been seen, in no order. A listed disk that was forgotten is given as it was listed.
    pub fn known_disks(&self) -> impl Iterator<Item = &Arc<Disk>> {
        let is_superseded = |disk: &Disk| {
            let own = self.entries.get(&Read::Disk(disk.name.clone()));
            own.is_some_and(|entry| matches!(entry.answer, Ok(_) | Err(Absent::Gone)))
        };
        let answers = || self.entries.values().filter_map(|entry| entry.answer.as_ref().ok());
        let alone = answers().filter_map(|answer| if let Answer::Disk(disk) = answer { Some(disk) } else { None });
        let lists = answers().filter_map(|answer| if let Answer::Disks(list) = answer { Some(list) } else { None });
        lists.flat_map(|list| &list.items).filter(move |disk| !is_superseded(disk)).chain(alone)
    }

    /// When an answer was read, on its own or in a list.
    pub fn steps_of(&self, read: &Read) -> Range<Step> {
        let entry = self.entries.get(read).or_else(|| self.entries.get(&read.covering_list()?));
        entry.map_or(0..0, |entry| entry.began..entry.ended)
    }

    /// Asks for `read` again, unless it began after `earlier` ended.
    pub fn confirm_after(&self, read: Read, earlier: &Read) -> Seen<()> {
        if self.steps_of(&read).start >= self.steps_of(earlier).end {
            return Ok(());
        }
        self.missed.lock().outdated.insert(read);
        Err(Absent::Pending)
    }

    pub fn take_missed(&mut self) -> Missed {
        std::mem::take(self.missed.get_mut())
    }

    /// Drops an answer that may be out of date. Only a read that begins after `now` may replace it.
    pub fn forget(&mut self, read: Read, now: Step) {
        self.entries.insert(read, Observation { answer: Err(Absent::Pending), began: now, ended: now });
    }

    pub fn forgotten_at(&self, read: &Read) -> Option<Step> {
        self.entries.get(read).filter(|entry| matches!(entry.answer, Err(Absent::Pending))).map(|entry| entry.began)
    }

    /// Stores an answer. A list takes the place of older answers about the items that it has.
    pub fn insert(&mut self, read: Read, observation: Observation) {
        match &observation.answer {
            Ok(Answer::Children(children)) => {
                for project in &children.projects {
                    let answer = Ok(Answer::Project(project.clone()));
                    self.entries.insert(Read::Project(project.id.clone()), Observation { answer, ..observation });
                }
                if let Read::Children(parent) = &read {
                    for folder in &children.folders {
                        let answer = Ok(Answer::FolderParent(parent.clone().into()));
                        self.entries.insert(Read::FolderParent(folder.clone()), Observation { answer, ..observation });
                    }
                }
            }
            Ok(list)
                if list.list_length().is_some()
                    || matches!(list, Answer::Memberships(_) | Answer::Clusters(_) | Answer::ProjectMakers(_)) =>
            {
                // A zone's listing answers for every name, even those that it does not have.
                let has = |item: &Read| matches!(item, Read::Records(..)) || list.item(item).is_some();
                self.entries.retain(|item, older| {
                    !(older.began < observation.began && item.covering_list().as_ref() == Some(&read) && has(item))
                });
            }
            Ok(_) | Err(_) => {}
        }
        self.entries.insert(read, observation);
    }
}

impl From<Failure> for Absent {
    fn from(failure: Failure) -> Self {
        if failure.kind == FailureKind::NotFound { Self::Gone } else { Self::Unreadable(Arc::new(failure)) }
    }
}

//! The writes to one value, such as one label of one disk: puts them in order, drops copies, and sums them up.

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    hash::Hash,
};

use jiff::{SignedDuration, Timestamp};

use crate::model::Reversal;

/// Two copies of a line can differ in how many digits of its time were kept.
const SAME_MOMENT: SignedDuration = SignedDuration::from_millis(1);

/// When a write was made, as far as its entry tells.
#[derive(Clone, Copy)]
pub struct Place {
    pub time: Option<Timestamp>,
    /// The list or line that it came from.
    pub document: usize,
    /// Orders the entries of one document that have the same time, or none.
    pub position: isize,
    pub was_read_back: bool,
}

struct Step<T> {
    place: Place,
    before: T,
    after: T,
    rules: BTreeSet<String>,
}

impl<T: Eq> Step<T> {
    fn write(&self) -> (&T, &T) {
        (&self.before, &self.after)
    }

    fn is_copy_of(&self, earlier: &Self) -> bool {
        let apart = self.place.time.zip(earlier.place.time).map(|(this, earlier)| this.duration_since(earlier));
        let may_be_one_write =
            self.place.was_read_back || earlier.place.was_read_back || apart.is_some_and(|it| it < SAME_MOMENT);
        may_be_one_write && self.write() == earlier.write()
    }
}

pub struct Trail<T>(Vec<Step<T>>);

impl<T> Default for Trail<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone + Eq + Hash> Trail<T> {
    pub fn add(&mut self, place: Place, before: T, after: T, rules: &BTreeSet<String>) {
        self.0.push(Step { place, before, after, rules: rules.clone() });
    }

    /// Goes back from the newest write for as long as each began with what the one before it left. Where one did not,
    /// somebody else had set the value, and theirs is the one to restore.
    pub fn reversal(&self) -> Option<Reversal<T>> {
        let mut steps = self.in_order();
        let newest = steps.pop_back()?;
        let (mut was, mut rules) = (&newest.before, newest.rules.clone());
        while let Some(step) = steps.pop_back().filter(|step| step.after == *was) {
            was = &step.before;
            rules.extend(step.rules.iter().cloned());
        }
        Some(Reversal { was: was.clone(), wrote: newest.after.clone(), rules })
    }

    /// Oldest first. Writes with no time go where their values fit, and last if they fit nowhere.
    fn in_order(&self) -> VecDeque<&Step<T>> {
        let (mut timed, mut untimed): (Vec<_>, Vec<_>) = self.0.iter().partition(|step| step.place.time.is_some());
        let mut seen = HashSet::new();
        timed.retain(|step| seen.insert((step.place.time, step.write())));
        timed.sort_by_key(|step| (step.place.time, step.place.position));
        timed.dedup_by(|step, earlier| step.is_copy_of(earlier));

        let mut known: HashSet<_> = timed.iter().map(|step| step.write()).collect();
        let mut steps = VecDeque::from(timed);
        untimed.sort_by_key(|step| (step.place.document, step.place.position));
        for run in untimed.chunk_by(|a, b| a.place.document == b.place.document) {
            let goes_on = steps.back().is_none_or(|last| last.after == run[0].before);
            if !goes_on && run.iter().all(|step| known.contains(&step.write())) {
                continue;
            }
            known.extend(run.iter().map(|step| step.write()));
            if !goes_on && steps.front().is_some_and(|first| first.before == run[run.len() - 1].after) {
                run.iter().rev().for_each(|step| steps.push_front(step));
            } else {
                steps.extend(run);
            }
        }
        steps
    }
}

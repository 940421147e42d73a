//! Reads what Steward has written out of its logs, for `undo`. A log is outside data, and is trusted in nothing.
//!
//! `pieces` cuts a file into JSON values, `entry` makes a checked write of each, and `trail` puts the writes to one
//! value in order.

mod entry;
mod pieces;
#[cfg(test)]
mod tests;
mod trail;

use std::collections::{BTreeMap, BTreeSet};

use entry::{Applied, Entry, Write};
use jiff::Timestamp;
use pieces::{Piece, pieces};
use trail::{Place, Trail};

use crate::model::{
    DiskRef, History, Reason, ResourceName, ScheduleRef, ScheduleSpec, Skip, UNDO_PREFIX, WritableRef, text::count,
};

/// Some 150,000 changes as gcloud prints them.
pub const MAX_FILE_BYTES: usize = 256 << 20;
/// Further damaged lines of one file are only counted.
const MAX_DAMAGED_LINES_NAMED: usize = 100;

/// Which changes to reverse.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub rule: Option<String>,
    pub since: Option<Timestamp>,
}

/// Why a sound entry is not to be reversed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LeftOut {
    MadeByUndo,
    OtherRule,
    TooEarly,
    NoTime,
}

impl LeftOut {
    fn explanation(self) -> &'static str {
        match self {
            Self::MadeByUndo => "made by `undo` itself",
            Self::OtherRule => "made by another rule than --rule",
            Self::TooEarly => "made before --since",
            Self::NoTime => "with no time to hold against --since",
        }
    }
}

impl Filter {
    fn leaves_out(&self, change: &Applied) -> Option<LeftOut> {
        if change.rules.iter().any(|rule| rule.starts_with(UNDO_PREFIX)) {
            return Some(LeftOut::MadeByUndo);
        }
        if self.rule.as_ref().is_some_and(|rule| !change.rules.contains(rule)) {
            return Some(LeftOut::OtherRule);
        }
        let since = self.since?;
        change.time.map_or(Some(LeftOut::NoTime), |time| (time < since).then_some(LeftOut::TooEarly))
    }
}

/// Takes any number of files, which may overlap.
#[derive(Default)]
pub struct Reader {
    filter: Filter,
    labels: BTreeMap<(WritableRef, String), Trail<Option<String>>>,
    attachments: BTreeMap<(DiskRef, ScheduleRef), Trail<bool>>,
    patches: BTreeMap<ScheduleRef, Trail<ScheduleSpec>>,
    /// Counted across all files.
    documents: usize,
    entries: isize,
    history: History,
}

impl Reader {
    pub fn new(filter: Filter) -> Self {
        Self { filter, ..Self::default() }
    }

    /// `file` is for messages.
    pub fn read(mut self, file: &str, text: &str) -> Self {
        let (mut left_out, mut changes, mut damaged) = (BTreeMap::<LeftOut, usize>::new(), 0, 0);
        for Piece { line, starts_document, json } in pieces(text) {
            self.documents += usize::from(starts_document);
            match json.and_then(entry::parse) {
                Ok(Entry::Other) => {}
                Ok(Entry::Applied(change)) => {
                    changes += 1;
                    match self.filter.leaves_out(&change) {
                        Some(why) => *left_out.entry(why).or_default() += 1,
                        None => self.add(*change),
                    }
                }
                Err(why) => {
                    damaged += 1;
                    if damaged <= MAX_DAMAGED_LINES_NAMED {
                        self.remark(format!("{file}:{line}"), Reason::Unreadable, format!("damaged line: {why}"));
                    }
                }
            }
        }
        for (why, changes) in left_out {
            self.remark(
                file.into(),
                Reason::NotSelected,
                format!("{} {}", count(changes, "change"), why.explanation()),
            );
        }
        if damaged > MAX_DAMAGED_LINES_NAMED {
            self.remark(file.into(), Reason::Unreadable, count(damaged - MAX_DAMAGED_LINES_NAMED, "more damaged line"));
        }
        if changes + damaged == 0 {
            self.remark(file.into(), Reason::NotSelected, "it holds no applied change".into());
        }
        self.history.damaged += damaged;
        self
    }

    fn remark(&mut self, place: String, reason: Reason, message: String) {
        let resource = ResourceName::Other(place);
        self.history.skips.insert(Skip { resource, policy: None, rule: None, reason, message });
    }

    fn add(&mut self, Applied { resource, policy, rules, time, is_newest_first, was_read_back, write }: Applied) {
        self.entries += 1;
        let position = if is_newest_first { -self.entries } else { self.entries };
        let place = Place { time, document: self.documents, position, was_read_back };
        match write {
            Write::Labels { on, before, after } => {
                let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
                for key in keys.into_iter().filter(|&key| before.get(key) != after.get(key)) {
                    let trail = self.labels.entry((on.clone(), key.clone())).or_default();
                    trail.add(place, before.get(key).cloned(), after.get(key).cloned(), &rules);
                }
            }
            Write::Attachment { disk, schedule, attached } => {
                self.attachments.entry((disk, schedule)).or_default().add(place, !attached, attached, &rules);
            }
            Write::Patch { schedule, before, after } => {
                self.patches.entry(schedule).or_default().add(place, before, after, &rules);
            }
            Write::Lasting(why) => {
                let (policy, rule) = (Some(policy), Some(Vec::from_iter(rules).join(",")));
                let resource = ResourceName::Other(resource);
                let skip = Skip { resource, policy, rule, reason: Reason::Unsupported, message: why.into() };
                self.history.skips.insert(skip);
            }
        }
    }

    pub fn finish(self) -> History {
        let Self { labels, attachments, patches, mut history, .. } = self;
        for ((on, key), trail) in labels {
            let project = history.projects.entry(on.project().clone()).or_default();
            project.labels.entry(on).or_default().extend(trail.reversal().map(|it| (key, it)));
        }
        for ((disk, schedule), trail) in attachments {
            let project = history.projects.entry(disk.project.clone()).or_default();
            project.attachments.entry(disk).or_default().extend(trail.reversal().map(|it| (schedule, it)));
        }
        for (schedule, trail) in patches {
            let project = history.projects.entry(schedule.project.clone()).or_default();
            project.patches.extend(trail.reversal().map(|it| (schedule, it)));
        }
        history
    }
}

//! How the verdicts have moved, day by day.
//!
//! A day's entry depends only on what was stored on that day and in the eight before it, so it never changes afterwards.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::{Span, Timestamp, ToSpan, civil::Date, tz::TimeZone};
use serde::Serialize;

use super::age::OUTDATED_AFTER_DAYS;
use crate::{
    model::ProjectId,
    store::{
        Found, Unreachable,
        archive::{Archive, StoredResult},
        results::{SweptScope, Tally},
    },
};

const READS_AT_ONCE: usize = 8;

#[derive(Serialize)]
pub struct Day {
    day: Date,
    #[serde(flatten)]
    pub tally: Tally,
    /// A day with no sweep has no counts.
    swept: bool,
    complete: bool,
    /// The projects that no sweep of this day or the one before read in full.
    unread_projects: usize,
}

/// The names of the results of a period, and of those that its first days rest on.
pub struct History<'a> {
    oldest_first: Vec<StoredResult>,
    /// Empty for the whole scope.
    only: &'a [ProjectId],
    first_day: Date,
    today: Date,
}

fn days_before(day: Date, days: u16) -> Date {
    day.saturating_sub(Span::new().days(i64::from(days)))
}

impl<'a> History<'a> {
    pub async fn list(archive: &Archive, only: &'a [ProjectId], days: u16) -> Result<Self, Unreachable> {
        let mut oldest_first = archive.results_of_last(days.saturating_add(OUTDATED_AFTER_DAYS)).await?;
        oldest_first.retain(|it| only.is_empty() || it.project.as_ref().is_some_and(|project| only.contains(project)));
        let today = Timestamp::now().to_zoned(TimeZone::UTC).date();
        Ok(Self { oldest_first, only, first_day: days_before(today, days), today })
    }

    pub fn of_the_period(&self) -> &[StoredResult] {
        self.between(self.first_day, Date::MAX)
    }

    fn between(&self, first: Date, last: Date) -> &[StoredResult] {
        let all = &self.oldest_first;
        &all[all.partition_point(|it| it.day < first)..all.partition_point(|it| it.day <= last)]
    }

    /// An entry for each day from the period's first sweep on. Today has one once it has been swept.
    pub async fn trend(&self, archive: &Archive) -> Result<Vec<Day>, Unreachable> {
        let Some(first) = self.of_the_period().first() else { return Ok(Vec::new()) };
        let days = first.day.series(1.day()).take_while(|day| *day <= self.today);
        let mut trend: Vec<_> =
            stream::iter(days).map(|day| self.day(archive, day)).buffered(READS_AT_ONCE).try_collect().await?;
        trend.retain(|entry| entry.swept || entry.day < self.today);
        Ok(trend)
    }

    /// A project that was not swept that day counts as it last stood.
    async fn day(&self, archive: &Archive, day: Date) -> Result<Day, Unreachable> {
        let mut entry = Day { day, tally: Tally::default(), swept: false, complete: false, unread_projects: 0 };
        if self.between(day, day).is_empty() {
            return Ok(entry);
        }
        let at_hand = self.between(days_before(day, OUTDATED_AFTER_DAYS), day);
        let shared = at_hand.iter().rfind(|stored| stored.project.is_none());
        let scope = scope_of(archive, shared).await?;
        let mut latest: BTreeMap<_, _> = at_hand.iter().filter_map(|it| Some((it.project.as_ref()?, it))).collect();
        latest.retain(|project, stored| scope.as_ref().is_none_or(|scope| scope.keeps(project, stored.finished)));
        latest.values().copied().chain(shared).for_each(|stored| entry.tally.add(stored.tally));

        // A sweep can run past midnight.
        let is_recent = |stored: &StoredResult| stored.day >= days_before(day, 1);
        let was_read = |project: &ProjectId| latest.get(project).is_some_and(|it| is_recent(it) && !it.is_partial);
        let found = scope.iter().flat_map(|scope| &scope.projects_found);
        let expected = found.chain(self.only).chain(latest.keys().copied());
        let mut unread: BTreeSet<_> = expected.filter(|project| !was_read(project)).collect();
        let mut knows_its_projects = !self.only.is_empty();
        if let Some((scope, shared)) = scope.as_ref().zip(shared) {
            // Of a project that was found, it is the keys or the zones that could not be read.
            let is_open = |project: &&ProjectId| scope.projects_found.contains(*project) || !was_read(project);
            unread.extend(scope.unread().flatten().filter(is_open));
            knows_its_projects = is_recent(shared) && scope.unread().all(|project| project.is_some());
        }
        Ok(Day {
            swept: true,
            complete: knows_its_projects && unread.is_empty(),
            unread_projects: unread.len(),
            ..entry
        })
    }
}

async fn scope_of(archive: &Archive, shared: Option<&StoredResult>) -> Result<Option<SweptScope>, Unreachable> {
    let Some(shared) = shared else { return Ok(None) };
    Ok(match archive.read_scope(&shared.name).await? {
        Found::Sound(scope) => Some(scope),
        Found::Damaged(_) | Found::Missing => None,
    })
}

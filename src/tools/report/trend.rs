//! How the verdicts have moved, day by day.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::Serialize;

use crate::store::{archive::StoredResult, results::Tally};

#[derive(Serialize)]
pub struct Day {
    day: Date,
    #[serde(flatten)]
    pub tally: Tally,
}

/// One entry for each day with a sweep. A project that was not swept that day counts as it last stood.
pub fn by_day(oldest_first: &[StoredResult]) -> Vec<Day> {
    let mut latest = BTreeMap::new();
    let day = |of_one_day: &[StoredResult]| {
        latest.extend(of_one_day.iter().map(|stored| (stored.project.clone(), stored.tally)));
        let mut tally = Tally::default();
        latest.values().for_each(|of_project| tally.add(*of_project));
        Day { day: of_one_day[0].day, tally }
    };
    oldest_first.chunk_by(|one, next| one.day == next.day).map(day).collect()
}

//! The stored results of sweeps. An object's name holds its tally, so a trend downloads no project's result.

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use super::{Archive, SHARED};
use crate::{
    model::ProjectId,
    store::{
        backend::{
            Found, Unreachable,
            documents::{ENDING, day_of, days_ago},
        },
        results::{SweepResult, SweptBackups, SweptScope, Tally},
    },
};

const RESULTS: &str = "results";
pub const RESULTS_KEPT_DAYS: i64 = 400;
/// What a sweep has found so far, while its continuation waits in Pub/Sub.
const PIECES: &str = "pieces";
const PIECES_KEPT_DAYS: i64 = 8;
/// Follows the time in the name of a result that leaves something out. dd177c0 does not read that part of a name.
const PARTIAL: &str = "-partial";
const TIME: &str = "%H%M%S%.6f";

/// What an object's name says of a result.
#[derive(Debug, Clone)]
pub struct StoredResult {
    pub name: String,
    pub day: Date,
    pub finished: Timestamp,
    pub project: Option<ProjectId>,
    pub tally: Tally,
    pub is_partial: bool,
}

impl StoredResult {
    fn name_for(result: &SweepResult, Tally { compliant, drift, finding, unknown, left_alone }: Tally) -> String {
        let (day, time) = (day_of(result.finished), result.finished.strftime(TIME));
        let mark = if result.saw_everything() { "" } else { PARTIAL };
        let subject = result.project.as_ref().map_or(SHARED, ProjectId::as_str);
        format!("{RESULTS}/{day}/{time}{mark}={subject}={compliant}-{drift}-{finding}-{unknown}-{left_alone}{ENDING}")
    }

    fn parse(name: String) -> Option<Self> {
        let (day, rest) = name.strip_prefix(RESULTS)?.strip_prefix('/')?.strip_suffix(ENDING)?.split_once('/')?;
        let [time, subject, tally] = rest.split('=').collect::<Vec<_>>()[..] else { return None };
        let counts: Vec<_> = tally.split('-').map(|count| count.parse::<u32>().ok()).collect::<Option<_>>()?;
        let [compliant, drift, finding, unknown, left_alone] = <[_; 5]>::try_from(counts).ok()?.map(|it| it as usize);
        let project = if subject == SHARED { None } else { Some(subject.parse().ok()?) };
        let finished = format!("{day} {}", time.trim_end_matches(PARTIAL));
        let finished = DateTime::strptime(format!("%F {TIME}"), finished).ok()?;
        Some(Self {
            day: finished.date(),
            finished: TimeZone::UTC.to_timestamp(finished).ok()?,
            is_partial: time.ends_with(PARTIAL),
            project,
            tally: Tally { compliant, drift, finding, unknown, left_alone },
            name,
        })
    }
}

impl Archive {
    /// Returns the name to read it by.
    pub async fn store_result(&self, result: &SweepResult, tally: Tally) -> Result<String, Unreachable> {
        let name = StoredResult::name_for(result, tally);
        self.documents.create_with_retries(&name, result).await.map(|_| name)
    }

    /// Returns the name to read it by.
    pub async fn store_piece(&self, piece: &SweepResult) -> Result<String, Unreachable> {
        let name = format!("{PIECES}/{}/{}{ENDING}", day_of(Timestamp::now()), uuid::Uuid::new_v4().simple());
        self.documents.create_with_retries(&name, piece).await.map(|_| name)
    }

    pub async fn read_result(&self, name: &str) -> Result<Found<SweepResult>, Unreachable> {
        self.documents.read(name).await
    }

    pub async fn read_backups(&self, name: &str) -> Result<Found<SweptBackups>, Unreachable> {
        self.documents.read(name).await
    }

    pub async fn read_scope(&self, name: &str) -> Result<Found<SweptScope>, Unreachable> {
        self.documents.read(name).await
    }

    /// Oldest first.
    pub async fn all_results(&self) -> Result<Vec<StoredResult>, Unreachable> {
        Ok(self.documents.list(RESULTS).await?.into_iter().filter_map(StoredResult::parse).collect())
    }

    /// Oldest first.
    pub async fn results_of_last(&self, days: u16) -> Result<Vec<StoredResult>, Unreachable> {
        let names = self.documents.list_after(RESULTS, &format!("{RESULTS}/{}", days_ago(days.into()))).await?;
        Ok(names.into_iter().filter_map(StoredResult::parse).collect())
    }

    pub(super) async fn expire_results(&self) -> Result<(), Unreachable> {
        self.documents.expire(PIECES, PIECES_KEPT_DAYS).await?;
        self.documents.expire(RESULTS, RESULTS_KEPT_DAYS).await
    }
}

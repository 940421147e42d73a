//! What a report is made from: the results of a sweep that writes nothing, or those that earlier sweeps stored.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::trend::{self, Day};
use crate::{
    config::Config,
    engine::{Detail, Engine, Origin, Watcher},
    intake::Command,
    model::{
        ProjectId, ResourceName, Target,
        text::{count, plain},
    },
    store::{
        Found, Unreachable,
        archive::{Archive, StoredResult},
        results::SweepResult,
    },
};

const READS_AT_ONCE: usize = 16;
/// A daily sweep, with time to finish.
const STALE_AFTER_HOURS: i64 = 26;

#[derive(Default)]
pub struct Survey {
    pub results: Vec<SweepResult>,
    /// The projects that should have a stored result and do not, each with the reason.
    pub without_result: BTreeMap<ProjectId, String>,
    /// Whether something is missing that no result accounts for.
    pub has_gaps: bool,
    pub notes: Vec<String>,
    /// Present if the results are stored ones.
    pub trend: Option<Vec<Day>>,
}

impl Survey {
    pub async fn take(engine: &Engine, targets: &[Target], progress: impl Watcher + 'static) -> Self {
        let origin = Origin {
            detail: Detail::Results,
            watcher: Some(Arc::new(progress)),
            ..Origin::message("steward report".into())
        };
        let outcome = engine.on_command(&Command::for_targets(targets.into(), true), &origin).await;
        let mut notes: Vec<_> = outcome.notes.iter().map(|note| format!("Nothing matched: {}.", plain(note))).collect();
        if outcome.results.is_empty() {
            notes.push("No target is within the file's scope.".into());
        }
        Self { has_gaps: outcome.has_failed(), notes, results: outcome.results, ..Self::default() }
    }

    /// The newest result of each project, from the last `days`. With `only`, of those projects.
    pub async fn stored(
        archive: &Archive,
        config: &Config,
        only: &[ProjectId],
        days: u16,
    ) -> Result<Self, Unreachable> {
        let mut history = archive.results_of_last(days).await?;
        history.retain(|it| only.is_empty() || it.project.as_ref().is_some_and(|project| only.contains(project)));
        let mut by_subject = BTreeMap::<_, Vec<_>>::new();
        history.iter().for_each(|stored| by_subject.entry(&stored.project).or_default().push(stored));
        let reads = stream::iter(by_subject.values()).map(|stored| newest_sound(archive, stored));
        let newest: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;

        let mut survey = Self::default();
        let passed_over: usize = newest.iter().map(|(_, passed_over)| passed_over).sum();
        if passed_over > 0 {
            let results = count(passed_over, "stored result");
            survey.notes.push(format!("Passed over as damaged, or of a later format: {results}."));
        }
        survey.results = newest.into_iter().filter_map(|(result, _)| result).collect();
        let expected = if only.is_empty() { survey.keep_to_the_scope(config) } else { only.iter().cloned().collect() };
        let found: BTreeSet<_> = survey.results.iter().map(|result| result.project.clone()).collect();
        let why = format!("no sweep has stored a readable result for it in the last {}", count(days.into(), "day"));
        let lacking = expected.into_iter().filter(|project| !found.contains(&Some(project.clone())));
        survey.without_result = lacking.map(|project| (project, why.clone())).collect();
        survey.note_what_is_old(config);
        history.retain(|stored| found.contains(&stored.project));
        Ok(Self { trend: Some(trend::by_day(&history)), ..survey })
    }

    /// Goes by the last sweep of the whole scope, and returns the projects that should have a result.
    fn keep_to_the_scope(&mut self, config: &Config) -> BTreeSet<ProjectId> {
        let Some(shared) = self.results.iter().find(|result| result.project.is_none()) else {
            self.has_gaps = true;
            self.notes
                .push("No sweep of the whole scope is stored, so projects may be missing from this report.".into());
            return config.scope.projects.iter().filter(|project| !project.is_number()).cloned().collect();
        };
        let (began, projects, is_whole) = (shared.began, shared.projects_found.clone(), shared.saw_everything());
        let is_current = |result: &SweepResult| {
            !is_whole || result.began >= began || result.project.as_ref().is_some_and(|it| projects.contains(it))
        };
        self.results.retain(is_current);
        for older in self.results.iter_mut().filter(|result| result.began < began) {
            older.cases.retain(|resource, _| !config.is_shared(&ResourceName::from_stored(resource)));
            older.rows.retain(|row| !config.is_shared(&ResourceName::from_stored(&row.resource)));
        }
        projects
    }

    fn note_what_is_old(&mut self, config: &Config) {
        let of_projects = || self.results.iter().filter(|result| result.project.is_some());
        let ages: Vec<_> = of_projects().map(|result| hours_since(result.finished)).collect();
        let (stale, oldest) = (ages.iter().filter(|&&age| age >= STALE_AFTER_HOURS).count(), ages.iter().max());
        let under_another_file = of_projects().filter(|result| result.policy_sha256 != config.sha256).count();
        if let Some(oldest) = oldest.filter(|_| stale > 0) {
            let projects = count(stale, "project");
            self.notes.push(format!("Not swept for over a day: {projects}. The oldest result is {oldest} hours old."));
        }
        if under_another_file > 0 {
            let projects = count(under_another_file, "project");
            self.notes.push(format!("Last swept under another policy file than this one: {projects}."));
        }
    }
}

pub fn hours_since(time: Timestamp) -> i64 {
    Timestamp::now().duration_since(time).as_hours().max(0)
}

/// Also returns how many newer ones could not be used.
async fn newest_sound(
    archive: &Archive,
    oldest_first: &[&StoredResult],
) -> Result<(Option<SweepResult>, usize), Unreachable> {
    for (passed_over, stored) in oldest_first.iter().rev().enumerate() {
        if let Found::Sound(result) = archive.read_result(&stored.name).await? {
            return Ok((Some(result), passed_over));
        }
    }
    Ok((None, oldest_first.len()))
}

//! What a report is made from: the results of a sweep that writes nothing, or those that earlier sweeps stored.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::{
    age::{STALE_AFTER_HOURS, hours_since},
    problems::Pool,
    swept::Swept,
    trend::{Day, History},
};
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
        results::{FailedRead, SweepResult, SweptScope},
    },
};

const READS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Survey {
    /// Empty for the whole scope.
    pub targets: Vec<String>,
    pub results: Vec<Swept>,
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
        let (has_gaps, mut pool) = (outcome.has_failed(), Pool::default());
        let results = outcome.results.into_iter().map(|result| Swept::of(result, &mut pool));
        let (targets, results) = (targets.iter().map(Target::to_string).collect(), results.collect());
        Self { targets, results, has_gaps, notes, ..Self::default() }.without_what_is_gone()
    }

    /// The newest result of each project, from the last `days`. With `only`, of those projects.
    pub async fn stored(
        archive: &Archive,
        config: &Config,
        only: &[ProjectId],
        days: u16,
    ) -> Result<Self, Unreachable> {
        let history = History::list(archive, only, days).await?;
        let targets = only.iter().map(|project| format!("projects/{project}")).collect();
        let mut survey = Self { targets, trend: Some(history.trend(archive).await?), ..Self::default() };
        let scope = survey.read_newest(archive, history.of_the_period()).await?;
        let expected = match scope {
            _ if !only.is_empty() => only.iter().cloned().collect(),
            Some(scope) => survey.keep_to(scope, config),
            None => {
                survey.has_gaps = true;
                let note = "No sweep of the whole scope is stored, so projects may be missing from this report.";
                survey.notes.push(note.into());
                config.scope.projects.iter().filter(|project| !project.is_number()).cloned().collect()
            }
        };
        survey.keep_newest_verdicts_on_keys(config);
        let found: BTreeSet<_> = survey.results.iter().filter_map(|result| result.project.as_ref()).collect();
        let why = format!("no sweep has stored a readable result for it in the last {}", count(days.into(), "day"));
        let lacking = expected.into_iter().filter(|project| !found.contains(project));
        survey.without_result = lacking.map(|project| (project, why.clone())).collect();
        let mut survey = survey.without_what_is_gone();
        survey.note_what_is_old(config);
        Ok(survey)
    }

    fn without_what_is_gone(mut self) -> Self {
        self.results.retain(|result| !result.is_gone());
        self
    }

    /// Returns what the last sweep of the whole scope says of it.
    async fn read_newest(
        &mut self,
        archive: &Archive,
        oldest_first: &[StoredResult],
    ) -> Result<Option<SweptScope>, Unreachable> {
        let mut by_subject = BTreeMap::<_, Vec<_>>::new();
        oldest_first.iter().for_each(|stored| by_subject.entry(&stored.project).or_default().push(stored));
        let reads = stream::iter(by_subject.values()).map(|stored| newest_sound(archive, stored));
        let mut reads = std::pin::pin!(reads.buffered(READS_AT_ONCE));
        let (mut pool, mut scope, mut passed_over) = (Pool::default(), None, 0);
        while let Some((result, unusable)) = reads.try_next().await? {
            passed_over += unusable;
            let Some(result) = result else { continue };
            if result.project.is_none() {
                scope = Some(SweptScope::of(&result));
            }
            self.results.push(Swept::of(result, &mut pool));
        }
        if passed_over > 0 {
            let results = count(passed_over, "stored result");
            self.notes.push(format!("Passed over as damaged, or of a later format: {results}."));
        }
        Ok(scope)
    }

    /// Goes by the last sweep of the whole scope, and by later sweeps of single projects. Returns the projects that
    /// should have a result.
    fn keep_to(&mut self, scope: SweptScope, config: &Config) -> BTreeSet<ProjectId> {
        self.results.retain(|result| result.project.as_ref().is_none_or(|it| scope.keeps(it, result.began)));
        for older in self.results.iter_mut().filter(|result| result.began < scope.began) {
            older.forget(|resource| config.is_shared(&ResourceName::from_stored(resource)));
        }
        let later = self.results.iter().filter(|result| result.began > scope.began && result.saw_everything());
        let read_since: BTreeSet<_> = later.filter_map(|result| result.project.clone()).collect();
        let is_settled = |read: &FailedRead| read.project.as_ref().is_some_and(|it| read_since.contains(it));
        for shared in self.results.iter_mut().filter(|result| result.project.is_none()) {
            shared.failed_reads.retain(|read| !is_settled(read));
        }
        scope.projects_found
    }

    /// A sweep of one project judges the shared keys too, but of their grants only its own.
    fn keep_newest_verdicts_on_keys(&mut self, config: &Config) {
        let is_judged_in_full = |resource: &&String| match ResourceName::from_stored(resource).target() {
            Some(Target::Key(key)) => config.key_rule(key).is_some_and(|rule| rule.grant_to.is_empty()),
            _ => false,
        };
        let mut last_judged = HashMap::<String, Timestamp>::new();
        for result in &self.results {
            for key in result.cases.keys().filter(is_judged_in_full) {
                let last = last_judged.entry(key.clone()).or_insert(result.began);
                *last = result.began.max(*last);
            }
        }
        for result in &mut self.results {
            let began = result.began;
            result.forget(|resource| last_judged.get(resource).is_some_and(|last| began < *last));
        }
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

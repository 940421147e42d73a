//! The checks run beside a sweep's writes, so its result needs a second look at what they judged too early.

use crate::{
    config::Kind,
    engine::{deadline::Cutoff, run::Run},
    model::{PolicyName, Track, View},
    policy::{self, WritesSoFar},
};

/// It comes after `add_disks`, and uses the lists that were read for that. If a read fails, the first look stands.
pub async fn judge_again(run: &Run<'_>) {
    let has_written = run.results().outcome().totals.applied > 0;
    let is_written_to = |kind| matches!(kind, Kind::Disk | Kind::SNAPSHOT | Kind::Key);
    let may_differ = run.services.config.checks.iter().any(|check| is_written_to(check.kind));
    if !has_written || !may_differ || !run.tracks.contains(&Track::Checks) {
        return;
    }
    let (mut observer, so_far) = (run.observer(), WritesSoFar::default());
    let plan = observer.settle(|view: &View| policy::plan(&run.context(view, Track::Checks, &so_far)));
    let Some(settled) = run.deadline.until(Cutoff::Writes, plan).await else { return };
    let plan = settled.result;
    if plan.incomplete_lists.is_empty() && settled.failures.iter().all(|it| plan.harmless_failures.contains(it)) {
        run.results().add_to_result(|result| result.replace_verdicts(PolicyName::Checks, &plan));
    }
}

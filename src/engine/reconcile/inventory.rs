//! The table of disks that a report shows, whether or not a rule selects them.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::{
    cloud::Freshness,
    engine::{
        deadline::Cutoff,
        observe::{Observer, Size},
        run::Run,
    },
    model::{BackupStatus, ProjectId, Provenance, Seen, Standing, Target, Track, View},
    policy::{Work, WritesSoFar, backup_statuses},
    store::results::list_disks,
};

/// Adds the project's disks to the result. The tracks' lists will do, unless this sweep has changed something.
pub async fn add_disks(run: &Run<'_>) {
    let (standing, has_written) = {
        let mut results = run.results();
        (results.outcome().standing.clone(), results.outcome().totals.applied > 0)
    };
    let Standing::InScope(project) = standing else { return };
    if matches!(run.job.request.work, Work::Target(Target::Key(_))) {
        return;
    }
    // The project was read for this sweep already, and Resource Manager allows only ten calls a second.
    let is_being_deleted = |view: &View| view.project(&project).is_ok_and(|it| it.being_deleted);
    if run.deadline.until(Cutoff::Everything, run.observer().settle(is_being_deleted)).await.is_some_and(|it| it.result)
    {
        return run.results().add_to_result(|result| {
            result.is_being_deleted = true;
            result.has_all_disks = true;
        });
    }
    let since = if has_written { Timestamp::now() } else { run.now };
    let freshness = Freshness { since, after: 0, accepts_failure: false };
    let mut observer = Observer::new(run.services, Some(&run.reads), freshness, Size::Sweep);
    // The list comes first, since the labels that this sweep wrote decide which rules ask for a backup.
    run.deadline.until(Cutoff::Everything, observer.settle(|view| view.disks(&project).is_ok())).await;
    let provenances = run.deadline.until(Cutoff::Writes, provenances(run, &project)).await.unwrap_or_default();
    let backups = run.deadline.until(Cutoff::Writes, backups(run, &project)).await.unwrap_or_default();
    let read = observer.settle(|view| {
        let is_whole = view.disks(&project).is_ok_and(|list| list.is_whole());
        (list_disks(view, &project, &provenances, &backups), is_whole)
    });
    let settled = run.deadline.until(Cutoff::Everything, read).await;
    run.results().add_to_result(|result| {
        let Some(settled) = settled else { return result.add_gap("its disks were not listed in time") };
        // A disk's row says so if its snapshots or its schedules are unknown.
        let of_disks = settled.failures.iter().filter(|failure| failure.method.starts_with("disks."));
        of_disks.for_each(|failure| result.add_failed_read(failure));
        (result.disks, result.has_all_disks) = settled.result;
        if run.services.config.unlisted.may_have_snapshots(&project) {
            result.disks.iter_mut().for_each(|disk| disk.snapshots_known = false);
        }
        if let Work::Target(target) = &run.job.request.work {
            result.keep_disks_of(&target.clone().in_project(&project).to_string());
        }
    });
}

/// By the disk's id. What cannot be read is left out, and so shown as unknown.
async fn provenances(run: &Run<'_>, project: &ProjectId) -> HashMap<String, Provenance> {
    let freshness = Freshness { since: run.now, after: 0, accepts_failure: true };
    let (mut observer, so_far) =
        (Observer::new(run.services, Some(&run.reads), freshness, Size::Sweep), WritesSoFar::default());
    let of_all = |view: &View| -> Seen<_> {
        let (cx, vms, disks) =
            (run.context(view, Track::Disks, &so_far), view.instances(project), view.disks(project)?);
        vms?;
        Ok(disks.items.iter().filter_map(|disk| Some((disk.id.clone(), cx.provenance_of_disk(disk).ok()?))).collect())
    };
    observer.settle(of_all).await.result.unwrap_or_default()
}

/// By the disk's id. It judges on the reads that the snapshots policy made, as far as they are still at hand.
async fn backups(run: &Run<'_>, project: &ProjectId) -> HashMap<String, BackupStatus> {
    let so_far = WritesSoFar::default();
    let of_all = |view: &View| backup_statuses(&run.context(view, Track::Disks, &so_far), project);
    run.observer().settle(of_all).await.result.unwrap_or_default()
}

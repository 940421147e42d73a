//! `max_age`: whether each selected disk has a recent snapshot, whoever took it and whoever owns the disk.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use crate::{
    config::SnapshotRule,
    model::{
        Absent, Dependent, DependentKind, Disk, DiskRef, FindingCode, Location, Owner, Plan, PolicyName, Readiness,
        Reason, Seen,
    },
    policy::{
        Context, Discovered, Work,
        disks::DiskInUse,
        exemptions::Ancestry,
        recorder::{Objection, Recorder},
        remedies::disk_command,
        select::Match,
    },
};

/// The disks, each with a rule, whose snapshots are too old or could not be listed.
#[derive(Default)]
pub struct Doubts<'a>(HashSet<(&'a DiskRef, &'a str)>);

impl Doubts<'_> {
    pub fn has(&self, disk: &DiskRef, rule: &SnapshotRule) -> bool {
        self.0.contains(&(disk, rule.name.as_str()))
    }
}

/// Only a sweep has the project's snapshots at hand.
pub fn is_checked(cx: &Context<'_>) -> bool {
    matches!(cx.request.work, Work::Sweep { .. })
}

/// One disk's snapshots.
#[derive(Default)]
struct Backups<'a> {
    newest_ready: Option<&'a Dependent>,
    newest_failed: Option<&'a Dependent>,
}

pub fn check<'a>(cx: &Context<'a>, discovered: &Discovered, plan: &mut Plan) -> Doubts<'a> {
    let mut doubts = Doubts::default();
    let rules: Vec<_> = cx.config.snapshots.iter().filter_map(|rule| Some((rule, rule.max_age.as_ref()?.0))).collect();
    if rules.is_empty() || !is_checked(cx) {
        return doubts;
    }
    let (backups, none) = (by_disk_id(cx, discovered), Backups::default());
    for name in discovered.disks.keys() {
        Recorder::about(plan, PolicyName::Snapshots, name, |recorder| {
            let disk = cx.view.disk(name)?;
            let backups = backups.get(disk.id.as_str()).unwrap_or(&none);
            for &(rule, max_age) in &rules {
                let is_recent =
                    |time: Option<Timestamp>| time.is_some_and(|time| cx.now.duration_since(time) <= max_age);
                if is_recent(disk.created) || is_recent(backups.newest_ready.and_then(|it| it.created)) {
                    continue;
                }
                doubts.0.insert((&disk.name, rule.name.as_str()));
                let label = Some(rule.name.as_str());
                if is_owed_snapshots(cx, disk, rule)? {
                    match are_all_listed(cx, name) {
                        Ok(()) => recorder.finding(label, stale(cx, name, backups, max_age)),
                        Err(absent) => recorder.absent(label, &absent),
                    }
                }
            }
            Ok(())
        });
    }
    doubts
}

/// A window has each of its disks together with all their snapshots. They go by id, since a disk that was made again
/// under the same name is not in them.
fn by_disk_id<'a>(cx: &Context<'a>, discovered: &Discovered) -> HashMap<&'a str, Backups<'a>> {
    let mut backups = HashMap::<_, Backups<'_>>::new();
    for snapshot in discovered.snapshots().filter_map(|name| cx.view.dependent(name).ok()) {
        let Some(source) = snapshot.source_disk() else { continue };
        let of_disk = backups.entry(source.id.as_str()).or_default();
        let newest = match snapshot.readiness {
            Readiness::Ready => &mut of_disk.newest_ready,
            Readiness::Unusable => &mut of_disk.newest_failed,
            Readiness::Soon => continue,
        };
        if newest.is_none_or(|other| other.created < snapshot.created) {
            *newest = Some(snapshot);
        }
    }
    backups
}

/// Whether the rule selects the disk. One that is thrown away with its VM counts only under `managed_groups`.
fn is_owed_snapshots(cx: &Context<'_>, disk: &Disk, rule: &SnapshotRule) -> Seen<bool> {
    let in_use = DiskInUse::read(cx, disk)?;
    if in_use.test(cx, rule.when.as_ref())? != Match::Yes {
        return Ok(false);
    }
    if cx.exemption_in_file(PolicyName::Snapshots, &Ancestry::of_disk(&in_use))?.is_some_and(|it| !it.is_still_judged())
    {
        return Ok(false);
    }
    // Compute hides Autopilot's nodes, so their boot disks are known by their own label.
    let is_a_hidden_nodes = in_use.users.is_empty() && Owner::GKE.marks(&disk.labels);
    Ok(!is_a_hidden_nodes && (rule.managed_groups || in_use.discarded_with(cx)?.is_none()))
}

/// A list that failed is not an empty list, and an item that could not be read may be the recent snapshot.
fn are_all_listed(cx: &Context<'_>, disk: &DiskRef) -> Seen<()> {
    for location in [Location::Global, disk.location.widened()] {
        if let Some(failure) =
            cx.view.dependents(&DependentKind::Snapshot, &disk.project, &location)?.not_understood.first()
        {
            return Err(Absent::Unreadable(failure.clone()));
        }
    }
    Ok(())
}

fn stale(cx: &Context<'_>, disk: &DiskRef, backups: &Backups<'_>, max_age: SignedDuration) -> Objection {
    let hours = max_age.as_hours();
    let mut message = match backups.newest_ready.and_then(|it| Some((it.name.name(), it.created?))) {
        Some((name, taken)) => {
            format!("it has no READY snapshot of the last {hours} hours: the newest, {name}, is from {taken:.0}")
        }
        None => format!("it is more than {hours} hours old and has no READY snapshot"),
    };
    let newest_ready = backups.newest_ready.and_then(|it| it.created);
    if let Some(failed) = backups.newest_failed.filter(|it| it.created > newest_ready) {
        message += &format!("; {} has failed or is being deleted", failed.name.name());
    }
    let name = format!("--snapshot-names={:.50}-{}", disk.name(), cx.now.strftime("%Y%m%d"));
    let remedy = format!(
        "Take one now with {}. If the disk has had a schedule for that long, look for the schedule's errors in the \
         project's system event log, and at its quota of snapshots.",
        disk_command("snapshot", disk, &name)
    );
    Objection::new(FindingCode::BackupStale, Reason::Manual, message, remedy)
}

//! How the backups of every disk of a project stand, for the report and for the evidence.

use std::collections::HashMap;

use super::{
    backups::{Backups, Source},
    freshness::{Demand, Judgement, demand, is_key_unread, judge},
    marks::spec,
    vault,
};
use crate::{
    config::SnapshotRule,
    model::{Absent, BackupState, BackupStatus, DependentKind, Disk, ProjectId, Seen},
    policy::{Context, disks::DiskInUse},
};

/// By the disk's id.
pub fn backup_statuses(cx: &Context<'_>, project: &ProjectId) -> Seen<HashMap<String, BackupStatus>> {
    let (view, kind) = (cx.view, DependentKind::Snapshot);
    let (vms, disks) = (view.instances(project), &view.disks(project)?.items);
    if cx.config.snapshots.is_empty() || disks.is_empty() {
        return Ok(disks.iter().map(|disk| (disk.id.clone(), BackupState::Unchecked.into())).collect());
    }
    // Without the list, the VMs would be read one by one.
    vms?;
    let checks_age = cx.config.snapshots.iter().any(|rule| rule.max_age().is_some());
    let locations = kind.lists(disks.iter().map(|disk| disk.name.location.widened()));
    let lists: Vec<_> = locations.iter().filter(|_| checks_age).map(|it| view.dependents(&kind, project, it)).collect();
    if lists.iter().any(|list| matches!(list, Err(Absent::Pending))) {
        return Err(Absent::Pending);
    }
    let backups = Backups::new(cx, lists.into_iter().flatten().flat_map(|list| &list.items).map(AsRef::as_ref));
    let status = |disk| status_of(cx, &backups, disk).unwrap_or_else(|_| BackupState::Unknown.into());
    Ok(disks.iter().map(|disk| (disk.id.clone(), status(disk))).collect())
}

fn status_of<'a>(cx: &Context<'a>, backups: &Backups<'a>, disk: &'a Disk) -> Seen<BackupStatus> {
    let (in_use, mut selecting, mut is_undecided) = (DiskInUse::read(cx, disk)?, Vec::new(), false);
    for rule in &cx.config.snapshots {
        match demand(cx, &in_use, rule)? {
            Demand::None => {}
            Demand::Exempt => return Ok(BackupState::Exempt.into()),
            Demand::Undecided => is_undecided |= rule.max_age().is_some(),
            Demand::Selected => selecting.push(rule),
        }
    }
    let mut status = under_strictest(cx, backups, &in_use, &selecting)?;
    // A rule that could not be tested may ask for more than the others, and so may a VM that could not be seen.
    let is_unsettled = in_use.is_on_missing_vm() || in_use.is_changing_vms();
    if (is_undecided || is_unsettled) && status.state != BackupState::Stale {
        status.state = BackupState::Unknown;
    }
    if status.plan.is_none() && disk.resource_policies.is_empty() && status.state != BackupState::Unknown {
        status.plan = accepted_plan(cx, &in_use, &selecting);
    }
    Ok(status)
}

/// A disk that is in order under the shortest `max_age` is so under all.
fn under_strictest<'a>(
    cx: &Context<'a>,
    backups: &Backups<'a>,
    disk: &DiskInUse<'a>,
    rules: &[&SnapshotRule],
) -> Seen<BackupStatus> {
    let mut rules: Vec<_> = rules.iter().filter_map(|rule| Some((rule, rule.max_age()?))).collect();
    rules.sort_by_key(|&(_, max_age)| max_age);
    for (rule, max_age) in rules {
        let is_young = backups.is_within(max_age, disk.disk.created);
        let (state, found) = if is_young {
            let found = backups.at_hand(disk.disk)?;
            (if found.newest().is_some() { BackupState::Fresh } else { BackupState::New }, found)
        } else {
            match judge(cx, backups, disk, rule, max_age)? {
                (Judgement::Fresh, found) => (BackupState::Fresh, found),
                (Judgement::Stale, found) => (BackupState::Stale, found),
                (Judgement::Unknown(_) | Judgement::Unlisted, found) => (BackupState::Unknown, found),
                (Judgement::NotOwed, _) => continue,
            }
        };
        let plan = found.backups.iter().find_map(|backup| match backup.source {
            Source::Vault(plan) => Some(plan.to_string()),
            Source::Snapshot(..) => None,
        });
        let taken = found.backups.iter().rev().map(|backup| backup.taken).collect();
        let max_age_hours = Some(max_age.as_hours());
        return Ok(BackupStatus { state, max_age_hours, taken, plan, key_unread: is_key_unread(&found) });
    }
    Ok(BackupState::Unchecked.into())
}

/// The plan that stands in for a schedule.
fn accepted_plan<'a>(cx: &Context<'a>, disk: &DiskInUse<'a>, rules: &[&SnapshotRule]) -> Option<String> {
    rules.iter().filter(|rule| rule.accept_existing).find_map(|rule| {
        let wanted = spec(cx, rule, &disk.disk.name.location);
        let accepted = vault::protections(cx, disk).ok()?.into_iter().find(|it| it.does_as_well_as(&wanted))?;
        Some(accepted.plan.name.to_string())
    })
}

//! `max_age`: whether each selected disk has a recent backup, whoever took it and whoever owns the disk.

use std::collections::HashMap;

use jiff::SignedDuration;

use super::{
    backups::{Backup, Backups, Found, Source},
    key_state::KeyState,
    vault::Protection,
};
use crate::{
    config::SnapshotRule,
    model::{
        Absent, Dependent, Disk, DiskRef, Encryption, Exclusion, FindingCode, Owner, Plan, PolicyName, Readiness,
        Reason, Seen, origin_of,
    },
    policy::{
        Context, Discovered, Work,
        disks::DiskInUse,
        exemptions::{Ancestry, ExemptionMatch},
        recorder::{Objection, Recorder},
        remedies::disk_command,
        select::Match,
    },
};

/// What keeps a disk from being plainly in order under a rule.
#[derive(Clone, Copy, PartialEq)]
pub enum Caveat {
    /// Its backups are too old, or not all known.
    NoRecentBackup,
    KeyUnread,
}

#[derive(Default)]
pub struct Caveats<'a>(HashMap<(&'a DiskRef, &'a str), Caveat>);

impl Caveats<'_> {
    pub fn of(&self, disk: &DiskRef, rule: &SnapshotRule) -> Option<Caveat> {
        self.0.get(&(disk, rule.name.as_str())).copied()
    }
}

/// Only a sweep has the project's snapshots at hand.
pub fn is_checked(cx: &Context<'_>) -> bool {
    matches!(cx.request.work, Work::Sweep { .. })
}

pub fn check<'a>(cx: &'a Context<'a>, discovered: &Discovered, plan: &mut Plan) -> Caveats<'a> {
    let mut caveats = Caveats::default();
    let rules: Vec<_> = cx.config.snapshots.iter().filter_map(|rule| Some((rule, rule.max_age()?))).collect();
    if rules.is_empty() || !is_checked(cx) {
        return caveats;
    }
    // A window has each of its disks together with their snapshots.
    let backups = Backups::new(cx, discovered.snapshots().filter_map(|name| cx.view.dependent(name).ok()));
    for name in discovered.disks.keys() {
        Recorder::about(plan, PolicyName::Snapshots, name, |recorder| {
            let disk = cx.view.disk(name)?;
            for &(rule, max_age) in rules.iter().filter(|(_, max_age)| !backups.is_within(*max_age, disk.created)) {
                let label = rule.name.as_str();
                caveats.0.insert((&disk.name, label), Caveat::NoRecentBackup);
                let in_use = DiskInUse::read(cx, disk)?;
                if demand(cx, &in_use, rule)? != Demand::Selected {
                    continue;
                }
                match judge(cx, &backups, &in_use, rule, max_age)? {
                    (Judgement::Fresh, found) if is_key_unread(&found) => {
                        caveats.0.insert((&disk.name, label), Caveat::KeyUnread);
                    }
                    (Judgement::Fresh, _) => _ = caveats.0.remove(&(&disk.name, label)),
                    (Judgement::NotOwed, _) => {}
                    (Judgement::Stale, found) => recorder.finding(Some(label), stale(cx, disk, &found, max_age)),
                    (Judgement::Unlisted, _) => {
                        recorder.skip(
                            Some(label),
                            Reason::Unreadable,
                            "its backups are unknown until the inventory has the snapshots",
                        );
                    }
                    (Judgement::Unknown(absent), _) => record_unknown(cx, &absent, rule, recorder),
                }
            }
            Ok(())
        });
    }
    caveats
}

/// For a read that was made tentatively, and has turned out to matter.
pub fn record_unknown(cx: &Context<'_>, absent: &Absent, rule: &SnapshotRule, recorder: &mut Recorder<'_>) {
    if let Absent::Unreadable(failure) = absent {
        cx.view.note_failure(failure);
    }
    recorder.absent(Some(rule.name.as_str()), absent);
}

/// What a rule asks of a disk.
#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    None,
    Exempt,
    /// A selector failed, which is a finding of its own.
    Undecided,
    Selected,
}

pub fn demand(cx: &Context<'_>, in_use: &DiskInUse<'_>, rule: &SnapshotRule) -> Seen<Demand> {
    // Compute hides Autopilot's nodes, so their boot disks are known by their own label.
    let is_a_hidden_nodes = in_use.users.is_empty() && Owner::GKE.marks(&in_use.disk.labels);
    if is_a_hidden_nodes || in_use.disk.is_replica {
        return Ok(Demand::None);
    }
    let matched = in_use.test(cx, rule.when.as_ref())?;
    if matched == Match::No {
        return Ok(Demand::None);
    }
    Ok(match cx.exemption_in_file(PolicyName::Snapshots, &Ancestry::of_disk(in_use))? {
        Some(ExemptionMatch::Exempt(_)) => Demand::Exempt,
        Some(ExemptionMatch::Undecided(_)) => Demand::Undecided,
        _ if matched == Match::Yes => Demand::Selected,
        _ => Demand::Undecided,
    })
}

pub enum Judgement {
    Fresh,
    Stale,
    Unknown(Absent),
    /// The run is on an inventory that lacks the snapshots.
    Unlisted,
    /// It has no recent snapshot, and is thrown away with its VM.
    NotOwed,
}

/// Judges a disk that the rule selects.
pub fn judge<'a>(
    cx: &Context<'a>,
    backups: &Backups<'a>,
    disk: &DiskInUse<'a>,
    rule: &SnapshotRule,
    max_age: SignedDuration,
) -> Seen<(Judgement, Found<'a>)> {
    let mut found = backups.at_hand(disk.disk)?;
    if !backups.is_within(max_age, found.newest()) && !rule.managed_groups && disk.discarded_with(cx)?.is_some() {
        return Ok((Judgement::NotOwed, found));
    }
    backups.search_on(disk, max_age, &mut found)?;
    let judgement = if backups.is_within(max_age, found.newest()) {
        Judgement::Fresh
    } else if cx.config.unlisted.may_have_snapshots(&disk.disk.name.project) {
        Judgement::Unlisted
    } else {
        found.doubt.clone().map_or(Judgement::Stale, Judgement::Unknown)
    };
    Ok((judgement, found))
}

pub fn is_key_unread(found: &Found<'_>) -> bool {
    matches!(found.backups.first(), Some(Backup { source: Source::Snapshot(_, KeyState::Unread), .. }))
}

fn stale(cx: &Context<'_>, disk: &Disk, found: &Found<'_>, max_age: SignedDuration) -> Objection {
    let hours = max_age.as_hours();
    let mut clauses = vec![match found.backups.first() {
        Some(Backup { taken, source }) => {
            let newest = match source {
                Source::Snapshot(snapshot, _) => snapshot.name.name().to_owned(),
                Source::Vault(plan) => format!("by the plan {}", plan.name()),
            };
            format!("it has no backup of the last {hours} hours: the newest, {newest}, is from {taken:.0}")
        }
        None => format!("it is more than {hours} hours old and has no backup"),
    }];
    let useless = found.useless.iter().max_by_key(|snapshot| snapshot.created).filter(|it| it.created > found.newest());
    clauses.extend(useless.map(|snapshot| why_useless(snapshot)));
    clauses.extend(found.protections.iter().filter_map(|protection| why_unprotected(cx, disk, protection)));

    let name = format!("--snapshot-names={:.50}-{}", disk.name.name(), cx.now.strftime("%Y%m%d"));
    let advice = if useless.is_some_and(|snapshot| snapshot.readiness == Readiness::Ready) {
        "The older snapshots can be restored again if their key version is enabled."
    } else if found.protections.is_empty() {
        "If the disk has had a schedule for that long, look for the schedule's errors in the project's system event \
         log, and at its quota of snapshots."
    } else {
        "Then look at the plan, and at its jobs in Backup and DR."
    };
    let remedy = format!("Take one now with {}. {advice}", disk_command("snapshot", &disk.name, &name));
    Objection::new(FindingCode::BackupStale, Reason::Manual, clauses.join("; "), remedy)
}

fn why_useless(snapshot: &Dependent) -> String {
    let name = snapshot.name.name();
    match &*snapshot.encryption {
        Encryption::Kms(on) if snapshot.readiness == Readiness::Ready => {
            format!("{name} is on {on}, which is not enabled")
        }
        Encryption::Kms(_) | Encryption::GoogleManaged | Encryption::CustomerSupplied => {
            format!("{name} has failed or is being deleted")
        }
    }
}

fn why_unprotected(cx: &Context<'_>, disk: &Disk, protection: &Protection<'_>) -> Option<String> {
    let plan = protection.plan.name.name();
    Some(match protection.exclusion {
        Some(why @ Exclusion::Label { key, .. }) if origin_of(&disk.labels, cx.config.id.as_str(), key).is_some() => {
            format!("the plan {plan} {why}, which a label rule wrote")
        }
        Some(why) => format!("the plan {plan} {why}"),
        None if !protection.is_active() => format!("the plan {plan} is not active for it"),
        None if protection.has_failed() => format!("the last backup by the plan {plan} failed"),
        None => return None,
    })
}

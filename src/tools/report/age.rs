//! What a stored result can no longer vouch for, because time has passed.

use jiff::Timestamp;

use crate::{
    model::{BackupState, PolicyName, text::count},
    store::results::{Row, RowKind, SweepResult, Verdict},
};

/// A daily sweep, with time to finish.
pub const STALE_AFTER_HOURS: i64 = 26;
/// A weekly sweep, with a day to spare.
pub const OUTDATED_AFTER_DAYS: u16 = 8;
const OUTDATED: &str = "result-outdated";

pub fn hours_since(time: Timestamp) -> i64 {
    Timestamp::now().duration_since(time).as_hours().max(0)
}

pub fn is_outdated(finished: Timestamp) -> bool {
    hours_since(finished) >= i64::from(OUTDATED_AFTER_DAYS) * 24
}

/// Makes unknown what the result is too old to say.
pub fn discount(result: &mut SweepResult) {
    let hours = hours_since(result.finished);
    if is_outdated(result.finished) {
        discount_everything(result, hours);
    } else if hours >= STALE_AFTER_HOURS {
        discount_backups(result, hours);
    }
}

fn remedy(result: &SweepResult) -> String {
    let only = result.project.as_ref().map(|project| format!(" --project {project}")).unwrap_or_default();
    format!("Run `steward send sweep{only}`, and read the agent's log if that stores no result.")
}

fn unknown(resource: &str, policy: PolicyName, why: &str, remedy: &str) -> Row {
    let message = format!("it could not be judged: {why}");
    Row::new(RowKind::Unknown, resource, OUTDATED, &message, remedy).under(Some(policy), None)
}

fn discount_everything(result: &mut SweepResult, hours: i64) {
    let (age, remedy) = (count(hours as usize / 24, "day"), remedy(result));
    let (subject, why) = match &result.project {
        Some(project) => (format!("projects/{project}"), format!("the project's last sweep was {age} ago")),
        None => (String::new(), format!("the last sweep of the whole scope was {age} ago")),
    };
    result.failed_reads.clear();
    result.rows = [Row::new(RowKind::Error, &subject, OUTDATED, &why, &remedy)].into();
    for (resource, verdicts) in &mut result.cases {
        for (&policy, verdict) in verdicts {
            *verdict = Verdict::Unknown;
            result.rows.insert(unknown(resource, policy, &why, &remedy));
        }
    }
    for backup in result.disks.iter_mut().filter_map(|disk| disk.backup.as_mut()) {
        backup.state = BackupState::Unknown;
    }
}

/// Once a result is itself older than a disk's `max_age`, no backup that it saw is fresh.
fn discount_backups(result: &mut SweepResult, hours: i64) {
    let (why, remedy) = (format!("its backups were last looked at {hours} hours ago"), remedy(result));
    for disk in &mut result.disks {
        let Some(backup) = &mut disk.backup else { continue };
        let was_in_order = matches!(backup.state, BackupState::Fresh | BackupState::New);
        if !was_in_order || backup.max_age_hours.is_none_or(|limit| hours < limit) {
            continue;
        }
        backup.state = BackupState::Unknown;
        let verdict = result.cases.get_mut(&disk.resource).and_then(|it| it.get_mut(&PolicyName::Snapshots));
        if let Some(verdict) = verdict.filter(|verdict| **verdict == Verdict::Compliant) {
            *verdict = Verdict::Unknown;
            result.rows.insert(unknown(&disk.resource, PolicyName::Snapshots, &why, &remedy));
        }
    }
}

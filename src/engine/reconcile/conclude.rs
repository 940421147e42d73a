//! The end of the loop: accounts for every change of its last plan, and reports what it did not do.

use std::collections::{BTreeSet, HashSet};

use crate::{
    engine::{
        outcome::{Record, Status},
        run::Run,
        write::WriteTracker,
    },
    model::{
        Api, Change, ChangeId, Failure, FailureKind, Finding, FindingCode, Hold, Plan, Reason, RecordChange, Standing,
        sort_as_printed,
    },
};

pub enum Ending {
    /// Nothing in the plan can or may be made.
    Idle,
    /// These changes of the plan have been dealt with, and nothing that they came from has moved.
    Settled(BTreeSet<ChangeId>),
    /// Time or rounds ran out.
    Unfinished,
}

/// Returns whether a read failed in a way that another delivery could get past.
pub fn conclude(run: &Run<'_>, tracker: &WriteTracker<'_>, mut plan: Plan, ending: Ending) -> bool {
    let (mut results, mut missed_a_read) = (run.results(), false);
    let failed_reads = plan.failed_reads.iter().filter(|failure| !plan.harmless_failures.contains(failure));
    for failure in failed_reads.map(|failure| (**failure).clone()).chain(incomplete_lists(&plan)) {
        missed_a_read |= failure.kind.is_transient();
        results.failed_read(failure);
    }

    let is_unfinished = matches!(ending, Ending::Unfinished);
    let is_left = |id: &ChangeId| !matches!(&ending, Ending::Settled(dealt_with) if dealt_with.contains(id));
    let mut changed = HashSet::new();
    // The changes that another delivery could make, and those that wait for them.
    let mut to_retry = BTreeSet::new();
    for (id, change) in plan.changes.iter().enumerate().filter(|(id, _)| is_left(id)) {
        let action = &change.action;
        let failure = if is_unfinished { tracker.last_failure(action) } else { tracker.given_up(action) };
        let record = if let Some(hold) = change.hold {
            missed_a_read |= hold == Hold::StateUnreachable;
            Record::held(change, hold)
        } else if let Some(failure) = failure {
            if let Some(finding) = zone_full(change, &failure) {
                plan.findings.push(finding);
                continue;
            }
            if failure.kind.is_transient() {
                to_retry.insert(id);
            }
            let why = failure.message.clone();
            results.failure(failure);
            if tracker.is_doubtful(change) {
                Record::unconfirmed(change)
            } else {
                Record::new(change, Status::Failed, Some(why))
            }
        } else if is_unfinished {
            to_retry.insert(id);
            results.left().cut_short = true;
            Record::new(change, Status::Planned, None)
        } else {
            if change.after.iter().any(|earlier| to_retry.contains(earlier)) {
                to_retry.insert(id);
            }
            Record::held(change, Hold::EarlierChange)
        };
        changed.insert((record.resource.clone(), change.policy));
        results.not_applied(record, change);
    }
    to_retry.into_iter().for_each(|id| results.left().add_failed(plan.changes[id].action.resource()));

    sort_as_printed(&mut plan.findings, |finding| &finding.resource);
    plan.findings.into_iter().for_each(|finding| results.finding(finding));
    for skip in plan.skips {
        // A resource that this pass changed, or would, was not compliant.
        let key = skip.policy.filter(|_| skip.reason == Reason::Compliant).map(|it| (skip.resource.clone(), it));
        if key.is_some_and(|key| changed.contains(&key) || tracker.changed.contains(&key)) {
            // A result says how things stand afterwards, and there a change that is left unmade outweighs this.
            results.add_to_result(|result| result.add_skip(&skip));
        } else {
            results.skip(skip);
        }
    }
    results.add_to_result(|result| plan.ignore_labels.iter().for_each(|it| result.add_ignore_label(it)));
    results.left().later.extend(plan.later);
    results.left().whole_job |= missed_a_read;
    if plan.standing != Standing::Unknown {
        results.outcome().standing = plan.standing;
    }
    missed_a_read
}

/// After a track's last plan. A write that may yet land is a reason to look again, even if nothing is left to do now.
pub fn report_doubtful(run: &Run<'_>, tracker: &mut WriteTracker<'_>) {
    let mut results = run.results();
    for (change, failure) in tracker.take_doubtful() {
        results.left().add_failed(change.action.resource());
        results.not_applied(Record::unconfirmed(&change), &change);
        results.failure(failure);
    }
}

fn incomplete_lists(plan: &Plan) -> Vec<Failure> {
    let Standing::InScope(project) = &plan.standing else { return Vec::new() };
    let failure = |&api: &Api| Failure {
        kind: FailureKind::Busy,
        api,
        project: Some(project.clone()),
        consumer: None,
        method: "list",
        call: format!("list projects/{project}"),
        message: "a list was incomplete, so nothing in use was removed".into(),
    };
    plan.incomplete_lists.iter().map(failure).collect()
}

/// A full zone is for a person to fix, so it is a finding and not a failure.
fn zone_full(change: &Change, failure: &Failure) -> Option<Finding> {
    let RecordChange { zone, vm, .. } = change.action.records().filter(|_| failure.kind == FailureKind::Full)?;
    Some(Finding {
        resource: vm.into(),
        policy: change.policy,
        rule: Some(change.rule()),
        code: FindingCode::ZoneFull,
        reason: Reason::Conflict,
        message: format!("no record: {zone} is full ({})", failure.message),
        remedy: "Ask for a higher quota of record sets per zone. A VM takes three in each zone.".into(),
    })
}

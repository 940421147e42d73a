//! The sweep of one project, which goes on in further deliveries for as long as it advances.

use super::{
    disposition::{LeftOf, dispose},
    instruction::Purpose,
    refusals, sweep_results,
    sweeping::Sweeping,
};
use crate::{
    engine::{
        outcome::{Outcome, Projects},
        reconcile::reconcile,
        request::Job,
    },
    intake::SweepPart,
    model::{Api, Failure, FailureKind, ProjectId, Standing, Target},
    policy::{SharedKeys, Work},
};

/// One disk's snapshots can take several deliveries, during which the cursor stays at that disk.
const MAX_STALLS: u8 = 10;

pub async fn sweep_project(sweeping: Sweeping<'_>, project: &ProjectId, part: &SweepPart) -> Outcome {
    let Sweeping { delivery, instruction, .. } = sweeping;
    let shared_keys = if part.shared_keys { SharedKeys::ThisSweep } else { SharedKeys::DoneAlready };
    let work = match instruction.purpose {
        Purpose::Reconcile => Work::Sweep { project: project.clone(), shared_keys },
        Purpose::Prune => Work::Prune(project.clone()),
        Purpose::Migrate => Work::Migrate(Target::Project(project.clone())),
    };
    let mut outcome = reconcile(delivery, Job { cursor: part.cursor.clone(), ..sweeping.job(work) }).await;
    outcome.projects = Some(tally(project, &outcome));
    if instruction.purpose == Purpose::Migrate {
        refusals::note(&mut outcome, &Target::Project(project.clone()));
    }

    let ran_out_of_time = outcome.left.cursor.is_some();
    let can_publish = delivery.has_topic() && !delivery.deadline.is_stopping();
    if can_publish {
        give_up_if_stalled(&mut outcome, part, project, delivery.cause());
    }
    let goes_on = can_publish && outcome.left.cursor.is_some();
    let mut next = SweepPart { since: sweeping.since, found_so_far: None, ..part.clone() };
    match sweep_results::take(sweeping, &mut outcome).await {
        Some(result) if goes_on => next.found_so_far = sweep_results::store_piece(delivery, &result).await,
        Some(mut result) => {
            if ran_out_of_time {
                result.add_gap("the sweep did not get to the end of the project");
            }
            sweep_results::store_and_announce(delivery, &result).await;
        }
        None => {}
    }
    let work = LeftOf::ProjectSweep { project, next: &next };
    dispose(instruction, work, &outcome.left, can_publish).apply_to(&mut outcome);

    let was_read = outcome.projects.as_ref().is_some_and(|projects| projects.swept > 0);
    if instruction.is_whole() && was_read && !goes_on && !outcome.wants_retry() {
        tracing::info!(project = project.as_str(), cause = delivery.cause(), "project swept");
    }
    delivery.origin.watcher.iter().for_each(|watcher| watcher.finished(project));
    outcome
}

/// Ends a sweep whose cursor has stopped advancing.
fn give_up_if_stalled(outcome: &mut Outcome, part: &SweepPart, project: &ProjectId, cause: &str) {
    let Some(cursor) = &mut outcome.left.cursor else { return };
    let Some(before) = part.cursor.as_ref().filter(|before| before.tracks == cursor.tracks) else { return };
    cursor.stalls = before.stalls.saturating_add(1);
    if cursor.stalls <= MAX_STALLS && outcome.totals.applied > 0 {
        return;
    }
    let at: Vec<_> = cursor.tracks.values().flatten().map(Target::to_string).collect();
    let message = format!("the sweep no longer advances, so it ends at {}", at.join(" and "));
    tracing::error!(project = project.as_str(), why = message, cause, "the sweep gave up");
    outcome.left.cursor = None;
    outcome.left.whole_job = false;
    outcome.failures.push(Failure {
        kind: FailureKind::Refused,
        api: Api::Compute,
        project: Some(project.clone()),
        consumer: None,
        method: "sweep",
        call: format!("sweep projects/{project}"),
        message,
    });
}

/// Counts one project as swept, out of scope, or closed to Steward.
pub fn tally(project: &ProjectId, outcome: &Outcome) -> Projects {
    let project = match &outcome.standing {
        Standing::OutOfScope => return Projects { out_of_scope: 1, ..Projects::default() },
        Standing::InScope(id) => id,
        Standing::Unknown => project,
    };
    let mut tally = Projects::default();
    for failure in outcome.failures.iter().filter(|failure| failure.project.as_ref() == Some(project)) {
        if failure.kind == FailureKind::ApiDisabled {
            tally.api_disabled.insert(project.clone());
        } else if failure.kind == FailureKind::BillingDisabled {
            tally.billing_disabled.insert(project.clone());
        }
    }
    tally.permission_denied.extend(outcome.denied_a_read.get(project).cloned());
    tally.swept = usize::from(
        tally.api_disabled.is_empty() && tally.billing_disabled.is_empty() && tally.permission_denied.is_empty(),
    );
    tally
}

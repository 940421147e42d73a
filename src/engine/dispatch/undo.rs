//! The `undo` command. It reads the journal once, and then runs a job for each project, here or as a message of its own.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::{
    controls::store_unreachable,
    reversal::{job, run_all},
};
use crate::{
    engine::{
        delivery::Delivery,
        outcome::{Entry, Outcome, Remainder},
        reconcile::reconcile,
        request::Job,
    },
    intake::{Command, Undo, UndoPart},
    model::{
        ActionKind, Choice, Cursor, History, ProjectId, Reason, ResourceName, Reversals, Sent, Skip, Target,
        text::count,
    },
    policy::Work,
    store::{Found, StoredUndo, Unreachable},
};

const PARTS_STORED_AT_ONCE: usize = 16;

pub async fn handle(delivery: &Delivery<'_>, command: &Undo, sent: &Sent) -> Outcome {
    let outcome = match &command.part {
        None => begin(delivery, command, sent).await,
        Some(part) => go_on(delivery, command, part).await,
    };
    outcome.unwrap_or_else(store_unreachable)
}

async fn begin(delivery: &Delivery<'_>, command: &Undo, sent: &Sent) -> Result<Outcome, Unreachable> {
    let state = &delivery.services.state;
    // Without the broker's time, the pause that is on counts as earlier, whatever this machine's clock says.
    let pause = state.confirmed_controls().await.pause;
    let sent = sent.at.unwrap_or_else(|| pause.iter().map(|it| it.since).fold(Timestamp::now(), Timestamp::max));
    let choice = Choice { rule: command.rule.clone(), policy: command.policy.clone() };
    let mut history = state.journal.history(command.since..=command.until.unwrap_or(Timestamp::MAX), choice).await?;
    let parts = history.take_reversals();
    let mut outcome = remarks(delivery, history, parts.is_empty());
    let stored = |project, reversals: Reversals| StoredUndo { project, reversals: Arc::new(reversals), sent };
    if delivery.has_topic() {
        let store = async |(project, reversals): (ProjectId, Reversals)| {
            let stored_as = state.journal.store_undo_part(&stored(project.clone(), reversals)).await?;
            Ok::<_, Unreachable>(with_part(command, UndoPart { project, stored_as, cursor: None }))
        };
        outcome.follow_ups =
            stream::iter(parts).map(store).buffered(PARTS_STORED_AT_ONCE).boxed().try_collect().await?;
    } else {
        let run_one = |project, reversals| run(delivery, command, stored(project, reversals), None);
        run_all(delivery, parts, run_one, &mut outcome).await;
    }
    Ok(outcome)
}

async fn go_on(delivery: &Delivery<'_>, command: &Undo, part: &UndoPart) -> Result<Outcome, Unreachable> {
    let Found::Sound(stored) = delivery.services.state.journal.read_undo_part(&part.stored_as).await? else {
        let why = format!("projects/{}: its part of the undo is not in the store; send the undo again", part.project);
        return Ok(Outcome { refusals: vec![why], ..Outcome::default() });
    };
    let mut outcome = run(delivery, command, stored, part.cursor.clone()).await;
    if let Some(cursor) =
        outcome.left.cursor.clone().filter(|_| delivery.has_topic() && !delivery.deadline.is_stopping())
    {
        if part.cursor.as_ref() == Some(&cursor) && outcome.totals.applied == 0 {
            outcome.refusals.push(format!("projects/{}: the undo no longer advances", part.project));
        } else {
            outcome.follow_ups.push(with_part(command, UndoPart { cursor: Some(cursor), ..part.clone() }));
        }
        outcome.left = Remainder::default();
    }
    Ok(outcome)
}

fn with_part(command: &Undo, part: UndoPart) -> Command {
    Command::Undo(Undo { part: Some(part), ..command.clone() })
}

/// One job. What it could not restore is a refusal, since no event or sweep will come back to it.
async fn run(delivery: &Delivery<'_>, command: &Undo, part: StoredUndo, cursor: Option<Cursor>) -> Outcome {
    let StoredUndo { project, reversals, sent } = part;
    let work = Work::Undo { project: project.clone(), reversals };
    let job = Job {
        cursor,
        despite_pause_until: Some(sent),
        ..job(delivery, work, sent.min(Timestamp::now()), !command.apply)
    };
    let mut outcome = reconcile(delivery, job).await;
    if let Some(why) = shortfall(&outcome, command.apply) {
        outcome.refusals.push(format!("{}: {why}", Target::Project(project)));
    }
    // What is left is a cursor, or a reason to deliver the whole message again.
    outcome.left.later.clear();
    outcome.left.failed_targets.clear();
    outcome.left.cut_short &= delivery.deadline.is_stopping();
    outcome
}

fn shortfall(Outcome { totals, left, .. }: &Outcome, apply: bool) -> Option<String> {
    let skipped = |reason| totals.skips.get(&reason).copied().unwrap_or(0);
    if skipped(Reason::OutOfScope) > 0 {
        return Some("it is outside the file's scope; put it back in, with an exemption, and undo again".into());
    }
    let unjudged = skipped(Reason::Unreadable) + skipped(Reason::InTransit) + skipped(Reason::SelectorFailed);
    let unmade = totals.failed + if apply { totals.held + totals.planned } else { 0 };
    match unjudged + unmade {
        0 => left.cut_short.then(|| "it was not finished; undo again".into()),
        writes => Some(format!("{} could not be undone; undo again once the cause is gone", count(writes, "write"))),
    }
}

/// What is to be said of the period as a whole.
fn remarks(delivery: &Delivery<'_>, history: History, has_no_work: bool) -> Outcome {
    let mut outcome = Outcome::default();
    for (&action, &writes) in &history.lasting {
        let message = format!("{} of the kind {action}: {}", count(writes, "write"), why_lasting(action));
        let resource = ResourceName::Other("the journal".into());
        let skip = Skip { resource, policy: None, rule: None, reason: Reason::Unsupported, message };
        delivery.reporting().report(Entry::NotUndone(&skip));
        outcome.add_skip(skip, delivery.origin.detail);
    }
    if has_no_work && history.lasting.is_empty() && history.gaps.is_empty() {
        let rules = Vec::from_iter(history.rules).join(", ");
        let files = Vec::from_iter(history.policies.iter().map(|hash| format!("{hash:.12}"))).join(", ");
        outcome.notes.push(match rules.is_empty() {
            true => "no rule wrote anything in that period".into(),
            false => format!("the writes of that period are by the rules {rules}, under the policy files {files}"),
        });
    }
    outcome.refusals.extend(history.gaps.iter().map(|gap| format!("some writes may be missing: {gap}")));
    outcome
}

fn why_lasting(action: ActionKind) -> &'static str {
    if action == ActionKind::CreateSchedule {
        "Steward deletes no schedule, and one without disks does nothing"
    } else {
        "keys, grants and re-wrapping are never undone"
    }
}

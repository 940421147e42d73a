//! Hands work on as commands.
//!
//! A delivery ends in one of two ways. It is acknowledged, having published what is left of its work, or it is refused,
//! having published nothing. Doing both would make two live copies of the work, and then four.

use futures::future::join_all;

use super::{Delivery, Engine, Entry, Outcome, commands::Purpose};
use crate::{
    intake::{Command, Sweep},
    model::{Api, Failure, FailureKind, Standing, Target},
};

/// Small enough that one VM stuck in repair takes few others with it to the dead-letter topic.
pub const TARGETS_PER_COMMAND: usize = 20;

impl Engine {
    /// If there is a topic, turns the targets that need another look into commands.
    pub(super) fn defer_later(&self, outcome: &mut Outcome, purpose: &Purpose, dry_run: bool) {
        if self.queue.is_some() {
            let later = Vec::from_iter(std::mem::take(&mut outcome.later));
            let command = |targets: &[Target]| purpose.command(targets.to_vec(), dry_run);
            outcome.follow_ups.splice(..0, later.chunks(TARGETS_PER_COMMAND).map(command));
        }
    }

    /// A group that is too large for one delivery is finished by a sweep of its project, which has a cursor.
    pub(super) fn defer_rest_of_group(&self, outcome: &mut Outcome, like: Sweep) {
        if outcome.cursor.take().is_none() {
            return;
        }
        outcome.unfinished = true;
        if let (Some(_), Standing::InScope(project)) = (&self.queue, &outcome.standing) {
            let sweep = Sweep { project: Some(project.clone()), ..like };
            outcome.follow_ups.push(Command::Sweep(sweep));
            outcome.leave_retries_to_follow_ups();
        }
    }

    /// Publishes the follow-ups of a delivery that can be acknowledged. The last is its continuation, and is only
    /// published once the broker has all the others.
    pub(super) async fn hand_on(&self, outcome: &mut Outcome, delivery: &Delivery<'_>) {
        let mut others = std::mem::take(&mut outcome.follow_ups);
        let last = Vec::from_iter(others.pop());
        for commands in [others, last] {
            if !outcome.wants_retry() {
                outcome.needs_retry = !self.publish(&commands, outcome, delivery).await.is_empty();
            }
        }
    }

    /// Returns the positions of the commands that the broker did not take.
    pub(super) async fn publish(
        &self,
        commands: &[Command],
        outcome: &mut Outcome,
        delivery: &Delivery<'_>,
    ) -> Vec<usize> {
        let Some(queue) = &self.queue else { return Vec::new() };
        let new_part =
            |_| delivery.followed.as_ref().map(|followed| followed.tracking.of_new_part(uuid::Uuid::new_v4()));
        let parts: Vec<_> = commands.iter().map(new_part).collect();
        let messages = commands.iter().zip(&parts).map(|(command, part)| command.message(part.as_ref()).to_string());
        let results = join_all(messages.map(|message| queue.publish(message.into()))).await;
        if let Some(followed) = &delivery.followed {
            followed
                .add_parts(parts.into_iter().zip(&results).filter_map(|(part, sent)| part.filter(|_| sent.is_ok())));
        }
        outcome.handed_on += results.iter().filter(|result| result.is_ok()).count();
        if let Some(error) = results.iter().find_map(|result| result.as_ref().err()) {
            tracing::error!(%error, "cannot publish to the commands topic");
            let failure = Failure {
                kind: FailureKind::Unknown,
                api: Api::PubSub,
                project: None,
                consumer: None,
                method: "topics.publish",
                call: "publish".into(),
                message: error.to_string(),
            };
            self.reporting(delivery.origin).report(Entry::Failure(&failure));
            outcome.failures.push(failure);
        }
        (0..results.len()).filter(|&position| results[position].is_err()).collect()
    }
}

impl Outcome {
    /// The follow-ups cover whatever a redelivery would have tried again.
    pub(super) fn leave_retries_to_follow_ups(&mut self) {
        (self.needs_retry, self.unfinished) = (false, false);
        self.stragglers.clear();
    }
}

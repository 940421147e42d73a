//! Publishes work to the commands topic.

use futures::future::join_all;

use crate::{
    engine::{
        delivery::Delivery,
        outcome::{Entry, Outcome},
    },
    intake::Command,
    model::{Api, Failure, FailureKind},
};

/// Publishes the follow-ups of a delivery that can be acknowledged. The last is its continuation, and is only
/// published once the broker has all the others.
pub async fn follow_ups(delivery: &Delivery<'_>, outcome: &mut Outcome) {
    let mut others = std::mem::take(&mut outcome.follow_ups);
    let last = Vec::from_iter(others.pop());
    for commands in [others, last] {
        if !outcome.wants_retry() {
            outcome.left.whole_job = !publish(delivery, &commands, outcome).await.is_empty();
        }
    }
}

/// Returns the positions of the commands that the broker did not take.
pub async fn publish(delivery: &Delivery<'_>, commands: &[Command], outcome: &mut Outcome) -> Vec<usize> {
    let Some(topic) = &delivery.services.topic else { return Vec::new() };
    let new_part = |_| delivery.tracking.as_ref().map(|tracking| tracking.of_new_part(uuid::Uuid::new_v4()));
    let parts: Vec<_> = commands.iter().map(new_part).collect();
    let messages = commands.iter().zip(&parts).map(|(command, part)| command.message(part.as_ref()).to_string());
    let results = join_all(messages.map(|message| topic.publish(message.into()))).await;
    let published = parts.into_iter().zip(&results).filter_map(|(part, sent)| part.filter(|_| sent.is_ok()));
    delivery.published_parts.lock().extend(published);
    outcome.published += results.iter().filter(|result| result.is_ok()).count();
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
        delivery.reporting().report(Entry::Failure(&failure));
        outcome.failures.push(failure);
    }
    (0..results.len()).filter(|&position| results[position].is_err()).collect()
}

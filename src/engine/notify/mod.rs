//! Notifies each rule of what is new and what is resolved since its last notification.

mod chat;
mod cloud_event;
mod digest;
mod message;
mod sender;
mod webhook;

use std::{sync::Arc, time::Duration};

use digest::Digest;
pub use digest::{News, Place};
use futures::future::join_all;
pub use message::Message;
pub use sender::{Post, Sender};
use serde::Serialize;
pub use webhook::url_in;

use crate::{
    config::{Config, MessageFormat, NotifyRule},
    store::{
        Unreachable,
        archive::{Archive, Notified},
        within,
    },
};

/// One digest that was sent, or was to be.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Notification {
    pub rule: String,
    /// Empty for brakes, and for the keys and zones that projects share.
    pub project: String,
    pub id: String,
    pub new: usize,
    pub resolved: usize,
    /// Why it was not delivered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

pub struct Notifier<'a> {
    pub config: &'a Config,
    pub archive: &'a Archive,
    pub sender: &'a Arc<dyn Sender>,
    /// How long a delivery may take, and the store as long again.
    pub timeout: Duration,
    pub cause: &'a str,
}

impl Notifier<'_> {
    /// A rule's memory changes only once its digest is delivered, so the next sweep sends what this one could not.
    pub async fn tell(&self, news: &News<'_>) -> Result<Vec<Notification>, Unreachable> {
        let before = within(self.timeout / 2, self.archive.notified(news.subject())).await?;
        // A later sweep has had its say already.
        if before.as_of > news.as_of {
            return Ok(Vec::new());
        }
        let tell_one = async |rule: &NotifyRule| {
            let mut notified = before.rules.get(rule.name.as_str()).cloned().unwrap_or_default();
            let digest = Digest::between(self.config, rule, &notified, news);
            let notification = if digest.is_empty() { None } else { Some(self.send(rule, &digest).await) };
            if notification.as_ref().is_some_and(|it| it.error.is_none()) {
                digest.apply_to(&mut notified);
            }
            ((notified.digests > 0).then(|| (rule.name.to_string(), notified)), notification)
        };
        let (rules, notifications): (Vec<_>, Vec<_>) =
            join_all(self.config.notify.iter().map(tell_one)).await.into_iter().unzip();
        let after = Notified { as_of: news.as_of, rules: rules.into_iter().flatten().collect() };
        if after.rules != before.rules
            && let Err(error) = within(self.timeout / 2, self.archive.remember(news.subject(), &after)).await
        {
            tracing::warn!(reason = error.reason, cause = self.cause, "a notification may be sent again");
        }
        Ok(notifications.into_iter().flatten().collect())
    }

    pub async fn send_test(&self, rule: &NotifyRule) -> Notification {
        self.send(rule, &Digest::test(self.config, rule)).await
    }

    async fn send(&self, rule: &NotifyRule, digest: &Digest<'_>) -> Notification {
        let (body, content_type) = match rule.format {
            MessageFormat::Cloudevent => (cloud_event::of(digest), "application/cloudevents+json; charset=UTF-8"),
            MessageFormat::Slack => (chat::for_slack(digest), "application/json; charset=UTF-8"),
            MessageFormat::GoogleChat => (chat::for_google_chat(digest), "application/json; charset=UTF-8"),
        };
        let message = Message {
            to: rule.destination(),
            content_type,
            body: body.to_string(),
            format: rule.format,
            round: digest.as_of,
        };
        let error = self.sender.deliver(&message, self.timeout).await.err();
        let (rule, project, id, cause) = (rule.name.as_str(), digest.project, digest.id.as_str(), self.cause);
        let (new, resolved) = (digest.new.len(), digest.resolved.len());
        match &error {
            None => tracing::info!(rule, project, id, new, resolved, cause, "notification sent"),
            Some(error) => tracing::warn!(rule, project, id, new, resolved, error, cause, "notification failed"),
        }
        Notification { rule: rule.into(), project: project.into(), id: id.into(), new, resolved, error }
    }
}

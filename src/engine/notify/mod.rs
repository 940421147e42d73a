//! Notifies each rule of what is new and what is resolved since its last notification.

mod chat;
mod cloud_event;
mod digest;
mod message;
mod news;
mod sender;
#[cfg(test)]
mod tests;
mod webhook;

use std::{sync::Arc, time::Duration};

use digest::Digest;
use futures::future::join_all;
use jiff::Timestamp;
pub use message::{Message, Undelivered};
pub use news::{News, Place};
pub use sender::{Post, Sender};
use serde::Serialize;
pub use webhook::{PACE, url_in};

use crate::{
    config::{Config, Destination, MessageFormat, NotifyRule},
    store::{
        Unreachable,
        archive::{Archive, Notified},
        with_retries, within,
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
    /// Whether it failed in a way that another try may get past.
    #[serde(skip)]
    pub wants_retry: bool,
}

pub struct Notifier<'a> {
    pub config: &'a Config,
    pub archive: &'a Archive,
    pub sender: &'a Arc<dyn Sender>,
    /// How long a delivery may take, and the store as long again.
    pub timeout: Duration,
    pub cause: &'a str,
    /// A destination that keeps failing is passed over for the rest of a round.
    pub round: Timestamp,
}

impl Notifier<'_> {
    /// The rules that have something to hear, or to forget.
    pub async fn due(&self, news: &News<'_>) -> Result<Vec<&NotifyRule>, Unreachable> {
        let Some(before) = self.memory_before(news).await? else { return Ok(Vec::new()) };
        let is_due = |rule: &&NotifyRule| {
            let notified = before.rules.get(rule.name.as_str()).cloned().unwrap_or_default();
            Digest::between(self.config, rule, &notified, news).memory.is_some()
        };
        Ok(self.config.notify.iter().filter(is_due).collect())
    }

    /// Notifies every rule, or those with one destination. A rule's memory changes only once its digest is delivered,
    /// so the next try or sweep sends what this one could not.
    pub async fn tell(&self, news: &News<'_>, only: Option<&Destination>) -> Result<Vec<Notification>, Unreachable> {
        let Some(before) = self.memory_before(news).await? else { return Ok(Vec::new()) };
        let tell_one = async |rule: &NotifyRule| {
            let notified = before.rules.get(rule.name.as_str()).cloned().unwrap_or_default();
            let digest = Digest::between(self.config, rule, &notified, news);
            let notification = if digest.is_empty() { None } else { Some(self.send(rule, &digest).await) };
            let memory = digest.memory.filter(|_| notification.as_ref().is_none_or(|it| it.error.is_none()));
            (memory.map(|memory| (rule.name.to_string(), memory)), notification)
        };
        let chosen: Vec<_> =
            self.config.notify.iter().filter(|rule| only.is_none_or(|to| rule.destination() == *to)).collect();
        let (rules, notifications): (Vec<_>, Vec<_>) =
            join_all(chosen.into_iter().map(tell_one)).await.into_iter().unzip();
        let told = Notified { as_of: news.as_of, rules: rules.into_iter().flatten().collect() };
        let in_file: Vec<_> = self.config.notify.iter().map(|rule| rule.name.as_str()).collect();
        if !told.rules.is_empty()
            && let Err(error) = within(self.timeout / 2, self.archive.remember(news.subject(), &told, &in_file)).await
        {
            tracing::warn!(reason = error.reason, cause = self.cause, "a notification may be sent again");
        }
        Ok(notifications.into_iter().flatten().collect())
    }

    /// Nothing if a later sweep has had its say already.
    async fn memory_before(&self, news: &News<'_>) -> Result<Option<Notified>, Unreachable> {
        let before = within(self.timeout / 2, with_retries(|| self.archive.notified(news.subject()))).await?;
        Ok(Some(before).filter(|before| before.as_of <= news.as_of))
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
            round: self.round,
        };
        let failure = self.sender.deliver(&message, self.timeout).await.err();
        let (wants_retry, error) = (failure.as_ref().is_some_and(|it| it.is_passing), failure.map(|it| it.reason));
        let (rule, project, id, cause) = (rule.name.as_str(), digest.project, digest.id.as_str(), self.cause);
        let (new, resolved) = (digest.new.len(), digest.resolved.len());
        match &error {
            None => tracing::info!(rule, project, id, new, resolved, cause, "notification sent"),
            Some(error) => tracing::warn!(rule, project, id, new, resolved, error, cause, "notification failed"),
        }
        Notification { rule: rule.into(), project: project.into(), id: id.into(), new, resolved, error, wants_retry }
    }
}

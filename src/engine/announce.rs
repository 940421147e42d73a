//! When the notify rules are notified: after a sweep, when a brake changes, and for a test.

use futures::future::join_all;
use jiff::Timestamp;

use super::{
    delivery::Delivery,
    notify::{News, Notification, Notifier, Place},
    observe::answer,
    outcome::Outcome,
    services::Services,
};
use crate::{
    intake::TestNotify,
    model::{ProjectId, Seen, View},
    policy::scope,
    store::results::SweepResult,
};

pub async fn sweep(delivery: &Delivery<'_>, result: &SweepResult) -> Vec<Notification> {
    let services = delivery.services;
    if services.config.notify.is_empty() {
        return Vec::new();
    }
    let mut news = News::of_sweep(&services.config, result);
    // A key's or a zone's project may be closed to Steward. A swept project is not, so its findings wait.
    if !look_up_places(services, &mut news, result.began).await && result.project.is_some() {
        return Vec::new();
    }
    notify(delivery, &news).await
}

pub async fn brakes(delivery: &Delivery<'_>, set_in: Option<&ProjectId>) -> Vec<Notification> {
    let services = delivery.services;
    // What this instance knows can be ten seconds old, and would make a new brake look lifted.
    if services.config.notify.is_empty() || services.state.inspect().await.is_err() {
        return Vec::new();
    }
    let mut news = News::of_brakes(&services.state.controls().await, set_in);
    look_up_places(services, &mut news, Timestamp::MIN).await;
    notify(delivery, &news).await
}

pub async fn test(delivery: &Delivery<'_>, command: &TestNotify) -> Outcome {
    let rules = delivery.services.config.notify.iter();
    let rules: Vec<_> = rules.filter(|it| command.rule.as_ref().is_none_or(|name| it.name.as_str() == name)).collect();
    let mut outcome = Outcome::default();
    if rules.is_empty() {
        outcome.refusals.push("the policy file has no such notify rule".into());
    }
    if !command.dry_run {
        let notifier = notifier(delivery);
        outcome.notifications = join_all(rules.into_iter().map(|rule| notifier.send_test(rule))).await;
    }
    let failed = outcome.notifications.iter().filter_map(|it| Some(format!("{}: {}", it.rule, it.error.as_ref()?)));
    outcome.refusals.extend(failed);
    outcome
}

/// Returns whether all that the rules ask for could be read.
async fn look_up_places(services: &Services, news: &mut News<'_>, since: Timestamp) -> bool {
    let config = &services.config;
    let selectors = || config.notify.iter().filter_map(|rule| Some(rule.when.as_ref()?.selector()));
    let [wants_labels, wants_folders] = ["project_labels", "folders"].map(|name| selectors().any(|it| it.uses(name)));
    if !wants_labels && !wants_folders {
        return true;
    }
    let place = |view: &View, project: &ProjectId| -> Seen<_> {
        let folders = if wants_folders { scope::folders_above(&config.scope, view, project)? } else { Vec::new() };
        let (labels, folders) = (view.project(project)?.labels.clone(), folders.into_iter().cloned().collect());
        Ok((project.to_string(), Place { labels, folders }))
    };
    let projects = news.projects();
    let look_up = |view: &View| projects.iter().filter_map(|project| place(view, project).ok()).collect();
    news.places = answer(services, since, look_up).await.result;
    news.places.len() == projects.len()
}

async fn notify(delivery: &Delivery<'_>, news: &News<'_>) -> Vec<Notification> {
    notifier(delivery).tell(news).await.unwrap_or_else(|error| {
        tracing::warn!(reason = error.reason, cause = delivery.cause(), "notifications wait for the state store");
        Vec::new()
    })
}

fn notifier<'a>(delivery: &Delivery<'a>) -> Notifier<'a> {
    let Services { config, archive, sender, .. } = delivery.services;
    Notifier { config, archive, sender, timeout: delivery.services.timeout(), cause: delivery.cause() }
}

//! One message, from its bytes to its answer.

use std::pin::pin;

use axum::http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use opentelemetry::KeyValue;
use serde::Serialize;
use serde_json::json;
use tracing::field::display;

use super::Server;
use crate::{
    engine::{Envelope, Origin, Outcome, Throttled},
    intake::{self, Command, Ignored, Signal},
    model::{ProjectId, Sent, Target},
    telemetry,
};

const PROJECT_IS_BUSY: &str = "the project is at its rate limit, or has its share of the requests under way";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Route {
    Events,
    Commands,
}

impl Route {
    pub fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Commands => "commands",
        }
    }
}

#[derive(Serialize)]
pub struct Response {
    #[serde(skip)]
    pub status: StatusCode,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(flatten)]
    work: Option<Outcome>,
}

impl Response {
    pub fn refusal(status: StatusCode, outcome: &'static str, reason: impl Into<String>) -> Self {
        Self { status, outcome, reason: Some(reason.into()), work: None }
    }

    pub fn retry(reason: &str) -> Self {
        Self::refusal(StatusCode::SERVICE_UNAVAILABLE, "retry", reason)
    }

    pub fn busy(reason: &str) -> Self {
        Self::refusal(StatusCode::TOO_MANY_REQUESTS, "busy", reason)
    }
}

/// Every refusal is redelivered and slows the whole subscription, so only what a retry could help is refused.
impl From<Outcome> for Response {
    fn from(work: Outcome) -> Self {
        let (status, outcome) = match &work {
            work if work.wants_retry() => (StatusCode::SERVICE_UNAVAILABLE, "retry"),
            work if !work.failures.is_empty() || !work.refusals.is_empty() => (StatusCode::OK, "failed"),
            work if work.published > 0 => (StatusCode::OK, "deferred"),
            _ => (StatusCode::OK, "done"),
        };
        Self { status, outcome, reason: None, work: Some(work) }
    }
}

/// A message that has been read. Its bytes are no longer needed.
pub struct Message {
    route: Route,
    id: Option<String>,
    traceparent: Option<String>,
    content: Result<Content, Ignored>,
}

/// What the log says of a message, beside its answer.
#[derive(Default)]
pub(super) struct About<'a> {
    message_id: Option<&'a str>,
    /// The same as on each change, finding and failure that the message leads to.
    cause: Option<&'a str>,
    targets: Option<&'a [Target]>,
}

enum Content {
    Event(Signal),
    Command(Box<Command>, Origin, Envelope),
}

impl Message {
    pub fn read(route: Route, headers: &HeaderMap, body: &[u8]) -> Self {
        let traceparent = headers.get("traceparent").and_then(|value| value.to_str().ok()).map(String::from);
        match intake::open(headers, body) {
            Ok(opened) => {
                let id = opened.id.map(|id| format!("{id:.200}"));
                let content = match route {
                    Route::Events => opened.payload.event().map(Content::Event),
                    Route::Commands => opened.payload.command(Timestamp::now()).map(|(command, tracking)| {
                        let cause = format!("{} {}", command.name(), id.as_deref().unwrap_or("(no message id)"));
                        let mut origin = Origin::message(cause);
                        // A redelivery must not be approved afresh.
                        if matches!(&command, Command::Sweep(it) if it.terms().approves_numbers()) {
                            origin.approval.sweep = id.clone().unwrap_or_default();
                        }
                        let sent = Sent { at: opened.published, message_id: id.clone() };
                        Content::Command(Box::new(command), origin, Envelope { sent, tracking })
                    }),
                };
                Self { route, id, traceparent: opened.traceparent.or(traceparent), content }
            }
            Err(ignored) => Self { route, id: None, traceparent, content: Err(ignored) },
        }
    }

    /// A pause is taken however busy the server is.
    pub fn is_pause(&self) -> bool {
        matches!(&self.content, Ok(Content::Command(command, ..)) if matches!(**command, Command::Pause(_)))
    }

    /// The project that it is about or, of several, the first.
    fn project(&self) -> Option<&ProjectId> {
        match self.content.as_ref().ok()? {
            Content::Event(signal) => signal.targets.first()?.project(),
            Content::Command(command, ..) => command.project(),
        }
    }

    fn about(&self) -> About<'_> {
        let (cause, targets) = match &self.content {
            Ok(Content::Event(signal)) => (Some(signal.cause.as_str()), Some(&signal.targets[..])),
            Ok(Content::Command(_, origin, _)) => (Some(origin.cause.as_str()), None),
            Err(_) => (None, None),
        };
        About { message_id: self.id.as_deref(), cause, targets }
    }
}

impl Server {
    pub(super) async fn handle(&self, message: Message) -> Response {
        let work = async {
            let answer = tokio::select! {
                answer = self.work(&message) => answer,
                () = tokio::time::sleep(self.settings.deadline) => Response::retry("the work did not finish before the deadline"),
                () = self.abandon.cancelled() => Response::retry("the agent is shutting down"),
            };
            self.account(message.route, message.about(), answer)
        };
        telemetry::in_trace(message.route.name(), message.traceparent.as_deref(), pin!(work)).await
    }

    async fn work(&self, message: &Message) -> Response {
        let share = message.project().map(|project| self.shares.take(project));
        let is_over_share = matches!(share, Some(None));
        match &message.content {
            Err(Ignored::Irrelevant(reason)) => Response::refusal(StatusCode::OK, "ignore", reason),
            Err(Ignored::Unusable(reason)) => {
                tracing::warn!(message_id = message.id, reason, "unusable message");
                Response::refusal(StatusCode::OK, "ignore", reason)
            }
            Ok(Content::Event(signal)) if !self.engine.is_concerned_with(signal) => {
                Response::refusal(StatusCode::OK, "ignore", "no rule is about this kind of resource")
            }
            Ok(Content::Event(signal)) => {
                let outcome = if is_over_share {
                    Box::pin(self.engine.defer_event(signal)).await
                } else {
                    self.engine.on_event(signal).await
                };
                outcome.map_or_else(|Throttled| Response::busy(PROJECT_IS_BUSY), Response::from)
            }
            Ok(Content::Command(command, origin, envelope)) if is_over_share => {
                let outcome = Box::pin(self.engine.defer_command(command, origin, envelope)).await;
                outcome.map_or_else(|Throttled| Response::busy(PROJECT_IS_BUSY), Response::from)
            }
            Ok(Content::Command(command, origin, envelope)) => {
                Box::pin(self.engine.on_message(command, origin, envelope)).await.into()
            }
        }
    }

    /// Logs and counts an answer.
    pub(super) fn account(
        &self,
        route: Route,
        About { message_id, cause, targets }: About<'_>,
        answer: Response,
    ) -> Response {
        let (route, Response { status, outcome, reason, work }) = (route.name(), &answer);
        self.messages.add(1, &[KeyValue::new("route", route), KeyValue::new("outcome", *outcome)]);
        tracing::Span::current().record("outcome", outcome);
        let (applied, findings) = work.as_ref().map(|work| (work.totals.applied, work.totals.findings)).unzip();
        let projects = work.as_ref().and_then(|work| work.projects.as_ref()).map(|it| display(json!(it)));
        let targets = targets.map(|it| display(json!(it)));
        // A level is fixed where the line is written, so it cannot be a variable.
        macro_rules! log {
            ($level:ident, $text:literal) => {
                tracing::$level!(route, message_id, cause, targets, outcome, reason, applied, findings, projects, $text)
            };
        }
        if status.is_success() {
            log!(info, "message handled");
        } else {
            log!(warn, "message refused");
        }
        answer
    }
}

//! Streaming pull. The library extends each message's lease until its work is done and it is acknowledged.

use std::{sync::Arc, time::Duration};

use axum::http::{HeaderMap, HeaderName};
use google_cloud_pubsub::{model, subscriber::ShutdownBehavior};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{MAX_BYTES_IN_FLIGHT, Route, Server, handler::Message};
use crate::{
    cloud::pubsub::{self, PubSubError},
    model::SubscriptionName,
};

/// Short, so that the messages of an agent that was killed soon go to another.
const LEASE: Duration = Duration::from_secs(10);
const PROBE_AFTER_SILENCE: Duration = Duration::from_secs(60);
/// A subscription with no retry policy redelivers at once.
const PAUSE_BEFORE_REFUSAL: Duration = Duration::from_secs(1);
/// A command can be a whole project's sweep; taking few leaves the others to other agents.
const CONCURRENT_COMMANDS: usize = 8;

pub async fn run(
    server: &Arc<Server>,
    route: Route,
    name: &SubscriptionName,
    stop: &CancellationToken,
    tasks: &TaskTracker,
) -> Result<(), PubSubError> {
    let Some(subscriber) = stop.run_until_cancelled(pubsub::subscriber(name)).await.transpose()? else { return Ok(()) };
    let at_once =
        server.settings.max_requests.min(if route == Route::Commands { CONCURRENT_COMMANDS } else { usize::MAX });
    let mut stream = (subscriber.subscribe(name.to_string()))
        .set_max_outstanding_messages(at_once as i64)
        .set_max_outstanding_bytes(MAX_BYTES_IN_FLIGHT as i64)
        .set_max_lease_extension(LEASE)
        .set_shutdown_behavior(ShutdownBehavior::WaitForProcessing)
        .build();
    tracing::info!(subscription = %name, route = route.name(), "pulling");
    // The broker's flow control is a request, not a guarantee.
    let slots = Arc::new(tokio::sync::Semaphore::new(at_once));
    let pulling = async {
        loop {
            let slot = slots.clone().acquire_owned().await;
            let mut next = std::pin::pin!(stream.next());
            let received = loop {
                match tokio::time::timeout(PROBE_AFTER_SILENCE, &mut next).await {
                    Ok(received) => break received,
                    Err(_) => pubsub::probe(name).await.unwrap_or_else(|error| tracing::error!(%error, "cannot pull")),
                }
            };
            let (message, handler) = match received {
                Some(Ok(received)) => received,
                Some(Err(error)) => return PubSubError::new(name, error),
                None => return PubSubError::new(name, "the stream ended"),
            };
            let (server, message) = (server.clone(), Message::read(route, &headers(&message), &message.data));
            tasks.spawn(async move {
                if server.handle(message).await.status.is_success() {
                    handler.ack();
                } else {
                    server.abandon.run_until_cancelled(tokio::time::sleep(PAUSE_BEFORE_REFUSAL)).await;
                    handler.nack();
                }
                drop(slot);
            });
        }
    };
    if let Some(error) = stop.run_until_cancelled(pulling).await {
        return Err(error);
    }
    tasks.wait().await;
    let flushed = stream.shutdown_token();
    drop(stream);
    flushed.shutdown().await;
    Ok(())
}

/// A pulled message, described as an unwrapped push would describe it.
fn headers(message: &model::Message) -> HeaderMap {
    let published = message.publish_time.map(String::from);
    let values = [
        ("x-goog-pubsub-message-id", Some(&message.message_id)),
        ("x-goog-pubsub-publish-time", published.as_ref()),
        ("traceparent", message.attributes.get("traceparent")),
    ];
    values.into_iter().filter_map(|(name, value)| Some((HeaderName::from_static(name), value?.parse().ok()?))).collect()
}

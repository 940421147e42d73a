//! Pub/Sub clients. `PUBSUB_EMULATOR_HOST` sends them to an emulator, with no credentials.

use std::{collections::HashMap, fmt::Display, time::Duration};

use futures::future::BoxFuture;
use google_cloud_auth::credentials::{Credentials, anonymous};
use google_cloud_pubsub::{
    client::{Publisher, Subscriber},
    model::Message,
};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::credentials::application_default;
use crate::model::{SubscriptionName, TopicName};

/// The library retries for as long as it is left to, and says nothing meanwhile.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("{name}: {problem}")]
pub struct PubSubError {
    name: String,
    problem: String,
}

impl PubSubError {
    pub fn new(name: impl Display, problem: impl ToString) -> Self {
        Self { name: name.to_string(), problem: problem.to_string() }
    }
}

/// Where work is published: the commands topic.
pub trait Queue: Send + Sync {
    /// Succeeds only once the broker has the message.
    fn publish(&self, data: Vec<u8>) -> BoxFuture<'_, Result<String, PubSubError>>;
}

fn emulator() -> Option<String> {
    std::env::var("PUBSUB_EMULATOR_HOST").ok().filter(|host| !host.is_empty())
}

fn unreachable(name: impl Display) -> PubSubError {
    let broker = emulator().map_or("pubsub.googleapis.com".into(), |host| format!("the emulator at {host}"));
    PubSubError::new(name, format!("no answer from {broker} in {} seconds", TIMEOUT.as_secs()))
}

fn credentials(name: impl Display) -> Result<Credentials, PubSubError> {
    match emulator() {
        Some(_) => Ok(anonymous::Builder::new().build()),
        None => application_default().map_err(|error| PubSubError::new(name, error)),
    }
}

/// The builders share their method names but no trait.
macro_rules! connect {
    ($builder:expr, $name:expr, $credentials:expr) => {
        match emulator() {
            Some(host) => $builder.with_endpoint(format!("http://{host}")),
            None => $builder,
        }
        .with_credentials($credentials)
        .build()
        .await
        .map_err(|error| PubSubError::new(&$name, error))
    };
}

pub struct Topic {
    name: TopicName,
    publisher: Publisher,
    credentials: Credentials,
}

impl Topic {
    pub async fn connect(name: TopicName) -> Result<Self, PubSubError> {
        let credentials = credentials(&name)?;
        let publisher = connect!(Publisher::builder(name.to_string()), name, credentials.clone())?;
        Ok(Self { name, publisher, credentials })
    }

    /// Succeeds only once the broker has the message.
    pub async fn send(&self, data: Vec<u8>, mut attributes: HashMap<String, String>) -> Result<String, PubSubError> {
        // The library would keep trying with credentials that fail, and so make it look like a silent broker.
        self.credentials.headers(Default::default()).await.map_err(|error| PubSubError::new(&self.name, error))?;
        TraceContextPropagator::new().inject_context(&tracing::Span::current().context(), &mut attributes);
        attributes.retain(|_, value| !value.is_empty());
        let sent = self.publisher.publish(Message::new().set_data(data).set_attributes(attributes));
        let result = tokio::time::timeout(TIMEOUT, sent).await.map_err(|_| unreachable(&self.name))?;
        result.map_err(|error| PubSubError::new(&self.name, error))
    }
}

impl Queue for Topic {
    fn publish(&self, data: Vec<u8>) -> BoxFuture<'_, Result<String, PubSubError>> {
        Box::pin(self.send(data, HashMap::new()))
    }
}

/// A subscriber, once the broker has shown that it is there and has the subscription.
pub async fn subscriber(name: &SubscriptionName) -> Result<Subscriber, PubSubError> {
    probe(name).await?;
    connect!(Subscriber::builder(), name, credentials(name)?)
}

/// A streaming pull on a broker that is down just waits, so this asks a question that has an answer.
pub async fn probe(name: &SubscriptionName) -> Result<(), PubSubError> {
    use google_cloud_gax::error::rpc::Code;
    let admin = connect!(google_cloud_pubsub::client::SubscriptionAdmin::builder(), name, credentials(name)?)?;
    let answer = tokio::time::timeout(TIMEOUT, admin.get_subscription().set_subscription(name.to_string()).send());
    match answer.await.map_err(|_| unreachable(name))? {
        Ok(_) => Ok(()),
        Err(error) => match error.status().map(|status| status.code) {
            // The subscriber role may pull from a subscription without being allowed to describe it.
            Some(Code::PermissionDenied) => Ok(()),
            Some(Code::NotFound) => Err(PubSubError::new(name, "the subscription does not exist")),
            _ => Err(PubSubError::new(name, format!("cannot reach the broker: {error}"))),
        },
    }
}

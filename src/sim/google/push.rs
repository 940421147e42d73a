//! Delivery of audit entries as Pub/Sub push messages, as a log sink and its subscription would.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::{Client, Url};
use serde::Serialize;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use super::{Error, Sim, audit::AuditLog};

const CONCURRENCY: usize = 16;
const ATTEMPTS: u32 = 8;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const ACK_DEADLINE: Duration = Duration::from_secs(600);

#[derive(Default, Serialize)]
pub struct Deliveries {
    #[serde(skip)]
    subscription: Option<AbortHandle>,
    in_flight: u64,
    acknowledged: u64,
    dead_lettered: u64,
}

impl Deliveries {
    pub fn busy(&self, log: &AuditLog) -> bool {
        self.subscription.is_some() && (self.in_flight > 0 || log.waiting() > 0)
    }
}

impl Sim {
    /// From now on, posts every audit entry, those waiting included, to a loopback URL. Needs a tokio runtime.
    pub fn push_to(&self, url: &str) -> Result<(), Error> {
        let refuse = |reason: String| Error::Push { url: url.to_owned(), reason };
        let url = Url::parse(url).map_err(|error| refuse(error.to_string()))?;
        if !is_loopback(&url) {
            return Err(refuse("only http:// on a loopback address is allowed".to_owned()));
        }
        let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).tls_certs_only([]);
        let client = builder.timeout(ACK_DEADLINE).build().map_err(|error| refuse(error.to_string()))?;
        let mut state = self.lock();
        let subscription = tokio::spawn(self.clone().subscribe(client, url)).abort_handle();
        if let Some(former) = state.deliveries.subscription.replace(subscription) {
            former.abort();
        }
        Ok(())
    }

    async fn subscribe(self, client: Client, url: Url) {
        let slots = Arc::new(Semaphore::new(CONCURRENCY));
        let written = self.lock().cloud.log.written.clone();
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let Some(message) = self.next_message() else {
                written.notified().await;
                continue;
            };
            let (sim, client, url) = (self.clone(), client.clone(), url.clone());
            tokio::spawn(async move {
                let acknowledged = deliver(&client, &url, &message).await;
                let deliveries = &mut sim.lock().deliveries;
                deliveries.in_flight -= 1;
                *(if acknowledged { &mut deliveries.acknowledged } else { &mut deliveries.dead_lettered }) += 1;
                drop(slot);
            });
        }
    }

    fn next_message(&self) -> Option<serde_json::Value> {
        let mut state = self.lock();
        let entry = state.cloud.log.pop()?;
        state.deliveries.in_flight += 1;
        let (id, time) = (state.cloud.serial().to_string(), state.cloud.now());
        // Pub/Sub sends both spellings.
        Some(json!({
            "data": STANDARD.encode(entry),
            "attributes": {"logging.googleapis.com/timestamp": time},
            "messageId": id,
            "message_id": id,
            "publishTime": time,
            "publish_time": time,
        }))
    }
}

async fn deliver(client: &Client, url: &Url, message: &serde_json::Value) -> bool {
    for attempt in 1..=ATTEMPTS {
        let subscription = "projects/simulator/subscriptions/events";
        let envelope = json!({"message": message, "subscription": subscription, "deliveryAttempt": attempt});
        let reply = client.post(url.clone()).json(&envelope).send().await;
        if reply.is_ok_and(|reply| matches!(reply.status().as_u16(), 200 | 201 | 202 | 204)) {
            return true;
        }
        if attempt < ATTEMPTS {
            tokio::time::sleep(FIRST_BACKOFF * (1 << (attempt - 1))).await;
        }
    }
    false
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    url.scheme() == "http" && (host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()))
}

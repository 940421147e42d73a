//! Compute's writes are operations, and an operation can fail after HTTP 200.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use serde::Deserialize;
use tokio::time::Instant;

use super::{Call, Cloud, errors, transport::Purpose};
use crate::model::{Api, Failure, FailureKind, Location, ProjectId, is_rfc1035};

/// All that is read of an operation.
const FIELDS: &str = "name,status,zone,region,error,httpErrorStatusCode";
const TIMEOUT: Duration = Duration::from_secs(600);

/// Paces the polls of a write under way. Even `wait` may return at once.
pub(super) struct Polling {
    start: Instant,
    next: Option<Duration>,
    later: ExponentialBackoff,
}

impl Polling {
    pub fn new() -> Self {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(50));
        let later = backoff.with_max_delay(Duration::from_secs(2)).without_max_times().build();
        Self { start: Instant::now(), next: None, later }
    }

    /// Sleeps, except before the first poll, and says whether there is time for another.
    pub async fn pause(&mut self) -> bool {
        if let Some(delay) = std::mem::replace(&mut self.next, self.later.next()) {
            tokio::time::sleep(delay).await;
        }
        self.start.elapsed() < TIMEOUT
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Operation {
    name: String,
    status: String,
    zone: Option<String>,
    region: Option<String>,
    error: Option<Errors>,
    http_error_status_code: Option<u16>,
}

#[derive(Deserialize)]
struct Errors {
    #[serde(default)]
    errors: Vec<Error>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Error {
    code: String,
    message: String,
}

impl Operation {
    /// Where to wait. Only the operation's scope and name are taken from the reply, and both are checked.
    fn path(&self, project: &ProjectId) -> Option<String> {
        let last = |link: &str| link.rsplit('/').next().filter(|name| is_rfc1035(name)).map(Into::into);
        let location = match (&self.zone, &self.region) {
            (Some(zone), _) => Location::Zone(last(zone)?),
            (None, Some(region)) => Location::Region(last(region)?),
            (None, None) => Location::Global,
        };
        let is_safe = !self.name.is_empty() && self.name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        is_safe.then(|| format!("projects/{project}/{location}/operations/{}/wait", self.name))
    }
}

impl Cloud {
    pub(super) async fn operate(&self, project: &ProjectId, call: Call) -> Result<(), Failure> {
        let call = call.with("fields", FIELDS);
        let unknown =
            |why: String| call.failure(FailureKind::Unknown, format!("its operation's outcome is unknown: {why}"));
        let mut operation: Operation = self.call(&call).await?;
        let mut polling = Polling::new();
        while operation.status != "DONE" {
            if !polling.pause().await {
                return Err(unknown(format!("{} is still running", operation.name)));
            }
            let path = operation.path(project).ok_or_else(|| unknown("it has no usable name".into()))?;
            let wait = Call {
                purpose: Purpose::Poll,
                ..Call::get(Api::Compute, "operations.wait", Some(project), path).ask(None).with("fields", FIELDS)
            };
            operation = self.call(&wait).await.map_err(|failure| unknown(failure.to_string()))?;
        }
        let Some(Errors { errors }) = operation.error else { return Ok(()) };
        let status = operation.http_error_status_code.unwrap_or(500);
        let messages: Vec<_> = errors.iter().map(|error| format!("{}: {}", error.code, error.message)).collect();
        let message = messages.join("; ");
        let mut kind = errors::classify(status, errors.iter().map(|error| error.code.as_str()), &message);
        if kind == FailureKind::Unknown {
            // The operation ended, so its outcome is known: it failed, and may not next time.
            kind = FailureKind::Busy;
        }
        Err(call.failure(kind, format!("its operation failed: {message}")))
    }
}

/// Lets Compute drop a repeat of this very request.
pub(super) fn with_request_id(call: Call) -> Call {
    call.with("requestId", uuid::Uuid::new_v4())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operations_links_never_choose_where_to_wait() {
        let path = |name: &str, zone: &str| {
            let operation = serde_json::json!({"name": name, "status": "RUNNING", "zone": zone, "selfLink": "https://example.com/x"});
            Operation::deserialize(operation).unwrap().path(&"shop".parse().unwrap())
        };
        assert_eq!(
            path("op-1", "https://example.com/projects/other/zones/z-a").unwrap(),
            "projects/shop/zones/z-a/operations/op-1/wait"
        );
        assert_eq!((path("../instances/web/stop?", "z-a"), path("op-1", "..")), (None, None));
    }
}

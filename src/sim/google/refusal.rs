//! Google's errors: as HTTP bodies, as the errors of operations, and as audit status codes.

use std::fmt::Display;

use serde_json::{Value, json};

use super::json::Json;

/// The JSON text of a successful answer, or why there is none.
pub type Reply = Outcome<String>;
pub type Outcome<T = ()> = Result<T, Refusal>;

#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: u16,
    /// camelCase for Compute and DNS; an UPPER_SNAKE gRPC status for the other APIs.
    pub reason: String,
    pub message: String,
    /// Whether Compute accepts the call and only its operation fails.
    pub late: bool,
    /// A merge patch for the body's `error`, with the parts that only some errors have.
    extra: Option<Box<Value>>,
}

impl Refusal {
    pub fn new(status: u16, reason: &str, message: impl Into<String>) -> Self {
        Self { status, reason: reason.to_owned(), message: message.into(), late: false, extra: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "invalid", message)
    }

    pub fn invalid_field(field: &str, value: impl Display, why: &str) -> Self {
        Self::invalid(format!("Invalid value for field '{field}': '{value}'. {why}"))
    }

    pub fn invalid_argument(message: impl Into<String>) -> Self {
        Self::new(400, "INVALID_ARGUMENT", message)
    }

    pub fn not_found(resource: impl Display) -> Self {
        Self::new(404, "notFound", format!("The resource '{resource}' was not found"))
    }

    pub fn already_exists(resource: impl Display) -> Self {
        Self::new(409, "alreadyExists", format!("The resource '{resource}' already exists"))
    }

    pub fn not_ready(resource: impl Display) -> Self {
        Self::new(400, "resourceNotReady", format!("The resource '{resource}' is not ready"))
    }

    pub fn in_use(resource: impl Display, user: impl Display) -> Self {
        let message = format!("The resource '{resource}' is already being used by '{user}'");
        Self::new(400, "resourceInUseByAnotherResource", message)
    }

    /// An operation that is accepted and then fails.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(400, "unsupportedOperation", message).late()
    }

    pub fn stale_fingerprint() -> Self {
        Self::new(412, "conditionNotMet", "Labels fingerprint either invalid or resource labels have changed")
    }

    pub fn stale_etag() -> Self {
        let message =
            "There were concurrent policy changes. Please retry the whole read-modify-write with exponential backoff.";
        Self::new(409, "ABORTED", message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(503, "backendError", message)
    }

    pub fn no_route(method: &str, path: &str) -> Self {
        // Not 404, which a client would take for a resource that is gone.
        Self::new(400, "badRequest", format!("The simulator has no route {method} {path}"))
    }

    pub fn late(self) -> Self {
        Self { late: true, ..self }
    }

    pub fn with_info(self, reason: &str, metadata: Value) -> Self {
        let kind = "type.googleapis.com/google.rpc.ErrorInfo";
        self.with_detail(json!({"@type": kind, "reason": reason, "domain": "googleapis.com", "metadata": metadata}))
    }

    /// Adds a gRPC status to an error that also has a camelCase reason.
    pub fn with_status(mut self, status: &str) -> Self {
        self.extra.get_or_insert_default().put("status", status);
        self
    }

    pub fn with_detail(mut self, detail: Value) -> Self {
        self.extra.get_or_insert_default().push("details", detail);
        self
    }

    pub fn body(&self) -> Value {
        let mut error = json!({"code": self.status, "message": self.message});
        if self.reason.starts_with(char::is_uppercase) {
            error.put("status", self.reason.as_str());
        } else {
            let limited = matches!(&*self.reason, "rateLimitExceeded" | "quotaExceeded" | "accessNotConfigured");
            let domain = if limited { "usageLimits" } else { "global" };
            let mut item = json!({"message": self.message, "domain": domain, "reason": self.reason});
            if self.status == 412 {
                item.merge(&json!({"location": "If-Match", "locationType": "header"}));
            }
            if self.reason == "accessNotConfigured" {
                item.put("extendedHelp", "https://console.developers.google.com");
                error.put("status", "PERMISSION_DENIED");
            } else if self.status == 429 && self.extra.is_some() {
                error.put("status", "RESOURCE_EXHAUSTED");
            }
            error.push("errors", item);
        }
        if let Some(extra) = &self.extra {
            error.merge(extra);
        }
        json!({"error": error})
    }

    /// The fields that a failed operation gains.
    pub fn operation_fields(&self) -> Value {
        let code = match &*self.reason {
            "notFound" => "RESOURCE_NOT_FOUND".to_owned(),
            "alreadyExists" => "RESOURCE_ALREADY_EXISTS".to_owned(),
            "invalid" => "INVALID_FIELD_VALUE".to_owned(),
            code if code.starts_with(char::is_uppercase) => code.to_owned(),
            reason => reason
                .chars()
                .flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain(letter.to_uppercase()))
                .collect(),
        };
        let phrase = axum::http::StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
        json!({
            "error": {"errors": [{"code": code, "message": self.message}]},
            "httpErrorStatusCode": self.status,
            "httpErrorMessage": phrase.unwrap_or("Error").to_uppercase(),
        })
    }

    /// The `status` of an audit entry. A stale fingerprint is logged as code 3, not 9.
    pub fn audit_status(&self) -> Value {
        let code = match self.status {
            403 => 7,
            404 => 5,
            409 => 6,
            429 => 8,
            500.. => 13,
            _ => 3,
        };
        json!({"code": code, "message": self.message})
    }
}

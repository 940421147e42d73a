//! One call to Google, and the seam through which it is sent.

use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde::Serialize;

use crate::model::{Api, Failure, FailureKind, ProjectId};

/// What is escaped in a path or in a parameter's value.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'/')
    .remove(b':')
    .remove(b',')
    .remove(b'*')
    .remove(b'(')
    .remove(b')');

/// What every path of an API begins with.
fn root(api: Api) -> &'static str {
    match api {
        Api::Compute => "/compute/v1/",
        Api::Dns => "/dns/v1/",
        Api::BackupDr | Api::Kms | Api::KmsInventory | Api::Gke | Api::PubSub | Api::Storage => "/v1/",
        Api::ResourceManager => "/v3/",
    }
}

#[derive(Debug, Clone)]
pub struct Call {
    pub api: Api,
    /// Google's name for the method, for spans and metrics.
    pub name: &'static str,
    pub method: Method,
    /// Built from validated names only; links in replies are never followed.
    pub path: String,
    pub query: Vec<(&'static str, String)>,
    pub body: Option<Bytes>,
    pub purpose: Purpose,
    /// Whether the reply is a page of a list.
    pub is_page: bool,
    /// The project that the call is about.
    pub project: Option<ProjectId>,
}

/// What a call is for. The HTTP method does not say, since some reads are POSTs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Read,
    Write,
    /// Waits for an operation, which Google may hold for two minutes.
    Poll,
}

impl Call {
    pub fn get(api: Api, name: &'static str, project: Option<&ProjectId>, resource: impl std::fmt::Display) -> Self {
        Self {
            api,
            name,
            method: Method::GET,
            path: format!("{}{resource}", root(api)),
            query: vec![("prettyPrint", "false".into())],
            body: None,
            purpose: Purpose::Read,
            is_page: false,
            project: project.cloned(),
        }
    }

    /// A POST that changes nothing.
    pub fn ask(self, body: Option<&serde_json::Value>) -> Self {
        Self { method: Method::POST, body: body.map(encode), ..self }
    }

    pub fn write(self, method: Method, body: &impl Serialize) -> Self {
        Self { method, body: Some(encode(body)), purpose: Purpose::Write, ..self }
    }

    pub fn timeout(&self) -> Duration {
        match self.purpose {
            Purpose::Read | Purpose::Write => Duration::from_secs(60),
            Purpose::Poll => Duration::from_secs(150),
        }
    }

    pub fn with(mut self, parameter: &'static str, value: impl ToString) -> Self {
        self.query.push((parameter, value.to_string()));
        self
    }

    pub fn failure(&self, kind: FailureKind, message: impl Into<String>) -> Failure {
        Failure {
            kind,
            api: self.api,
            project: self.project.clone(),
            consumer: None,
            method: self.name,
            call: format!("{} {}", self.method, self.path),
            message: message.into(),
        }
    }

    /// `base` has no final slash.
    pub fn url(&self, base: &str) -> String {
        let query_length: usize = self.query.iter().map(|(name, value)| name.len() + value.len() + 2).sum();
        let mut url = String::with_capacity(base.len() + self.path.len() + query_length);
        url.push_str(base);
        url.extend(utf8_percent_encode(&self.path, ESCAPED));
        for (position, (name, value)) in self.query.iter().enumerate() {
            url.extend([if position == 0 { "?" } else { "&" }, name, "="]);
            url.extend(utf8_percent_encode(value, ESCAPED));
        }
        url
    }
}

fn encode(body: &impl Serialize) -> Bytes {
    serde_json::to_vec(body).expect("request bodies have only string keys").into()
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub body: Bytes,
}

/// The seam at which seeded tests put the simulator in place of a socket.
pub trait Transport: Send + Sync {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>>;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_keeps_its_real_path_under_any_base_and_escapes_its_query() {
        let call =
            Call::get(Api::Dns, "list", None, "projects/a.com:p/managedZones/z/rrsets").with("pageToken", "a&b=/+ #");
        let rest = "/dns/v1/projects/a.com:p/managedZones/z/rrsets?prettyPrint=false&pageToken=a%26b%3D/%2B%20%23";
        for base in ["https://dns.googleapis.com", "http://127.0.0.1:1/prefix"] {
            assert_eq!(call.url(base), format!("{base}{rest}"));
        }
    }
}

//! A loopback server that passes the provider's reads on to Compute, and shows each disk as if Steward had written to it.
//!
//! It has no credentials of its own, and a request cannot choose the host that it goes to.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use miette::{IntoDiagnostic, WrapErr};
use parking_lot::Mutex;
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::{
    probe::Probe,
    reads::{Disk, Reads, Trouble, Vm},
};
use crate::{
    cloud::client_builder,
    model::{DiskRef, InstanceRef},
};

/// Both `google` and `google-beta` read it.
pub const ENDPOINT_VARIABLE: &str = "GOOGLE_COMPUTE_CUSTOM_ENDPOINT";

const BASE_PATH: &str = "/compute/v1/";
const TIMEOUT: Duration = Duration::from_secs(120);
/// The methods of Compute that read, though they are sent by POST.
const READS_BY_POST: [&str; 8] = [
    "getHealth",
    "listInstances",
    "listManagedInstances",
    "listNetworkEndpoints",
    "listNodes",
    "listPerInstanceConfigs",
    "listXpnHosts",
    "testIamPermissions",
];
/// Any other is dropped, since a header can override the method.
const HEADERS: [&str; 6] = [
    "authorization",
    "content-type",
    "user-agent",
    "x-goog-api-client",
    "x-goog-request-reason",
    "x-goog-user-project",
];

/// Where reads are passed on to.
#[derive(Debug, Clone)]
pub enum Upstream {
    Google,
    /// A base such as `http://127.0.0.1:8089/compute/v1/`.
    Endpoint(Url),
}

impl Upstream {
    /// Nothing if the path leads out of Compute's API.
    pub(super) fn url(&self, uri: &Uri, user_agent: &str) -> Option<Url> {
        let base = match self {
            Self::Endpoint(url) => format!("{}/", url.as_str().trim_end_matches('/')),
            // The two providers share the variable, so only the user agent tells which API is meant.
            Self::Google if user_agent.contains("terraform-provider-google-beta") => {
                "https://compute.googleapis.com/compute/beta/".into()
            }
            Self::Google => "https://compute.googleapis.com/compute/v1/".into(),
        };
        let rest = uri.path_and_query()?.as_str().strip_prefix(BASE_PATH)?;
        Url::parse(&format!("{base}{rest}")).ok().filter(|url| url.as_str().starts_with(&base))
    }
}

/// Serves until it is dropped.
pub struct ComputeView {
    url: String,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

struct Shared {
    client: Client,
    upstream: Upstream,
    on_read: Box<dyn Fn() + Send + Sync>,
    probe: Mutex<Option<Probe>>,
    reads: Mutex<Reads>,
}

impl ComputeView {
    pub async fn start(upstream: Upstream, on_read: impl Fn() + Send + Sync + 'static) -> miette::Result<Self> {
        let endpoint = if let Upstream::Endpoint(url) = &upstream { Some(url) } else { None };
        let client = client_builder(endpoint).timeout(TIMEOUT).build().into_diagnostic()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .into_diagnostic()
            .wrap_err("cannot listen on loopback")?;
        let url = format!("http://{}{BASE_PATH}", listener.local_addr().into_diagnostic()?);
        let on_read = Box::new(on_read);
        let shared = Arc::new(Shared { client, upstream, on_read, probe: Mutex::default(), reads: Mutex::default() });
        let router = Router::new().fallback(answer).with_state(shared.clone());
        let server = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, router).into_future()));
        Ok(Self { url, shared, _server: server })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// With no probe, the view shows Compute as it is.
    pub(super) fn show(&self, probe: Option<Probe>) {
        *self.shared.probe.lock() = probe;
    }

    pub(super) fn take_reads(&self) -> Reads {
        std::mem::take(&mut self.shared.reads.lock())
    }
}

async fn answer(
    State(view): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let user_agent = headers.get(header::USER_AGENT).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let Some(url) = view.upstream.url(&uri, user_agent).filter(|url| is_read(&method, url)) else {
        view.reads.lock().troubles.insert(Trouble::NotARead);
        return error(StatusCode::METHOD_NOT_ALLOWED, "steward terraform-check passes on reads only");
    };
    let name = uri.path().trim_start_matches(BASE_PATH).replace("%3A", ":");
    let reply = view.pass_on(method, url, &headers, body).await;
    (view.on_read)();
    let (trouble, response) = match reply {
        Ok((status, body)) if status.is_success() => return json_reply(status, view.as_shown(&name, body)),
        Ok((status, body)) => (Trouble::Status(status.as_u16()), json_reply(status, body)),
        // The provider would go on retrying a 5xx for many minutes.
        Err(_) => (Trouble::NoAnswer, error(StatusCode::FAILED_DEPENDENCY, "Compute did not answer")),
    };
    let mut reads = view.reads.lock();
    reads.troubles.insert(trouble);
    reads.failed_disks.extend(name.parse::<DiskRef>());
    response
}

impl Shared {
    async fn pass_on(
        &self,
        method: Method,
        url: Url,
        headers: &HeaderMap,
        body: Bytes,
    ) -> reqwest::Result<(StatusCode, Bytes)> {
        let headers = HEADERS
            .iter()
            .filter_map(|&name| Some((header::HeaderName::from_static(name), headers.get(name)?.clone())));
        let has_body = method == Method::POST;
        let mut request = self.client.request(method, url).headers(headers.collect());
        if has_body {
            // Google wants the length even of an empty body.
            request = request.header(header::CONTENT_LENGTH, body.len()).body(body);
        }
        let response = request.send().await?;
        Ok((response.status(), response.bytes().await?))
    }

    /// Notes a VM or a disk, and adds the probe to a disk.
    fn as_shown(&self, name: &str, body: Bytes) -> Bytes {
        if name.parse::<InstanceRef>().is_ok()
            && let Ok(vm) = serde_json::from_slice::<Vm>(&body)
        {
            self.reads.lock().vms.insert(vm.self_link.clone(), vm);
        } else if name.parse::<DiskRef>().is_ok()
            && let Ok(mut json @ Value::Object(_)) = serde_json::from_slice(&body)
            && let Ok(disk) = Disk::deserialize(&json)
        {
            if let Some(probe) = self.probe.lock().as_ref().filter(|probe| !probe.spared.contains(&disk.self_link)) {
                probe.write.add_to(&disk.self_link, &mut json);
            }
            self.reads.lock().disks.insert(disk.self_link.clone(), disk);
            return json.to_string().into();
        }
        body
    }
}

fn is_read(method: &Method, url: &Url) -> bool {
    let last = url.path().rsplit('/').next().unwrap_or_default();
    method == Method::GET || method == Method::POST && READS_BY_POST.contains(&last)
}

fn json_reply(status: StatusCode, body: Bytes) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

fn error(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({"error": {"code": status.as_u16(), "message": message}}))).into_response()
}

//! One HTTP exchange with Google: the host, the credentials, and the bounds on a reply.

use std::{error::Error, sync::Arc};

use bytes::Bytes;
use futures::future::BoxFuture;
use google_cloud_auth::credentials::{CacheableResource, Credentials};
use http_body_util::{BodyExt, Full};
use hyper::{
    HeaderMap, Method, Request,
    body::Incoming,
    header::{self, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue},
};
use reqwest::{Client, ClientBuilder, Url};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tower::Service;
use tower_http::decompression::{Decompression, DecompressionBody};

use super::{
    Call, Reply, Transport,
    connections::{CONNECT_TIME, Pool, USER_AGENT, causes, pool, was_not_taken},
    transport::Purpose,
};
use crate::model::{Failure, FailureKind};

/// After decompression. A page of VMs that would pass this is asked for again, smaller.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// However many sweeps run at once, only `LARGE_REPLIES` replies past this size are held at a time.
const LARGE_REPLY_BYTES: usize = 2 << 20;
const LARGE_REPLIES: usize = 4;
const POLLING_CONNECTIONS: usize = 4;

pub struct Http {
    pool: Pool,
    /// Google allows about 100 requests on a connection, and long polls would use them up, so they have their own.
    polling_pools: Vec<Pool>,
    destination: Destination,
    large_replies: Arc<Semaphore>,
}

enum Destination {
    Google(Credentials),
    /// A URL with no final slash.
    Endpoint(String),
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("cannot load Application Default Credentials (try `gcloud auth application-default login`)")]
    Credentials(#[from] google_cloud_auth::build_errors::Error),
    #[error("cannot set up HTTPS (are the system's CA certificates installed?)")]
    Tls(#[from] rustls::Error),
}

/// A body that keeps its place among the large replies until it is dropped.
struct Body {
    bytes: Vec<u8>,
    place: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub fn default_credentials() -> Result<Credentials, SetupError> {
    Ok(super::credentials::application_default()?)
}

/// A client for other hosts than the APIs. It follows no redirect, so that secrets go only where they were meant to.
pub fn client_builder(endpoint: Option<&Url>) -> ClientBuilder {
    let client = Client::builder().user_agent(USER_AGENT).connect_timeout(CONNECT_TIME);
    let client = client.redirect(reqwest::redirect::Policy::none());
    if endpoint.is_some_and(|url| url.scheme() == "http") { client.tls_certs_only([]).no_proxy() } else { client }
}

impl Http {
    /// With an endpoint, every call goes there, and credentials are neither sent nor looked for.
    pub fn new(endpoint: Option<Url>) -> Result<Self, SetupError> {
        let polling_pools = (0..POLLING_CONNECTIONS).map(|_| pool(endpoint.as_ref())).collect::<Result<_, _>>()?;
        let destination = match &endpoint {
            Some(url) => Destination::Endpoint(url[..url::Position::AfterPath].trim_end_matches('/').into()),
            None => Destination::Google(default_credentials()?),
        };
        let large_replies = Arc::new(Semaphore::new(LARGE_REPLIES));
        Ok(Self { pool: pool(endpoint.as_ref())?, polling_pools, destination, large_replies })
    }

    async fn exchange(&self, call: &Call) -> Result<Reply, Failure> {
        let is_poll = call.purpose == Purpose::Poll;
        let pool = if is_poll { &self.polling_pools[fastrand::usize(..POLLING_CONNECTIONS)] } else { &self.pool };
        // A pool is always ready.
        let response = Decompression::new(pool).call(self.request(call).await?);
        let (head, body) = response.await.map_err(|error| lost(call, &error))?.into_parts();
        let length = head.headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
        Ok(Reply { status: head.status.as_u16(), body: self.read_body(call, length, body).await? })
    }

    async fn request(&self, call: &Call) -> Result<Request<Full<Bytes>>, Failure> {
        let (url, mut headers) = match &self.destination {
            Destination::Endpoint(base) => (call.url(base), HeaderMap::new()),
            Destination::Google(credentials) => match credentials.headers(Default::default()).await {
                Ok(CacheableResource::New { data, .. }) => (call.url(&format!("https://{}", call.api.service())), data),
                Ok(CacheableResource::NotModified) => unreachable!("no entity tag was offered"),
                Err(error) => {
                    return Err(call.failure(FailureKind::Unauthenticated, format!("no credentials: {error}")));
                }
            },
        };
        let body = call.body.clone().unwrap_or_default();
        headers.insert(header::USER_AGENT, USER_AGENT);
        // One resource or operation is mostly under a kilobyte, which costs more to inflate than to send.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(if call.is_page { "gzip" } else { "identity" }));
        if call.method != Method::GET {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            // Google refuses a POST that has no Content-Length.
            headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let request = Request::builder().method(&call.method).uri(url).body(Full::new(body));
        let mut request = request.map_err(|error| call.failure(FailureKind::Refused, format!("not sent: {error}")))?;
        *request.headers_mut() = headers;
        Ok(request)
    }

    async fn read_body(
        &self,
        call: &Call,
        stated_length: Option<usize>,
        mut frames: DecompressionBody<Incoming>,
    ) -> Result<Bytes, Failure> {
        let too_large = || {
            // A write has been made, or not, whatever the size of the reply.
            let kind = if call.purpose == Purpose::Read { FailureKind::TooLarge } else { FailureKind::Unknown };
            call.failure(kind, format!("the reply is larger than the limit of {} MiB", MAX_REPLY_BYTES >> 20))
        };
        if stated_length.is_some_and(|length| length > MAX_REPLY_BYTES) {
            return Err(too_large());
        }
        let mut body = Body { bytes: Vec::new(), place: None };
        while let Some(frame) = frames.frame().await {
            let Ok(chunk) = frame.map_err(|error| lost(call, &*error))?.into_data() else { continue };
            let length = body.bytes.len() + chunk.len();
            if length > MAX_REPLY_BYTES {
                return Err(too_large());
            }
            if length > LARGE_REPLY_BYTES && body.place.is_none() {
                body.place = self.large_replies.clone().acquire_owned().await.ok();
            }
            body.bytes.extend_from_slice(&chunk);
        }
        Ok(Bytes::from_owner(body))
    }
}

fn lost(call: &Call, error: &(dyn Error + 'static)) -> Failure {
    let kind = if was_not_taken(error) { FailureKind::Busy } else { FailureKind::Unknown };
    call.failure(kind, format!("no answer: {}", causes(error).last().unwrap_or(error)))
}

impl Transport for Http {
    fn send<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.exchange(call))
    }
}

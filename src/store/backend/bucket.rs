//! A Cloud Storage bucket, reached with the credentials that the rest of Steward uses.

use std::{error::Error, io, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture, stream};
use google_cloud_auth::credentials::{CacheableResource, Credentials};
use http_body_util::{BodyExt, StreamBody};
use hyper::{StatusCode, body::Incoming, header};
use object_store::{
    BackoffConfig, ClientOptions, RetryConfig, StaticCredentialProvider,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody, HttpResponse,
        HttpResponseBody, HttpService,
    },
    gcp::{GcpCredential, GcpSigningCredential, GoogleCloudStorage, GoogleCloudStorageBuilder},
};
use reqwest::Url;
use tokio::time::{Instant, timeout_at};
use tower::BoxError;

use super::{OpenError, OutageKind, outage::Refusal};
use crate::cloud::{
    SetupError,
    connections::{Pool, USER_AGENT, causes, pool, was_not_taken},
    default_credentials,
};

/// Short enough that a request which hangs can be tried again before its caller gives up.
pub const QUICK_REQUEST: Duration = Duration::from_secs(3);

/// With an endpoint, every request goes there, and credentials are neither sent nor looked for.
pub fn connect(bucket: &str, endpoint: Option<&Url>, request_time: Duration) -> Result<GoogleCloudStorage, OpenError> {
    let credentials = if endpoint.is_some() { None } else { Some(default_credentials()?) };
    let pool = pool(endpoint).map_err(SetupError::from)?;
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(50), max_backoff: Duration::from_millis(400), base: 2.0 };
    // Left without credentials of both kinds, the builder would look for its own on a metadata server.
    let no_token = GcpCredential { bearer: String::new() };
    let no_key = GcpSigningCredential { email: String::new(), private_key: None };
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(bucket)
        .with_credentials(Arc::new(StaticCredentialProvider::new(no_token)))
        .with_signing_credentials(Arc::new(StaticCredentialProvider::new(no_key)))
        .with_retry(RetryConfig { backoff, max_retries: 3, retry_timeout: request_time * 2 })
        .with_http_connector(Authorizer { pool, credentials, request_time });
    if let Some(endpoint) = endpoint {
        builder = builder.with_base_url(endpoint.as_str().trim_end_matches('/'));
    }
    Ok(builder.build()?)
}

/// Replaces the store's empty token with the headers of the credentials, which may also name a quota project.
#[derive(Debug, Clone)]
struct Authorizer {
    pool: Pool<HttpRequestBody>,
    credentials: Option<Credentials>,
    /// For the whole request, to the end of its answer.
    request_time: Duration,
}

impl Authorizer {
    async fn send(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        request.headers_mut().remove(header::AUTHORIZATION);
        request.headers_mut().insert(header::USER_AGENT, USER_AGENT);
        if let Some(credentials) = &self.credentials {
            match credentials.headers(Default::default()).await {
                Ok(CacheableResource::New { data, .. }) => request.headers_mut().extend(data),
                Ok(CacheableResource::NotModified) => unreachable!("no entity tag was offered"),
                Err(error) => return Err(HttpError::new(HttpErrorKind::Unknown, error)),
            }
        }
        let deadline = Instant::now() + self.request_time;
        let response = by(deadline, self.pool.request(request)).await?;
        let next_frame = move |mut body: Incoming| async move {
            let frame = by(deadline, body.frame().map(Option::transpose)).await?;
            Ok(frame.map(|frame| (frame, body)))
        };
        let in_time = |body| HttpResponseBody::new(StreamBody::new(stream::try_unfold(body, next_frame)));
        fail_if_refused(response.map(in_time)).await
    }
}

async fn by<T, E: Into<BoxError>>(deadline: Instant, step: impl Future<Output = Result<T, E>>) -> Result<T, HttpError> {
    match timeout_at(deadline, step).await {
        Ok(result) => result.map_err(|error| lost(error.into())),
        Err(late) => Err(lost(io::Error::from(late).into())),
    }
}

/// The library sends any request again after `Connect`, and after `Interrupted` only one that is safe to repeat.
fn lost(error: BoxError) -> HttpError {
    let was_closed = |cause: &(dyn Error + 'static)| {
        cause.downcast_ref().is_some_and(|it: &hyper::Error| it.is_closed() || it.is_incomplete_message())
    };
    let may_repeat = was_not_taken(&*error) || causes(&*error).any(was_closed);
    let reason = causes(&*error).last().map(ToString::to_string).unwrap_or_default();
    HttpError::new_boxed(if may_repeat { HttpErrorKind::Connect } else { HttpErrorKind::Interrupted }, reason.into())
}

/// Left to the library, a listing that is refused looks like an outage, and a missing bucket like a missing object.
async fn fail_if_refused(response: HttpResponse) -> Result<HttpResponse, HttpError> {
    let status = response.status();
    if !matches!(status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let body = body.bytes().await?;
    let text = String::from_utf8_lossy(&body);
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let kind = match (status, element("Code")) {
        (StatusCode::FORBIDDEN, Some("AccessDenied")) => OutageKind::Denied,
        (StatusCode::FORBIDDEN, _) | (_, Some("NoSuchBucket")) => OutageKind::Lasting,
        _ => return Ok(HttpResponse::from_parts(head, body.into())),
    };
    let said: Vec<_> = ["Code", "Message", "Details"].into_iter().filter_map(element).collect();
    let reason = format!("Cloud Storage answered {status}: {:.600}", said.join(": "));
    Err(HttpError::new(HttpErrorKind::Unknown, Refusal { reason, kind }))
}

impl HttpConnector for Authorizer {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

impl HttpService for Authorizer {
    fn call<'a: 'b, 'b>(&'a self, request: HttpRequest) -> BoxFuture<'b, Result<HttpResponse, HttpError>>
    where
        Self: 'b,
    {
        Box::pin(self.send(request))
    }
}

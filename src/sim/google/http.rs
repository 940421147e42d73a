//! The HTTP face: Google's paths, the control routes under `/_sim/`, and the proxy tripwire.

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{Error, Sim, gzip, json::Json, request::Caller};

const MAX_BODY_BYTES: usize = 16 << 20;

impl Sim {
    pub fn router(&self) -> Router {
        Router::new()
            .fallback(answer)
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(middleware::from_fn_with_state(self.clone(), refuse_proxying))
            .with_state(self.clone())
    }

    /// Serves until the future is dropped.
    pub async fn serve(&self, listener: TcpListener) {
        // Without this, small replies wait for the client's delayed acknowledgement. Failing to set it only costs time.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        if let Err(error) = axum::serve(listener, self.router()).await {
            tracing::error!(%error, "the simulator stopped serving");
        }
    }

    async fn control(&self, method: &str, route: &str, body: &[u8]) -> Result<Value, Error> {
        match (method, route) {
            ("GET", "") => return Ok(self.status()),
            ("GET", "events") => return Ok(json!(self.take_events())),
            ("GET", "calls") => return Ok(json!(self.calls())),
            ("DELETE", "calls") => return Ok(json!(self.take_calls())),
            ("GET", "counts") => return Ok(json!(self.counts())),
            ("DELETE", "counts") => return Ok(json!(self.take_counts())),
            ("GET", "dump") => return Ok(self.dump()),
            ("POST", "step") => self.step(parse(body)?)?,
            ("POST", "fault") => self.inject(parse(body)?),
            ("DELETE", "fault") => self.clear_faults(),
            ("POST", "settle") => self.settle().await,
            ("POST", "push") => self.push_to(parse::<Value>(body)?.text("url"))?,
            ("POST", "settings") => {
                let mut state = self.lock();
                let mut settings = json!(state.cloud.settings);
                settings.merge(&parse(body)?);
                state.cloud.settings = parse(settings.to_string().as_bytes())?;
            }
            ("GET", route) if route.starts_with("read/") => return self.get(&route["read".len()..]),
            _ => {
                return Err(Error::Refused {
                    status: 404,
                    message: format!("no control route {method} /_sim/{route}"),
                });
            }
        }
        Ok(json!({}))
    }

    fn status(&self) -> Value {
        let state = self.lock();
        json!({
            "tripwire": state.calls.tripwire,
            "refused_steps": state.calls.refused_steps,
            "calls": state.calls.counts,
            "events": {"waiting": state.cloud.log.waiting(), "dropped": state.cloud.log.dropped},
            "deliveries": state.deliveries,
            "settings": state.cloud.settings,
        })
    }
}

/// Tools under test have the simulator as their proxy, so anything they send elsewhere ends here.
async fn refuse_proxying(State(sim): State<Sim>, request: Request, next: Next) -> Response {
    let absolute = request.uri().authority().is_some() && request.version() < axum::http::Version::HTTP_2;
    if absolute || request.method() == Method::CONNECT {
        sim.lock().calls.tripwire += 1;
        tracing::warn!(host = request.uri().host(), "refused a proxied request");
        return (StatusCode::FORBIDDEN, "The simulator is not a proxy.\n").into_response();
    }
    next.run(request).await
}

async fn answer(State(sim): State<Sim>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let (method, target) = (method.as_str(), uri.path_and_query().map_or("/", |target| target.as_str()));
    if target.starts_with("/computeMetadata/") {
        return StatusCode::NOT_FOUND.into_response();
    }
    let control_route = target.strip_prefix("/_sim/");
    let is_user = headers.contains_key(header::AUTHORIZATION);
    if control_route.is_none() && sim.is_for_storage(target, &headers) {
        let caller = if is_user { Caller::User } else { Caller::Agent };
        return sim.exchange_with_storage(caller, method, target, &headers, body).await.unwrap_or_else(lost_reply);
    }
    let reply = if let Some(route) = control_route {
        let (status, body) = match sim.control(method, route, &body).await {
            Ok(body) => (200, body),
            Err(Error::Refused { status, message }) => (status, json!({"error": message})),
            Err(error) => (400, json!({"error": error.to_string()})),
        };
        Some((status, body.to_string().into_bytes()))
    } else if is_user {
        let user_agent = headers.get(header::USER_AGENT).and_then(|it| it.to_str().ok());
        Some(sim.exchange_as_user(method, target, user_agent, &body).await)
    } else {
        sim.exchange(method, target, &body).await
    };
    let Some((status, body)) = reply else { return lost_reply() };
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let compresses = control_route.is_none() && gzip::is_wanted(&headers) && sim.lock().cloud.settings.gzip;
    let compressed = if compresses { gzip::compress(&body).ok() } else { None };
    let encoding = compressed.is_some().then_some([(header::CONTENT_ENCODING, "gzip")]);
    let body = compressed.unwrap_or(body);
    if control_route.is_none() && !is_user {
        sim.lock().calls.counts.sent_bytes += body.len() as u64;
    }
    (status, [(header::CONTENT_TYPE, "application/json; charset=UTF-8")], encoding, body).into_response()
}

/// A body that fails makes the server drop the connection.
fn lost_reply() -> Response {
    let broken = futures::stream::iter([Err::<Bytes, _>(std::io::Error::other("the reply was lost"))]);
    Body::from_stream(broken).into_response()
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body).map_err(|error| Error::Parse(error.to_string()))
}

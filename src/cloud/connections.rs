//! Pools of connections to Google's APIs.
//!
//! These are hyper's own, because reqwest parses each URL up to three times, an eighth of an event's instructions. They
//! follow no redirect, so credentials go only where they were meant to.

use std::{
    error::Error,
    io,
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::Full;
use hyper::{Uri, header::HeaderValue};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::{
    client::{
        legacy::{self, Client, connect::HttpConnector, connect::proxy::Tunnel},
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier, crypto::aws_lc_rs};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt, service_fn, util::BoxCloneSyncService};
use url::Url;

/// Google compresses a reply only if the user agent says "gzip" too.
pub const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("steward/", env!("CARGO_PKG_VERSION"), " (gzip)"));
pub const CONNECT_TIME: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(15);

/// Loading the system's certificates is most of start-up, so it is done once.
static SYSTEM_TRUST: LazyLock<Result<ClientConfig, rustls::Error>> =
    LazyLock::new(|| Ok(tls_settings()?.with_platform_verifier()?.with_no_client_auth()));

/// To the host itself, or through a proxy that may have TLS of its own.
type Line = MaybeHttpsStream<TokioIo<TcpStream>>;

pub type Pool<Body = Full<Bytes>> = Client<BoxCloneSyncService<Uri, MaybeHttpsStream<Line>, BoxError>, Body>;

/// HTTPS goes through the proxy that the environment names. An endpoint with plain HTTP needs no certificates.
pub fn pool<Body: hyper::body::Body<Data: Send> + Send>(endpoint: Option<&Url>) -> Result<Pool<Body>, rustls::Error> {
    let (mut tls, proxies) = if endpoint.is_some_and(|url| url.scheme() == "http") {
        let trusts_nobody = tls_settings()?.with_root_certificates(RootCertStore::empty());
        (trusts_nobody.with_no_client_auth(), Matcher::builder().build())
    } else {
        (SYSTEM_TRUST.clone()?, Matcher::from_env())
    };
    let dialer = Arc::new(Dialer { proxies, tls_to_proxy: Arc::new(tls.clone()) });
    tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let tls = Arc::new(tls);
    let secure = Arc::new(move |host| {
        let dialer = dialer.clone();
        HttpsConnector::from((service_fn(move |host| dialer.clone().dial(host)), tls.clone())).oneshot(host)
    });
    let in_time = service_fn(move |host| {
        let connecting = tokio::time::timeout(CONNECT_TIME, secure(host));
        async { connecting.await.map_err(io::Error::from)? }
    });
    Ok(Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(BoxCloneSyncService::new(in_time)))
}

fn tls_settings() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into()).with_safe_default_protocol_versions()
}

struct Dialer {
    proxies: Matcher,
    tls_to_proxy: Arc<ClientConfig>,
}

impl Dialer {
    async fn dial(self: Arc<Self>, host: Uri) -> Result<Line, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(3));
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(2 * KEEPALIVE));
        let Some(proxy) = self.proxies.intercept(&host) else { return Ok(Line::Http(tcp.oneshot(host).await?)) };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpsConnector::from((tcp, self.tls_to_proxy.clone())));
        if let Some(password) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(password.clone());
        }
        Ok(tunnel.oneshot(host).await?)
    }
}

/// An error and what caused it, outermost first.
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&it| it.source())
}

/// Whether a request has certainly had no effect: there was no connection, or the server turned it away unread.
pub fn was_not_taken(error: &(dyn Error + 'static)) -> bool {
    let is_turned_away = |error: &h2::Error| {
        let reason = if error.is_go_away() { h2::Reason::NO_ERROR } else { h2::Reason::REFUSED_STREAM };
        error.is_remote() && error.reason() == Some(reason)
    };
    causes(error).any(|cause| {
        cause.downcast_ref().is_some_and(legacy::Error::is_connect) || cause.downcast_ref().is_some_and(is_turned_away)
    })
}

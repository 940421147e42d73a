//! Application Default Credentials that say why they failed, give up waiting, and recover.

use std::time::Duration;

use axum::http::{Extensions, HeaderMap};
use google_cloud_auth::{
    build_errors::Error as BuildError,
    credentials::{Builder, CacheableResource, Credentials, CredentialsProvider},
    errors::CredentialsError,
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::connections::causes;

/// The library waits for a token for ever.
const TIMEOUT: Duration = Duration::from_secs(20);
/// Every call meets the same failure, and must not each ask the token server again.
const REBUILD_EVERY: Duration = Duration::from_secs(5);

const LOG_IN_AGAIN: &str = "the login has expired; run `gcloud auth application-default login`: ";

pub fn application_default() -> Result<Credentials, BuildError> {
    Renewing::new(|| Builder::default().build()).map(Credentials::from)
}

/// After most refusals the library's refresh task ends for good, so the credentials are built again.
#[derive(Debug)]
struct Renewing {
    build: fn() -> Result<Credentials, BuildError>,
    current: Mutex<(Credentials, Instant)>,
}

impl Renewing {
    fn new(build: fn() -> Result<Credentials, BuildError>) -> Result<Self, BuildError> {
        Ok(Self { build, current: Mutex::new((build()?, Instant::now())) })
    }

    fn current(&self) -> Credentials {
        self.current.lock().0.clone()
    }

    fn rebuild(&self) {
        let mut current = self.current.lock();
        if current.1.elapsed() >= REBUILD_EVERY {
            // If they cannot be built either, the old ones go on giving their error.
            *current = ((self.build)().unwrap_or_else(|_| current.0.clone()), Instant::now());
        }
    }
}

impl CredentialsProvider for Renewing {
    async fn headers(&self, extensions: Extensions) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        let cause = match tokio::time::timeout(TIMEOUT, self.current().headers(extensions)).await {
            Ok(Ok(headers)) => return Ok(headers),
            // The error's own text leaves out its cause, so an expired login and a refused impersonation read alike.
            Ok(Err(error)) => causes(&error).map(ToString::to_string).collect::<Vec<_>>().join(": "),
            Err(_) => format!("no token came in {} seconds", TIMEOUT.as_secs()),
        };
        self.rebuild();
        // OAuth's code for a refresh token that has expired or been revoked.
        let hint = if cause.contains("invalid_grant") { LOG_IN_AGAIN } else { "" };
        Err(CredentialsError::from_msg(true, format!("{hint}{cause}")))
    }

    async fn universe_domain(&self) -> Option<String> {
        self.current().universe_domain().await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use google_cloud_auth::credentials::anonymous;

    use super::*;

    #[derive(Debug)]
    enum Broken {
        Refused,
        Silent,
    }

    impl CredentialsProvider for Broken {
        async fn headers(&self, _: Extensions) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
            match self {
                Self::Refused => {
                    Err(CredentialsError::new(false, "cannot refresh", std::io::Error::other("invalid_grant")))
                }
                Self::Silent => std::future::pending().await,
            }
        }

        async fn universe_domain(&self) -> Option<String> {
            None
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_gives_its_cause_or_times_out_and_the_credentials_recover() {
        static BUILT: AtomicUsize = AtomicUsize::new(0);
        let build = || {
            Ok(match BUILT.fetch_add(1, Ordering::SeqCst) {
                0 => Broken::Refused.into(),
                1 => Broken::Silent.into(),
                _ => anonymous::Builder::new().build(),
            })
        };
        let credentials = Renewing::new(build).unwrap();
        let error = async || credentials.headers(Extensions::new()).await.unwrap_err().to_string();
        assert!(error().await.contains("invalid_grant"));
        assert_eq!(BUILT.load(Ordering::SeqCst), 1);
        tokio::time::sleep(REBUILD_EVERY).await;
        assert!(error().await.contains("invalid_grant"));
        assert!(error().await.contains("no token came"));
        assert!(credentials.headers(Extensions::new()).await.is_ok());
    }
}

//! Runs the simulator and a real agent in this process, on loopback ports, for the demo, offline runs and tests.

use std::sync::Arc;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use miette::{IntoDiagnostic, bail};
use reqwest::Url;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::google::Sim;
use crate::{
    cloud::{Http, pubsub::Queue},
    config::Config,
    engine::Engine,
    server::{self, Settings},
};

/// Something served on a free loopback port until this is dropped.
pub struct Served {
    pub url: Url,
    _stop: DropGuard,
}

impl Served {
    async fn start<F: Future + Send + 'static>(
        serve: impl FnOnce(TcpListener, CancellationToken) -> F,
    ) -> miette::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.into_diagnostic()?;
        let url = Url::parse(&format!("http://{}", listener.local_addr().into_diagnostic()?)).into_diagnostic()?;
        let stop = CancellationToken::new();
        let serving = serve(listener, stop.clone());
        tokio::spawn(async move { drop(serving.await) });
        Ok(Self { url, _stop: stop.drop_guard() })
    }

    pub async fn cloud(sim: &Sim) -> miette::Result<Self> {
        let sim = sim.clone();
        Self::start(|listener, stop| async move { stop.run_until_cancelled(sim.serve(listener)).await }).await
    }

    /// An engine whose Google is this simulator.
    pub fn engine(&self, config: Config, queue: Option<Arc<dyn Queue>>) -> miette::Result<Engine> {
        Ok(Engine::new(config, Arc::new(Http::new(Some(self.url.clone())).into_diagnostic()?), queue))
    }
}

/// The real server, and a stand-in for the subscription that pushes to it.
pub struct Agent {
    pub served: Served,
    pub client: reqwest::Client,
}

impl Agent {
    pub async fn start(engine: Engine, settings: Settings) -> miette::Result<Self> {
        let served = Served::start(|listener, stop| server::serve(engine, settings, listener, stop)).await?;
        Ok(Self { served, client: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().into_diagnostic()? })
    }

    /// Posts a payload as a Pub/Sub push, and returns the status and the answer.
    pub async fn push(&self, route: &str, payload: &Value) -> miette::Result<(u16, Value)> {
        let body = json!({"message": {"data": BASE64_STANDARD.encode(payload.to_string())}});
        let response =
            self.client.post(format!("{}{route}", self.served.url)).json(&body).send().await.into_diagnostic()?;
        Ok((response.status().as_u16(), response.json().await.into_diagnostic()?))
    }

    /// Delivers the simulator's entries, and those that the agent's own writes cause, until none is left. Returns
    /// the answers.
    pub async fn catch_up(&self, sim: &Sim) -> miette::Result<Vec<Value>> {
        const MAX_ROUNDS: usize = 20;
        let (mut answers, mut waiting, mut refusal) = (Vec::new(), Vec::new(), Value::Null);
        for _ in 0..MAX_ROUNDS {
            sim.settle().await;
            waiting.extend(sim.take_events());
            if waiting.is_empty() {
                return Ok(answers);
            }
            for entry in std::mem::take(&mut waiting) {
                let (status, answer) = self.push("events", &entry).await?;
                if status != 200 {
                    waiting.push(entry);
                    refusal = answer.clone();
                }
                answers.push(answer);
            }
        }
        bail!("events were still coming or being refused after {MAX_ROUNDS} deliveries; the last refusal: {refusal}")
    }
}

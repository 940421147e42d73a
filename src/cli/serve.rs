//! `steward serve`: runs the agent until it is told to stop.

use std::{net::SocketAddr, process::ExitCode, sync::Arc, time::Duration};

use miette::{IntoDiagnostic, WrapErr, bail};
use reqwest::Url;
use tokio::net::TcpListener;

use super::{
    options::{Connection, http_url},
    signals::stop_on_signal,
};
use crate::{
    cloud::pubsub::{Queue, Topic},
    config::{Config, Destination},
    engine::notify,
    model::{StoreLocation, SubscriptionName, TopicName},
    server::{self, GOOGLE_KEYS, Route, Settings, Verifier},
    store::probe,
    telemetry::{Export, LogFormat},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
    /// Listen on this address [default: 127.0.0.1:8080, or 0.0.0.0:$PORT on Cloud Run]
    #[arg(long, env = "STEWARD_LISTEN", value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,
    /// Serve only these HTTP routes
    #[arg(long, env = "STEWARD_ACCEPT", value_delimiter = ',', default_value = "events,commands")]
    accept: Vec<Route>,
    /// Publish per-project sweeps and slow work to this topic
    #[arg(long, env = "STEWARD_COMMANDS_TOPIC", value_name = "projects/P/topics/T")]
    commands_topic: Option<TopicName>,
    /// Pull events from this subscription
    #[arg(long, env = "STEWARD_PULL_EVENTS", value_name = "projects/P/subscriptions/S")]
    pull_events: Option<SubscriptionName>,
    /// Pull commands from this subscription
    #[arg(long, env = "STEWARD_PULL_COMMANDS", value_name = "projects/P/subscriptions/S")]
    pull_commands: Option<SubscriptionName>,
    /// The most requests handled at once; further requests get 429
    #[arg(long, env = "STEWARD_MAX_REQUESTS", value_name = "N", default_value_t = Settings::default().max_requests as u16)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    max_requests: u16,
    /// Answer 503 if a request takes longer than this; keep it below the subscription's acknowledgement deadline
    #[arg(long, env = "STEWARD_DEADLINE", value_name = "SECONDS", default_value_t = Settings::default().deadline.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    deadline: u64,
    /// Verify each request's Google ID token, and require this audience
    #[arg(
        long,
        env = "STEWARD_VERIFY_AUDIENCE",
        value_name = "AUDIENCE",
        value_delimiter = ',',
        requires = "allow_email"
    )]
    verify_audience: Vec<String>,
    /// Accept ID tokens only from these accounts
    #[arg(
        long,
        env = "STEWARD_ALLOW_EMAIL",
        value_name = "EMAIL",
        value_delimiter = ',',
        requires = "verify_audience"
    )]
    allow_email: Vec<String>,
    /// Fetch the keys that sign ID tokens from this URL
    #[arg(long, env = "STEWARD_JWKS_URL", value_name = "URL", default_value = GOOGLE_KEYS, value_parser = http_url)]
    jwks_url: Url,
    /// Allow listening on a non-loopback address outside Cloud Run without verifying ID tokens
    #[arg(long, env = "STEWARD_ALLOW_UNAUTHENTICATED", conflicts_with = "verify_audience")]
    allow_unauthenticated: bool,
    /// Write the log in this format [default: json on Cloud Run, otherwise text]
    #[arg(long, env = "STEWARD_LOG_FORMAT")]
    log_format: Option<LogFormat>,
    /// Export traces and metrics before answering a message, for hosts that give no CPU between requests
    #[arg(long, env = "STEWARD_EXPORT_IN_REQUESTS")]
    export_in_requests: bool,
}

/// Cloud Run sets this, and checks IAM before a request gets here.
fn on_cloud_run() -> bool {
    std::env::var_os("K_SERVICE").is_some()
}

impl Args {
    pub fn log_format(&self) -> LogFormat {
        self.log_format.unwrap_or(if on_cloud_run() { LogFormat::Json } else { LogFormat::Text })
    }

    pub fn export(&self) -> Export {
        if self.export_in_requests { Export::InRequests } else { Export::InBackground }
    }

    /// An event is a little work between calls, which costs more to hand between threads than to do.
    pub fn needs_one_thread(&self) -> bool {
        !self.accept.contains(&Route::Commands) && self.pull_commands.is_none()
    }

    fn address(&self) -> miette::Result<SocketAddr> {
        let address = match self.listen {
            Some(address) => address,
            None if on_cloud_run() => {
                let port = std::env::var("PORT").unwrap_or("8080".into()).parse().into_diagnostic();
                SocketAddr::from(([0, 0, 0, 0], port.wrap_err("PORT is not a port number")?))
            }
            None => SocketAddr::from(([127, 0, 0, 1], 8080)),
        };
        if !(address.ip().is_loopback() || on_cloud_run() || self.allow_unauthenticated)
            && self.verify_audience.is_empty()
        {
            bail!(
                help = "Add --verify-audience and --allow-email, or --allow-unauthenticated if a proxy checks callers.",
                "refusing to listen on {address}: anyone who can reach it could run commands"
            );
        }
        Ok(address)
    }
}

/// Even in report mode an agent keeps makers there, and would have every new VM's event delivered again.
async fn check_folder_store(connection: &Connection, config: &Config) -> miette::Result<()> {
    let store @ StoreLocation::Folder(_) = &connection.store(config) else { return Ok(()) };
    if on_cloud_run() {
        tracing::warn!(%store, "the state is in a folder, which other instances share only if it is a mounted volume");
    }
    if let Err(error) = probe(store, config.id.as_str(), None).await {
        bail!(help = "Name a bucket or another folder with `state` in the policy file.", "cannot use {store}: {error}");
    }
    Ok(())
}

pub async fn run(args: Args) -> miette::Result<ExitCode> {
    let (address, config) = (args.address()?, args.connection.file.load()?);
    for warning in config.warnings(jiff::Timestamp::now()) {
        tracing::warn!(line = warning.line, warning = warning.message, "policy file");
    }
    for rule in &config.notify {
        if let Destination::Webhook(variable) = rule.destination()
            && let Err(why) = notify::url_in(&variable)
        {
            tracing::warn!(rule = rule.name.as_str(), why, "a notify rule has nowhere to send");
        }
    }
    check_folder_store(&args.connection, &config).await?;
    let queue: Option<Arc<dyn Queue>> = match args.commands_topic {
        Some(name) => Some(Arc::new(Topic::connect(name).await.into_diagnostic()?)),
        None => None,
    };
    let (id, mode) = (config.id.to_string(), format!("{:?}", config.mode).to_lowercase());
    let engine = args.connection.engine(config, queue)?;
    let verifier = (!args.verify_audience.is_empty())
        .then(|| Verifier::new(&args.verify_audience, args.allow_email, args.jwks_url));
    let pulls = [(Route::Events, args.pull_events), (Route::Commands, args.pull_commands)];
    let settings = Settings {
        routes: [Route::Events, Route::Commands].into_iter().filter(|route| args.accept.contains(route)).collect(),
        max_requests: args.max_requests.into(),
        deadline: Duration::from_secs(args.deadline),
        verifier: verifier.transpose().into_diagnostic()?,
        subscriptions: pulls.into_iter().filter_map(|(route, name)| Some((route, name?))).collect(),
    };
    let stop = stop_on_signal()?;
    let listener =
        TcpListener::bind(address).await.into_diagnostic().wrap_err_with(|| format!("cannot listen on {address}"))?;
    let (version, policy_sha256) = (env!("CARGO_PKG_VERSION"), engine.policy_sha256());
    tracing::info!(
        id,
        mode,
        version,
        policy_sha256,
        "listening on http://{}",
        listener.local_addr().into_diagnostic()?
    );
    server::serve(engine, settings, listener, stop).await.into_diagnostic()?;
    Ok(ExitCode::SUCCESS)
}

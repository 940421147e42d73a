//! The flags that several commands share.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use miette::IntoDiagnostic;
use reqwest::Url;

use crate::{
    cloud::{Http, pubsub::Queue},
    config::{Config, input::PolicyFile},
    engine::Engine,
    model::StoreLocation,
    store::{State, archive::Archive},
};

/// Beside the policy file.
const DEFAULT_STORE: &str = ".steward";

#[derive(clap::Args)]
pub struct ConfigFile {
    /// The path of the policy file
    #[arg(long, global = true, env = "STEWARD_CONFIG", value_name = "FILE", default_value = "steward.yaml")]
    pub config: PathBuf,
}

impl ConfigFile {
    pub fn load(&self) -> miette::Result<Config> {
        Ok(PolicyFile::read(&self.config)?.parse()?)
    }
}

#[derive(clap::Args)]
pub struct Connection {
    #[command(flatten)]
    pub file: ConfigFile,
    /// Send every REST call to this base URL, with no credentials
    #[arg(long, global = true, env = "STEWARD_API_ENDPOINT", value_name = "URL", value_parser = http_url)]
    pub api_endpoint: Option<Url>,
    /// Keep the pause, the brakes, the journal and the results of sweeps in gs://BUCKET/PREFIX or a folder [default: the policy file's `state`, or .steward beside that file]
    #[arg(long, global = true, env = "STEWARD_STATE", value_name = "URL")]
    pub state: Option<StoreLocation>,
}

impl Connection {
    /// The store that the flag names, or else the one `in_file`.
    pub fn named_store(&self, in_file: Option<&StoreLocation>) -> Option<StoreLocation> {
        self.state.clone().or_else(|| Some(in_file?.relative_to(self.folder())))
    }

    pub fn store(&self, config: &Config) -> StoreLocation {
        let beside_file = || StoreLocation::Folder(self.folder().join(DEFAULT_STORE));
        self.named_store(config.state.as_ref()).unwrap_or_else(beside_file)
    }

    /// The policy file's folder. A file that is piped in has the current one.
    fn folder(&self) -> &Path {
        let path = &self.file.config;
        path.parent().filter(|_| path.is_file() && !path.starts_with("/dev")).unwrap_or(Path::new(""))
    }

    pub fn engine(&self, config: Config, queue: Option<Arc<dyn Queue>>) -> miette::Result<Engine> {
        let http = Http::new(self.api_endpoint.clone()).into_diagnostic()?;
        let state = State::open(&self.store(&config), config.id.as_str(), self.api_endpoint.as_ref());
        let (state, archive) = (state.into_diagnostic()?, self.archive(&config)?);
        Ok(Engine::new(config, Arc::new(http), queue).with_state(Arc::new(state)).with_archive(archive))
    }

    pub fn archive(&self, config: &Config) -> miette::Result<Archive> {
        Archive::open(&self.store(config), config.id.as_str(), self.api_endpoint.as_ref()).into_diagnostic()
    }
}

pub fn http_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "write a whole URL, such as http://127.0.0.1:8089".into())
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Output {
    /// Print text for people or JSON for scripts
    #[arg(long, global = true, default_value = "text")]
    pub output: Format,
}

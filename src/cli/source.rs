//! Where a command that only reads finds its cloud: at Google, or in files.

#[cfg(feature = "sim")]
use std::path::PathBuf;

use super::options::Connection;
#[cfg(feature = "sim")]
use crate::sim::offline::{Offline, read_world};
use crate::{config::Config, engine::Engine};

#[derive(clap::Args)]
pub struct Files {
    /// Read the simulated world in this file, which needs no credentials
    #[cfg(feature = "sim")]
    #[arg(long, value_name = "FILE", conflicts_with = "api_endpoint")]
    world: Option<PathBuf>,
    /// Read a saved `gcloud compute KIND list --format=json`, or an export of Cloud Asset Inventory or its folder of
    /// shards, which needs no credentials; repeat the flag to add more
    #[cfg(feature = "sim")]
    #[arg(long, value_name = "FILE", conflicts_with = "api_endpoint")]
    inventory: Vec<PathBuf>,
}

/// It must outlive its engines.
pub enum Source<'a> {
    Connected(&'a Connection),
    #[cfg(feature = "sim")]
    Offline(Box<Offline>),
}

impl Files {
    /// One cloud for all of `configs`. What had to be assumed about it goes to standard error.
    #[cfg_attr(not(feature = "sim"), expect(unused_variables))]
    pub async fn open<'a>(&self, connection: &'a Connection, configs: &[&Config]) -> miette::Result<Source<'a>> {
        #[cfg(feature = "sim")]
        if self.world.is_some() || !self.inventory.is_empty() {
            let world = self.world.as_deref().map(read_world).transpose()?;
            let cloud = Offline::start_for_all(world, &self.inventory, configs).await?;
            cloud.assumptions.iter().for_each(|note| eprintln!("{note}"));
            return Ok(Source::Offline(cloud.into()));
        }
        Ok(Source::Connected(connection))
    }

    /// The files that were given.
    pub fn paths(&self) -> Vec<String> {
        #[cfg(feature = "sim")]
        return self.world.iter().chain(&self.inventory).map(|path| path.display().to_string()).collect();
        #[cfg(not(feature = "sim"))]
        Vec::new()
    }
}

impl Source<'_> {
    pub fn assumptions(&self) -> Vec<String> {
        match self {
            Self::Connected(_) => Vec::new(),
            #[cfg(feature = "sim")]
            Self::Offline(cloud) => cloud.assumptions.clone(),
        }
    }

    pub fn engine(&self, config: Config) -> miette::Result<Engine> {
        match self {
            Self::Connected(connection) => connection.engine(config, None),
            #[cfg(feature = "sim")]
            Self::Offline(cloud) => cloud.engine(config),
        }
    }
}

//! `steward sim`: serves the simulated cloud until it is told to stop.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode};

use miette::{IntoDiagnostic, WrapErr, bail};
use reqwest::Url;
use tokio::net::TcpListener;

use super::{options::http_url, output::print, signals::stop_on_signal};
use crate::sim::{
    demo,
    google::{Sim, World},
    offline::{Inventory, read_world},
};

#[derive(clap::Args)]
pub struct Args {
    /// Simulate the world in this YAML file [default: the demo's world]
    #[arg(long, value_name = "FILE")]
    world: Option<PathBuf>,
    /// Add an inventory, as `plan --inventory` takes it, to the world; repeat the flag to add more
    #[arg(long, value_name = "FILE")]
    inventory: Vec<PathBuf>,
    /// Listen on this address, which must be a loopback address
    #[arg(long, env = "STEWARD_LISTEN", value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8089")]
    listen: SocketAddr,
    /// Deliver audit entries to this loopback URL, such as http://127.0.0.1:8080/events
    #[arg(long, value_name = "URL", value_parser = http_url)]
    push: Option<Url>,
}

pub async fn run(args: Args) -> miette::Result<ExitCode> {
    if !args.listen.ip().is_loopback() {
        bail!("the simulator checks no credentials, so it listens on loopback only");
    }
    let mut world = match &args.world {
        Some(path) => read_world(path)?,
        None => World::from_yaml(demo::WORLD).into_diagnostic()?,
    };
    Inventory::read(&args.inventory)?.add_to(&mut world)?;
    let sim = Sim::new(world).into_diagnostic().wrap_err("cannot build the world")?;
    if let Some(url) = &args.push {
        sim.push_to(url.as_str()).into_diagnostic()?;
    }
    let stop = stop_on_signal()?;
    let listener = TcpListener::bind(args.listen)
        .await
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot listen on {}", args.listen))?;
    print(format_args!("listening on http://{}", listener.local_addr().into_diagnostic()?))?;
    stop.run_until_cancelled(sim.serve(listener)).await;
    Ok(ExitCode::SUCCESS)
}

//! A cloud made from files, for the commands that need no account: a world, inventories, or both.

mod assets;
mod inventory;
mod placeholders;

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
};

pub use inventory::Inventory;
use miette::{IntoDiagnostic, WrapErr};
use placeholders::Placeholders;

use super::{
    google::{Creation, Sim, World},
    loopback::Served,
};
use crate::{
    config::{Booleans, Check, Config, Unlisted, input::read_text, parse_yaml},
    engine::Engine,
    model::{Maker, Provenance, RecordKind, Sighting, Target},
    store::{Memory, State},
};

/// Room for the inventory of a few hundred thousand VMs.
const MAX_WORLD_BYTES: usize = 1 << 30;

/// The file's limits spare Google's quotas, and the simulator has none.
const UNPACED: NonZeroU32 = NonZeroU32::new(6_000_000).unwrap();

pub fn read_world(path: &Path) -> miette::Result<World> {
    let text = read_text(path, MAX_WORLD_BYTES)?;
    Ok(parse_yaml(&path.display().to_string(), &text, MAX_WORLD_BYTES, Booleans::OnlyTrueAndFalse)?)
}

pub struct Offline {
    pub sim: Sim,
    /// What is taken to be so because the files do not say.
    pub assumptions: Vec<String>,
    cloud: Served,
    memory: Memory,
    placeholders: Option<Placeholders>,
    unlisted: Unlisted,
    has_exported_vms: bool,
}

impl Offline {
    /// Without a world, placeholders supply what the policy needs beyond the inventories.
    pub async fn start(world: Option<World>, inventories: &[PathBuf], config: &Config) -> miette::Result<Self> {
        Self::start_for_all(world, inventories, &[config]).await
    }

    /// One cloud for several policies, so that their plans can be compared.
    pub async fn start_for_all(
        world: Option<World>,
        inventories: &[PathBuf],
        configs: &[&Config],
    ) -> miette::Result<Self> {
        let inventory = Inventory::read(inventories)?;
        let (unlisted, has_exported_vms) = (inventory.unlisted(), inventory.has_exported_vms());
        let placeholders = world.is_none().then(|| Placeholders::new(&inventory));
        let mut assumptions = inventory.gaps();
        for config in configs {
            let mut notes = Vec::from_iter(placeholders.iter().flat_map(|it| it.assumptions(config)));
            if !inventories.is_empty() && !config.snapshots.is_empty() {
                notes.extend(inventory.gaps_in_backups());
            }
            let blind = config.checks.iter().filter(|check| has_exported_vms && needs_more_than_an_export(check));
            notes.extend(
                blind.map(|check| {
                    format!("The check {} is not run, because it reads what an export lacks.", check.name)
                }),
            );
            notes.retain(|note| !assumptions.contains(note));
            assumptions.extend(notes);
        }
        let made_up = placeholders.as_ref().map(|it| it.world(&inventory, configs)).transpose()?;
        let mut world = world.or(made_up).unwrap_or_default();
        inventory.add_to(&mut world)?;
        let sim = Sim::new(world).into_diagnostic().wrap_err("cannot build the world")?;
        let (cloud, memory) = (Served::cloud(&sim).await?, memory_of(&sim).await?);
        Ok(Self { cloud, memory, sim, assumptions, placeholders, unlisted, has_exported_vms })
    }

    /// A new engine, with nothing in its cache.
    pub fn engine(&self, mut config: Config) -> miette::Result<Engine> {
        (config.limits.reads_per_minute, config.limits.writes_per_minute) = (UNPACED, UNPACED);
        self.placeholders.iter().for_each(|placeholders| placeholders.narrow(&mut config));
        config.checks.retain(|check| !(self.has_exported_vms && needs_more_than_an_export(check)));
        config.unlisted = self.unlisted.clone();
        Ok(self.cloud.engine(config, None)?.with_memory(self.memory.clone()))
    }
}

fn needs_more_than_an_export(check: &Check) -> bool {
    let mut selectors = check.when.iter().chain([&check.assert]);
    selectors.any(|it| it.uses("group") || it.reads_metadata_beyond(&assets::METADATA_KEYS))
}

/// What an agent would know if it had been listening since the world began.
async fn memory_of(sim: &Sim) -> miette::Result<Memory> {
    let memory = State::in_memory().memory;
    for Creation { resource, id, user_agent, principal, is_with_vm } in sim.creations() {
        let resource: Target = resource.parse().into_diagnostic()?;
        let kind = if is_with_vm { RecordKind::CameWithVm } else { RecordKind::Created };
        let provenance = Provenance { maker: Maker::of_user_agent(&user_agent), creator: Some(principal) };
        let sighting = Sighting { resource, id: Some(id), kind, provenance };
        if let Some((project, record)) = sighting.resource.project().zip(sighting.record(id)) {
            memory.makers.add(project, vec![record]).await.into_diagnostic()?;
        }
    }
    Ok(memory)
}

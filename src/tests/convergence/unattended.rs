//! A history that is played with no agent running, for tests that run a command on what it has left.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{history::Act, rules::Rules, scenario::Scenario};
use crate::{sim::google::Sim, tests::rig::simulator};

/// Calls `compare` with the policy file after one step in `every`, and after each change of the file. The history ends
/// under another file. Returns all the actions that `compare` did.
pub async fn play(
    Scenario { seed, mut rules, history, .. }: Scenario,
    every: u8,
    compare: impl AsyncFn(&Sim, &str) -> Result<Vec<String>, String>,
) -> Result<BTreeSet<String>, String> {
    let (sim, mut rng, mut actions) = (simulator(&history.world), Rng::with_seed(seed), BTreeSet::new());
    let last_file = Act::ChangeFile(Rules::random_successor(&mut rng, true));
    for act in history.moves.iter().map(|next| &next.act).chain([&last_file]) {
        match act {
            Act::Step(step) => sim.step(step.parse().unwrap()).unwrap(),
            Act::ChangeFile(new) => rules = *new,
            _ => continue,
        }
        sim.settle().await;
        if rng.u8(..every) == 0 || matches!(act, Act::ChangeFile(_)) {
            let compared = compare(&sim, &rules.file()).await;
            actions
                .extend(compared.map_err(|difference| format!("STEWARD_SEED={seed} fails after {act}\n{difference}"))?);
        }
    }
    Ok(actions)
}

//! Random histories against three agents on a paused clock, judged by a checker that shares no code with the planners.

mod broker;
mod checker;
mod controls;
mod coverage;
mod doctored;
mod dump;
mod evidence;
mod fleet;
mod foresight;
mod history;
mod marks;
mod mistakes;
mod races;
mod rules;
mod run;
mod scenario;
mod stored_report;
mod unattended;
mod undo;
mod users;
mod wire;
mod zones;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use evidence::Evidence;
use scenario::Scenario;

const DEFAULT_SEEDS: u64 = 200;
/// The seeds are dealt to this many tests, which run side by side.
const SHARES: u64 = 4;
/// One seed in this many is also run once for each of its writes, with the writer dying there.
const DEATHS_EVERY: u64 = 100;
const REPLAYS_EVERY: u64 = 70;
/// Far more writes than any history causes.
const MAX_WRITES: usize = 500;

static TRIALS: [OnceLock<Result<Evidence, String>>; DEFAULT_SEEDS as usize] = [const { OnceLock::new() }; _];

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// The chosen seed, or else all that are `offset` past a multiple of `stride`.
fn seeds(offset: u64, stride: u64) -> Vec<u64> {
    match setting("STEWARD_SEED") {
        Some(seed) => Vec::from_iter((seed % stride == offset).then_some(seed)),
        None => (0..setting("STEWARD_SEEDS").unwrap_or(DEFAULT_SEEDS)).filter(|seed| seed % stride == offset).collect(),
    }
}

/// Whether all the default seeds are run, so that a test can count on what they hold.
fn runs_default_seeds() -> bool {
    setting("STEWARD_SEED").is_none() && setting("STEWARD_SEEDS").is_none_or(|count| count >= DEFAULT_SEEDS)
}

/// Runs and checks one scenario. The error says what broke and how to see it again.
fn trial(scenario: &Scenario, fatal_write: Option<usize>) -> Result<Evidence, String> {
    let seed = scenario.seed;
    let death = fatal_write.map(|nth| format!(", with the writer dying after write {nth}")).unwrap_or_default();
    let heading = format!("STEWARD_SEED={seed} fails{death}");
    let Ok(evidence) = catch_unwind(AssertUnwindSafe(|| run::run(scenario, fatal_write))) else {
        return Err(format!("{heading}: it panicked\n\n{scenario}"));
    };
    let mut broken: Vec<_> = checker::check(&evidence).iter().map(ToString::to_string).collect();
    broken.extend(controls::writes_during_a_pause(&evidence));
    if broken.is_empty() {
        return Ok(evidence);
    }
    let timeline = if setting("STEWARD_SEED").is_some() { evidence.timeline.join("\n") } else { String::new() };
    Err(format!("{heading}: {}\n\n{scenario}\n{timeline}", broken.join("\n  ")))
}

/// The trial of a default seed. It is run when it is first asked for, and all tests share it.
fn default_trial(seed: u64) -> &'static Result<Evidence, String> {
    TRIALS[seed as usize].get_or_init(|| trial(&Scenario::new(seed), None))
}

/// The evidence of each default seed that passes, in order.
fn passing_runs() -> impl Iterator<Item = &'static Evidence> {
    static UNCLAIMED: AtomicU64 = AtomicU64::new(0);
    (0..DEFAULT_SEEDS).filter_map(|seed| {
        // Tests that wait for the same seed would leave their cores idle, so each runs a later one meanwhile.
        while TRIALS[seed as usize].get().is_none()
            && let next @ ..DEFAULT_SEEDS = UNCLAIMED.fetch_add(1, Relaxed)
        {
            _ = default_trial(next);
        }
        default_trial(seed).as_ref().ok()
    })
}

/// Fails with the first failure in full, and the first line of each.
fn expect_none(failures: &[String]) {
    let headings: Vec<_> = failures.iter().filter_map(|failure| failure.lines().next()).collect();
    assert!(failures.is_empty(), "{}\n\n{} failed:\n{}", failures[0], failures.len(), headings.join("\n"));
}

fn promises_hold(share: u64) {
    let failure = |seed| match seed {
        ..DEFAULT_SEEDS => default_trial(seed).as_ref().err().cloned(),
        _ => trial(&Scenario::new(seed), None).err(),
    };
    expect_none(&seeds(share, SHARES).into_iter().filter_map(failure).collect::<Vec<_>>());
}

#[test]
fn promises_hold_on_the_first_share_of_seeds() {
    promises_hold(0);
}

#[test]
fn promises_hold_on_the_second_share_of_seeds() {
    promises_hold(1);
}

#[test]
fn promises_hold_on_the_third_share_of_seeds() {
    promises_hold(2);
}

#[test]
fn promises_hold_on_the_fourth_share_of_seeds() {
    promises_hold(3);
}

#[test]
fn promises_hold_when_an_agent_dies_after_each_write_in_turn() {
    let first_failure = |seed| {
        let scenario = Scenario::new(seed);
        for nth in 1..MAX_WRITES {
            match trial(&scenario, Some(nth)) {
                Ok(evidence) if evidence.deaths == 0 => {
                    let writes = evidence.log.iter().filter(|it| it.call.is_write).count();
                    return (writes >= nth).then(|| format!("STEWARD_SEED={seed} fails: nobody died at write {nth}"));
                }
                Ok(_) => {}
                Err(failure) => return Some(failure),
            }
        }
        Some(format!("STEWARD_SEED={seed} fails: the writes do not end"))
    };
    expect_none(&seeds(0, DEATHS_EVERY).into_iter().filter_map(first_failure).collect::<Vec<_>>());
}

#[test]
fn a_seed_replays_call_for_call() {
    for seed in seeds(2, REPLAYS_EVERY) {
        let [first, second] = [(); 2].map(|()| run::run(&Scenario::new(seed), None).timeline);
        assert_eq!(first.iter().zip(&second).find(|(one, other)| one != other), None, "seed {seed}");
        assert_eq!(first.len(), second.len(), "seed {seed}");
    }
}

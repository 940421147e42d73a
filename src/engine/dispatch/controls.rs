//! The `pause` and `resume` commands.

use super::{
    instruction::{Extent, Instruction},
    sweep,
};
use crate::{
    engine::{
        delivery::Delivery,
        outcome::{Outcome, Remainder},
    },
    intake::{PauseWrites, Resume},
    model::Sent,
    store::Unreachable,
};

pub async fn pause(delivery: &Delivery<'_>, PauseWrites { reason, dry_run }: &PauseWrites, sent: &Sent) -> Outcome {
    if *dry_run {
        return Outcome::default();
    }
    let (state, cause) = (&delivery.services.state, delivery.cause());
    match state.pause(reason.clone(), sent).await {
        Ok(true) => tracing::warn!(reason, shared = state.is_shared(), cause, "paused"),
        Ok(false) => tracing::warn!(reason, cause, "a later resume has lifted this pause"),
        Err(error) => return store_unreachable(error),
    }
    Outcome::default()
}

/// A `resume` that is delivered again lifts nothing more, and only sweeps again.
pub async fn resume(delivery: &Delivery<'_>, &Resume { dry_run }: &Resume, sent: &Sent) -> Outcome {
    if !dry_run {
        if let Err(error) = delivery.services.state.resume(sent).await {
            return store_unreachable(error);
        }
        tracing::warn!(cause = delivery.cause(), "resumed");
    }
    sweep::start(delivery, Instruction { dry_run, ..Instruction::default() }, Extent::Scope).await
}

pub fn store_unreachable(error: Unreachable) -> Outcome {
    let left = Remainder { whole_job: true, ..Remainder::default() };
    Outcome { left, store_outage: Some(error.reason), ..Outcome::default() }
}

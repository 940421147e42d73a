//! The `pause` and `resume` commands.

use super::{Delivery, Engine, Outcome};
use crate::{
    intake::{Command, PauseWrites, Resume, Sweep},
    model::Sent,
    state::Unreachable,
};

impl Engine {
    pub(super) async fn pause(&self, pause: &PauseWrites, sent: &Sent, delivery: &Delivery<'_>) -> Outcome {
        let (PauseWrites { reason, dry_run }, cause) = (pause, &delivery.origin.cause);
        if *dry_run {
            return Outcome::default();
        }
        match self.state.pause(reason.clone(), sent).await {
            Ok(true) => tracing::warn!(reason, shared = self.state.is_shared(), cause, "paused"),
            Ok(false) => tracing::warn!(reason, cause, "a later resume has lifted this pause"),
            Err(error) => return store_unreachable(error),
        }
        Outcome::default()
    }

    /// Each sweep says so, which keeps the module's alert firing until somebody sends `resume`.
    pub(super) async fn warn_if_writes_are_held(&self, delivery: &Delivery<'_>) {
        let controls = self.state.controls().await;
        let (paused, brakes) = (controls.pause.is_some(), controls.brakes.len());
        if paused || brakes > 0 {
            tracing::warn!(paused, brakes, cause = delivery.origin.cause, "writes are held");
        }
    }

    /// A `resume` that is delivered again lifts nothing more, and only sweeps again.
    pub(super) async fn resume(&self, &Resume { dry_run }: &Resume, sent: &Sent, delivery: &Delivery<'_>) -> Outcome {
        if !dry_run {
            if let Err(error) = self.state.resume(sent).await {
                return store_unreachable(error);
            }
            tracing::warn!(cause = delivery.origin.cause, "resumed");
        }
        let sweep = Sweep { dry_run, ..Sweep::default() };
        if self.queue.is_none() {
            return self.sweep(&sweep, delivery).await;
        }
        Outcome { follow_ups: vec![Command::Sweep(sweep)], ..Outcome::default() }
    }
}

fn store_unreachable(error: Unreachable) -> Outcome {
    Outcome { needs_retry: true, store_outage: Some(error.reason), ..Outcome::default() }
}

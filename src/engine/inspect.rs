//! Puts a question to the cloud or to the policies' code, and reads what the answer needs.

use jiff::Timestamp;

use super::{
    Engine, Origin,
    observe::{Observer, Settled, Size},
};
use crate::{
    cloud::Freshness,
    config::Config,
    model::{Controls, Target, View},
    policy::{Context, Work, WritesSoFar},
};

impl Engine {
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub async fn controls(&self) -> Controls {
        self.state.controls().await
    }

    /// Runs `ask` until it has all the reads that it wants. Those made since `since` are not made again.
    pub async fn answer<T>(&self, since: Timestamp, ask: impl Fn(&View) -> T) -> Settled<T> {
        Observer::new(self, None, Freshness { since, after: 0, accepts_failure: false }, Size::Sweep).settle(ask).await
    }

    pub async fn inspect<T>(&self, target: Target, origin: &Origin, ask: impl Fn(&Context<'_>) -> T) -> T {
        let (config, now, so_far) = (&self.config, Timestamp::now(), WritesSoFar::default());
        let request = &self.job(Work::Target(target), &self.delivery(origin)).request;
        let freshness = Freshness { since: now, after: 0, accepts_failure: false };
        let mut observer = Observer::new(self, None, freshness, Size::Small);
        let settled =
            observer.settle(|view| ask(&Context { config, view, now, request, track: None, so_far: &so_far }));
        settled.await.result
    }
}

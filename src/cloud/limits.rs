//! Rate limits. Steward's calls come out of other people's quotas, so it paces itself.
//!
//! Many projects can share one budget: that of the project with the DNS zone or the keys, and the caller's own on
//! Resource Manager and GKE. They take turns at it, and part of it is kept for those that have asked for little.

use std::{collections::HashMap, num::NonZeroU32, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Call, allowance::Allowance, transport::Purpose};
use crate::model::{Api, ProjectId};

/// With this many calls queued, a project's further events would only hold the server's slots.
const THROTTLED_AT: usize = 16;
/// The share of a shared budget that busy projects leave for quiet ones.
const RESERVE: f64 = 0.1;
/// A project is quiet while it uses less than this share of a budget.
const QUIET_SHARE: f64 = 0.05;
/// Google allows the caller 10 calls a second on Resource Manager, and 3,000 a minute on GKE.
const RESOURCE_MANAGER_CALLS_PER_SECOND: usize = 10;
const GKE_CALLS_PER_MINUTE: u32 = 3000;
/// By then a budget has long been full again, so it can be dropped.
const IDLE: Duration = Duration::from_secs(600);

tokio::task_local! {
    static TENANT: Option<ProjectId>;
}

/// Runs `work` with its calls counted as this project's, whichever project's quota they use.
pub fn on_behalf_of<T>(project: Option<ProjectId>, work: impl Future<Output = T>) -> impl Future<Output = T> {
    TENANT.scope(project, work)
}

/// Whose quota a call uses. Google counts each API, and reads and writes, apart.
#[derive(PartialEq, Eq, Hash)]
struct Quota {
    api: Api,
    /// Absent for the caller's own quota.
    project: Option<ProjectId>,
    is_write: bool,
}

/// Who takes turns. Polls of operations queue apart from the project's reads, and so cannot crowd them out.
#[derive(PartialEq, Eq, Hash)]
struct Caller {
    tenant: Option<ProjectId>,
    is_polling: bool,
}

struct Usage {
    /// Its calls, each counting for less as the minutes pass.
    recent_calls: f64,
    counted: Instant,
    turn: Arc<tokio::sync::Mutex<()>>,
}

struct Budget {
    per_minute: u32,
    allowance: Mutex<Allowance>,
    callers: Mutex<HashMap<Caller, Usage>>,
    /// Each caller has one waiter here at a time, and the oldest goes first.
    turn: tokio::sync::Mutex<()>,
}

pub struct Limits {
    reads_per_minute: u32,
    writes_per_minute: u32,
    budgets: Mutex<Budgets>,
    waiting: Mutex<HashMap<ProjectId, usize>>,
}

struct Budgets {
    by_quota: HashMap<Quota, (Arc<Budget>, Instant)>,
    last_purge: Instant,
}

impl Limits {
    pub fn new(reads_per_minute: NonZeroU32, writes_per_minute: NonZeroU32) -> Self {
        Self {
            reads_per_minute: reads_per_minute.get(),
            writes_per_minute: writes_per_minute.get(),
            budgets: Mutex::new(Budgets { by_quota: HashMap::new(), last_purge: Instant::now() }),
            waiting: Mutex::default(),
        }
    }

    /// Returns when the call may be made.
    pub async fn admit(&self, call: &Call) {
        let tenant = TENANT.try_get().ok().flatten();
        let is_shared = call.project != tenant && tenant.is_some();
        let budget = self.budget(call);
        let (own_turn, is_quiet) = budget.count(Caller { tenant, is_polling: call.purpose == Purpose::Poll });
        let reserve = if is_shared && !is_quiet { RESERVE } else { 0.0 };
        let may_go_first = is_shared && is_quiet || budget.turn.try_lock().is_ok();
        if may_go_first && budget.allowance.lock().take(reserve).is_ok() {
            return;
        }
        let _waiting = self.waiting();
        let _own_turn = own_turn.lock().await;
        let _turn = budget.turn.lock().await;
        loop {
            let Err(wait) = budget.allowance.lock().take(reserve) else { return };
            tokio::time::sleep(wait).await;
        }
    }

    fn budget(&self, call: &Call) -> Arc<Budget> {
        let is_write = call.purpose == Purpose::Write;
        let own_rate = if is_write { self.writes_per_minute } else { self.reads_per_minute };
        let (project, per_minute, allowance): (_, u32, fn(u32) -> Allowance) = match call.api {
            Api::ResourceManager => (None, 600, |_| Allowance::each_second(RESOURCE_MANAGER_CALLS_PER_SECOND)),
            // A full bucket and a minute's refill together stay within the quota.
            Api::Gke => (None, GKE_CALLS_PER_MINUTE, |rate| Allowance::bucket(rate / 10, rate - rate / 10)),
            Api::BackupDr | Api::Compute | Api::Dns | Api::Kms | Api::KmsInventory | Api::PubSub | Api::Storage => {
                (call.project.clone(), own_rate, |rate| Allowance::bucket(rate, rate))
            }
        };
        let (mut budgets, now) = (self.budgets.lock(), Instant::now());
        if now - budgets.last_purge >= IDLE {
            budgets.by_quota.retain(|_, (budget, used)| now - *used < IDLE || Arc::strong_count(budget) > 1);
            budgets.last_purge = now;
        }
        let (budget, used) = budgets.by_quota.entry(Quota { api: call.api, project, is_write }).or_insert_with(|| {
            let allowance = Mutex::new(allowance(per_minute));
            (Arc::new(Budget { per_minute, allowance, callers: Mutex::default(), turn: Default::default() }), now)
        });
        *used = now;
        budget.clone()
    }

    /// Counts a call of the present tenant as waiting, until the result is dropped.
    pub fn waiting(&self) -> Waiting<'_> {
        let tenant = TENANT.try_get().ok().flatten();
        if let Some(tenant) = &tenant {
            *self.waiting.lock().entry(tenant.clone()).or_default() += 1;
        }
        Waiting { limits: self, tenant }
    }

    pub fn is_throttled(&self, project: &ProjectId) -> bool {
        self.waiting.lock().get(project).is_some_and(|&calls| calls >= THROTTLED_AT)
    }
}

impl Budget {
    /// Counts a call, and returns the caller's own queue and whether the caller is quiet.
    fn count(&self, caller: Caller) -> (Arc<tokio::sync::Mutex<()>>, bool) {
        let (mut callers, now) = (self.callers.lock(), Instant::now());
        let usage =
            callers.entry(caller).or_insert_with(|| Usage { recent_calls: 0.0, counted: now, turn: Arc::default() });
        usage.recent_calls = usage.recent_calls * (-(now - usage.counted).as_secs_f64() / 60.0).exp() + 1.0;
        usage.counted = now;
        (usage.turn.clone(), usage.recent_calls <= f64::from(self.per_minute) * QUIET_SHARE)
    }
}

pub struct Waiting<'a> {
    limits: &'a Limits,
    tenant: Option<ProjectId>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let Some(tenant) = &self.tenant else { return };
        let mut waiting = self.limits.waiting.lock();
        match waiting.get_mut(tenant) {
            Some(calls) if *calls > 1 => *calls -= 1,
            _ => _ = waiting.remove(tenant),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    fn project(id: &str) -> ProjectId {
        id.parse().unwrap()
    }

    async fn admit(limits: &Limits, tenant: &str, api: Api, about: &str, calls: usize) {
        let call = Call::get(api, "get", Some(&project(about)), "x");
        on_behalf_of(Some(project(tenant)), join_all((0..calls).map(|_| limits.admit(&call)))).await;
    }

    #[tokio::test(start_paused = true)]
    async fn a_project_past_its_limit_waits_and_delays_no_other_project_or_api() {
        let limits = Limits::new(60.try_into().unwrap(), 60.try_into().unwrap());
        let start = Instant::now();
        let others = async {
            tokio::time::sleep(Duration::from_millis(10)).await;
            assert!(limits.is_throttled(&project("noisy")));
            admit(&limits, "quiet", Api::Compute, "quiet", 1).await;
            admit(&limits, "noisy", Api::Dns, "noisy", 1).await;
            assert_eq!(start.elapsed().as_secs(), 0);
        };
        tokio::join!(admit(&limits, "noisy", Api::Compute, "noisy", 90), others);
        assert_eq!(start.elapsed().as_secs(), 30);
        assert!(!limits.is_throttled(&project("noisy")));
    }

    #[tokio::test(start_paused = true)]
    async fn busy_projects_take_turns_at_a_shared_budget() {
        let limits = Limits::new(60.try_into().unwrap(), 60.try_into().unwrap());
        let start = Instant::now();
        let late = async {
            admit(&limits, "late", Api::Dns, "hub", 13).await;
            start.elapsed().as_secs()
        };
        let ((), waited) = tokio::join!(admit(&limits, "early", Api::Dns, "hub", 600), late);
        assert!((10..30).contains(&waited), "{waited}");
    }
}

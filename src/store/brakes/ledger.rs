//! The pause, the brakes and the budgets as one value, and what each request does to it. No I/O.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    model::{BrakeKind, Budget, Pause},
    store::backend::clock::HOUR,
};

/// As long as Pub/Sub keeps a message by default, so a sweep that is delivered again finds what it has spent.
const APPROVAL_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// These two keep the ledger within the size of an object.
const MAX_APPROVALS: usize = 2000;
const MAX_SWEEP_BYTES: usize = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Spent {
    /// How many of the leading costs may be spent.
    pub granted: usize,
    /// Whether this request turned the brake on.
    pub set_brake: bool,
}

#[derive(Debug)]
pub enum Request {
    Spend { kind: BrakeKind, costs: Vec<usize>, budget: Budget },
    Refund { kind: BrakeKind, units: usize, budget: Budget },
    Pause(Pause),
    Resume { sent: Timestamp },
}

/// An unknown field is refused, because the next object would silently drop it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ledger {
    /// How often the hourly budgets have been started afresh.
    resumes: u64,
    pub pause: Option<Pause>,
    pub brakes: BTreeMap<BrakeKind, Timestamp>,
    hourly: Vec<Minute>,
    /// The one that was spent from longest ago is first.
    approvals: Vec<Approval>,
}

/// One minute's spending. It counts until the last of it is an hour old.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Minute {
    kind: BrakeKind,
    at: Timestamp,
    units: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Approval {
    sweep: String,
    kind: BrakeKind,
    at: Timestamp,
    units: usize,
}

/// What this instance has spent from the hourly budgets since the last `resume`. It can refund no more than that,
/// or a late refund would cancel other instances' spending.
#[derive(Clone, Default)]
pub struct OwnSpending {
    resumes: u64,
    hourly: Vec<Minute>,
}

impl Minute {
    fn counts(&self, now: Timestamp) -> bool {
        now.duration_since(self.at) < HOUR
    }

    fn holds(&self, kind: BrakeKind, at: Timestamp) -> bool {
        self.kind == kind && self.at.as_second() / 60 == at.as_second() / 60
    }
}

impl Ledger {
    /// What has been spent from each hourly budget.
    pub fn spent(&self, now: Timestamp) -> BTreeMap<BrakeKind, usize> {
        let mut spent = BTreeMap::<_, usize>::new();
        for minute in self.hourly.iter().filter(|minute| minute.counts(now) && minute.units > 0) {
            let sum = spent.entry(minute.kind).or_default();
            *sum = sum.saturating_add(minute.units);
        }
        spent
    }

    pub fn set_all_brakes(&mut self, since: Timestamp) {
        for kind in [BrakeKind::Removal, BrakeKind::Overwrite] {
            self.brakes.entry(kind).or_insert(since);
        }
    }

    pub fn expire(&mut self, now: Timestamp) {
        self.hourly.retain(|minute| minute.counts(now));
        self.approvals.retain(|approval| now.duration_since(approval.at) < APPROVAL_LIFE);
    }

    pub fn apply(&mut self, request: &Request, own: &mut OwnSpending, now: Timestamp) -> Spent {
        if own.resumes != self.resumes {
            *own = OwnSpending { resumes: self.resumes, hourly: Vec::new() };
        }
        own.hourly.retain(|minute| minute.counts(now));
        match request {
            Request::Spend { kind, costs, budget: Budget::Hourly { limit } } => {
                return self.spend_hourly(*kind, costs, *limit, own, now);
            }
            Request::Spend { kind, costs, budget: Budget::Approved { sweep, total } } => {
                return self.spend_approved(*kind, costs, stored_name(sweep), *total, now);
            }
            Request::Refund { kind, units, budget: Budget::Hourly { .. } } => self.refund_hourly(*kind, *units, own),
            Request::Refund { kind, units, budget: Budget::Approved { sweep, .. } } => {
                if let Some(index) = self.approval(*kind, &stored_name(sweep)) {
                    self.approvals[index].units = self.approvals[index].units.saturating_sub(*units);
                }
            }
            Request::Pause(pause) => self.pause = Some(latest(self.pause.take(), pause.clone())),
            Request::Resume { sent } => self.lift_until(*sent),
        }
        Spent::default()
    }

    /// Forgets the pause, the brakes and the hourly spending, unless they are later than `sent`.
    fn lift_until(&mut self, sent: Timestamp) {
        self.pause.take_if(|pause| pause.since <= sent);
        self.brakes.retain(|_, since| *since > sent);
        let minutes = self.hourly.len();
        self.hourly.retain(|minute| minute.at > sent);
        if self.hourly.len() < minutes {
            self.resumes = self.resumes.wrapping_add(1);
        }
    }

    fn spend_hourly(
        &mut self,
        kind: BrakeKind,
        costs: &[usize],
        limit: usize,
        own: &mut OwnSpending,
        now: Timestamp,
    ) -> Spent {
        if self.brakes.contains_key(&kind) {
            return Spent::default();
        }
        let used = self.spent(now).get(&kind).copied().unwrap_or(0);
        let (granted, units) = leading_within(costs, limit.saturating_sub(used));
        if units > 0 {
            add(&mut self.hourly, kind, units, now);
            add(&mut own.hourly, kind, units, now);
        }
        let set_brake = granted < costs.len();
        if set_brake {
            self.brakes.insert(kind, now);
        }
        Spent { granted, set_brake }
    }

    fn refund_hourly(&mut self, kind: BrakeKind, mut units: usize, own: &mut OwnSpending) {
        for mine in own.hourly.iter_mut().rev().filter(|mine| mine.kind == kind) {
            let returned = units.min(mine.units);
            mine.units -= returned;
            units -= returned;
            if let Some(shared) = self.hourly.iter_mut().find(|shared| shared.holds(kind, mine.at)) {
                shared.units = shared.units.saturating_sub(returned);
            }
        }
    }

    fn spend_approved(
        &mut self,
        kind: BrakeKind,
        costs: &[usize],
        sweep: String,
        total: usize,
        now: Timestamp,
    ) -> Spent {
        let index = self.approval(kind, &sweep);
        let used = index.map_or(0, |index| self.approvals[index].units);
        let (granted, units) = leading_within(costs, total.saturating_sub(used));
        if units > 0 {
            if let Some(index) = index.or((self.approvals.len() >= MAX_APPROVALS).then_some(0)) {
                self.approvals.remove(index);
            }
            self.approvals.push(Approval { sweep, kind, at: now, units: used + units });
        }
        Spent { granted, set_brake: false }
    }

    fn approval(&self, kind: BrakeKind, sweep: &str) -> Option<usize> {
        self.approvals.iter().position(|approval| approval.kind == kind && approval.sweep == sweep)
    }
}

/// Two pauses as one. It has the later time, so that a `resume` sent between them does not lift it.
pub fn latest(earlier: Option<Pause>, pause: Pause) -> Pause {
    let Some(other) = earlier else { return pause };
    let (first, last) = if other.since <= pause.since { (other, pause) } else { (pause, other) };
    Pause { since: last.since, reason: last.reason.or(first.reason) }
}

/// How many of the leading costs fit into `room`, and their sum.
fn leading_within(costs: &[usize], room: usize) -> (usize, usize) {
    let mut left = room;
    for (index, cost) in costs.iter().enumerate() {
        match left.checked_sub(*cost) {
            Some(rest) => left = rest,
            None => return (index, room - left),
        }
    }
    (costs.len(), room - left)
}

fn add(minutes: &mut Vec<Minute>, kind: BrakeKind, units: usize, now: Timestamp) {
    match minutes.iter_mut().find(|minute| minute.holds(kind, now)) {
        Some(minute) => *minute = Minute { kind, at: minute.at.max(now), units: minute.units.saturating_add(units) },
        None => minutes.push(Minute { kind, at: now, units }),
    }
}

/// A sweep's name comes from a message, so one that is long or odd is stored as its hash.
fn stored_name(sweep: &str) -> String {
    let is_plain = sweep.len() <= MAX_SWEEP_BYTES && sweep.bytes().all(|byte| byte.is_ascii_graphic());
    if is_plain { sweep.into() } else { format!("{:x}", Sha256::digest(sweep)) }
}

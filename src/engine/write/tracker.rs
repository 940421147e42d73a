//! What a pass has tried to write and how it went, and so which changes to try next.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    config::Mode,
    engine::{
        outcome::{Entry, Record, Status},
        run::Run,
    },
    model::{
        Action, ActionKind, Change, ChangeId, Failure, FailureKind, Hold, Plan, PolicyName, ResourceName, ScheduleRef,
        View, ZoneRef,
    },
    policy::{RefusedGrant, Window, WritesSoFar},
};

/// After the first re-wrap that did not take effect. It doubles with each try.
const PAUSE_FOR_NEW_PRIMARY: Duration = Duration::from_secs(2);

pub struct WriteTracker<'a> {
    run: &'a Run<'a>,
    pub so_far: WritesSoFar,
    /// Conflicts that the most contended DNS change has met.
    pub dns_conflicts: u32,
    /// A write has failed in a way that only time can mend, so no more are planned before this.
    pub pause_until: Option<Instant>,
    /// The resources that each policy has changed.
    pub changed: HashSet<(ResourceName, PolicyName)>,
    tries: HashMap<WriteKey, Tries>,
    /// Paid for from a budget, and not yet made or given back.
    paid: HashSet<WriteKey>,
    under_way: BTreeMap<ChangeId, Change>,
    /// Writes that got no answer, until the resource shows whether they happened.
    doubtful: Vec<Doubtful>,
}

/// One kind of write to one thing, whatever its body.
#[derive(PartialEq, Eq, Hash)]
struct WriteKey {
    kind: ActionKind,
    resource: ResourceName,
    schedule: Option<ScheduleRef>,
    zone: Option<ZoneRef>,
    members: Vec<String>,
    /// The version to promote. Putting right a promotion that came too late is another write, with tries of its own.
    version: Option<u64>,
}

impl WriteKey {
    fn of(action: &Action) -> Self {
        let mut key = Self {
            kind: action.kind(),
            resource: action.resource(),
            schedule: None,
            zone: None,
            members: Vec::new(),
            version: None,
        };
        if let Action::Attach { schedule, .. } | Action::Detach { schedule, .. } = action {
            key.schedule = Some(schedule.clone());
        }
        if let Action::Grant { members, .. } = action {
            key.members = members.clone();
        }
        if let Action::Promote { to, .. } = action {
            key.version = Some(*to);
        }
        key.zone = action.records().map(|change| change.zone.clone());
        key
    }
}

struct Tries {
    count: u32,
    last: Result<(), Failure>,
}

struct Doubtful {
    change: Change,
    failure: Failure,
}

impl Doubtful {
    fn is_in(&self, window: Option<&Window<'_>>) -> bool {
        let resource = self.change.action.resource();
        window.is_none_or(|window| {
            matches!(resource, ResourceName::Schedule(_)) || window.position_of(&resource).is_some()
        })
    }
}

/// How often one pass tries a write, given how the last try went. Each try is planned anew from a fresh read.
fn allowed_tries(action: ActionKind, last: Result<(), FailureKind>) -> u32 {
    match (action, last) {
        // Each try makes another version.
        (ActionKind::CreateVersion, _) => 1,
        // A new primary version takes a while to spread.
        (ActionKind::Rewrap | ActionKind::MigrateKey, Ok(()) | Err(FailureKind::Busy)) => 3,
        (ActionKind::PromoteVersion, Ok(())) => 3,
        (_, Ok(()) | Err(FailureKind::Conflict)) => 8,
        (_, Err(FailureKind::Unknown)) => 4,
        (_, Err(FailureKind::Busy | FailureKind::NotFound)) => 2,
        (_, Err(_)) => 1,
    }
}

impl<'a> WriteTracker<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self {
            run,
            so_far: WritesSoFar::default(),
            dns_conflicts: 0,
            pause_until: None,
            changed: HashSet::new(),
            tries: HashMap::new(),
            paid: HashSet::new(),
            under_way: BTreeMap::new(),
            doubtful: Vec::new(),
        }
    }

    /// Why this pass will not try a write again.
    pub fn given_up(&self, action: &Action) -> Option<Failure> {
        let Tries { count, last } = self.tries.get(&WriteKey::of(action))?;
        let allowed = allowed_tries(action.kind(), last.as_ref().copied().map_err(|failure| failure.kind));
        (*count >= allowed).then(|| last.clone().err().unwrap_or_else(|| action.without_effect()))
    }

    /// How a write failed when it was last tried, whether or not it has tries left.
    pub fn last_failure(&self, action: &Action) -> Option<Failure> {
        self.given_up(action).or_else(|| self.tries.get(&WriteKey::of(action))?.last.clone().err())
    }

    /// The changes to make now.
    pub fn ready(&self, plan: &Plan) -> Vec<ChangeId> {
        let mut ready = Vec::new();
        for (id, change) in plan.changes.iter().enumerate() {
            let unblocked = change.after.iter().all(|earlier| ready.binary_search(earlier).is_ok());
            if self.may_make(change) && unblocked && self.given_up(&change.action).is_none() {
                ready.push(id);
            }
        }
        ready
    }

    /// A file in report mode is a preview of itself in enforce mode, so its changes go through a dry run.
    fn may_make(&self, change: &Change) -> bool {
        change.hold.is_none() || change.hold == Some(Hold::ReportMode) && self.run.services.config.mode == Mode::Report
    }

    pub fn is_paid(&self, change: &Change) -> bool {
        self.paid.contains(&WriteKey::of(&change.action))
    }

    pub fn mark_paid(&mut self, change: &Change) {
        self.paid.insert(WriteKey::of(&change.action));
    }

    pub fn mark_unpaid(&mut self, change: &Change) {
        self.paid.remove(&WriteKey::of(&change.action));
    }

    pub fn is_doubtful(&self, change: &Change) -> bool {
        self.doubtful.iter().any(|write| write.change.action == change.action)
    }

    pub fn begin<'c>(&mut self, changes: impl Iterator<Item = (ChangeId, &'c Change)>) {
        self.under_way.extend(changes.map(|(id, change)| (id, change.clone())));
    }

    pub fn end(&mut self, ids: &[ChangeId]) {
        ids.iter().for_each(|id| _ = self.under_way.remove(id));
    }

    /// Returns how often the write has now been tried.
    fn count_try(&mut self, action: &Action, result: &Result<(), Failure>) -> u32 {
        if let ResourceName::Target(target) = action.resource() {
            self.so_far.written.insert(target);
        }
        let key = WriteKey::of(action);
        let count = self.tries.get(&key).map_or(0, |tries| tries.count) + 1;
        self.tries.insert(key, Tries { count, last: result.clone() });
        count
    }

    /// Reports a change that a real run would make at this point.
    pub fn book_planned(&mut self, change: &Change) {
        self.count_try(&change.action, &Ok(()));
        let record =
            change.hold.map_or_else(|| Record::new(change, Status::Planned, None), |hold| Record::held(change, hold));
        self.changed.insert((record.resource.clone(), change.policy));
        self.run.results().not_applied(record, change);
    }

    pub fn book(&mut self, change: &Change, result: &Result<(), Failure>) {
        let action = &change.action;
        let count = self.count_try(action, result);
        match result {
            Ok(()) => {
                // Had the unanswered write landed first, this one would have met a conflict or been planned away.
                self.doubtful.retain(|earlier| earlier.change.action != *action);
                self.count_as_applied(change, None);
            }
            Err(failure) if failure.kind == FailureKind::Unknown => {
                self.doubtful.push(Doubtful { change: change.clone(), failure: failure.clone() });
            }
            Err(failure) if failure.kind == FailureKind::Conflict && action.records().is_some() => {
                self.dns_conflicts = self.dns_conflicts.max(count);
            }
            Err(failure) if failure.kind == FailureKind::Busy && matches!(action, Action::Rewrap { .. }) => {
                if self.given_up(action).is_none() {
                    let pause = PAUSE_FOR_NEW_PRIMARY * 2_u32.pow(count.saturating_sub(1));
                    self.pause_until = self.pause_until.max(Some(Instant::now() + pause));
                }
            }
            Err(failure) => {
                if let (true, Action::Attach { disk, schedule }) = (failure.kind.is_refusal(), action) {
                    self.so_far.refused_schedules.entry(disk.clone()).or_default().push(schedule.clone());
                }
                if let Some(records) = action.records().filter(|_| !failure.kind.is_transient()) {
                    self.so_far.refused_records.insert(records.vm.clone());
                }
                if let (FailureKind::Refused, Action::Grant { key, members, .. }) = (failure.kind, action) {
                    let (key, members, message) = (key.clone(), members.clone(), failure.message.clone());
                    self.so_far.refused_grants.push(RefusedGrant { key, members, message });
                }
            }
        }
    }

    fn count_as_applied(&mut self, change: &Change, caveat: Option<&str>) {
        let record = Record::new(change, Status::Applied, caveat.map(String::from));
        self.changed.insert((record.resource.clone(), change.policy));
        self.run.results().applied(record);
    }

    /// Asks the view for whatever it takes to judge the doubtful writes.
    pub fn ask_about_doubtful(&self, view: &View, window: Option<&Window<'_>>) {
        self.doubtful
            .iter()
            .filter(|write| write.is_in(window))
            .for_each(|write| _ = write.change.action.is_in_effect(view));
    }

    /// Counts the doubtful writes that the view shows.
    pub fn judge_doubtful(&mut self, view: &View, window: Option<&Window<'_>>) {
        let is_shown = |write: &mut Doubtful| write.is_in(window) && write.change.action.is_in_effect(view) == Ok(true);
        let shown: Vec<_> = self.doubtful.extract_if(.., is_shown).collect();
        let mut counted = Vec::new();
        for Doubtful { change, .. } in shown {
            if !counted.contains(&change.action) {
                let caveat = "no answer came; reading back shows the result, which another writer may have made";
                self.mark_unpaid(&change);
                self.count_as_applied(&change, Some(caveat));
                counted.push(change.action);
            }
        }
    }

    /// The writes that may yet land, and how each failed.
    pub fn take_doubtful(&mut self) -> Vec<(Change, Failure)> {
        self.doubtful.drain(..).map(|write| (write.change, write.failure)).collect()
    }
}

/// A pass is dropped in mid-write at a deadline or a shutdown. What it had sent must still reach the log.
impl Drop for WriteTracker<'_> {
    fn drop(&mut self) {
        for change in self.under_way.values().chain(self.doubtful.iter().map(|write| &write.change)) {
            self.run.delivery.reporting().report(Entry::Change(&Record::unconfirmed(change)));
        }
    }
}

//! Keeps each rule's snapshot schedule in place and attached, and reports the disks whose backups are too old.

mod backups;
mod existing;
mod freshness;
mod key_state;
mod loads;
mod marks;
mod status;
mod vault;
mod weakening;

use std::collections::BTreeMap;

use existing::Substitute;
use freshness::{Caveat, Caveats};
use loads::Loads;
use marks::{NAME_PREFIX, fits, name, spec, was_made_by};
pub(super) use marks::{are_alike, find, owning_rule, rule_of};
pub use status::backup_statuses;
pub(super) use weakening::{ScheduleUsers, Weakening, is_weakened_by};

use super::{
    Context, Discovered, GrantedOn, Policy,
    disks::{self, DiskInUse},
    objections::Touch,
    recorder::{Objection, Recorder},
    remedies::disk_command,
    select::Match,
};
use crate::{
    config::{Config, Kind, SnapshotRule},
    model::{
        Absent, Action, AnswerRef, Change, ChangeId, DiskRef, Encryption, FindingCode, Plan, PolicyName, Read, Reason,
        Satisfies, Schedule, ScheduleRef, ScheduleSpec, Seen, Target, Track, all_seen,
    },
};

pub(super) const POLICY: Policy = Policy {
    name: PolicyName::Snapshots,
    track: Track::Disks,
    looks_at,
    plan,
    permissions: || {
        vec![
            GrantedOn::Scope.read("compute.regions.list"),
            GrantedOn::Scope.read("backupdr.backupPlanAssociations.list"),
            GrantedOn::Scope.read("backupdr.backupPlans.list"),
            GrantedOn::Scope.read("cloudkms.cryptoKeys.list"),
            GrantedOn::Scope.read("cloudkms.cryptoKeyVersions.list"),
            GrantedOn::Scope.write("compute.resourcePolicies.get"),
            GrantedOn::Scope.write("compute.resourcePolicies.create"),
            GrantedOn::Scope.write("compute.resourcePolicies.update"),
            GrantedOn::Scope.write("compute.resourcePolicies.use"),
            GrantedOn::Scope.write("compute.disks.addResourcePolicies"),
            GrantedOn::Scope.write("compute.disks.removeResourcePolicies"),
        ]
    },
};

const MAX_SCHEDULES_PER_DISK: usize = 10;
pub(super) const MAX_DISKS_PER_SCHEDULE: usize = 1000;

fn looks_at(config: &Config) -> Vec<Kind> {
    let checks_age = config.snapshots.iter().any(|rule| rule.max_age().is_some());
    [Kind::Disk].into_iter().chain(checks_age.then_some(Kind::SNAPSHOT)).collect()
}

fn plan(cx: &Context<'_>, discovered: &Discovered, plan: &mut Plan) {
    let mut planner = Planner { caveats: freshness::check(cx, discovered, plan), ..Planner::new(cx) };
    disks::for_each(cx, discovered, plan, PolicyName::Snapshots, |disk, recorder| planner.plan_disk(disk, recorder));
}

/// With no rule left the policy reads nothing, so its old schedules are known by name, on the disks at hand.
pub(super) fn report_leftovers(cx: &Context<'_>, discovered: &Discovered, plan: &mut Plan) {
    let prefix = format!("{NAME_PREFIX}{}-", cx.config.id);
    for name in discovered.disks.keys() {
        let Ok(AnswerRef::Disk(disk)) = cx.view.peek(&Read::Disk(name.clone())) else { continue };
        for schedule in disk.resource_policies.iter().filter(|schedule| schedule.name().starts_with(&prefix)) {
            Recorder::new(plan, PolicyName::Snapshots, &disk.name).finding(None, rule_gone(name, schedule));
        }
    }
}

fn detach_command(disk: &DiskRef, schedule: &ScheduleRef) -> String {
    disk_command("remove-resource-policies", disk, &format!("--resource-policies={}", schedule.name()))
}

fn rule_gone(disk: &DiskRef, schedule: &ScheduleRef) -> Objection {
    let message = format!("it has {}, whose rule is no longer in the file", schedule.name());
    let remedy = format!(
        "Put the rule back, name it in its successor's `renamed_from`, or run {}.",
        detach_command(disk, schedule)
    );
    Objection::new(FindingCode::RuleGone, Reason::Manual, message, remedy)
}

/// The patch that a schedule's rule wants for it. One that weakens it is made only if `ScheduleUsers` allows that.
pub(super) fn patch_for(cx: &Context<'_>, schedule: &Schedule) -> Option<Change> {
    let rule = owning_rule(cx, schedule)?;
    let spec = Some(spec(cx, rule, &schedule.name.location)).filter(|spec| fits(schedule, spec))?;
    let mut plan = Plan::default();
    Planner::new(cx).patch(schedule, rule, &spec, &mut plan);
    plan.changes.pop()
}

/// What the disks of one plan share.
struct Planner<'a> {
    cx: &'a Context<'a>,
    created: BTreeMap<ScheduleRef, ChangeId>,
    patched: BTreeMap<ScheduleRef, ChangeId>,
    users: ScheduleUsers<'a>,
    load: Option<Loads>,
    caveats: Caveats<'a>,
}

impl<'a> Planner<'a> {
    fn new(cx: &'a Context<'a>) -> Self {
        Self {
            cx,
            created: BTreeMap::new(),
            patched: BTreeMap::new(),
            users: ScheduleUsers::new(cx),
            load: None,
            caveats: Caveats::default(),
        }
    }

    fn belongs_to(&self, schedule: &Schedule, rule: &SnapshotRule) -> bool {
        owning_rule(self.cx, schedule).is_some_and(|owner| std::ptr::eq(owner, rule))
    }

    /// A schedule is no proof of a backup, so a disk whose backups are in doubt is not called compliant.
    fn record_compliant(&self, disk: &DiskRef, rule: &SnapshotRule, has: &str, recorder: &mut Recorder<'_>) {
        let age = match (self.caveats.of(disk, rule), rule.max_age()) {
            (Some(Caveat::NoRecentBackup), _) => return,
            (Some(Caveat::KeyUnread), _) => ", and a recent snapshot, whose key version could not be read",
            (None, None) => "",
            (None, Some(_)) if freshness::is_checked(self.cx) => ", and no backup is overdue",
            (None, Some(_)) => "; only a sweep checks the age of its backups",
        };
        recorder.skip(Some(rule.name.as_str()), Reason::Compliant, format!("it has {has}{age}"));
    }

    fn record_substitute(&self, disk: &DiskRef, rule: &SnapshotRule, other: &Substitute, recorder: &mut Recorder<'_>) {
        self.record_compliant(disk, rule, &format!("{}, which does as well as the rule's", other.name), recorder);
    }

    fn plan_disk(&mut self, disk: &DiskInUse<'_>, recorder: &mut Recorder<'_>) -> Seen<()> {
        let (cx, name) = (self.cx, &disk.disk.name);
        let rules = &cx.config.snapshots;
        let matches = all_seen(rules.iter().map(|rule| disk.test(cx, rule.when.as_ref())))?;
        let may_have_ours = disk.disk.resource_policies.iter().any(|policy| policy.name().starts_with(NAME_PREFIX));
        let schedules = match matches.contains(&Match::Yes) || may_have_ours {
            true => &cx.view.schedules(&name.project, &name.location.widened())?[..],
            false => &[],
        };
        // Any schedule may be the one that satisfies a rule which accepts others.
        let accepts_any =
            rules.iter().zip(&matches).any(|(rule, matched)| rule.accept_existing && *matched == Match::Yes);
        let mut relevant =
            disk.disk.resource_policies.iter().filter(|it| accepts_any || it.name().starts_with(NAME_PREFIX));
        if cx.config.unlisted.may_have_schedules(&name.project)
            && let Some(unlisted) = relevant.find(|it| schedules.iter().all(|schedule| schedule.name != **it))
        {
            recorder.skip(
                None,
                Reason::Unreadable,
                format!("it has {}, which is not in the inventory", unlisted.name()),
            );
            return Ok(());
        }
        let attached: Vec<_> = schedules.iter().filter(|it| disk.disk.resource_policies.contains(&it.name)).collect();
        let other_kinds = attached.iter().filter(|schedule| schedule.spec.is_none()).count();
        let mut room = MAX_SCHEDULES_PER_DISK.saturating_sub(disk.disk.resource_policies.len() - other_kinds);
        for (rule, matched) in rules.iter().zip(matches) {
            let label = Some(rule.name.as_str());
            let ours: Vec<_> = attached.iter().copied().filter(|schedule| self.belongs_to(schedule, rule)).collect();
            match matched {
                Match::Yes => self.protect(disk, rule, schedules, &ours, &mut room, recorder)?,
                Match::No if ours.is_empty() => {
                    recorder.skip(label, Reason::NotSelected, "the rule does not select it")
                }
                Match::No if rule.detach && !disk.disk.users.is_empty() && !disk.is_crowded() => {
                    let earlier = recorder.plan.changes.len();
                    self.detach(disk, rule, &ours, &[], recorder)?;
                    recorder.plan.changes[earlier..]
                        .iter_mut()
                        .for_each(|change| change.satisfies = Satisfies::Nothing);
                }
                Match::No => {
                    let remedy = format!(
                        "If it needs no snapshots, run {}. `detach: true` does that for disks that are \
                         attached to a VM.",
                        detach_command(name, &ours[0].name)
                    );
                    let message = format!("it no longer matches the rule, and keeps {}", ours[0].name.name());
                    recorder
                        .finding(label, Objection::new(FindingCode::StoppedMatching, Reason::Manual, message, remedy));
                }
                Match::Failed(error) => recorder.finding(label, Objection::selector_failed(&error)),
            }
        }
        for schedule in attached {
            if let Some(rule) = rule_of(cx, schedule).filter(|_| owning_rule(cx, schedule).is_none()) {
                recorder.finding(Some(rule), rule_gone(name, &schedule.name));
            }
        }
        Ok(())
    }

    fn protect(
        &mut self,
        disk: &DiskInUse<'_>,
        rule: &SnapshotRule,
        schedules: &[Schedule],
        ours: &[&Schedule],
        room: &mut usize,
        recorder: &mut Recorder<'_>,
    ) -> Seen<()> {
        let (cx, label) = (self.cx, Some(rule.name.as_str()));
        let spec = spec(cx, rule, &disk.disk.name.location);
        if disk.disk.is_replica {
            let why = "it is the secondary disk of a replication, and can have no snapshot until that is stopped";
            recorder.skip(label, Reason::Unsupported, why);
            return Ok(());
        }
        if rule.accept_existing && !ours.is_empty() && self.give_way(disk, rule, &spec, schedules, ours, recorder)? {
            return Ok(());
        }
        // A move that was cut short, or a rename that nobody declared, leaves a disk with several schedules of one
        // rule. Every agent keeps the same one.
        let best = (ours.iter().copied().filter(|schedule| fits(schedule, &spec)))
            .min_by_key(|it| (is_weakened_by(it, &spec), !was_made_by(cx, it, rule), &it.name));
        let current = match best.filter(|schedule| is_weakened_by(schedule, &spec)) {
            None => best,
            // This very disk is one that must keep the schedule as it is.
            Some(_) if !recorder.may_write() => None,
            Some(schedule) => match self.users.weakening(schedule) {
                Weakening::Allowed => best,
                Weakening::BlockedBy(_) => None,
                Weakening::Unknown(doubt) => {
                    doubt.record(&schedule.name, label, recorder);
                    return Ok(());
                }
            },
        };
        let outdated: Vec<_> =
            ours.iter().copied().filter(|it| current.is_none_or(|kept| kept.name != it.name)).collect();
        if let Some(current) = current {
            let patch = recorder.may_write().then(|| self.patch(current, rule, &spec, recorder.plan)).flatten();
            if patch.is_none() && outdated.is_empty() {
                self.record_compliant(&disk.disk.name, rule, current.name.name(), recorder);
            }
            if let Some(Satisfies::Disks(disks)) = patch.map(|id| &mut recorder.plan.changes[id].satisfies) {
                disks.push(disk.disk.name.clone());
            }
            return self.detach(disk, rule, &outdated, patch.as_slice(), recorder);
        }
        let may_accept = rule.accept_existing && outdated.is_empty();
        if may_accept && self.is_left_to_another(disk, rule, &spec, schedules, recorder) {
            return Ok(());
        }
        if !rule.managed_groups
            && let Some(vm) = disk.discarded_with(cx)?
        {
            let why = format!("it is deleted with {vm}; `managed_groups: true` covers such disks");
            recorder.skip(label, Reason::OtherOwner, why);
            return Ok(());
        }
        let plan = if may_accept { existing::plan(cx, disk, &spec) } else { Ok(None) };
        match &plan {
            Ok(None) => {}
            Ok(Some(plan)) => {
                self.record_substitute(&disk.disk.name, rule, plan, recorder);
                return Ok(());
            }
            Err(absent) => {
                freshness::record_unknown(cx, absent, rule, recorder);
                // A missing permission must not leave new disks without backups. The schedule can give way later.
                if !matches!(absent, Absent::Unreadable(failure) if !failure.kind.is_transient()) {
                    return Ok(());
                }
            }
        }
        let objection = if disk.disk.encryption == Encryption::CustomerSupplied {
            let (message, remedy) = (
                "a disk with a customer-supplied key can have no schedule",
                "Snapshot it yourself, or move the data to a CMEK disk.",
            );
            Some(Objection::new(FindingCode::CsekDisk, Reason::Unsupported, message, remedy))
        } else if *room == 0 {
            let message = format!("it has the {MAX_SCHEDULES_PER_DISK} schedules that Google allows");
            let remedy = "Detach one that it does not need. If Terraform or a tool like it lists them in \
                          `resource_policies`, first have it ignore that field, or it re-creates the disk or its VM.";
            Some(Objection::new(FindingCode::TooManySchedules, Reason::Unsupported, message, remedy))
        } else {
            disk.objection(cx, rule.terraform, Touch::Schedule)?
        };
        if let Some(objection) = objection {
            // A disk that may have a plan is not known to lack anything.
            if plan.is_ok() {
                let message = format!("no schedule attached: {}", objection.message);
                recorder.finding(label, Objection { message, ..objection });
            }
            return Ok(());
        }
        *room -= 1;
        if !recorder.may_write() {
            return Ok(());
        }
        self.load.get_or_insert_with(|| Loads::at_hand(cx, &disk.disk.name)).after_refusals(cx, &disk.disk.name)?;
        let schedule = self.with_room(&disk.disk.name, rule, &spec, schedules, recorder.plan);
        let (created, patch) = (self.created.get(&schedule).copied(), self.patched.get(&schedule).copied());
        let name = &disk.disk.name;
        // A refusal may mean that the schedule was deleted.
        let read_if_refused = vec![Read::Schedules(name.project.clone(), schedule.location.clone())];
        let attach =
            Change { read_if_refused, ..self.change(disk, rule, Action::Attach { disk: name.clone(), schedule }) };
        let attach = recorder.plan.add(attach.after(created));
        self.detach(disk, rule, &outdated, &Vec::from_iter(patch.into_iter().chain([attach])), recorder)
    }

    /// Whether somebody else's schedule satisfies the rule, or may turn out to. If so, this says so.
    fn is_left_to_another(
        &self,
        DiskInUse { disk, .. }: &DiskInUse<'_>,
        rule: &SnapshotRule,
        wanted: &ScheduleSpec,
        schedules: &[Schedule],
        recorder: &mut Recorder<'_>,
    ) -> bool {
        let listed = |name: &ScheduleRef| schedules.iter().find(|schedule| schedule.name == *name);
        if let Some(theirs) = existing::schedule(self.cx, disk, wanted, schedules) {
            self.record_substitute(&disk.name, rule, &theirs, recorder);
            return true;
        }
        // The list may be from the cache, and older than a schedule that was made and attached in one go.
        let Some(unknown) = disk.resource_policies.iter().find(|name| listed(name).is_none()) else { return false };
        let why = format!("it has {}, which the list of schedules does not show yet", unknown.name());
        recorder.in_transit(Target::Disk(disk.name.clone()), &why);
        true
    }

    /// Detaches `ours` if something as good has joined them, and returns whether it does. A disk that may not be written
    /// to keeps both, which is no fault.
    fn give_way(
        &self,
        disk: &DiskInUse<'_>,
        rule: &SnapshotRule,
        wanted: &ScheduleSpec,
        schedules: &[Schedule],
        ours: &[&Schedule],
        recorder: &mut Recorder<'_>,
    ) -> Seen<bool> {
        if !recorder.may_write() {
            return Ok(false);
        }
        let Some(successor) = existing::successor(self.cx, disk, wanted, schedules, ours)? else { return Ok(false) };
        if disk.objection(self.cx, rule.terraform, Touch::Schedule)?.is_some() {
            return Ok(false);
        }
        for schedule in ours {
            let action = Action::Detach { disk: disk.disk.name.clone(), schedule: schedule.name.clone() };
            let mut change = self.change(disk, rule, action);
            change.sources.extend(successor.sources.iter().cloned());
            recorder.plan.add(change);
        }
        Ok(true)
    }

    /// `successor` are the changes that give the disk the schedule which takes their place.
    fn detach(
        &self,
        disk: &DiskInUse<'_>,
        rule: &SnapshotRule,
        schedules: &[&Schedule],
        successor: &[ChangeId],
        recorder: &mut Recorder<'_>,
    ) -> Seen<()> {
        for schedule in schedules {
            match disk.objection(self.cx, rule.terraform, Touch::Schedule)? {
                Some(objection) => {
                    let message = format!("{} not detached: {}", schedule.name.name(), objection.message);
                    recorder.finding(Some(rule.name.as_str()), Objection { message, ..objection });
                }
                None => {
                    let action = Action::Detach { disk: disk.disk.name.clone(), schedule: schedule.name.clone() };
                    recorder.plan.add(self.change(disk, rule, action).after(successor.iter().copied()));
                }
            }
        }
        Ok(())
    }

    /// Attaching carries no fingerprint, so the disk's own labels are a source to read again too.
    fn change(&self, disk: &DiskInUse<'_>, rule: &SnapshotRule, action: Action) -> Change {
        let sources = disk.sources(self.cx).into_iter().chain([Read::Disk(disk.disk.name.clone())]);
        Change::new(PolicyName::Snapshots, [&rule.name], action).derived_from(sources)
    }

    /// The one patch for a schedule that has drifted.
    fn patch(
        &mut self,
        schedule: &Schedule,
        rule: &SnapshotRule,
        spec: &ScheduleSpec,
        plan: &mut Plan,
    ) -> Option<ChangeId> {
        let before = schedule.spec.as_ref()?;
        let snapshot_labels = before.snapshot_labels.clone().into_iter().chain(spec.snapshot_labels.clone()).collect();
        let after = ScheduleSpec { snapshot_labels, ..spec.clone() };
        let is_taken_over = rule_of(self.cx, schedule) != Some(rule.name.as_str());
        if after == *before && !is_taken_over {
            return None;
        }
        Some(*self.patched.entry(schedule.name.clone()).or_insert_with(|| {
            let (before, description) =
                (Box::new(before.clone()), is_taken_over.then(|| marks::description(self.cx, rule)));
            let action = Action::PatchSchedule { schedule: schedule.name.clone(), before, after, description };
            let satisfies = Satisfies::Disks(Vec::new());
            plan.add(Change { satisfies, ..Change::new(PolicyName::Snapshots, [&rule.name], action) })
        }))
    }

    /// The rule's first schedule that can take another disk, planned into being if need be. Names are derived, so
    /// two instances that both find none create the same one, and the loser simply finds it there.
    ///
    /// One that need not be weakened comes first, because it takes a list of the project to know that one may be.
    fn with_room(
        &mut self,
        disk: &DiskRef,
        rule: &SnapshotRule,
        spec: &ScheduleSpec,
        schedules: &[Schedule],
        plan: &mut Plan,
    ) -> ScheduleRef {
        let mut load = self.load.take().unwrap_or_else(|| Loads::at_hand(self.cx, disk));
        let id = self.cx.config.id.as_str();
        let numbered = |ordinal| {
            ScheduleRef::new(disk.project.clone(), disk.location.widened(), &name(id, rule, spec, ordinal))
                .expect("ids and rule names are validated, and the length is bounded")
        };
        let has_room = |name: &ScheduleRef| load.has_room(name);
        let first = numbered(1);
        let mut usable: Vec<_> = (schedules.iter())
            .filter(|it| {
                are_alike(&it.name, &first) && has_room(&it.name) && self.belongs_to(it, rule) && fits(it, spec)
            })
            .collect();
        usable.sort_by_key(|it| (it.name.name().len(), it.name.clone()));
        // Where the disks have not been counted, the last is the likeliest to have room.
        if !load.is_whole {
            usable.reverse();
        }
        let existing = (usable.iter().find(|it| !is_weakened_by(it, spec)))
            .or_else(|| usable.iter().find(|it| matches!(self.users.weakening(it), Weakening::Allowed)));
        let name = if let Some(existing) = existing {
            self.patch(existing, rule, spec, plan);
            existing.name.clone()
        } else {
            let is_free = |name: &ScheduleRef| has_room(name) && schedules.iter().all(|it| it.name != *name);
            let name = (1..).map(numbered).find(is_free).expect("the ordinals do not end");
            self.created.entry(name.clone()).or_insert_with(|| {
                let description = marks::description(self.cx, rule);
                let action = Action::CreateSchedule { schedule: name.clone(), description, spec: spec.clone() };
                let satisfies = Satisfies::Nothing;
                plan.add(Change { satisfies, ..Change::new(PolicyName::Snapshots, [&rule.name], action) })
            });
            name
        };
        load.add(&name);
        self.load = Some(load);
        name
    }
}

//! The policies: pure functions from configuration, observed state and a given time to a plan.

mod checks;
mod cmek;
mod cost;
mod discover;
mod disks;
mod dns;
mod exception;
mod exemptions;
mod explain;
mod guard;
mod ignore_label;
mod labels;
mod makers;
mod members;
mod objections;
mod owners;
mod permissions;
mod recorder;
mod remedies;
mod retire;
mod rollout;
pub mod scope;
mod select;
mod snapshots;
mod undo;
mod window;
mod work;

use std::collections::{BTreeMap, BTreeSet};

pub use cmek::candidate_keys;
use discover::Discovered;
pub use dns::{
    Abandoned, RECORD_SETS_PER_VM, SAME_NAME_AS_EARLIER_RULE, abandoned_since, projects_with_records, zones_to_forget,
    zones_to_remember,
};
pub use explain::{Evaluation, ResourceReasoning, RuleReasoning, ScopeCheck, explain};
pub use ignore_label::is_ignore_label;
use jiff::Timestamp;
pub use makers::MakersUpkeep;
pub use members::alike_parts_of;
pub use permissions::{GrantedOn, Permission, needed_by, needed_for_key, permissions};
pub use retire::{Retirement, projects_to_retire};
pub use snapshots::backup_statuses;
pub use window::{EarlierWindows, Survey, Unit, Window};
pub use work::{Request, SharedKeys, Work};

use crate::{
    config::{Config, Kind},
    model::{
        BrakeKind, DiskRef, InstanceRef, KeyName, Plan, PolicyName, ProjectId, Read, ScheduleRef, Standing, Target,
        Track, View,
    },
};

struct Policy {
    name: PolicyName,
    track: Track,
    /// The kinds of resource that its rules are about. A sweep lists only these, and what they need.
    looks_at: fn(&Config) -> Vec<Kind>,
    plan: fn(&Context<'_>, &Discovered, &mut Plan),
    permissions: fn() -> Vec<Permission>,
}

static POLICIES: [Policy; 5] = [labels::POLICY, snapshots::POLICY, dns::POLICY, cmek::POLICY, checks::POLICY];

/// The tracks that a request has rules to run on. There is always one, so that the target is at least looked up.
pub fn tracks(config: &Config, request: &Request) -> Vec<Track> {
    if let Work::Undo { reversals, .. } = &request.work {
        let has_disks = reversals.holders.is_empty() || reversals.has_labels_or_attachments();
        let tracks = [has_disks.then_some(Track::Disks), (!reversals.holders.is_empty()).then_some(Track::Dns)];
        return tracks.into_iter().flatten().collect();
    }
    if let Work::Retire { .. } = request.work {
        return vec![Track::Disks, Track::Dns];
    }
    let running = POLICIES.iter().filter(|policy| is_asked_for(config, request, policy.name));
    let mut tracks: Vec<_> = running.map(|policy| policy.track).collect();
    tracks.dedup();
    if !request.with_checks {
        tracks.retain(|&track| track != Track::Checks);
    }
    if tracks.is_empty() { vec![Track::Disks] } else { tracks }
}

/// Whether Steward looks at a resource of this kind at all.
pub fn is_followed(config: &Config, target: &Target) -> bool {
    let Target::Dependent(name) = target else { return true };
    let has_a_key_to_judge = name.kind.keeps_its_key_version() && !config.cmek.is_empty();
    !name.kind.spec().is_optional
        || has_a_key_to_judge
        || config.labels.iter().any(|rule| rule.is_for(Kind::Dependent(name.kind)))
}

fn is_asked_for(config: &Config, request: &Request, policy: PolicyName) -> bool {
    let has_work = !config.rules(policy).is_empty() || policy == PolicyName::Dns && request.has_written_zones;
    has_work && request.policies.as_ref().is_none_or(|only| only.contains(&policy))
}

/// What the pass has done so far.
#[derive(Debug, Default)]
pub struct WritesSoFar {
    /// What it tried to write. A disk is planned again even if it has since left the VM that it was found on.
    pub written: BTreeSet<Target>,
    pub earlier_windows: EarlierWindows,
    pub refused_grants: Vec<RefusedGrant>,
    /// The schedules that Google would not attach to each disk.
    pub refused_schedules: BTreeMap<DiskRef, Vec<ScheduleRef>>,
    /// The VMs whose records Google would not change.
    pub refused_records: BTreeSet<InstanceRef>,
}

/// Google refuses a whole IAM policy for one member that it does not accept.
#[derive(Debug)]
pub struct RefusedGrant {
    pub key: KeyName,
    pub members: Vec<String>,
    pub message: String,
}

/// Everything that a policy may look at.
pub struct Context<'a> {
    pub config: &'a Config,
    pub view: &'a View,
    pub now: Timestamp,
    pub request: &'a Request,
    /// Absent means all of them.
    pub track: Option<Track>,
    pub so_far: &'a WritesSoFar,
}

impl Context<'_> {
    fn policies(&self) -> impl Iterator<Item = &'static Policy> {
        let is_on_track = |policy: &Policy| self.track.is_none_or(|track| track == policy.track);
        POLICIES
            .iter()
            .filter(move |policy| is_on_track(policy) && is_asked_for(self.config, self.request, policy.name))
    }

    fn runs(&self, name: PolicyName) -> bool {
        self.policies().any(|policy| policy.name == name)
    }

    fn kinds_looked_at(&self) -> BTreeSet<Kind> {
        // What a rule did can be reversed when the file has no such rule any more.
        let kind = if self.track == Some(Track::Dns) { Kind::Instance } else { Kind::Disk };
        let reversed = self.request.work.is_reversal().then_some(kind);
        self.policies().flat_map(|policy| (policy.looks_at)(self.config)).chain(reversed).collect()
    }
}

/// Plans the whole request at once. The plan is whole only if the view has missed no read.
pub fn plan(cx: &Context<'_>) -> Plan {
    let mut plan = Plan::default();
    let discovered = discover::discover(cx, &mut plan);
    plan_for(cx, &discovered, plan)
}

/// How many VMs and disks a sweep of the project lists.
pub fn resources_to_sweep(cx: &Context<'_>, project: &ProjectId) -> usize {
    let Ok(Some(project)) = scope::resolve(&cx.config.scope, cx.view, project) else { return 0 };
    if !cx.view.project(&project).is_ok_and(|it| !it.being_deleted) {
        return 0;
    }
    let kinds = cx.kinds_looked_at();
    let has_disks = kinds.contains(&Kind::Disk);
    let vms =
        (has_disks || kinds.contains(&Kind::Instance)).then(|| cx.view.instances(&project).map(|it| it.items.len()));
    let disks = has_disks.then(|| cx.view.disks(&project).map(|it| it.items.len()));
    [vms, disks].into_iter().flatten().flatten().sum()
}

/// Plans one window of a large request.
pub fn plan_window(cx: &Context<'_>, window: &Window<'_>) -> Plan {
    plan_for(cx, window.discovered(), window.empty_plan())
}

fn plan_for(cx: &Context<'_>, discovered: &Discovered, mut plan: Plan) -> Plan {
    match &cx.request.work {
        Work::Undo { reversals, .. } => undo::plan(cx, reversals, discovered, &mut plan),
        Work::Retire { retirement, .. } => retire::plan(cx, retirement, discovered, &mut plan),
        Work::Target(_)
        | Work::Several { .. }
        | Work::Sweep { .. }
        | Work::SharedKeys
        | Work::Prune(_)
        | Work::Rotate { .. }
        | Work::Migrate(_) => apply_rules(cx, discovered, &mut plan),
    }
    cx.ask_if_project_is_ignored(&plan);
    cx.note_ignore_labels(discovered, &mut plan);
    cost::assess(cx, &mut plan);
    rest_removals_on_project(cx, &mut plan);
    guard::review(cx, &mut plan);
    plan
}

/// Projects are cached, and a label that one has lost or gained must not be the stale reason for taking something away.
fn rest_removals_on_project(cx: &Context<'_>, plan: &mut Plan) {
    let Standing::InScope(project) = &plan.standing else { return };
    for change in plan.changes.iter_mut().filter(|_| cx.config.reads_project()) {
        if change.cost.is_some_and(|cost| cost.kind == BrakeKind::Removal) || change.action.drops_a_label() {
            change.sources.push(Read::Project(project.clone()));
        }
    }
}

fn apply_rules(cx: &Context<'_>, discovered: &Discovered, plan: &mut Plan) {
    for policy in cx.policies() {
        (policy.plan)(cx, discovered, plan);
    }
    if cx.config.snapshots.is_empty() && cx.request.policies.is_none() {
        snapshots::report_leftovers(cx, discovered, plan);
    }
}

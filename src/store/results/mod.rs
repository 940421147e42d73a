//! What a sweep found in one project. Reports and notifications are both made from this, and it is what is stored.
//!
//! Its JSON is stored format 1, which `src/store/README.md` describes.

mod backups;
mod disks;
mod groups;
mod rows;
mod scope;

use std::collections::{BTreeMap, BTreeSet};

pub use backups::{DiskBackups, SweptBackups};
pub use disks::{DiskFacts, list_disks};
pub use groups::Groups;
use jiff::Timestamp;
pub use rows::{FailedRead, Row, RowKind, project_in};
pub use scope::SweptScope;
use serde::{Deserialize, Serialize};

use crate::{
    config::Config,
    model::{Change, Failure, Finding, Hold, Plan, PolicyName, ProjectId, Reason, ResourceName, Skip, text::plain},
};

/// How a resource stands under one policy, from best to worst. Where rules differ, the worst counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    LeftAlone,
    Compliant,
    Unknown,
    Drift,
    Finding,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Tally {
    pub compliant: usize,
    /// Steward would fix it.
    pub drift: usize,
    /// A person must.
    pub finding: usize,
    pub unknown: usize,
    pub left_alone: usize,
}

impl Tally {
    pub fn count(&mut self, verdict: Verdict) {
        *match verdict {
            Verdict::LeftAlone => &mut self.left_alone,
            Verdict::Compliant => &mut self.compliant,
            Verdict::Unknown => &mut self.unknown,
            Verdict::Drift => &mut self.drift,
            Verdict::Finding => &mut self.finding,
        } += 1;
    }

    pub fn add(&mut self, other: Self) {
        self.compliant += other.compliant;
        self.drift += other.drift;
        self.finding += other.finding;
        self.unknown += other.unknown;
        self.left_alone += other.left_alone;
    }

    /// What is left alone is not judged.
    pub fn judged(self) -> usize {
        self.compliant + self.drift + self.finding + self.unknown
    }
}

/// For each resource, something for each policy.
pub type ByResource<T> = BTreeMap<String, BTreeMap<PolicyName, T>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SweepResult {
    /// Absent for the part of a sweep that finds the projects, and looks after the keys and zones that they share.
    pub project: Option<ProjectId>,
    /// When the whole sweep began.
    pub began: Timestamp,
    pub finished: Timestamp,
    pub policy_sha256: String,
    /// A case is one resource under one policy.
    pub cases: ByResource<Verdict>,
    pub rows: BTreeSet<Row>,
    pub failed_reads: BTreeSet<FailedRead>,
    /// Why a resource is exempt.
    pub exemptions: ByResource<String>,
    /// Why a resource that is not exempt was left alone. It is absent from what dd177c0 stored.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub left_alone: ByResource<String>,
    pub disks: Vec<DiskFacts>,
    /// Whether a disk that is not in `disks` is thereby known to be gone.
    #[serde(default)]
    pub has_all_disks: bool,
    /// Such a project is swept only for the DNS records that it leaves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_being_deleted: bool,
    /// Absent from what dd177c0 stored.
    #[serde(default, skip_serializing_if = "Groups::is_empty")]
    pub groups: Groups,
    /// The projects that a sweep of the whole scope found.
    pub projects_found: BTreeSet<ProjectId>,
}

impl SweepResult {
    fn judge(&mut self, resource: &ResourceName, policy: PolicyName, verdict: Verdict) {
        let worst = self.cases.entry(plain(&resource.to_string())).or_default().entry(policy).or_insert(verdict);
        *worst = verdict.max(*worst);
    }

    pub fn verdict(&self, resource: &str, policy: PolicyName) -> Option<Verdict> {
        self.cases.get(resource)?.get(&policy).copied()
    }

    /// For a resource that a change has brought to policy, and that is not planned again.
    pub fn add_repaired(&mut self, resource: &ResourceName, policy: PolicyName) {
        self.judge(resource, policy, Verdict::Compliant);
    }

    /// `failure` is why a write that was tried did not succeed.
    pub fn add_unmade_change(&mut self, change: &Change, hold: Option<Hold>, failure: Option<&str>) {
        self.judge(&change.action.resource(), change.policy, Verdict::Drift);
        self.rows.insert(Row::of_change(change, hold, failure));
    }

    pub fn add_finding(&mut self, finding: &Finding) {
        self.judge(&finding.resource, finding.policy, Verdict::Finding);
        self.rows.insert(Row::of_finding(finding));
    }

    pub fn add_skip(&mut self, skip: &Skip) {
        let verdict = match skip.reason {
            Reason::NotSelected | Reason::OutOfScope => return,
            Reason::Compliant => Verdict::Compliant,
            Reason::Exempt | Reason::OtherOwner | Reason::Unsupported | Reason::Conflict | Reason::Manual => {
                Verdict::LeftAlone
            }
            // Only a person can supply the value.
            Reason::NothingToCopy => Verdict::Finding,
            Reason::Gone | Reason::InTransit | Reason::Unreadable | Reason::SelectorFailed => Verdict::Unknown,
        };
        match verdict {
            Verdict::Finding => _ = self.rows.insert(Row::of_missing_labels(skip)),
            Verdict::Unknown => _ = self.rows.insert(Row::of_unknown(skip)),
            Verdict::LeftAlone | Verdict::Compliant | Verdict::Drift => {}
        }
        let Some(policy) = skip.policy else { return };
        self.judge(&skip.resource, policy, verdict);
        if verdict == Verdict::LeftAlone {
            let reasons = if skip.reason == Reason::Exempt { &mut self.exemptions } else { &mut self.left_alone };
            reasons.entry(plain(&skip.resource.to_string())).or_default().insert(policy, plain(skip.message.trim()));
        }
    }

    /// Puts a later plan in the place of all that a policy which makes no changes has said.
    pub fn replace_verdicts(&mut self, policy: PolicyName, plan: &Plan) {
        self.rows.retain(|row| row.policy != Some(policy));
        forget(&mut self.cases, policy);
        forget(&mut self.exemptions, policy);
        forget(&mut self.left_alone, policy);
        plan.findings.iter().filter(|it| it.policy == policy).for_each(|finding| self.add_finding(finding));
        plan.skips.iter().filter(|it| it.policy == Some(policy)).for_each(|skip| self.add_skip(skip));
    }

    /// Notes that a resource carries the label `steward-ignore`.
    pub fn add_ignore_label(&mut self, resource: &ResourceName) {
        self.rows.insert(Row::of_ignore_label(resource));
    }

    pub fn add_failed_read(&mut self, failure: &Failure) {
        self.failed_reads.insert(FailedRead::of(failure));
    }

    /// Notes that resources may be missing, for a reason other than a failed call.
    pub fn add_gap(&mut self, why: &str) {
        self.failed_reads.insert(FailedRead::gap(self.project.as_ref(), why));
    }

    /// For a look at one target: keeps the disks that are the target, are on one of its VMs, or were judged.
    pub fn keep_disks_of(&mut self, target: &str) {
        let is_met = |name: &String| name == target || self.cases.contains_key(name);
        self.disks.retain(|disk| is_met(&disk.resource) || disk.vms.iter().any(is_met));
    }

    /// Whether a resource that is not in it is thereby known to be gone, or to be selected by no rule.
    pub fn saw_everything(&self) -> bool {
        self.failed_reads.iter().all(FailedRead::hides_nothing)
    }

    /// Adds what an earlier delivery of the same sweep found. What this one has judged again is newer.
    pub fn continue_from(&mut self, mut earlier: Self) {
        earlier.rows.retain(|row| row.policy.is_none_or(|policy| self.verdict(&row.resource, policy).is_none()));
        self.rows.append(&mut earlier.rows);
        // A read that failed for the moment has been made again since.
        self.failed_reads.extend(earlier.failed_reads.into_iter().filter(|read| !read.is_transient));
        fill(&mut self.cases, earlier.cases);
        fill(&mut self.exemptions, earlier.exemptions);
        fill(&mut self.left_alone, earlier.left_alone);
        self.projects_found.append(&mut earlier.projects_found);
    }

    /// Every project's sweep can meet a shared key or zone, and only the shared part answers for it.
    pub fn answers_for(&self, resource: &str, config: &Config) -> bool {
        self.project.is_none() || !config.is_shared(&ResourceName::from_stored(resource))
    }

    pub fn tally(&self, config: &Config) -> Tally {
        let mut tally = Tally::default();
        let own = self.cases.iter().filter(|(resource, _)| self.answers_for(resource, config));
        own.flat_map(|(_, verdicts)| verdicts.values()).for_each(|&verdict| tally.count(verdict));
        tally
    }
}

fn forget<T>(all: &mut ByResource<T>, policy: PolicyName) {
    all.retain(|_, of_policies| {
        of_policies.remove(&policy);
        !of_policies.is_empty()
    });
}

fn fill<T>(newer: &mut ByResource<T>, older: ByResource<T>) {
    for (resource, mut of_policies) in older {
        let own = newer.entry(resource).or_default();
        of_policies.append(own);
        *own = of_policies;
    }
}

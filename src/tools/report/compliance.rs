//! The verdicts, and their counts by policy and by project. A case is one resource under one policy.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;
use serde::Serialize;

use super::{age::hours_since, survey::Survey};
use crate::{
    config::Config,
    model::PolicyName,
    store::results::{FailedRead, Tally, Verdict, project_in},
};

/// Several results can judge a shared key or zone, and the worst verdict counts.
pub struct Cases<'a>(pub BTreeMap<(&'a str, PolicyName), Verdict>);

impl<'a> Cases<'a> {
    pub fn of(survey: &'a Survey) -> Self {
        let mut cases = BTreeMap::new();
        for (resource, verdicts) in survey.results.iter().flat_map(|result| &result.cases) {
            for (&policy, &verdict) in verdicts {
                let worst = cases.entry((resource.as_str(), policy)).or_insert(verdict);
                *worst = verdict.max(*worst);
            }
        }
        Self(cases)
    }
}

/// How much of a project was seen, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coverage {
    Unreadable,
    BillingDisabled,
    /// In a report of stored results, it has none.
    NoResult,
    /// Its stored result is too old to go by.
    Outdated,
    PartlyRead,
    Read,
    ApiDisabled,
    /// Out of scope, but for keys or zones that a rule names.
    NamedOnly,
}

impl Coverage {
    /// What some failed reads make of a project, and why. Billing that is off explains whatever else has failed.
    fn after<'r>(id: &str, reads: impl Iterator<Item = &'r FailedRead>) -> (Self, Option<&'r String>) {
        let judge = |read: &'r FailedRead| {
            let is_own = read.project.as_ref().is_some_and(|project| project.as_str() == id);
            let coverage = if read.is_billing_off() && is_own {
                Self::BillingDisabled
            } else if read.hides_nothing() {
                Self::ApiDisabled
            } else {
                Self::Unreadable
            };
            (coverage, Some(&read.why))
        };
        let worst = reads.map(judge).min_by_key(|&(coverage, _)| (coverage != Self::BillingDisabled, coverage));
        worst.unwrap_or((Self::Read, None))
    }
}

#[derive(Serialize)]
pub struct Project {
    pub id: String,
    pub coverage: Coverage,
    pub why: Option<String>,
    pub total: Tally,
    policies: BTreeMap<PolicyName, Tally>,
    /// When its result was made.
    pub swept: Option<Timestamp>,
    pub age_hours: Option<i64>,
}

impl Project {
    fn new(id: &str, coverage: Coverage, why: Option<&String>) -> Self {
        let (total, policies) = Default::default();
        Self { id: id.into(), coverage, why: why.cloned(), total, policies, swept: None, age_hours: None }
    }

    pub fn is_unread(&self) -> bool {
        self.coverage < Coverage::Read
    }

    /// In thousandths. With nothing to judge, nothing is wrong.
    fn share_compliant(&self) -> usize {
        (self.total.compliant * 1000).checked_div(self.total.judged()).unwrap_or(usize::MAX)
    }
}

#[derive(Serialize)]
pub struct Compliance {
    pub total: Tally,
    pub policies: BTreeMap<PolicyName, Tally>,
    /// Those that were not read in full, and then the least compliant first.
    pub projects: Vec<Project>,
}

impl Compliance {
    pub fn of(config: &Config, survey: &Survey, cases: &Cases<'_>) -> Self {
        let mut projects = projects(survey);
        let in_use = PolicyName::ALL.into_iter().filter(|&policy| !config.rules(policy).is_empty());
        let mut policies: BTreeMap<_, _> = in_use.map(|policy| (policy, Tally::default())).collect();
        let mut total = Tally::default();
        for (&(resource, policy), &verdict) in &cases.0 {
            let id = project_in(resource);
            let project = projects.entry(id).or_insert_with(|| Project::new(id, Coverage::NamedOnly, None));
            if project.coverage == Coverage::Unreadable && verdict != Verdict::Unknown {
                project.coverage = Coverage::PartlyRead;
            }
            let own = [&mut project.total, project.policies.entry(policy).or_default()];
            own.into_iter().chain([&mut total, policies.entry(policy).or_default()]).for_each(|it| it.count(verdict));
        }
        let mut projects: Vec<_> = projects.into_values().collect();
        projects.sort_by_key(|it| (it.coverage.min(Coverage::Read), it.share_compliant(), Reverse(it.total.judged())));
        Self { total, policies, projects }
    }
}

fn projects(survey: &Survey) -> BTreeMap<&str, Project> {
    let mut projects = BTreeMap::<&str, Project>::new();
    for result in &survey.results {
        let Some(id) = &result.project else { continue };
        let too_old = format!("its last sweep was {} days ago", hours_since(result.finished) / 24);
        let (coverage, why) = match result.is_outdated {
            true => (Coverage::Outdated, Some(&too_old)),
            false => Coverage::after(id.as_str(), result.failed_reads.iter()),
        };
        let mut project = Project::new(id.as_str(), coverage, why);
        (project.swept, project.age_hours) = (Some(result.finished), Some(hours_since(result.finished)));
        if projects.get(id.as_str()).is_none_or(|other| project.coverage < other.coverage) {
            projects.insert(id.as_str(), project);
        }
    }
    // A project that cannot even be looked up has no result, and nor has one that only holds keys or zones.
    let mut failed_reads = BTreeMap::<&str, Vec<_>>::new();
    for read in survey.results.iter().flat_map(|result| &result.failed_reads) {
        read.project.iter().for_each(|id| failed_reads.entry(id.as_str()).or_default().push(read));
    }
    for (id, reads) in failed_reads {
        let (coverage, why) = Coverage::after(id, reads.into_iter());
        projects.entry(id).or_insert_with(|| Project::new(id, coverage, why));
    }
    for (id, why) in &survey.without_result {
        projects.insert(id.as_str(), Project::new(id.as_str(), Coverage::NoResult, Some(why)));
    }
    projects
}

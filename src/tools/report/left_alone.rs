//! Why each case that was left alone was.

use serde::Serialize;

use super::{compliance::Cases, survey::Survey};
use crate::{model::PolicyName, store::results::Verdict};

/// For a result of dd177c0, which has the reasons of exemptions and no others.
const NOT_STORED: &str = "the sweep that left it alone did not store why; the next one will";

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Case<'a> {
    resource: &'a str,
    policy: PolicyName,
    reason: &'a str,
}

/// Sorted.
#[derive(Serialize)]
pub struct LeftAlone<'a>(Vec<Case<'a>>);

impl<'a> LeftAlone<'a> {
    pub fn of(survey: &'a Survey, cases: &Cases<'_>) -> Self {
        let mut all = Vec::new();
        for result in &survey.results {
            for (resource, verdicts) in &result.cases {
                for (&policy, &verdict) in verdicts {
                    if verdict == Verdict::LeftAlone && cases.0.get(&(resource.as_str(), policy)) == Some(&verdict) {
                        let reasons = [&result.exemptions, &result.left_alone];
                        let reason = reasons.into_iter().find_map(|reasons| reasons.get(resource)?.get(&policy));
                        all.push(Case { resource, policy, reason: reason.map_or(NOT_STORED, String::as_str) });
                    }
                }
            }
        }
        all.sort();
        all.dedup_by_key(|case| (case.resource, case.policy));
        Self(all)
    }

    /// Empty for a case with another verdict.
    pub fn reason(&self, resource: &str, policy: PolicyName) -> &'a str {
        let found = self.0.binary_search_by(|case| (case.resource, case.policy).cmp(&(resource, policy)));
        found.map_or("", |position| self.0[position].reason)
    }
}

//! Verdicts as JUnit XML: a test case for each scenario file.

use miette::IntoDiagnostic;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Verdict;
use crate::model::text::plain;

pub fn render(verdicts: &[Verdict]) -> miette::Result<String> {
    let mut suite = TestSuite::new("scenarios");
    suite.add_test_cases(verdicts.iter().map(case)).set_time(verdicts.iter().map(|verdict| verdict.took).sum());
    let mut report = Report::new("steward test");
    report.add_test_suite(suite);
    report.to_string().into_diagnostic()
}

fn case(verdict: &Verdict) -> TestCase {
    let (mut status, message) = match (&verdict.error, verdict.played.mismatches.first()) {
        (Some(error), _) => {
            (TestCaseStatus::non_success(NonSuccessKind::Error), error.lines().next().unwrap_or_default())
        }
        (None, Some(first)) => (TestCaseStatus::non_success(NonSuccessKind::Failure), first.step.as_str()),
        (None, None) => (TestCaseStatus::success(), ""),
    };
    let mut details = Vec::new();
    for mismatch in &verdict.played.mismatches {
        details.push(format!("  {}", plain(&mismatch.step)));
        details.extend(mismatch.differences.iter().map(|difference| format!("    {difference}")));
    }
    details.extend(verdict.error.clone());
    status.set_message(message).set_description(details.join("\n"));
    let mut case = TestCase::new(verdict.name.as_ref().unwrap_or(&verdict.file), status);
    case.set_classname(&verdict.file).set_time(verdict.took);
    case
}

//! The report as one HTML file that asks the network for nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use miette::IntoDiagnostic;
use minijinja::{Environment, Value, context, value::Serde};
use sha2::{Digest, Sha256};

use super::{Report, Table, compliance::Project, packed::Packer, problems::Problem};
use crate::{engine::word, store::results::project_in};

/// One module, in which each file uses only those before it.
const SCRIPT: &str = concat!(
    include_str!("page/words.js"),
    include_str!("page/data.js"),
    include_str!("page/derived.js"),
    include_str!("page/view.js"),
    include_str!("page/columns.js"),
    include_str!("page/summary.js"),
    include_str!("page/tables.js"),
);

/// The errors for which the banner has words of their own.
const NAMED_ERRORS: [&str; 3] = ["billing-disabled", "no-result", "result-outdated"];

pub(super) fn render(report: &Report<'_>, first_shown: Table) -> miette::Result<String> {
    let mut environment = Environment::new();
    environment.add_filter("grouped", grouped);
    environment.add_filter("dollars", dollars);
    // A browser hashes the script after it has made its line ends LF.
    let script = SCRIPT.replace("\r\n", "\n");
    let context = context! {
        tables => Value::from_safe_string(pack_tables(report).into_diagnostic()?),
        report => Serde(report),
        policies => report.compliance.policies.keys().map(|policy| policy.as_str()).collect::<Vec<_>>(),
        unread => Serde(unread_projects(report)),
        errors => report.errors().count(),
        first_table => if first_shown == Table::Disks { "disks" } else { "problems" },
        style => Value::from_safe_string(include_str!("page/page.css").into()),
        // The page's content security policy lets this one script run, and no other.
        script_hash => Value::from_safe_string(BASE64_STANDARD.encode(Sha256::digest(&script))),
        script => Value::from_safe_string(script),
    };
    // The name's ending turns HTML escaping on.
    environment.render_named_str("page.html", include_str!("page/page.html"), context).into_diagnostic()
}

/// By one of `NAMED_ERRORS`, or `other`.
fn unread_projects<'a>(report: &'a Report<'_>) -> BTreeMap<&'static str, BTreeSet<&'a str>> {
    let mut unread = BTreeMap::<_, BTreeSet<_>>::new();
    for error in report.errors() {
        let cause = NAMED_ERRORS.into_iter().find(|code| **code == *error.fault.code).unwrap_or("other");
        unread.entry(cause).or_default().insert(error.project());
    }
    unread
}

fn pack_tables(report: &Report<'_>) -> io::Result<String> {
    let mut packer = Packer::default();
    // The cases come first because they are in the order of the resources' names, in which those compress best.
    let cases = report.cases.0.iter().map(|(&(resource, policy), verdict)| {
        let reason = report.left_alone.reason(resource, policy);
        [word(verdict), project_in(resource).into(), resource.into(), policy.as_str().into(), reason.into()]
    });
    packer.add("cases", &["verdict", "project", "resource", "policy", "reason"], cases)?;
    packer.add("problems", &Problem::COLUMNS, report.problems.iter().map(Problem::cells))?;

    let disks = report.disks.as_texts().zip(&report.disks.rows);
    let disks = disks.map(|(texts, row)| texts.into_iter().chain([row.disk.maker_unread.to_string()]));
    packer.add("disks", &[report.disks.columns(true), vec!["maker_unread".into()]].concat(), disks)?;

    let projects = report.compliance.projects.iter().map(project_cells);
    packer.add("projects", &["project", "coverage", "unread", "why", "swept", "age_hours"], projects)?;
    packer.into_json()
}

fn project_cells(project: &Project) -> [String; 6] {
    let Project { id, coverage, why, swept, age_hours, .. } = project;
    let (swept, age_hours) = (swept.map(|time| format!("{time:.0}")), age_hours.map(|hours| hours.to_string()));
    let [why, swept, age_hours] = [why.clone(), swept, age_hours].map(Option::unwrap_or_default);
    [id.clone(), word(coverage), project.is_unread().to_string(), why, swept, age_hours]
}

/// `1234567` as `1,234,567`.
fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// An estimate of a hundred dollars or more has no cents.
fn dollars(amount: f64) -> String {
    if amount < 100.0 { format!("${amount:.2}") } else { format!("${}", grouped(amount.round() as u64)) }
}

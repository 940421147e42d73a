//! The report as one HTML file that asks the network for nothing.

use std::collections::{BTreeMap, HashMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use miette::IntoDiagnostic;
use minijinja::{Environment, Value, context, value::Serde};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Report, Table, compliance::Project, problems::Problem};
use crate::{engine::word, store::results::project_in};

const SCRIPT: &str =
    concat!(include_str!("page/view.js"), include_str!("page/columns.js"), include_str!("page/tables.js"));

pub(super) fn render(report: &Report<'_>, first_shown: Table) -> miette::Result<String> {
    let mut environment = Environment::new();
    environment.add_filter("grouped", grouped);
    // A browser hashes the script after it has made its line ends LF.
    let script = SCRIPT.replace("\r\n", "\n");
    let mut unread = BTreeMap::<&str, usize>::new();
    report.errors().for_each(|error| *unread.entry(&*error.project).or_default() += 1);
    let context = context! {
        report => Serde(report),
        policies => report.compliance.policies.keys().map(|policy| policy.as_str()).collect::<Vec<_>>(),
        unread => Serde(unread),
        errors => report.errors().count(),
        first_table => if first_shown == Table::Disks { "disks" } else { "problems" },
        style => Value::from_safe_string(include_str!("page/page.css").into()),
        // The page's content security policy lets this one script run, and no other.
        script_hash => Value::from_safe_string(BASE64_STANDARD.encode(Sha256::digest(&script))),
        script => Value::from_safe_string(script),
        tables => Value::from_safe_string(Tables::of(report).json()?),
    };
    // The name's ending turns HTML escaping on.
    environment.render_named_str("page.html", include_str!("page/page.html"), context).into_diagnostic()
}

/// Most texts recur, so a cell is a position in `texts`.
#[derive(Default, Serialize)]
struct Tables {
    texts: Vec<String>,
    tables: BTreeMap<&'static str, Cells>,
    #[serde(skip)]
    positions: HashMap<String, usize>,
}

#[derive(Serialize)]
struct Cells {
    columns: Vec<String>,
    /// Row after row.
    cells: Vec<usize>,
}

impl Tables {
    fn of(report: &Report<'_>) -> Self {
        let named = |columns: &[&str]| columns.iter().copied().map(String::from).collect();
        let mut tables = Self::default();
        tables.add("problems", named(&Problem::COLUMNS), report.problems.iter().map(Problem::cells));
        tables.add("disks", report.disks.columns(true), report.disks.as_texts());

        let mut cases: Vec<_> = report.cases.0.iter().collect();
        cases.sort_by_key(|(_, verdict)| std::cmp::Reverse(**verdict));
        let cases = cases.into_iter().map(|(&(resource, policy), verdict)| {
            let reason = report.left_alone.reason(resource, policy).into();
            vec![word(verdict), project_in(resource).into(), resource.into(), policy.as_str().into(), reason]
        });
        tables.add("cases", named(&["verdict", "project", "resource", "policy", "reason"]), cases);

        let columns = [
            "project",
            "coverage",
            "why",
            "swept",
            "age_hours",
            "compliant",
            "drift",
            "finding",
            "unknown",
            "left_alone",
            "share",
        ];
        tables.add("projects", named(&columns), report.compliance.projects.iter().map(project_cells));
        tables
    }

    fn add(&mut self, name: &'static str, columns: Vec<String>, rows: impl Iterator<Item = Vec<String>>) {
        let position = |text: String| {
            *self.positions.entry(text).or_insert_with_key(|text| {
                self.texts.push(text.clone());
                self.texts.len() - 1
            })
        };
        let cells = rows.flatten().map(position).collect();
        self.tables.insert(name, Cells { columns, cells });
    }

    /// Safe inside a script element.
    fn json(&self) -> miette::Result<String> {
        Ok(serde_json::to_string(self).into_diagnostic()?.replace('<', "\\u003c"))
    }
}

fn project_cells(project: &Project) -> Vec<String> {
    let Project { id, coverage, why, total, swept, age_hours, .. } = project;
    let (swept, age_hours) = (swept.map(|time| format!("{time:.0}")), age_hours.map(|hours| hours.to_string()));
    let counts =
        [total.compliant, total.drift, total.finding, total.unknown, total.left_alone].map(|it| it.to_string());
    let share = (total.compliant * 100).checked_div(total.judged()).filter(|_| !project.is_unread());
    let optional = [why.clone(), swept, age_hours].map(Option::unwrap_or_default);
    let share = share.map(|percent| percent.to_string()).unwrap_or_default();
    [id.clone(), word(coverage)].into_iter().chain(optional).chain(counts).chain([share]).collect()
}

/// `1234567` as `1,234,567`.
fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

//! The compliance report, as HTML, CSV or JSON.
//!
//! It has three tables: cases, problems and disks. Every figure is a count or a sum of the rows of one of them.

mod age;
mod compliance;
mod csv;
mod disks;
mod doubts;
mod evidence;
mod exemptions;
mod html;
mod left_alone;
mod packed;
mod problem_table;
mod problems;
mod storage;
mod survey;
mod swept;
mod trend;

use std::io::{self, Write};

use compliance::{Cases, Compliance, Coverage};
use disks::DiskTable;
pub use evidence::{Evidence, Period};
use exemptions::{Ending, endings};
use jiff::Timestamp;
use left_alone::LeftAlone;
use problem_table::ProblemTable;
use problems::Problem;
use serde::Serialize;
pub use storage::GroupKey;
use storage::{Groups, PriceList, Storage};
pub use survey::Survey;
use trend::Day;

use crate::{
    config::{Config, Mode},
    model::{FindingCode, PolicyName, text::count},
    store::results::{Row, RowKind},
};

pub struct Options<'a> {
    /// What was read.
    pub source: String,
    /// What had to be assumed about it.
    pub assumptions: Vec<String>,
    pub expiring_days: u16,
    pub group_by: &'a [GroupKey],
}

/// The table that CSV has, and that JSON lists.
#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    Findings,
    Disks,
}

/// The JSON format, version 1, from which the other two are made. `docs/reports.md` describes it.
#[derive(Serialize)]
pub struct Report<'a> {
    version: u32,
    generated: String,
    id: String,
    mode: &'static str,
    source: String,
    /// What the report is limited to. Empty for the whole scope.
    targets: &'a [String],
    /// Whether everything in scope that has its API on was read, and recently enough.
    pub complete: bool,
    notes: Vec<String>,
    #[serde(flatten)]
    compliance: Compliance,
    storage: Storage,
    prices: PriceList,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Groups>,
    /// Absent if it would be zero only because something was not read.
    dns_conflicts: Option<usize>,
    exemptions: Vec<Ending>,
    /// What carries the label `steward-ignore`.
    ignored: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trend: Option<&'a [Day]>,
    #[serde(skip)]
    cases: Cases<'a>,
    #[serde(skip)]
    left_alone: LeftAlone<'a>,
    #[serde(skip)]
    problems: ProblemTable,
    #[serde(skip)]
    disks: DiskTable,
}

/// A report with one of its tables.
#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    report: &'a Report<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<&'a ProblemTable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    left_alone: Option<&'a LeftAlone<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disks: Option<&'a DiskTable>,
}

impl<'a> Report<'a> {
    pub fn new(config: &Config, survey: &'a Survey, options: Options<'_>) -> Self {
        let (now, cases) = (Timestamp::now(), Cases::of(survey));
        let exemptions = endings(config, now, options.expiring_days);
        let grouped_labels: Vec<_> = options.group_by.iter().filter_map(GroupKey::label).collect();
        let disks = DiskTable::of(config, survey, &grouped_labels);
        let problems = ProblemTable::of(config, survey, &cases, &disks.rows, &exemptions);
        let complete = !survey.has_gaps && problems.iter().all(|problem| problem.kind != RowKind::Error);
        let compliance = Compliance::of(config, survey, &cases);
        let ignored = problems.iter().filter(|problem| *problem.fault.code == *Row::IGNORED);
        Self {
            version: 1,
            generated: format!("{now:.0}"),
            id: config.id.to_string(),
            mode: if config.mode == Mode::Enforce { "enforce" } else { "report" },
            source: options.source,
            targets: &survey.targets,
            complete,
            notes: [options.assumptions, survey.notes.clone()].concat(),
            storage: Storage::of(config, &disks.rows, complete),
            prices: PriceList::of(config),
            groups: (!options.group_by.is_empty()).then(|| Groups::of(options.group_by, &disks.rows)),
            dns_conflicts: dns_conflicts(&problems, &compliance, complete),
            compliance,
            exemptions,
            ignored: ignored.map(|problem| problem.resource.to_string()).collect(),
            trend: survey.trend.as_deref(),
            left_alone: LeftAlone::of(survey, &cases),
            cases,
            problems,
            disks,
        }
    }

    pub fn html(&self, first_shown: Table) -> miette::Result<String> {
        html::render(self, first_shown)
    }

    /// If the disks are grouped, the sums take the table's place.
    pub fn write_csv(&self, table: Table, out: impl Write) -> io::Result<()> {
        match (&self.groups, table) {
            (Some(groups), _) => csv::write(groups.columns(), groups.as_texts(), out),
            (None, Table::Disks) => csv::write(self.disks.columns(false), self.disks.as_texts(), out),
            (None, Table::Findings) => {
                csv::write(Problem::COLUMNS.map(String::from).into(), self.problems.iter().map(Problem::cells), out)
            }
        }
    }

    pub fn write_json(&self, table: Table, mut out: impl Write) -> io::Result<()> {
        let findings = (table == Table::Findings).then_some(&self.problems);
        let left_alone = (table == Table::Findings).then_some(&self.left_alone);
        let disks = (table == Table::Disks).then_some(&self.disks);
        serde_json::to_writer_pretty(&mut out, &Listed { report: self, findings, left_alone, disks })?;
        writeln!(out)
    }

    fn errors(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| problem.kind == RowKind::Error)
    }

    pub fn first_error(&self) -> Option<String> {
        self.errors()
            .next()
            .map(|error| format!("{}: {}", error.project(), error.message()).trim_start_matches(": ").into())
    }

    pub fn summary(&self) -> String {
        let (total, projects) = (&self.compliance.total, &self.compliance.projects);
        let gap = match (self.complete, projects.iter().filter(|project| project.is_unread()).count()) {
            (true, _) => String::new(),
            (false, 0) => " It is incomplete.".into(),
            (false, unread) => format!(" It is incomplete: {} could not be read in full.", count(unread, "project")),
        };
        let unpaid = match projects.iter().filter(|project| project.coverage == Coverage::BillingDisabled).count() {
            0 => String::new(),
            unpaid => format!(" Billing is off in {}.", count(unpaid, "project")),
        };
        let only = if self.targets.is_empty() {
            String::new()
        } else {
            format!(" It covers only {}.", self.targets.join(", "))
        };
        format!(
            "{}: {} compliant, {} drifted, {} for a person to fix, {} unknown.{only}{gap}{unpaid}",
            count(projects.len(), "project"),
            total.compliant,
            total.drift,
            total.finding,
            total.unknown
        )
    }
}

fn dns_conflicts(problems: &ProblemTable, compliance: &Compliance, is_complete: bool) -> Option<usize> {
    let code = FindingCode::NameConflict.to_string();
    let conflicts = problems.iter().filter(|problem| *problem.fault.code == *code).count();
    let dns = compliance.policies.get(&PolicyName::Dns);
    let is_in_doubt = dns.is_some_and(|dns| dns.unknown > 0 || dns.judged() == 0 && !is_complete);
    (conflicts > 0 || !is_in_doubt).then_some(conflicts)
}

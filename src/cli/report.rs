//! `steward report`: writes the compliance report, and prints its summary.

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use clap::ValueEnum;
use jiff::civil::Date;
use miette::{IntoDiagnostic, bail, miette};

use super::{options::Connection, output::stream, progress::SweepProgressBar, source::Files};
use crate::{
    config::{Config, input::PolicyFile},
    model::{ProjectId, Target, text::plain},
    tools::report::{Evidence, GroupKey, Options, Period, Report, Survey, Table},
};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Html,
    Csv,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum TableName {
    Findings,
    Disks,
    Backups,
}

#[derive(clap::Args)]
pub struct Args {
    /// Report only on these targets; each is a resource name, a self link, projects/P or folders/N [default: the whole scope]
    #[arg(value_name = "TARGET")]
    targets: Vec<Target>,
    #[command(flatten)]
    connection: Connection,
    /// Write the report in this format [default: the file extension of --out, or html]
    #[arg(long)]
    format: Option<Format>,
    /// Write the report to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// List the exemptions that end within this many days
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    expiring_days: u16,
    /// Put this table in the CSV or JSON, or show it first on the page; backups needs --stored and --from, and has no page
    #[arg(long, default_value = "findings")]
    table: TableName,
    /// Sum the disks' gigabytes and dollars by these labels, or by project; in CSV, the sums take the table's place
    #[arg(long, value_name = "LABEL", value_delimiter = ',')]
    group_by: Vec<GroupKey>,
    /// Use the results that sweeps have left in the state store, and call no other API
    #[arg(long)]
    stored: bool,
    /// With --stored, look this far back for results and for the trend
    #[arg(long, value_name = "DAYS", default_value_t = 90)]
    days: u16,
    /// With --table backups, begin the period on this day, written as 2026-01-31 and in UTC
    #[arg(long, value_name = "DAY", requires = "stored", conflicts_with_all = ["days", "group_by"])]
    from: Option<Date>,
    /// End the period with this day [default: today]
    #[arg(long, value_name = "DAY", requires = "from")]
    to: Option<Date>,
    #[command(flatten)]
    files: Files,
}

impl Args {
    fn chosen_format(&self) -> Option<Format> {
        self.format.or_else(|| Format::from_str(self.out.as_ref()?.extension()?.to_str()?, true).ok())
    }

    fn format(&self) -> miette::Result<Format> {
        if self.format.is_none() && self.out.is_none() && std::io::stdout().is_terminal() {
            bail!("give --out report.html, or choose what to print with --format");
        }
        Ok(self.chosen_format().unwrap_or(Format::Html))
    }

    /// What the report says that it was read from.
    fn source(&self, config: &Config) -> String {
        let (files, connection) = (self.files.paths(), &self.connection);
        plain(&match &connection.api_endpoint {
            _ if self.stored => format!("the results stored in {}", connection.store(config)),
            _ if !files.is_empty() => format!("{}, on the simulator", files.join(", ")),
            Some(endpoint) => endpoint.origin().ascii_serialization(),
            None => "Google Cloud".into(),
        })
    }

    /// The projects that a report of stored results is limited to.
    fn stored_projects(&self) -> miette::Result<Vec<ProjectId>> {
        if !self.files.paths().is_empty() {
            bail!("--stored reads only the state store; leave out --world and --inventory");
        }
        let project = |target: &Target| match target {
            Target::Project(project) if !project.is_number() => Ok(project.clone()),
            _ => Err(miette!("results are stored by project, so with --stored a target is projects/ID")),
        };
        self.targets.iter().map(project).collect()
    }

    async fn stored_survey(&self, config: &Config) -> miette::Result<Survey> {
        let (only, archive) = (self.stored_projects()?, self.connection.archive(config)?);
        Survey::stored(&archive, config, &only, self.days).await.into_diagnostic()
    }

    fn write(&self, text: &str) -> miette::Result<()> {
        stream(self.out.as_deref(), |out| writeln!(out, "{}", text.trim_end()))
    }
}

pub async fn run(args: &Args) -> miette::Result<ExitCode> {
    match (args.table, args.from) {
        (TableName::Findings, None) => report(args, Table::Findings).await,
        (TableName::Disks, None) => report(args, Table::Disks).await,
        (TableName::Backups, Some(from)) => evidence(args, Period::new(from, args.to)?).await,
        (TableName::Backups, None) => bail!("--table backups is about a period: give --stored and --from DAY"),
        (TableName::Findings | TableName::Disks, Some(_)) => bail!("--from and --to go with --table backups"),
    }
}

async fn evidence(args: &Args, period: Period) -> miette::Result<ExitCode> {
    let render = match args.chosen_format() {
        None | Some(Format::Csv) => Evidence::csv,
        Some(Format::Json) => Evidence::json,
        Some(Format::Html) => bail!("--table backups comes as CSV or JSON"),
    };
    let config = PolicyFile::read(&args.connection.file.config)?.parse()?;
    let (only, archive) = (args.stored_projects()?, args.connection.archive(&config)?);
    let evidence = Evidence::gather(&archive, &config, &only, period, args.source(&config)).await.into_diagnostic()?;
    args.write(&render(&evidence)?)?;
    evidence.notes.iter().for_each(|note| eprintln!("{note}"));
    eprintln!("{}", evidence.summary());
    Ok(if evidence.complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn report(args: &Args, table: Table) -> miette::Result<ExitCode> {
    let (format, path) = (args.format()?, &args.connection.file.config);
    // The engine keeps the policy that it is given, and standard input can be read only once.
    let file = PolicyFile::read(path)?;
    let config = file.parse()?;
    let (survey, assumptions) = if args.stored {
        (args.stored_survey(&config).await?, Vec::new())
    } else {
        let source = args.files.open(&args.connection, &[&config]).await?;
        (
            Survey::take(&source.engine(file.parse()?)?, &args.targets, SweepProgressBar::new()).await,
            source.assumptions(),
        )
    };
    let group_by = args.group_by.as_slice();
    let options = Options { source: args.source(&config), assumptions, expiring_days: args.expiring_days, group_by };
    let report = Report::new(&config, &survey, options);
    match format {
        Format::Html => args.write(&report.html(table)?)?,
        Format::Csv => stream(args.out.as_deref(), |out| report.write_csv(table, out))?,
        Format::Json => stream(args.out.as_deref(), |out| report.write_json(table, out))?,
    }
    survey.notes.iter().for_each(|note| eprintln!("{note}"));
    report.first_error().iter().for_each(|error| eprintln!("The first failure: {error}"));
    eprintln!("{}", report.summary());
    Ok(if report.complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

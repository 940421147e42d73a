//! `steward init`: writes a commented starter policy, from flags or from questions.

use std::{
    fs::File,
    io::{IsTerminal, Write},
    process::ExitCode,
};

use miette::{IntoDiagnostic, WrapErr, bail};

use super::{options::ConfigFile, output::print, questions};
use crate::{
    config::{Config, KeyTemplate, LabelGlob, Name},
    model::{Number, ProjectId, ZoneRef},
    tools::init::{Answers, Terraform, checked, new_id},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: ConfigFile,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    answers: AnswerFlags,
}

#[derive(clap::Args)]
struct AnswerFlags {
    /// Put this organization in scope. If you name no organization, folder or project, init asks for its settings interactively
    #[arg(long, value_name = "NUMBER")]
    organization: Option<Number>,
    /// Put this folder in scope; repeat the flag to add more
    #[arg(long = "folder", value_name = "NUMBER", value_delimiter = ',')]
    folders: Vec<Number>,
    /// Put this project in scope; repeat the flag to add more
    #[arg(long = "project", value_name = "ID", value_delimiter = ',')]
    projects: Vec<ProjectId>,
    /// The id that marks this deployment's records and schedules [default: a new, random one]
    #[arg(long)]
    id: Option<Name>,
    /// Copy these labels from VMs to their disks
    #[arg(long, value_name = "KEY,...", value_delimiter = ',', default_value = "team,env,cost-center", value_parser = checked::<LabelGlob>)]
    label_keys: Vec<String>,
    /// Keep the VMs' records in this Cloud DNS zone [default: no DNS rule]
    #[arg(long, value_name = "projects/P/managedZones/N")]
    dns_zone: Option<ZoneRef>,
    /// The Cloud KMS key that disks should use; its name may contain {region} and {project} [default: no CMEK rule]
    #[arg(long, value_name = "KEY", value_parser = checked::<KeyTemplate>)]
    kms_key: Option<String>,
    /// Say `none` if neither Terraform nor a tool like it made any VM in scope, so that older VMs' boot disks are written; `unknown` or a provider's version keeps them held
    #[arg(long, value_name = "VERSION", default_value = "unknown")]
    terraform: Terraform,
}

impl From<AnswerFlags> for Answers {
    fn from(flags: AnswerFlags) -> Self {
        let AnswerFlags { organization, folders, projects, id, label_keys, dns_zone, kms_key, terraform } = flags;
        let id = id.unwrap_or_else(new_id);
        Self { organization, folders, projects, id, label_keys, dns_zone, kms_key, terraform }
    }
}

pub fn run(Args { file, force, answers }: Args) -> miette::Result<ExitCode> {
    let mut answers = Answers::from(answers);
    let (path, name) = (&file.config, file.config.display().to_string());
    if path.exists() && !force {
        bail!("{name} exists; give --force to replace it, or name another file with --config");
    }
    if !answers.has_scope() {
        if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
            bail!("there is no terminal to ask questions on; give --organization, --folder or --project");
        }
        questions::ask(&mut answers).into_diagnostic()?;
    }
    let text = answers.starter().into_diagnostic()?;
    let config = Config::parse(&name, &text)?;
    if name == "-" {
        return print(text.trim_end()).map(|()| ExitCode::SUCCESS);
    }
    let replaced = std::fs::read_to_string(path).ok().and_then(|text| Config::parse(&name, &text).ok());
    // The file may have appeared while the questions were being answered.
    let created = if force { File::create(path) } else { File::create_new(path) };
    (created.and_then(|mut file| file.write_all(text.as_bytes())).into_diagnostic())
        .wrap_err_with(|| format!("cannot write {name}"))?;
    if let Some(old) = replaced.map(|config| config.id).filter(|id| *id != answers.id) {
        eprintln!("The replaced file had the id {old}. To keep its schedules, records and pause, write `id: {old}`.");
    }
    config.note_on_unknown_makers().iter().for_each(|note| eprintln!("{note}"));
    let flag = if name == "steward.yaml" { String::new() } else { format!(" --config {name}") };
    print(format_args!(
        "Wrote {name} in report mode, so Steward writes nothing yet. Edit it, then:\n  \
         steward validate{flag}\n  steward report{flag} --out report.html"
    ))?;
    Ok(ExitCode::SUCCESS)
}

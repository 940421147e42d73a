//! The questions that `init` asks on a terminal. Each offers what the flags said, and is asked until it is usable.

use dialoguer::{Input, Result};

use crate::{
    config::{KeyTemplate, LabelGlob},
    model::{Number, ProjectId, ZoneRef},
    tools::init::{Answers, checked},
};

const NONE: &str = "none";

pub fn ask(answers: &mut Answers) -> Result<()> {
    let prompt = "What should Steward look after? An organization's number, folders/N or project ids, with commas";
    for root in question(prompt, None, |text| list(text, root))? {
        match root {
            Root::Organization(number) => answers.organization = Some(number),
            Root::Folder(number) => answers.folders.push(number),
            Root::Project(id) => answers.projects.push(id),
        }
    }
    let keys = Some(answers.label_keys.join(", "));
    answers.label_keys = question("Which VM labels should disks get?", keys, |text| list(text, checked::<LabelGlob>))?;
    let zone = answers.dns_zone.as_ref().map_or(NONE.into(), ZoneRef::to_string);
    answers.dns_zone =
        question("Which DNS zone takes VMs' records (projects/P/managedZones/N)?", Some(zone), |text| {
            (text != NONE).then(|| parsed(text)).transpose()
        })?;
    let prompt = "Which KMS key encrypts disks (projects/P/locations/{region}/keyRings/R/cryptoKeys/K)?";
    answers.kms_key = question(prompt, answers.kms_key.clone().or(Some(NONE.into())), |text| {
        (text != NONE).then(|| checked::<KeyTemplate>(text)).transpose()
    })?;
    let prompt = "Did Terraform, Pulumi, Config Connector or Crossplane make any of these VMs (yes, none, unknown)?";
    answers.terraform = question(prompt, Some(answers.terraform.to_string()), parsed)?;
    Ok(())
}

type Parsed<T> = std::result::Result<T, String>;

fn question<T>(prompt: &str, default: Option<String>, read: impl Fn(&str) -> Parsed<T>) -> Result<T> {
    loop {
        let mut input = Input::<String>::new().with_prompt(prompt);
        if let Some(default) = &default {
            input = input.default(default.clone());
        }
        match read(input.interact_text()?.trim()) {
            Ok(answer) => return Ok(answer),
            Err(why) => eprintln!("  {why}"),
        }
    }
}

fn parsed<T: std::str::FromStr<Err: ToString>>(text: &str) -> Parsed<T> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

fn list<T>(text: &str, read: impl Fn(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
    let items = text.split([',', ' ']).filter(|item| !item.is_empty()).map(read).collect::<Parsed<Vec<_>>>()?;
    if items.is_empty() { Err("name at least one".into()) } else { Ok(items) }
}

enum Root {
    Organization(Number),
    Folder(Number),
    Project(ProjectId),
}

fn root(text: &str) -> Parsed<Root> {
    match text.parse() {
        Ok(number) if text.starts_with("folders/") => Ok(Root::Folder(number)),
        Ok(number) => Ok(Root::Organization(number)),
        Err(_) => parsed(text.strip_prefix("projects/").unwrap_or(text)).map(Root::Project),
    }
}

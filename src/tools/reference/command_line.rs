//! `docs/cli.md`, from the command line's help and the schema of the Pub/Sub commands.

use super::{
    NOTICE,
    tables::{Schema, choices, description, table},
};
use crate::{config::schema, intake};

pub struct CommandHelp {
    /// As it is typed, such as `steward send sweep`.
    pub name: String,
    pub about: String,
    pub usage: String,
    pub arguments: Vec<ArgumentHelp>,
    pub subcommands: Vec<CommandHelp>,
}

/// What an argument does not have is empty.
pub struct ArgumentHelp {
    pub syntax: String,
    pub variable: String,
    pub defaults: Vec<String>,
    pub choices: Vec<String>,
    pub meaning: String,
}

pub fn page(commands: &[CommandHelp]) -> Vec<String> {
    let row = |command: &CommandHelp| {
        [format!("[`{0}`](#steward-{0})", command.name.trim_start_matches("steward ")), command.about.clone()]
    };
    let mut blocks = vec![
        "# Command line".into(),
        format!("Flags follow the command, and a flag overrides its environment variable.\n\n{NOTICE}"),
        table(["Command", "Does"], commands.iter().map(row)),
        "The exit code is 0 for success, 1 for a failure and 2 for a mistake in the flags. It is 3 when `plan --check` finds\n\
         drift or `doctor` finds a gap."
            .into(),
    ];
    commands.iter().for_each(|command| section(command, &mut blocks));
    messages(&mut blocks);
    blocks
}

fn section(command: &CommandHelp, blocks: &mut Vec<String>) {
    let CommandHelp { name, about, usage, arguments, subcommands } = command;
    blocks.extend([
        format!("{} {name}", "#".repeat(name.split(' ').count())),
        format!("{about}."),
        format!("```\n{usage}\n```"),
    ]);
    if !arguments.is_empty() {
        blocks.push(table(["Argument", "Variable", "Default", "Meaning"], arguments.iter().map(argument)));
    }
    subcommands.iter().for_each(|inner| section(inner, blocks));
}

fn argument(argument: &ArgumentHelp) -> [String; 4] {
    let code = |text: &str| if text.is_empty() { String::new() } else { format!("`{text}`") };
    let choices: Vec<_> = argument.choices.iter().map(|choice| code(choice)).collect();
    let mut meaning = argument.meaning.clone();
    if !choices.is_empty() {
        meaning += &format!(" ({})", choices.join(", "));
    }
    [code(&argument.syntax), code(&argument.variable), code(&argument.defaults.join(",")), meaning]
}

fn messages(blocks: &mut Vec<String>) {
    blocks.extend([
        "## Messages on the commands topic".into(),
        "A message is one JSON object, such as `{\"command\":\"sweep\",\"project\":\"shop\"}`. An unknown field is refused.\n\
         [Commands](commands.md) says when to use each."
            .into(),
    ]);
    let schema = Schema(schema::of::<intake::Command>().to_value());
    for message in choices(&schema.0) {
        let name = message["properties"]["command"]["const"].as_str().unwrap_or_default();
        // The tag and the fields may be described apart.
        let mut mappings = schema.mappings(message);
        mappings.retain(|mapping| !std::ptr::eq(*mapping, message));
        let fields = mappings.into_iter().chain([message]).flat_map(|mapping| schema.fields(mapping));
        let fields = fields.filter(|(field, ..)| *field != "command");
        blocks.extend([format!("### `{name}`"), description(message).into(), schema.table(fields)]);
    }
}

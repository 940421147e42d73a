//! `docs/cli.md`, from the command line's help and the schema of the Pub/Sub commands.

use clap::{Arg, Command};

use super::tables::{Schema, choices, description, table};
use crate::{cli, config::schema, intake};

const HEADING: [&str; 4] = ["Argument", "Variable", "Default", "Meaning"];
/// A flag that this many commands have in the same form is described once.
const SHARED_FROM: usize = 3;

type Row = [String; 4];

pub fn page() -> Vec<String> {
    let mut root = cli::command();
    root.build();
    let commands = descendants(&root);
    let rows: Vec<_> = commands.iter().flat_map(|(_, rows)| rows).filter(|row| row[0].starts_with("`--")).collect();
    let mut shared = Vec::new();
    for &row in &rows {
        if !shared.contains(row) && rows.iter().filter(|other| **other == row).count() >= SHARED_FROM {
            shared.push(row.clone());
        }
    }
    let entry = |command: &Command| [format!("[`{0}`](#steward-{0})", command.get_name()), about(command)];
    let mut blocks = vec![
        "# Command line".into(),
        "Flags follow the command, and a flag overrides its environment variable.".into(),
        table(["Command", "Does"], subcommands(&root).map(entry)),
        "The exit code is 0 for success, 1 for a failure and 2 for a mistake in the flags. It is 3 when `plan --check` finds\n\
         drift, `doctor` finds a gap or `terraform-check` finds that something would be replaced."
            .into(),
        "## Shared flags".into(),
        table(HEADING, shared.clone()),
    ];
    for (index, (command, rows)) in commands.iter().enumerate() {
        let name = command.get_bin_name().unwrap();
        let usage = (*command).clone().render_usage().to_string().replace("Usage: ", "");
        blocks.extend([format!("{} {name}", "#".repeat(name.split(' ').count())), format!("```\n{usage}\n```")]);
        // `send` and `run` have the same subcommands.
        let is_twin = |other: &Command| other.get_name() == command.get_name() && about(other) == about(command);
        if let Some((twin, _)) = commands[..index].iter().find(|(other, theirs)| is_twin(other) && theirs == rows) {
            let twin = twin.get_bin_name().unwrap();
            blocks.push(format!("See [`{twin}`](#{}).", twin.replace(' ', "-")));
            continue;
        }
        blocks.push(format!("{}.", about(command)));
        let (common, own): (Vec<_>, Vec<_>) = rows.iter().cloned().partition(|row| shared.contains(row));
        blocks.extend((!own.is_empty()).then(|| table(HEADING, own)));
        let flags: Vec<_> =
            common.iter().map(|row| code(row[0].trim_matches('`').split(' ').next().unwrap())).collect();
        blocks.extend((!flags.is_empty()).then(|| format!("[Shared flags](#shared-flags): {}.", flags.join(", "))));
    }
    messages(&mut blocks);
    blocks
}

fn about(command: &Command) -> String {
    command.get_about().unwrap().to_string()
}

fn subcommands(parent: &Command) -> impl Iterator<Item = &Command> {
    parent.get_subcommands().filter(|command| command.get_name() != "help")
}

/// Each command below `parent`, with the arguments that it does not inherit.
fn descendants(parent: &Command) -> Vec<(&Command, Vec<Row>)> {
    let is_inherited = |arg: &Arg| arg.is_global_set() && parent.get_arguments().any(|it| it.get_id() == arg.get_id());
    let mut all = Vec::new();
    for command in subcommands(parent) {
        let own = command.get_arguments().filter(|arg| arg.get_id() != "help" && !is_inherited(arg));
        all.push((command, own.map(row).collect()));
        all.extend(descendants(command));
    }
    all
}

fn code(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("`{text}`") }
}

fn row(arg: &Arg) -> Row {
    let (mut meaning, mut defaults) = (arg.get_help().map(ToString::to_string).unwrap_or_default(), Vec::new());
    // A switch has a default and choices too, `true` and `false`, which are not worth showing.
    if arg.get_action().takes_values() {
        defaults.extend(arg.get_default_values().iter().map(|value| value.to_string_lossy()));
        let choices: Vec<_> = arg.get_possible_values().iter().map(|value| code(value.get_name())).collect();
        meaning.extend((!choices.is_empty()).then(|| format!(" ({})", choices.join(", "))));
    }
    let variable = arg.get_env().unwrap_or_default().to_string_lossy();
    [code(&arg.to_string()), code(&variable), code(&defaults.join(",")), meaning]
}

fn messages(blocks: &mut Vec<String>) {
    blocks.extend([
        "## Messages on the commands topic".into(),
        "A message is one JSON object, such as `{\"command\":\"sweep\",\"project\":\"shop\"}`. An unknown field is refused."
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

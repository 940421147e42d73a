//! `steward reference`: describes the command line to the manual's generator, and writes its pages.

use std::{path::PathBuf, process::ExitCode};

use clap::{Arg, Command};

use super::output::write_file;
use crate::tools::reference::{self, ArgumentHelp, CommandHelp};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write configuration.md and cli.md in
    folder: PathBuf,
}

pub fn run(args: &Args, mut root: Command) -> miette::Result<ExitCode> {
    root.build();
    for (name, page) in reference::pages(&subcommands(&root)) {
        write_file(&args.folder.join(name), &page)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn subcommands(parent: &Command) -> Vec<CommandHelp> {
    let visible = parent.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help");
    visible.map(|command| describe(command, parent)).collect()
}

fn describe(command: &Command, parent: &Command) -> CommandHelp {
    let is_inherited = |arg: &Arg| arg.is_global_set() && parent.get_arguments().any(|it| it.get_id() == arg.get_id());
    let own = command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help" && !is_inherited(arg));
    CommandHelp {
        name: command.get_bin_name().unwrap_or_default().into(),
        about: command.get_about().map(ToString::to_string).unwrap_or_default(),
        usage: command.clone().render_usage().to_string().trim_start_matches("Usage: ").into(),
        arguments: own.map(argument).collect(),
        subcommands: subcommands(command),
    }
}

fn argument(arg: &Arg) -> ArgumentHelp {
    // A switch has a default and choices too, `true` and `false`, which are not worth showing.
    let takes_values = arg.get_action().takes_values();
    let defaults = arg.get_default_values().iter().filter(|_| takes_values);
    let choices = arg.get_possible_values().into_iter().filter(|_| takes_values);
    ArgumentHelp {
        syntax: arg.to_string(),
        variable: arg.get_env().unwrap_or_default().to_string_lossy().into(),
        defaults: defaults.map(|value| value.to_string_lossy().into()).collect(),
        choices: choices.map(|value| value.get_name().into()).collect(),
        meaning: arg.get_help().map(ToString::to_string).unwrap_or_default(),
    }
}

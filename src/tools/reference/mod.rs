//! The manual's pages that are written from the code. A test fails when they are stale.

mod command_line;
mod configuration;
mod tables;

pub use command_line::{ArgumentHelp, CommandHelp};

const NOTICE: &str = "This page is generated from the code by `cargo run -- reference docs`.";

/// Each page's file name and Markdown.
pub fn pages(commands: &[CommandHelp]) -> [(&'static str, String); 2] {
    [("configuration.md", configuration::page()), ("cli.md", command_line::page(commands))]
        .map(|(name, blocks)| (name, blocks.join("\n\n") + "\n"))
}

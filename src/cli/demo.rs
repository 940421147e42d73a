//! `steward demo`: prints the demo's story as it is played.

use std::process::ExitCode;

use console::style;
use miette::IntoDiagnostic;

use super::{output::print, render};
use crate::sim::{
    demo::{self, Scene},
    google::{Sim, World},
};

pub async fn run() -> miette::Result<ExitCode> {
    let sim = World::from_yaml(demo::WORLD).and_then(Sim::new).into_diagnostic()?;
    demo::play(&sim, show).await.map(|()| ExitCode::SUCCESS)
}

fn show(scene: Scene<'_>) -> miette::Result<()> {
    match scene {
        Scene::Started { cloud, agent } => {
            print(format_args!("A simulated Google Cloud is at {cloud}, and Steward at {agent}."))?;
            print("Under each step is what Steward then changed, read back from the simulator.")
        }
        Scene::Chapter { number, title, entries, before, after } => {
            let (heading, entries) = (format!("{number}. {title}"), format!("({entries} audit entries)"));
            print(format_args!("\n{} {}", style(heading).bold(), style(entries).dim()))?;
            print(render::difference(before, after, "   ", false).join("\n"))
        }
        Scene::Command { number, title, outcome, before, after } => {
            print(format_args!("\n{}", style(format!("{number}. {title}")).bold()))?;
            print(render::difference(before, after, "   ", false).join("\n"))?;
            for finding in &outcome.findings {
                print(format_args!("   {}: {}", style(finding.code).yellow().bold(), finding.message))?;
            }
            print(format_args!("   {}", style(render::totals(&outcome.totals)).dim()))
        }
        Scene::Planned(plan) => print(format_args!("\n{}\n{}", style("steward plan").bold(), render::outcome(plan))),
    }
}

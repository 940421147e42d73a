//! `steward explain`: prints why each rule does or does not apply to one resource.

use std::process::ExitCode;

use console::style;

use super::{
    options::{Connection, Format, Output},
    output::{print, print_json},
    render,
    source::Files,
};
use crate::{
    engine::word,
    model::{Provenance, Target, text::plain},
    policy::Evaluation,
    tools::explain::{AboutRule, Explanation, Said, explain},
};

#[derive(clap::Args)]
pub struct Args {
    /// The name or self link of a VM, disk, snapshot, image, address, managed group, cluster, node pool or key
    #[arg(value_name = "RESOURCE", value_parser = one_resource)]
    resource: Target,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    files: Files,
}

fn one_resource(text: &str) -> Result<Target, String> {
    let target = text.parse::<Target>().map_err(|error| error.to_string())?;
    if matches!(target, Target::Project(_) | Target::Folder(_) | Target::Group(_)) {
        return Err("name one resource that rules are about; `steward plan --all` covers what this holds".into());
    }
    Ok(target)
}

pub async fn run(args: Args) -> miette::Result<ExitCode> {
    let config = args.connection.file.load()?;
    let source = args.files.open(&args.connection, &[&config]).await?;
    let explanation = explain(source.engine(config)?, args.resource).await;
    match args.output.output {
        Format::Text => print(text(&explanation))?,
        Format::Json => print_json(&explanation)?,
    }
    Ok(if explanation.has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn text(Explanation { scope, controls, resources, related, failures, .. }: &Explanation) -> String {
    let standing = scope.covered.map_or("Scope unknown", |covered| if covered { "In scope" } else { "Out of scope" });
    let mut lines = vec![format!("{standing}: {}.", scope.why)];
    lines.extend(controls.pause.iter().map(|pause| {
        let reason = pause.reason.as_ref().map(|reason| format!(": {}", plain(reason))).unwrap_or_default();
        format!("The deployment has been paused since {:.0}{reason}.", pause.since)
    }));
    lines.extend(
        controls.brakes.iter().map(|(kind, since)| format!("The brake on {kind}s has been on since {since:.0}.")),
    );
    if !controls.is_reachable {
        lines.push("The state store does not answer, so a pause or a brake may not be shown.".into());
    }
    for about in resources {
        lines.extend([String::new(), style(&about.resource).bold().to_string()]);
        lines.extend(about.provenance.iter().map(|Provenance { maker, creator }| {
            format!("  maker: {maker}, creator: {}", plain(creator.as_deref().unwrap_or("unknown")))
        }));
        lines.extend(said(&about.said));
        if about.policies.is_empty() && about.said.is_empty() {
            lines.push("  No rule is about this resource itself.".into());
        }
        for policy in &about.policies {
            lines.extend(said(&policy.said));
            lines.extend(policy.rules.iter().flat_map(rule));
        }
    }
    if !related.is_empty() {
        lines.extend([String::new(), style("Also in its plan").bold().to_string()]);
        let changes = related.changes.iter().map(|it| (&it.resource, render::change(it)));
        let findings = related.findings.iter().map(|it| (&it.resource, render::finding(it)));
        let skips = related.skips.iter().map(|it| (&it.resource, vec![render::skip(it)]));
        for (resource, entry) in changes.chain(findings).chain(skips) {
            lines.push(format!("  {}", plain(&resource.to_string())));
            lines.extend(entry.iter().map(|line| format!("  {line}")));
        }
    }
    lines.extend(failures.iter().map(render::failure));
    lines.join("\n")
}

fn said(said: &Said) -> Vec<String> {
    let changes = said.changes.iter().flat_map(render::change);
    changes.chain(said.findings.iter().flat_map(render::finding)).chain(said.skips.iter().map(render::skip)).collect()
}

fn rule(AboutRule { reasoning, verdict, said: outcome }: &AboutRule) -> Vec<String> {
    let mut lines =
        vec![format!("  {}/{}: {}", reasoning.policy.as_str(), reasoning.rule, style(word(verdict)).bold())];
    lines.extend(reasoning.left_out.map(|why| format!("    left out: {why}")));
    if reasoning.selected == Some(true) && reasoning.selectors.is_empty() {
        lines.push("    selected, with no `when` to pass".into());
    }
    lines.extend(reasoning.selectors.iter().flat_map(evaluation));
    lines.extend(reasoning.precedence.iter().map(|why| format!("    precedence: {}", plain(why))));
    if let Some(mode) =
        reasoning.mode.as_ref().filter(|_| reasoning.selected != Some(false) || !outcome.changes.is_empty())
    {
        lines.push(format!("    {}: {}", if mode.enforces { "enforces" } else { "only reports" }, mode.why));
    }
    lines.extend(said(outcome).iter().map(|line| format!("  {line}")));
    lines
}

fn evaluation(Evaluation { field, expression, on, values, result, error }: &Evaluation) -> Vec<String> {
    let expression = plain(&expression.split_whitespace().collect::<Vec<_>>().join(" "));
    let result =
        result.map_or_else(|| format!("fails ({})", error.as_deref().unwrap_or_default()), |it| format!("is {it}"));
    let mut lines = vec![format!("    {field} `{expression}` {} on {on}", plain(&result))];
    lines.extend(values.iter().map(|(name, value)| format!("      {name} = {}", plain(&value.to_string()))));
    lines
}

//! The result of `terraform-check` as text, and as Markdown for a comment on a pull request.

use console::style;

use crate::{
    cli::markdown::{code, fenced_as, fit},
    model::text::{count, plain},
    tools::terraform_check::{Remedy, Report, Row, Verdict},
};

/// With the selector, the parts stay within the 65,536 characters of a comment on GitHub.
const MAX_TABLE_BYTES: usize = 35_000;
const MAX_LIST_BYTES: usize = 7_000;

const SIDE_EFFECTS: &str = "These would change too:";
const SELECTOR: &str = "For the policy file, which may already have such a list to add to:";
const LEFT_OUT: &str = "These passed, but `safe_to_write` must leave them out:";

pub fn text(report: &Report) -> String {
    let mut blocks: Vec<_> = report.modules().map(module_text).collect();
    let indented =
        |heading: &str, lines: Vec<String>| (!lines.is_empty()).then(|| format!("{heading}\n  {}", lines.join("\n  ")));
    blocks.extend(indented(SIDE_EFFECTS, side_effects(report, plain)));
    for remedy in &report.remedies {
        blocks.extend(indented(remedy_heading(remedy), remedy.blocks.iter().map(|it| plain(it)).collect()));
        blocks.push(remedy.hcl.clone());
    }
    blocks.extend(indented(LEFT_OUT, left_out(report, plain)));
    blocks.extend(policy_lines(report).map(|line| format!("{SELECTOR}\n\n{line}")));
    blocks.push(style(totals(report)).bold().to_string());
    blocks.join("\n\n")
}

fn module_text(rows: &[Row]) -> String {
    let cell = |verdict: Verdict| {
        let word = style(format!("{:9}", verdict.to_string()));
        match verdict {
            Verdict::Safe => word.green(),
            Verdict::Reverted | Verdict::Unchecked => word.yellow(),
            Verdict::Replaced => word.red().bold(),
        }
    };
    let mut lines =
        vec![style(module_name(&rows[0], plain)).bold().to_string(), "  LABELS     SCHEDULES  RESOURCE".into()];
    // The copies of one block mostly share a reason, which is then given once, after the last of them.
    for alike in rows.chunk_by(|a, b| a.explanations() == b.explanations()) {
        let line = |row: &Row| {
            format!("  {}  {}  {}", cell(row.labels.verdict), cell(row.schedules.verdict), plain(row.short_address()))
        };
        lines.extend(alike.iter().map(line));
        let each = if alike.len() > 1 { format!("Each of these {}: ", alike.len()) } else { String::new() };
        lines.extend(alike[0].explanations().iter().map(|why| format!("    {each}{why}")));
    }
    lines.join("\n")
}

pub fn markdown(report: &Report) -> String {
    let mut blocks =
        vec!["### Terraform's next plan, after Steward's writes".into(), format!("**{}**", totals(report))];
    let mut add = |heading: &str, items: Vec<String>, total: usize, max_bytes: usize, noun: &str| {
        let fitted = fit(items.into_iter(), total, max_bytes);
        blocks.extend((total > 0).then(|| format!("{heading}\n{}", fitted.items.join("\n")).trim().to_owned()));
        blocks.extend(fitted.note(noun));
    };
    let mut rows = table_rows(report.resources.iter());
    if rows.iter().map(|row| row.len() + 1).sum::<usize>() > MAX_TABLE_BYTES {
        rows = table_rows(report.resources.iter().filter(|row| row.verdict() != Verdict::Safe));
    }
    add("", rows, report.resources.len(), MAX_TABLE_BYTES, "resource");
    let bullets = |lines: Vec<String>| Vec::from_iter(lines.iter().map(|line| format!("- {line}")));
    add(SIDE_EFFECTS, bullets(side_effects(report, code)), report.side_effects.len(), MAX_LIST_BYTES, "change");
    let remedy = |remedy: &Remedy| {
        let blocks = bullets(remedy.blocks.iter().map(|block| code(block)).collect());
        format!("\n{}\n{}\n\n{}", remedy_heading(remedy), blocks.join("\n"), fenced_as("hcl", &remedy.hcl))
    };
    add("", report.remedies.iter().map(remedy).collect(), report.remedies.len(), MAX_LIST_BYTES, "snippet");
    add(LEFT_OUT, bullets(left_out(report, code)), report.left_out.len(), MAX_LIST_BYTES, "resource");
    blocks.extend(policy_lines(report).map(|lines| match lines.len() {
        ..=MAX_LIST_BYTES => format!("{SELECTOR}\n\n{}", fenced_as("yaml", &lines)),
        _ => "`safe_to_write` is too long for a comment. The text output has it.".into(),
    }));
    blocks.join("\n\n")
}

/// The first row of each module opens its table.
fn table_rows<'a>(rows: impl Iterator<Item = &'a Row>) -> Vec<String> {
    let cell =
        |verdict: Verdict| if verdict == Verdict::Replaced { format!("**{verdict}**") } else { verdict.to_string() };
    let mut module = None;
    let line = |row: &'a Row| {
        let is_first = module.replace(&row.module) != Some(&row.module);
        let head = is_first.then(|| {
            format!(
                "\n#### {}\n\n| Resource | Labels | Schedules | Note |\n|---|---|---|---|\n",
                module_name(row, code)
            )
        });
        let (labels, schedules, note) =
            (cell(row.labels.verdict), cell(row.schedules.verdict), Vec::from_iter(row.explanations()).join(" "));
        format!("{}| {} | {labels} | {schedules} | {note} |", head.unwrap_or_default(), code(row.short_address()))
    };
    rows.map(line).collect()
}

fn module_name(row: &Row, quote: fn(&str) -> String) -> String {
    if row.module.is_empty() { "The root module".into() } else { quote(&row.module) }
}

fn side_effects(report: &Report, quote: fn(&str) -> String) -> Vec<String> {
    let lines = report.side_effects.iter().map(|effect| {
        let what = if effect.destroyed { "replaced or deleted" } else { "changed" };
        format!("{} is {what} after Steward's {}", quote(&effect.address), effect.write)
    });
    lines.collect()
}

fn left_out(report: &Report, quote: fn(&str) -> String) -> Vec<String> {
    report.left_out.iter().map(|it| format!("{}: {}", quote(&it.address), it.why)).collect()
}

fn remedy_heading(remedy: &Remedy) -> &'static str {
    if remedy.in_fetched_module {
        "These blocks are in a module that Terraform fetches. To make them safe, copy the module and add the lines below:"
    } else {
        "To make these blocks safe, add the lines below, or merge them into the `lifecycle` that is there:"
    }
}

fn policy_lines(report: &Report) -> Option<String> {
    let items: Vec<_> = report.safe_to_write.iter().map(|selector| format!("  - '{selector}'")).collect();
    (!items.is_empty()).then(|| format!("safe_to_write:\n{}", items.join("\n")))
}

/// Each resource counts once, by the worse of its verdicts.
fn totals(report: &Report) -> String {
    if report.resources.is_empty() {
        return "This configuration and its state have no VM or disk.".into();
    }
    let verdicts = [Verdict::Safe, Verdict::Reverted, Verdict::Replaced, Verdict::Unchecked];
    let counts = verdicts.map(|verdict| format!("{} {verdict}", report.count(verdict)));
    format!("{}: {}.", count(report.resources.len(), "resource"), counts.join(", "))
}

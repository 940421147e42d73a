//! The list of deliberate breaks, which is the only way for something that a release offered to go.

use std::{collections::BTreeSet, fs, path::Path};

use super::facts::{BOUNDARIES, refines};

const LIST: &str = "tests/released/breaks.txt";
const INTERFACES: [&str; 8] = [
    "command-line",
    "csv-columns",
    "json-output",
    "policy-file",
    "scenarios",
    "server",
    "terraform",
    "terraform-required",
];

struct Break<'a> {
    interface: &'a str,
    /// A fact, or the start of several.
    fact: &'a str,
    changelog_text: &'a str,
}

fn parse(list: &str) -> Vec<Break<'_>> {
    let parse_line = |line| {
        let (interface, rest) = str::split_once(line, ": ").filter(|(name, _)| INTERFACES.contains(name))?;
        let (fact, changelog_text) = rest.split_once(" => ")?;
        Some(Break { interface, fact, changelog_text })
    };
    let lines = list.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let refuse = |line| panic!("{LIST}: `{line}` is not `INTERFACE: FACT => TEXT`, with one of {INTERFACES:?}");
    lines.map(|line| parse_line(line).unwrap_or_else(|| refuse(line))).collect()
}

fn covers(start: &str, fact: &str) -> bool {
    start == fact || refines(fact, start)
}

/// The line for the list. It takes in as many of the lost facts as it can without one that still holds.
fn entry_for(interface: &str, fact: &str, kept: &[&str]) -> String {
    let mut starts = fact.match_indices(BOUNDARIES).map(|(end, _)| fact[..end].trim_end());
    let start = starts.find(|start| !kept.iter().any(|kept| covers(start, kept))).unwrap_or(fact);
    format!("{interface}: {start} => `{}`", start.rsplit([' ', '.']).next().unwrap())
}

fn objections(list: &str, changelog: &str, interface: &str, promised: &str, lost: &[String]) -> Vec<String> {
    let unwrapped = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let kept: Vec<_> = promised.lines().filter(|fact| !lost.iter().any(|lost| lost == fact)).collect();
    let breaks: Vec<_> = parse(list).into_iter().filter(|it| it.interface == interface).collect();
    let mut objections = Vec::new();
    for Break { fact, changelog_text, .. } in &breaks {
        if let Some(kept) = kept.iter().find(|kept| covers(fact, kept)) {
            objections.push(format!("{LIST} lists `{fact}`, but `{kept}` still holds. Remove or narrow that line."));
        } else if !lost.iter().any(|lost| covers(fact, lost)) {
            objections.push(format!("{LIST} lists `{fact}`, which is no break of {interface}. Remove that line."));
        }
        if !unwrapped(changelog).contains(&unwrapped(changelog_text)) {
            objections.push(format!("CHANGELOG.md lacks the text for `{fact}`: {changelog_text}"));
        }
    }
    let unlisted = lost.iter().filter(|lost| !breaks.iter().any(|it| covers(it.fact, lost)));
    let entries: BTreeSet<_> = unlisted.map(|fact| entry_for(interface, fact, &kept)).collect();
    if !entries.is_empty() {
        objections.push(format!(
            "This breaks the release. If that is meant, add these lines to {LIST}, and describe each break in \
            CHANGELOG.md. The text after `=>` is any that the description holds."
        ));
    }
    objections.into_iter().chain(entries).collect()
}

/// Fails unless the list has exactly the facts that are `lost`. `promised` has a fact on each line.
pub fn assert_listed(interface: &str, promised: &str, lost: &[String]) {
    let read = |name| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name));
    let (list, changelog) = (read(LIST).unwrap(), read("CHANGELOG.md").unwrap_or_default());
    let objections = objections(&list, &changelog, interface, promised, lost);
    assert!(objections.is_empty(), "\n{}\n", objections.join("\n"));
}

#[cfg(test)]
mod tests {
    const PROMISED: &str = "variable ALL of apply\nvariable ALL of plan\nvariable ALLOW of serve\n";
    const ENTRY: &str = "command-line: variable ALL => `ALL`";

    fn objections(list: &str, changelog: &str, lost: usize) -> Vec<String> {
        let lost: Vec<_> = PROMISED.lines().take(lost).map(String::from).collect();
        super::objections(list, changelog, "command-line", PROMISED, &lost)
    }

    #[test]
    fn a_break_fails_with_the_line_that_lets_it_pass() {
        assert_eq!(objections("", "", 2)[1..], [ENTRY]);
        assert_eq!(objections("", "", 1)[1..], ["command-line: variable ALL of apply => `apply`"]);
        assert_eq!(objections(ENTRY, "`ALL` is gone.", 2), [""; 0]);
        assert_eq!(objections(&ENTRY.replace("command-line", "server"), "`ALL` is gone.", 2)[1..], [ENTRY]);
    }

    #[test]
    fn a_listed_break_fails_without_its_text_in_the_changelog() {
        assert!(objections(ENTRY, "`ALLOW` is gone.", 2)[0].starts_with("CHANGELOG.md lacks"));
        assert_eq!(objections(&format!("{ENTRY} is gone"), "`ALL` is\n  gone.", 2), [""; 0]);
    }

    #[test]
    fn a_listed_break_that_is_none_fails() {
        assert!(objections(ENTRY, "`ALL`", 0)[0].contains("`variable ALL of apply` still holds"));
        assert!(objections(ENTRY, "`ALL`", 1)[0].contains("`variable ALL of plan` still holds"));
        assert!(objections("command-line: variable NONE => `ALL`", "`ALL`", 0)[0].contains("is no break"));
    }

    #[test]
    #[should_panic(expected = "is not `INTERFACE: FACT => TEXT`")]
    fn a_line_for_an_unknown_interface_fails() {
        objections("commandline: variable ALL => `ALL`", "`ALL`", 0);
    }
}

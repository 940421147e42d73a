//! Writes the CEL selectors that match some VMs and disks, and nothing else.
//!
//! Parsed names hold only letters, digits, hyphens, dots and colons, so none needs escaping.

use std::collections::BTreeMap;

use crate::{
    config::Selector,
    model::{DiskRef, InstanceRef, Location},
};

/// Keeps the search for each selector short.
const MAX_NAMES_TRIED: usize = 4000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    Vm(InstanceRef),
    Disk(DiskRef),
}

impl Name {
    /// The condition on all but the name, and the name.
    fn parts(&self) -> (String, &str) {
        let (kind, project, location, name) = match self {
            Self::Vm(vm) => ("instance", &vm.project, &vm.location, vm.name()),
            Self::Disk(disk) => ("disk", &disk.project, &disk.location, disk.name()),
        };
        let place = match location {
            Location::Zone(zone) => format!(r#"zone == "{zone}""#),
            _ => format!(r#"zone == "" && region == "{}""#, location.region().unwrap_or_default()),
        };
        (format!(r#"kind == "{kind}" && project == "{project}" && {place}"#), name)
    }
}

/// As many selectors as it takes, since each has a limit on its length. The names are sorted.
pub(super) fn selectors(mut names: &[&Name]) -> Vec<String> {
    let mut selectors = Vec::new();
    while let Some((selector, count)) = fitting(&names[..names.len().min(MAX_NAMES_TRIED)]) {
        selectors.push(selector);
        names = &names[count..];
    }
    selectors
}

/// A selector for as many of the first names as a policy file accepts, and how many that is.
fn fitting(names: &[&Name]) -> Option<(String, usize)> {
    if names.is_empty() {
        return None;
    }
    let selector_of = |count: usize| {
        let mut forms = [as_list, as_pattern].into_iter().map(|form| selector(&names[..count], form));
        forms.find(|text| text.parse::<Selector>().is_ok()).map(|text| (text, count))
    };
    selector_of(names.len()).or_else(|| {
        let counts: Vec<_> = (1..names.len()).collect();
        selector_of(counts.partition_point(|&count| selector_of(count).is_some()))
    })
}

fn selector(names: &[&Name], form: fn(&[&str]) -> String) -> String {
    let mut places: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (place, name) in names.iter().map(|name| name.parts()) {
        places.entry(place).or_default().push(name);
    }
    let clauses: Vec<_> = places.iter().map(|(place, names)| format!("({place} && {})", form(names))).collect();
    clauses.join(" || ")
}

fn as_list(names: &[&str]) -> String {
    format!(r#"name in ["{}"]"#, names.join(r#"", ""#))
}

/// Harder to read than a list, but a thousand numbered names fit in a line.
fn as_pattern(names: &[&str]) -> String {
    format!(r#"name.matches("^{}$")"#, pattern(names))
}

/// A regular expression for exactly these names, in which they share their beginnings.
pub(super) fn pattern(names: &[&str]) -> String {
    let mut endings: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (first, rest) in names.iter().filter_map(|name| name.split_at_checked(1)) {
        endings.entry(first).or_default().push(rest);
    }
    // A hyphen sorts first, where a class takes it for itself.
    let mut classes: BTreeMap<_, String> = BTreeMap::new();
    for (first, rests) in endings {
        classes.entry(pattern(&rests)).or_default().push_str(first);
    }
    let branch = |(rest, class): (&String, &String)| match class.len() {
        1 => format!("{class}{rest}"),
        _ => format!("[{}]{rest}", class.replace("0123456789", "0-9")),
    };
    let branches = Vec::from_iter(classes.iter().map(branch)).join("|");
    match (classes.len(), names.contains(&"")) {
        (0, _) | (1, false) => branches,
        (_, false) => format!("({branches})"),
        (_, true) => format!("({branches})?"),
    }
}

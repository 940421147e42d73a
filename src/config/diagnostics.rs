//! Messages about a YAML file, each with its line, column and source.

use miette::{Diagnostic, LabeledSpan, Severity, SourceCode};
use serde::{Serialize, de::DeserializeOwned};
use serde_saphyr::granit_parser::{Parser, Tag};

use super::{
    At,
    excerpt::{Cutter, Excerpt, printable, shorten},
};

/// A message can quote the file, at any length.
const MAX_MESSAGE_CHARACTERS: usize = 1000;

#[derive(Debug, Clone, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub message: String,
    pub line: Option<u64>,
    pub column: Option<u64>,
    #[serde(skip)]
    severity: Severity,
    #[serde(skip)]
    excerpt: Option<Box<Excerpt>>,
}

impl Problem {
    fn new(place: Option<(u64, u64)>, message: String, severity: Severity) -> Self {
        let (line, column) = place.unzip();
        Self { message: shorten(&message, MAX_MESSAGE_CHARACTERS), line, column, severity, excerpt: None }
    }

    pub fn error<T>(at: &At<T>, message: impl Into<String>) -> Self {
        Self::new(at.place, message.into(), Severity::Error)
    }

    pub(super) fn in_file(message: &str) -> Self {
        Self::new(None, message.into(), Severity::Error)
    }

    pub(super) fn warning_in_file(message: String) -> Self {
        Self::new(None, message, Severity::Warning)
    }

    pub(super) fn warning<T>(at: &At<T>, message: impl Into<String>) -> Self {
        Self::new(at.place, message.into(), Severity::Warning)
    }
}

impl Diagnostic for Problem {
    fn severity(&self) -> Option<Severity> {
        Some(self.severity)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.excerpt.as_deref()?)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let label = format!("line {}, column {}", self.line?, self.column?);
        Some(Box::new(std::iter::once(LabeledSpan::new(Some(label), self.excerpt.as_ref()?.offset, 0))))
    }
}

/// Everything that is wrong with one file.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{file} has {} problem{}", list.len(), if list.len() == 1 { "" } else { "s" })]
pub struct Problems {
    file: String,
    #[related]
    pub list: Vec<Problem>,
}

impl Problems {
    pub fn new(name: &str, text: &str, mut list: Vec<Problem>) -> Self {
        let file = printable(name);
        let mut cutter = Cutter::new(&file, text.trim_start_matches('\u{feff}'));
        let mut in_file_order: Vec<_> = list.iter_mut().collect();
        in_file_order.sort_by_key(|problem| (problem.line, problem.column));
        for problem in in_file_order {
            problem.excerpt = problem.line.zip(problem.column).map(|(line, column)| cutter.cut(line, column).into());
        }
        Self { file, list }
    }

    /// Each problem on its own, for warnings, which add up to no error.
    pub fn into_reports(self) -> impl Iterator<Item = miette::Report> {
        self.list.into_iter().map(miette::Report::new)
    }
}

pub const MAX_YAML_DEPTH: usize = 64;
/// Mappings, lists and single values together.
pub const MAX_YAML_NODES: usize = 250_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Booleans {
    /// For a format in which every field has a type, so that `no` stays text wherever text is wanted.
    AlsoYesAndNo,
    /// For a format with untyped parts, where a label value `no` would otherwise become false.
    #[cfg(feature = "sim")]
    OnlyTrueAndFalse,
}

/// Reads one YAML document. An unknown field or value comes back with the nearest known one.
pub fn parse_yaml<T: DeserializeOwned>(
    name: &str,
    text: &str,
    max_bytes: usize,
    booleans: Booleans,
) -> Result<T, Problems> {
    let refuse = |message| Err(Problems::new(name, "", vec![Problem::new(None, message, Severity::Error)]));
    if text.len() > max_bytes {
        return refuse(format!("the file is larger than the limit of {} KiB", max_bytes / 1024));
    }
    if text.trim_start_matches('\u{feff}').trim().is_empty() {
        return refuse("the file is empty".into());
    }
    if let Some(place) = text.contains('!').then(|| first_tag(text)).flatten() {
        return Err(Problems::new(name, text, vec![Problem::new(Some(place), QUOTE_IT.into(), Severity::Error)]));
    }
    let options = serde_saphyr::options! {
        with_snippet: false,
        reject_unsupported_tags: true,
        strict_booleans: booleans != Booleans::AlsoYesAndNo,
        budget: serde_saphyr::budget! { max_depth: MAX_YAML_DEPTH, max_nodes: MAX_YAML_NODES },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let place = error.location().map(|at| (at.line(), at.column()));
        let rendered = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let suffix = place.map(|(line, column)| format!(" at line {line}, column {column}")).unwrap_or_default();
        let mut message = with_suggestion(in_plain_words(rendered.strip_suffix(&suffix).unwrap_or(&rendered)));
        let line = place.and_then(|(line, _)| text.lines().nth((line as usize).saturating_sub(1)));
        if line.is_some_and(|line| line.contains('\u{a0}')) {
            message += "; this line holds a no-break space, which YAML does not take for a space";
        }
        if line.is_some_and(|line| line.contains(": !") || line.trim_start().starts_with('!')) {
            message = format!("{message}; {QUOTE_IT}");
        }
        Problems::new(name, text, vec![Problem::new(place, message, Severity::Error)])
    })
}

const QUOTE_IT: &str = "YAML takes a leading `!` for a tag, so put the value in single quotes";

/// `when: ! gke` is valid YAML for `when: gke`, the opposite of what was meant. Only `!!str` and its like are let be.
fn first_tag(text: &str) -> Option<(u64, u64)> {
    let mut events = Parser::new_from_str(text.trim_start_matches('\u{feff}')).map_while(Result::ok);
    let is_stray = |tag: &Tag| tag.original_handle() != "!!" || !tag.is_yaml_core_schema();
    let (_, span) = events.find(|(event, _)| event.tag().is_some_and(is_stray))?;
    let start = span.tag_start().unwrap_or(span.start);
    Some((start.line() as u64, start.col() as u64 + 1))
}

/// The parser speaks of Rust's types and of its own events.
fn in_plain_words(message: &str) -> &str {
    match message {
        "invalid u8" | "invalid u16" | "invalid u32" | "invalid u64" | "invalid usize" => {
            "expected a whole number, without quotes or a unit, and neither negative nor huge"
        }
        "expected mapping start" => "expected `field: value`, with a space after the colon",
        "expected sequence start" => "expected a list, such as `[a, b]`",
        "unexpected character: ``'" => "a backtick cannot start a value; if this is a Markdown code fence, remove it",
        "null is not allowed here" => "the field is blank; give it a value, or remove it",
        other => other,
    }
}

/// serde's message lists what it expected; this picks the likeliest.
fn with_suggestion(message: &str) -> String {
    let Some((complaint, expected)) = message.split_once(", expected ").filter(|_| message.starts_with("unknown "))
    else {
        return message.into();
    };
    let known: Vec<_> =
        expected.trim_start_matches("one of ").split([',', ' ', '`']).filter(|it| !it.is_empty()).collect();
    let written = complaint.split('`').nth(1).unwrap_or_default();
    format!("{complaint}{}; expected {expected}", did_you_mean(written, &known))
}

/// ` (did you mean `x`?)`, or nothing where no candidate is close.
pub(super) fn did_you_mean(written: &str, known: &[&str]) -> String {
    let written = written.to_lowercase();
    let scored = known.iter().map(|candidate| (strsim::jaro_winkler(&written, &candidate.to_lowercase()), candidate));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, candidate)) if score > 0.8 => format!(" (did you mean `{candidate}`?)"),
        _ => String::new(),
    }
}

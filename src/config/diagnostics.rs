//! Messages about a YAML file, each with its line, column and source.

use miette::{Diagnostic, Severity};
use serde::{Serialize, de::DeserializeOwned};
use serde_saphyr::{
    Error, MessageFormatter, UserMessageFormatter,
    granit_parser::{Parser, Tag},
};

use super::At;

/// A message can quote the file, at any length.
const MAX_MESSAGE_CHARACTERS: usize = 1000;
/// A longer line of the file is not shown.
const MAX_LINE_BYTES: usize = 400;

#[derive(Debug, Clone, Serialize, thiserror::Error)]
#[error("{place}{message}{excerpt}")]
pub struct Problem {
    pub message: String,
    pub line: Option<u64>,
    pub column: Option<u64>,
    #[serde(skip)]
    severity: Severity,
    /// `FILE:LINE:COLUMN: `, once the file is known.
    #[serde(skip)]
    place: String,
    /// The file's line, and a caret under the column.
    #[serde(skip)]
    excerpt: String,
}

impl Problem {
    fn new(place: Option<(u64, u64)>, message: String, severity: Severity) -> Self {
        let (line, column) = place.unzip();
        let message = printable(message.chars().take(MAX_MESSAGE_CHARACTERS));
        Self { message, line, column, severity, place: String::new(), excerpt: String::new() }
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
        let file = printable(name.chars());
        // YAML ends a line with LF, CR LF or a lone CR.
        let lines: Vec<_> = text.lines().flat_map(|line| line.split('\r')).collect();
        for problem in &mut list {
            let Some((line, column)) = problem.line.zip(problem.column) else { continue };
            problem.place = format!("{file}:{line}:{column}: ");
            if let Some(source) = lines.get((line as usize).saturating_sub(1)).filter(|it| it.len() <= MAX_LINE_BYTES) {
                let indent = printable(source.chars().take((column as usize).saturating_sub(1))).chars().count();
                problem.excerpt = format!("\n{}\n{:indent$}^", printable(source.chars()), "");
            }
        }
        Self { file, list }
    }

    /// Each problem on its own, for warnings, which add up to no error.
    pub fn into_reports(self) -> impl Iterator<Item = miette::Report> {
        self.list.into_iter().map(miette::Report::new)
    }
}

/// Spells out what would move the cursor, recolour the screen or reverse the text.
fn printable(text: impl Iterator<Item = char>) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() }).collect()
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
    if text.trim().is_empty() {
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
        let mut message = describe(&error);
        let line = place.and_then(|(line, _)| text.lines().nth((line as usize).saturating_sub(1))).unwrap_or_default();
        if line.contains('\u{a0}') {
            message += "; this line holds a no-break space, which YAML does not take for a space";
        }
        if line.trim_start().starts_with("```") {
            message += "; if this is a Markdown code fence, remove it";
        }
        if line.contains(": !") || line.trim_start().starts_with('!') {
            message = format!("{message}; {QUOTE_IT}");
        }
        Problems::new(name, text, vec![Problem::new(place, message, Severity::Error)])
    })
}

const QUOTE_IT: &str = "YAML takes a leading `!` for a tag, so put the value in single quotes";

/// `when: ! gke` is valid YAML for `when: gke`, the opposite of what was meant. Only `!!str` and its like are let be.
fn first_tag(text: &str) -> Option<(u64, u64)> {
    let mut events = Parser::new_from_str(text).map_while(Result::ok);
    let is_stray = |tag: &Tag| tag.original_handle() != "!!" || !tag.is_yaml_core_schema();
    let (_, span) = events.find(|(event, _)| event.tag().is_some_and(is_stray))?;
    let start = span.tag_start().unwrap_or(span.start);
    Some((start.line() as u64, start.col() as u64 + 1))
}

/// The parser's message, except where that speaks of Rust's types or of its own events.
fn describe(error: &Error) -> String {
    let unknown = |what, written: &str, known: &[&str]| {
        format!("unknown {what} `{written}`{}; expected one of `{}`", did_you_mean(written, known), known.join("`, `"))
    };
    match error {
        Error::AliasError { error, .. } => describe(error),
        Error::SerdeUnknownField { field, expected, .. } => unknown("field", field, expected),
        Error::SerdeUnknownVariant { variant, expected, .. } => unknown("variant", variant, expected),
        Error::InvalidScalar { ty: "u8" | "u16" | "u32" | "u64" | "usize", .. } => {
            "expected a whole number, without quotes or a unit, and neither negative nor huge".into()
        }
        Error::Unexpected { expected: "mapping start", .. } => {
            "expected `field: value`, with a space after the colon".into()
        }
        Error::Unexpected { expected: "sequence start", .. } => "expected a list, such as `[a, b]`".into(),
        Error::NullIntoString { .. } => "the field is blank; give it a value, or remove it".into(),
        _ => UserMessageFormatter.format_message(error).into(),
    }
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

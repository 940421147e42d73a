//! Cuts a file into the JSON values that may each be a change, wherever they are and whatever lies between them.

use serde::Deserialize;
use serde_json::value::RawValue;

/// A broken value is read as far as it goes, and then again from its second line. After this many that went a long way,
/// a value must fit on its line, which keeps the cost linear whatever the file holds.
const MAX_LONG_FAILURES: usize = 64;
/// A line that was cut short takes the next for its rest, and fails on the one after that.
const SHORT_FAILURE_LINES: usize = 3;

pub struct Piece<'a> {
    /// Where it begins, from 1.
    pub line: usize,
    /// False for the later items of one list.
    pub starts_document: bool,
    /// The value, or why the line holds none.
    pub json: Result<&'a str, String>,
}

/// What `apply --output json` prints.
#[derive(Deserialize)]
struct Printed<'a> {
    #[serde(borrow)]
    changes: Vec<&'a RawValue>,
}

pub fn pieces(text: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut cutter = Cutter { text, offset: 0, line: 1, line_end: 0, long_failures: 0 };
    std::iter::from_fn(move || cutter.next_document()).flatten()
}

struct Cutter<'a> {
    text: &'a str,
    offset: usize,
    /// The line that `offset` is on.
    line: usize,
    /// Kept, because one line can hold many values.
    line_end: usize,
    long_failures: usize,
}

impl<'a> Cutter<'a> {
    /// The pieces of the next value or, where none begins, of the next line.
    fn next_document(&mut self) -> Option<Vec<Piece<'a>>> {
        // Files that were joined can have a byte order mark anywhere, and the items of a broken list have commas.
        let rest = self.text[self.offset..].trim_start_matches([' ', '\t', '\r', '\n', ',', '\u{feff}']);
        self.move_to(rest);
        if rest.is_empty() {
            return None;
        }
        if let Some(value) = self.value_at(rest) {
            let piece = |(number, item): (usize, &'a str)| {
                self.move_to(item);
                Piece { line: self.line, starts_document: number == 0, json: Ok(item) }
            };
            let pieces = items(value).into_iter().enumerate().map(piece).collect();
            self.move_to(&rest[value.len()..]);
            return Some(pieces);
        }
        let (line, number) = (first_line(rest), self.line);
        self.move_to(&rest[line.len()..]);
        let piece = |why: &str| Piece { line: number, starts_document: true, json: Err(why.into()) };
        Some(Vec::from_iter(damage(line.trim_end()).map(piece)))
    }

    fn value_at(&mut self, rest: &'a str) -> Option<&'a str> {
        if !rest.starts_with(['{', '[']) {
            return None;
        }
        if self.line_end <= self.offset {
            self.line_end = self.offset + first_line(rest).len();
        }
        let within = if self.long_failures < MAX_LONG_FAILURES { rest } else { &self.text[self.offset..self.line_end] };
        match serde_json::Deserializer::from_str(within).into_iter::<&RawValue>().next()? {
            Ok(value) => Some(value.get()),
            Err(error) => {
                self.long_failures += usize::from(error.line() > SHORT_FAILURE_LINES);
                None
            }
        }
    }

    /// `part` is a slice of the text, at or after the offset.
    fn move_to(&mut self, part: &str) {
        let offset = part.as_ptr().addr() - self.text.as_ptr().addr();
        self.line += self.text[self.offset..offset].bytes().filter(|&byte| byte == b'\n').count();
        self.offset = offset;
    }
}

fn first_line(text: &str) -> &str {
    text.split_once('\n').map_or(text, |(line, _)| line)
}

/// A list stands for its items, and the output of `apply` for its changes.
fn items(value: &str) -> Vec<&str> {
    let listed = match value.starts_with('[') {
        true => serde_json::from_str::<Vec<&RawValue>>(value),
        false => serde_json::from_str::<Printed<'_>>(value).map(|printed| printed.changes),
    };
    listed.map_or_else(|_| vec![value], |items| items.into_iter().map(RawValue::get).collect())
}

/// What is wrong with a line that holds no JSON value, unless it is just somebody else's text.
fn damage(line: &str) -> Option<&'static str> {
    if line.starts_with('{') || line.starts_with("[{") || line == "[" {
        Some("the JSON that begins here is broken or cut short")
    } else if line.contains("change applied") {
        Some("it tells of an applied change, but is not a JSON entry")
    } else {
        None
    }
}

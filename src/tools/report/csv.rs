//! One of the report's tables as CSV.

use std::io::{self, Write};

use miette::IntoDiagnostic;

pub fn write(columns: Vec<String>, rows: impl Iterator<Item = Vec<String>>, out: impl Write) -> io::Result<()> {
    let mut writer = ::csv::Writer::from_writer(out);
    for cells in std::iter::once(columns).chain(rows) {
        writer.write_record(cells.iter().map(|cell| inert(cell))).map_err(|error| match error.kind() {
            ::csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => io::Error::other(error),
        })?;
    }
    writer.flush()
}

pub fn render(columns: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> miette::Result<String> {
    let mut bytes = Vec::new();
    write(columns, rows, &mut bytes).into_diagnostic()?;
    String::from_utf8(bytes).into_diagnostic()
}

/// A spreadsheet runs a cell that starts like a formula, quoted or not. A leading apostrophe keeps it text.
fn inert(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{cell}") } else { cell.into() }
}

//! One of the report's tables as CSV.

use miette::IntoDiagnostic;

pub fn render(columns: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> miette::Result<String> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    for cells in std::iter::once(columns).chain(rows) {
        writer.write_record(cells.iter().map(|cell| inert(cell))).into_diagnostic()?;
    }
    String::from_utf8(writer.into_inner().into_diagnostic()?).into_diagnostic()
}

/// A spreadsheet runs a cell that starts like a formula, quoted or not. A leading apostrophe keeps it text.
fn inert(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{cell}") } else { cell.into() }
}

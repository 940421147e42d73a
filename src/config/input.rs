//! Reads the files that a user names, up to a size limit.

use std::{io::Read, path::Path};

use miette::{IntoDiagnostic, WrapErr, miette};

const NOT_UTF_8: &str = "it is not UTF-8 text; save it as UTF-8";

/// Reads a UTF-8 file, or standard input for `-`, without reading on past the limit.
pub fn read_text(path: &Path, max_bytes: usize) -> miette::Result<String> {
    read(path, max_bytes, |bytes| String::from_utf8(bytes).map_err(|_| miette!("{NOT_UTF_8}")))
}

/// For a log, where a few bad bytes must spoil only their own line. They become U+FFFD.
pub fn read_lossy(path: &Path, max_bytes: usize) -> miette::Result<String> {
    read(path, max_bytes, |bytes| match bytes[..] {
        // The byte order marks of UTF-16, which is what Windows PowerShell redirects output as.
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(miette!("{NOT_UTF_8}")),
        _ => Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())),
    })
}

fn read(path: &Path, max_bytes: usize, decode: fn(Vec<u8>) -> miette::Result<String>) -> miette::Result<String> {
    let read = || {
        let source: Box<dyn Read> = match path.to_str() {
            Some("-") => Box::new(std::io::stdin()),
            _ => Box::new(std::fs::File::open(path).into_diagnostic()?),
        };
        let mut bytes = Vec::new();
        source.take(max_bytes as u64 + 1).read_to_end(&mut bytes).into_diagnostic()?;
        if bytes.len() > max_bytes {
            return Err(miette!("it is larger than the limit of {} MiB", max_bytes >> 20));
        }
        decode(bytes)
    };
    read().wrap_err_with(|| format!("cannot read {}", path.display()))
}

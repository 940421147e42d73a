//! Reads the files that a user names, up to a size limit. They are UTF-8, or UTF-16 with a byte order mark.

use std::{borrow::Cow, io::Read, path::Path};

use miette::{IntoDiagnostic, WrapErr, bail, ensure};
use sha2::{Digest, Sha256};

use super::{Config, MAX_FILE_BYTES, Problems};

pub struct PolicyFile {
    pub name: String,
    pub text: String,
    /// As they are on disk, before decoding.
    bytes: Vec<u8>,
}

impl PolicyFile {
    pub fn read(path: &Path) -> miette::Result<Self> {
        let (bytes, text) = read(path, MAX_FILE_BYTES, |bytes| Ok((bytes.clone(), decode(bytes)?)))?;
        Ok(Self { name: path.display().to_string(), text, bytes })
    }

    pub fn parse(&self) -> Result<Config, Problems> {
        let (sha256, bytes) = (format!("{:x}", Sha256::digest(&self.bytes)), self.bytes.len());
        Ok(Config { sha256, bytes, ..Config::parse(&self.name, &self.text)? })
    }
}

/// Reads a file, or standard input for `-`, without reading on past the limit.
pub fn read_text(path: &Path, max_bytes: usize) -> miette::Result<String> {
    read(path, max_bytes, decode)
}

fn read<T>(path: &Path, max_bytes: usize, decode: fn(Vec<u8>) -> miette::Result<T>) -> miette::Result<T> {
    let read = || {
        let source: Box<dyn Read> = match path.to_str() {
            Some("-") => Box::new(std::io::stdin()),
            _ => Box::new(std::fs::File::open(path).into_diagnostic()?),
        };
        let mut bytes = Vec::new();
        source.take(max_bytes as u64 + 1).read_to_end(&mut bytes).into_diagnostic()?;
        ensure!(bytes.len() <= max_bytes, "it is larger than the limit of {} MiB", max_bytes >> 20);
        decode(bytes)
    };
    read().wrap_err_with(|| format!("cannot read {}", path.display()))
}

fn decode(mut bytes: Vec<u8>) -> miette::Result<String> {
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, true) => {
            let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
            bail!("line {line} is not UTF-8 or UTF-16 text; save it as UTF-8")
        }
        (Cow::Owned(text), ..) => Ok(text),
        // The text is the end of the buffer, which may hold a gigabyte and so is not copied.
        (Cow::Borrowed(text), ..) => {
            let start = bytes.len() - text.len();
            bytes.drain(..start);
            Ok(String::from_utf8(bytes).expect("only valid UTF-8 is borrowed"))
        }
    }
}

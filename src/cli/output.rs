//! Writes a command's result to standard output or to a file.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

use miette::{IntoDiagnostic, WrapErr};

/// Prints a line.
pub fn print(text: impl std::fmt::Display) -> miette::Result<()> {
    stream(None, |out| writeln!(out, "{text}"))
}

pub fn print_json(value: &impl serde::Serialize) -> miette::Result<()> {
    print(serde_json::to_string_pretty(value).into_diagnostic()?)
}

/// Without a path, the result goes to standard output, where a reader that has had enough, such as `head`, is no error.
pub fn stream(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> miette::Result<()> {
    let write_to = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        write(&mut out).and_then(|()| out.flush())
    };
    match path {
        Some(path) => (File::create(path).and_then(|mut file| write_to(&mut file)).into_diagnostic())
            .wrap_err_with(|| format!("cannot write {}", path.display())),
        None => match write_to(&mut io::stdout()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).into_diagnostic(),
            _ => Ok(()),
        },
    }
}

//! Standard input and output for the commands that do not use the full screen.

use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::logging::LogError;
use crate::text;

/// Prints text for a person. Control characters in it are made harmless, so that it cannot drive the terminal.
pub fn print(text: &str) -> Result<()> {
    print_verbatim(&text::printable(text))
}

/// Prints data, such as JSON, exactly as it is. A reader that stops early, as `head` does, is not an error.
pub fn print_verbatim(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

/// Prints a line for a person on standard error.
pub fn warn(line: &str) {
    eprintln!("{}", text::printable(line));
}

/// Asks a question on standard error, and reads a line as the answer. Returns `None` at the end of the input.
pub fn ask(question: &str) -> Option<String> {
    eprint!("{}", text::printable(question));
    let answer = std::io::stdin().lines().next()?.log_error("cannot read the answer")?;
    Some(answer.trim().to_owned())
}

/// Reads all of standard input, and fails if there is more than `max_bytes`.
pub fn read_stdin(max_bytes: u64) -> Result<Vec<u8>> {
    read_limited(std::io::stdin(), "standard input", max_bytes)
}

/// Reads all of a file or a pipe, and fails if there is more than `max_bytes`. The path `-` is standard input.
pub fn read_file_or_stdin(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    if path == "-" {
        return read_stdin(max_bytes);
    }
    let name = path.display().to_string();
    let file = std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?;
    read_limited(file, &name, max_bytes)
}

fn read_limited(source: impl Read, name: &str, max_bytes: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(max_bytes + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= max_bytes, "{name} is over the limit of {}", text::size(max_bytes));
    Ok(bytes)
}

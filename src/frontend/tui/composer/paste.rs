//! Prepares pasted text for a field.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::text::{self, pattern};

const MAX_PASTE_BYTES: usize = 1 << 20;
const MAX_PATH_BYTES: usize = 4096;

/// Returns the text to insert. An image that was dropped on the terminal becomes an `@` mention.
pub fn prepare(pasted: String) -> Result<String> {
    ensure!(
        pasted.len() <= MAX_PASTE_BYTES,
        "That paste is {}, over the limit of {}. Save it to a file, and attach that with @.",
        text::size(pasted.len() as u64),
        text::size(MAX_PASTE_BYTES as u64)
    );
    Ok(dropped_image(&pasted).map_or(pasted, |path| format!(" @\"{path}\" ")))
}

/// Whether the text starts with `!` but is a Markdown image or has several lines, and so is not meant to be run.
pub fn only_looks_like_a_command(pasted: &str) -> bool {
    pattern!(r"^!(\[|.*[\r\n]\s*\S)").is_match(pasted)
}

/// Terminals paste a dropped file as a plain path, as a `file:` URL, or quoted for the shell.
fn dropped_image(pasted: &str) -> Option<String> {
    let trimmed = pasted.trim();
    if trimmed.len() >= MAX_PATH_BYTES {
        return None;
    }
    let mut paths = vec![trimmed.to_owned()];
    if let Ok(url) = reqwest::Url::parse(trimmed)
        && let Ok(path) = url.to_file_path()
    {
        paths.push(path.display().to_string());
    }
    if let Some([word]) = shlex::split(pasted).as_deref() {
        paths.push(word.clone());
    }
    paths.into_iter().find(|path| pattern!(r"(?i)\.(png|jpe?g|gif|webp)$").is_match(path) && Path::new(path).is_file())
}

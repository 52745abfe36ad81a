//! `progress.md`, in which each completed or blocked feature gets an entry.

use std::path::Path;

use anyhow::{Context, Result};

use super::NOTES_FILE;
use crate::edit::{Content, Document, Replacement};
use crate::logging::LogError;
use crate::text;
use crate::workspace::follow_links;

/// How much of the file's end the developer is shown.
const MAX_RECENT_LENGTH: usize = 3000;

/// The latest entries, or nothing if there are none.
pub fn recent(root: &Path) -> String {
    let path = root.join(NOTES_FILE);
    if !path.exists() {
        return String::new();
    }
    let notes = text::read(&path).log_error("cannot read the progress notes").unwrap_or_default();
    text::tail(&notes, MAX_RECENT_LENGTH).to_owned()
}

/// Appends an entry, in the file's own encoding and line endings.
pub fn append(root: &Path, entry: &str) -> Result<()> {
    let path = follow_links(&root.join(NOTES_FILE));
    let content = Content::read(&path)?;
    let document = Document::parse(content.bytes().map_or(&[], |bytes| bytes))
        .with_context(|| format!("{NOTES_FILE} is not text"))?;
    // A run that was killed may already have written it.
    if document.texts().join("\n").contains(entry.trim_end()) {
        return Ok(());
    }
    let lines = encodable(entry, &document).split('\n').map(str::to_owned).collect();
    let end = document.line_count();
    let appended = document
        .replace(&[Replacement { range: end..end, lines }], Some(true), &Default::default())
        .map_err(anyhow::Error::msg)?;
    Ok(content.with_bytes(appended.into_bytes()).write(&path)?)
}

/// Replaces with `?` the characters that a document in a legacy encoding may be unable to hold.
pub fn encodable(text: &str, document: &Document) -> String {
    if document.is_unicode() { text.to_owned() } else { text.replace(|c: char| !c.is_ascii(), "?") }
}

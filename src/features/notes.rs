//! `progress.md`, in which each completed or blocked feature gets an entry.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::NOTES_FILE;
use super::list::Feature;
use crate::edit::{Content, Document, Replacement};
use crate::text;
use crate::workspace::follow_links;

/// How much of the file a role is shown.
const MAX_SHOWN_LENGTH: usize = 10_000;

/// The entries that a role should read before it works on `feature`, in their order in `notes`.
///
/// The last entry comes first in the choice, then those of the feature and its dependencies, and then the latest.
pub fn for_feature(notes: &str, feature: &Feature) -> String {
    let notes = format!("\n{notes}");
    let entries: Vec<&str> = notes.split("\n## ").map(str::trim).filter(|entry| !entry.is_empty()).collect();
    let is_related = |entry: &str| {
        entry
            .split(' ')
            .next()
            .is_some_and(|id| id == feature.id || feature.dependencies.iter().any(|other| other == id))
    };
    let mut candidates: Vec<usize> = (0..entries.len()).rev().collect();
    candidates.sort_by_key(|index| index + 1 < entries.len() && !is_related(entries[*index]));
    let mut chosen = BTreeMap::new();
    let mut room = MAX_SHOWN_LENGTH;
    for index in candidates {
        let entry = text::clip(entries[index], MAX_SHOWN_LENGTH / 2);
        if entry.len() <= room {
            room -= entry.len();
            chosen.insert(index, format!("## {entry}\n"));
        }
    }
    chosen.into_values().collect()
}

/// A role's words as a labelled quotation, in which no heading can pass for an entry. It is empty if they are.
pub fn quote(label: &str, words: &str) -> String {
    if words.trim().is_empty() {
        return String::new();
    }
    let lines: String = words.trim().lines().map(|line| format!("> {line}").trim_end().to_owned() + "\n").collect();
    format!("\n{label}:\n{lines}")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependencys_note_is_shown_however_old_it_is() {
        let mut notes = "## F1 completed: Store\nNever write without the lock.\n".to_owned();
        for number in 2..40 {
            notes += &format!("\n## F{number} completed: Part\n{}\n", "word ".repeat(200));
        }
        let shown = for_feature(&notes, &Feature { dependencies: vec!["F1".to_owned()], ..Feature::default() });
        assert!(shown.starts_with("## F1 completed: Store\nNever write") && shown.contains("## F39 "), "{shown}");
        assert!(!shown.contains("## F2 "));
    }
}

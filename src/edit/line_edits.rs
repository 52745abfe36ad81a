//! Edits by line number. The numbers refer to the file as the model last read it, and are carried over to the file
//! as it is now.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Content;
use super::document::{Document, Replacement, TextLines};
use super::runs::{Run, changed_runs, is_mispaired, new_index};
use super::seen::SeenFile;
use crate::text::redact::Redactor;

// Replaces the lines `start` to `end`, counted from 1 and inclusive, with `text`.
// This is no doc comment, because that would become part of the schema that the model is sent.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct LineEdit {
    pub path: String,
    pub start: usize,
    pub end: usize,
    pub text: String,
}

/// Why line edits were refused. The messages are for the model.
pub enum LineEditError {
    Invalid(String),
    /// The model must see these lines of the present file before it tries again.
    MustRead {
        message: String,
        lines: Vec<Range<usize>>,
    },
}

impl LineEdit {
    /// The lines to replace, counted from 0.
    fn range(&self) -> Result<Range<usize>, LineEditError> {
        if self.start == 0 || self.end < self.start - 1 {
            return Err(LineEditError::Invalid(format!(
                "{}-{} is not a range; lines count from 1, and end = start - 1 inserts before start",
                self.start, self.end
            )));
        }
        Ok(self.start - 1..self.end)
    }

    fn new_lines(&self) -> Vec<String> {
        self.text.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect()
    }
}

/// Applies the edits of one file to its present `content`. `seen` is what the model has read of it.
pub fn apply(
    edits: &[&LineEdit],
    content: &Content,
    seen: Option<&SeenFile>,
    redactor: &Redactor,
) -> Result<Content, LineEditError> {
    let invalid = |message: &str| LineEditError::Invalid(message.to_owned());
    let bytes = content.bytes().ok_or_else(|| invalid("there is no such file; create files with apply_patch"))?;
    let current = Document::parse(bytes).ok_or_else(|| invalid("it is not a text file"))?;
    let ranges = edits.iter().map(|edit| edit.range()).collect::<Result<Vec<_>, _>>()?;
    let old_text = text_as_read(&ranges, seen, current.line_count())?;
    let new_text = current.text();
    let old = old_text.lines();
    let new = new_text.lines();
    let runs = changed_runs(&old, &new);

    let mut replacements = Vec::new();
    for (range, edit) in ranges.iter().zip(edits) {
        let Some(range) = present_range(range, &runs, &old, &new) else {
            let message = format!(
                "lines {}-{} have changed since they were read. Keep that change, and redo your edit with these numbers.",
                edit.start, edit.end
            );
            let moved = ranges.iter().map(|range| new_index(range.start, &runs)..new_index(range.end, &runs));
            return Err(LineEditError::MustRead { message, lines: lines_to_quote(moved) });
        };
        replacements.push(Replacement { range, lines: edit.new_lines() });
    }
    replacements.sort_by_key(|replacement| (replacement.range.start, replacement.range.end));
    if replacements.windows(2).any(|pair| pair[1].range.start < pair[0].range.end) {
        return Err(invalid("two of the ranges overlap"));
    }
    // Replacing the last line with itself and a newline can only be meant to add that newline.
    let adds_final_newline =
        matches!(&replacements[..], [only] if only.repeats_end(&new)) && edits[0].text.ends_with('\n');
    let final_newline = if adds_final_newline { Some(true) } else { None };
    // In a large file these are large too, and the replacement needs its own.
    drop((old, new));
    drop((old_text, new_text));
    let edited = current.replace(&replacements, final_newline, redactor).map_err(LineEditError::Invalid)?;
    Ok(content.with_bytes(edited.into_bytes()))
}

/// The file's lines when the model read it, provided that it was shown all of `ranges`.
fn text_as_read(
    ranges: &[Range<usize>],
    seen: Option<&SeenFile>,
    present_length: usize,
) -> Result<TextLines, LineEditError> {
    let read = seen.and_then(|seen| Document::parse(seen.numbered()));
    let length = read.as_ref().map_or(present_length, Document::line_count);
    if let Some(range) = ranges.iter().find(|range| range.end > length) {
        let message = format!("line {} is past the end; it had {length} lines when you read it", range.end);
        return Err(LineEditError::Invalid(message));
    }
    match (read, seen) {
        (Some(read), Some(seen)) if ranges.iter().all(|range| seen.was_shown(range.clone())) => Ok(read.text()),
        _ => Err(LineEditError::MustRead {
            message: "these lines were not read. Check the numbers, then send the edit again.".to_owned(),
            lines: lines_to_quote(ranges.iter().cloned()),
        }),
    }
}

/// The ranges with a margin, cut into pieces that are short enough to be quoted whole.
fn lines_to_quote(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    const MARGIN: usize = 3;
    const MAX_PIECE_LINES: usize = 50;
    const MAX_PIECES: usize = 8;
    let mut pieces = Vec::new();
    for range in ranges {
        let end = range.end + MARGIN;
        for start in (range.start.saturating_sub(MARGIN)..end).step_by(MAX_PIECE_LINES).take(MAX_PIECES) {
            pieces.push(start..end.min(start + MAX_PIECE_LINES));
        }
    }
    pieces
}

/// Where the lines `range` of `old` are in `new`, if all of them are unchanged and still together.
fn present_range(range: &Range<usize>, runs: &[Run], old: &[&str], new: &[&str]) -> Option<Range<usize>> {
    let is_changed = runs.iter().any(|run| run.old.start < range.end && range.start < run.old.end);
    if !is_changed {
        if !range.is_empty() && is_mispaired(range.start, runs, old, new) {
            return None;
        }
        let start = new_index(range.start, runs);
        return Some(start..start + range.len());
    }
    // A block that has moved far shows as a deletion and an insertion. It is followed if it is unique on both sides.
    let block = &old[range.clone()];
    if block.is_empty() {
        return None;
    }
    let starts_in = |lines: &[&str]| -> Vec<usize> {
        lines.windows(block.len()).enumerate().filter(|(_, window)| *window == block).map(|(start, _)| start).collect()
    };
    match (&starts_in(old)[..], &starts_in(new)[..]) {
        ([_], [start]) => Some(*start..start + block.len()),
        _ => None,
    }
}

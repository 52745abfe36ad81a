//! Three-way merging. Changes to neighbouring lines merge; only changes to the same lines conflict.

use std::ops::Range;
use std::sync::Arc;

use super::Content;
use super::document::Document;
use super::runs::{Run, changed_runs, is_mispaired};

/// Checking that a run is paired with the right block costs a pass over the file, so only this many are checked.
const MAX_RUNS_CHECKED: usize = 500;

/// Lines, with their endings, that take the place of a range of other lines.
#[derive(PartialEq)]
pub struct Splice<'a> {
    range: Range<usize>,
    lines: &'a [&'a [u8]],
}

impl<'a> Splice<'a> {
    /// What `run` does to the old text, given the lines of the new text.
    pub fn of(run: &Run, new_lines: &'a [&'a [u8]]) -> Self {
        Self { range: run.old.clone(), lines: &new_lines[run.new.clone()] }
    }
}

/// Applies splices, which must be in order and must not overlap.
pub fn splice<'a>(lines: &[&'a [u8]], splices: Vec<Splice<'a>>) -> Vec<&'a [u8]> {
    let mut result = Vec::new();
    let mut copied_to = 0;
    for splice in splices {
        result.extend_from_slice(&lines[copied_to..splice.range.start]);
        result.extend_from_slice(splice.lines);
        copied_to = splice.range.end;
    }
    result.extend_from_slice(&lines[copied_to..]);
    result
}

/// Combines what `ours` and `theirs` each changed in `base`. Returns `None` on a conflict.
pub fn merge(base: &Content, ours: &Content, theirs: &Content) -> Option<Content> {
    if let Some(content) = trivial_merge(base, ours, theirs) {
        return Some(content.clone());
    }
    let bytes = merge_bytes(base.bytes()?, ours.bytes()?, theirs.bytes()?)?;
    let mode = if ours.mode() == base.mode() { theirs.mode()? } else { ours.mode()? };
    Some(Content::File { bytes, mode })
}

/// The result of a merge in which only one side changed, or both changed alike.
fn trivial_merge<'a, T: PartialEq>(base: &T, ours: &'a T, theirs: &'a T) -> Option<&'a T> {
    if ours == base || ours == theirs {
        Some(theirs)
    } else if theirs == base {
        Some(ours)
    } else {
        None
    }
}

fn merge_bytes(base: &Arc<[u8]>, ours: &Arc<[u8]>, theirs: &Arc<[u8]>) -> Option<Arc<[u8]>> {
    if let Some(bytes) = trivial_merge(base, ours, theirs) {
        return Some(bytes.clone());
    }
    let merged = merge_lines(&Document::parse(base)?, &Document::parse(ours)?, &Document::parse(theirs)?)?;
    Some(merged.into_bytes().into())
}

fn merge_lines(base: &Document, ours: &Document, theirs: &Document) -> Option<Document> {
    let base_lines = base.lines();
    let our_lines = ours.lines();
    let their_lines = theirs.lines();
    let our_runs = changed_runs(&base_lines, &our_lines);
    let their_runs = changed_runs(&base_lines, &their_lines);
    if lands_in_wrong_block(&our_runs, &base_lines, &their_lines, &their_runs)
        || lands_in_wrong_block(&their_runs, &base_lines, &our_lines, &our_runs)
    {
        return None;
    }
    let mut splices: Vec<Splice> = our_runs.iter().map(|run| Splice::of(run, &our_lines)).collect();
    splices.extend(their_runs.iter().map(|run| Splice::of(run, &their_lines)));
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    splices.dedup();
    let conflict = |a: &Splice, b: &Splice| b.range.start < a.range.end || a.range == b.range;
    if splices.windows(2).any(|pair| conflict(&pair[0], &pair[1])) {
        return None;
    }
    let lines = splice(&base_lines, splices);
    // Only the last line may lack an ending. Any other would run into the line after it.
    if lines.iter().rev().skip(1).any(|line| !line.ends_with(b"\n")) {
        return None;
    }
    let encoded_like = if ours.same_encoding(base) { theirs } else { ours };
    Some(encoded_like.with_lines(&lines))
}

/// Whether one of `runs` changes a line of `base` that the diff to `other` has paired with a line of another block.
fn lands_in_wrong_block(runs: &[Run], base: &[&[u8]], other: &[&[u8]], other_runs: &[Run]) -> bool {
    runs.iter().take(MAX_RUNS_CHECKED).any(|run| {
        let both_change_it = other_runs.iter().any(|other| other.old == run.old);
        !run.old.is_empty() && !both_change_it && is_mispaired(run.old.start, other_runs, base, other)
    })
}

/// Limits a formatter's work to the lines of an edit.
///
/// Returns `edited` with those changes of `formatted` that touch a line changed since `original`.
pub fn format_edited_lines(original: &[u8], edited: &[u8], formatted: &[u8]) -> Option<Vec<u8>> {
    let original = Document::parse(original)?;
    let edited = Document::parse(edited)?;
    let formatted = Document::parse(formatted)?;
    let edited_lines = edited.lines();
    let formatted_lines = formatted.lines();
    let edits = changed_runs(&original.lines(), &edited_lines);
    let mut splices = Vec::new();
    for run in changed_runs(&edited_lines, &formatted_lines) {
        if edits.iter().any(|edit| run.old.start <= edit.new.end && edit.new.start <= run.old.end) {
            splices.push(Splice::of(&run, &formatted_lines));
        }
    }
    Some(edited.with_lines(&splice(&edited_lines, splices)).into_bytes())
}

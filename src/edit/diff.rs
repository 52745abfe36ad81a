//! Splits a change to one file into the hunks that the user accepts or rejects.

use std::ops::Range;

use super::document::{Document, TextLines, line_ending};
use super::merge::{Splice, splice};
use super::runs::{Run, changed_runs};
use crate::protocol::{DiffLine, Hunk, Sign};
use crate::text::redact::Redactor;

const CONTEXT_LINES: usize = 3;

/// The difference between two versions of a text file.
pub struct LineDiff {
    old: Document,
    new: Document,
    /// Runs with fewer than `CONTEXT_LINES` lines between them form one hunk.
    hunks: Vec<Vec<Run>>,
}

/// One version of the file, ready for display.
struct Side<'a> {
    masked: Vec<&'a str>,
    ends_with_newline: bool,
}

impl LineDiff {
    /// Returns `None` if either side is binary.
    pub fn between(old: &[u8], new: &[u8]) -> Option<Self> {
        let old = Document::parse(old)?;
        let new = Document::parse(new)?;
        let runs = changed_runs(&old.lines(), &new.lines());
        let hunks = runs.chunk_by(|a, b| b.old.start - a.old.end < CONTEXT_LINES).map(<[Run]>::to_vec).collect();
        Some(Self { old, new, hunks })
    }

    pub fn into_hunks(self) -> Vec<Vec<Run>> {
        self.hunks
    }

    pub fn hunk_count(&self) -> usize {
        self.hunks.len()
    }

    /// The number of lines removed plus the number added.
    pub fn changed_lines(&self) -> usize {
        self.hunks.iter().flatten().map(|run| run.old.len() + run.new.len()).sum()
    }

    /// The old file with only the accepted hunks applied. `accepted` has one entry for each hunk.
    pub fn apply(&self, accepted: &[bool]) -> Vec<u8> {
        let new_lines = self.new.lines();
        let mut splices = Vec::new();
        for (runs, is_accepted) in self.hunks.iter().zip(accepted) {
            if *is_accepted {
                splices.extend(runs.iter().map(|run| Splice::of(run, &new_lines)));
            }
        }
        self.new.with_lines(&splice(&self.old.lines(), splices)).into_bytes()
    }

    /// The hunks for display, with context lines and with secrets masked.
    pub fn show(&self, redactor: &Redactor) -> Vec<Hunk> {
        let mut ending_changes = self.ending_changes().into_iter();
        let old_text = self.old.masked_text(redactor);
        let new_text = self.new.masked_text(redactor);
        let old = Side::new(&self.old, &old_text);
        let new = Side::new(&self.new, &new_text);
        let mut hunks = Vec::new();
        let mut shown_to = 0;
        for (index, runs) in self.hunks.iter().enumerate() {
            let mut lines = Vec::new();
            shown_to = shown_to.max(runs[0].new.start.saturating_sub(CONTEXT_LINES));
            for run in runs {
                lines.extend(new.lines(Sign::Context, shown_to..run.new.start));
                lines.extend(old.lines(Sign::Removed, run.old.clone()));
                lines.extend(new.lines(Sign::Added, run.new.clone()));
                if let Some(note) = ending_changes.next().flatten() {
                    lines.extend(Hunk::note(note).lines);
                }
                shown_to = run.new.end;
            }
            // Two hunks that are close share the lines between them.
            let limit = match self.hunks.get(index + 1) {
                Some(next) => (shown_to + next[0].new.start).div_ceil(2),
                None => new.masked.len(),
            };
            let end = limit.min(shown_to + CONTEXT_LINES);
            lines.extend(new.lines(Sign::Context, shown_to..end));
            shown_to = end;
            hunks.push(Hunk { lines });
        }
        hunks
    }

    /// For each run, a note if it changes the line endings.
    fn ending_changes(&self) -> Vec<Option<String>> {
        let old = self.old.lines();
        let new = self.new.lines();
        self.hunks.iter().flatten().map(|run| ending_change(&old[run.old.clone()], &new[run.new.clone()])).collect()
    }
}

/// Describes a change of line endings, which would otherwise look like no change at all.
fn ending_change(removed: &[&[u8]], added: &[&[u8]]) -> Option<String> {
    let ending_name = |lines: &[&[u8]]| match line_ending(lines.first()?) {
        b"\r\n" => Some("CRLF"),
        b"\n" => Some("LF"),
        _ => None,
    };
    let from = ending_name(removed)?;
    let to = ending_name(added)?;
    if from == to { None } else { Some(format!("Line endings change from {from} to {to}")) }
}

impl<'a> Side<'a> {
    fn new(document: &Document, masked: &'a TextLines) -> Self {
        Self { masked: masked.lines(), ends_with_newline: document.ends_with_newline() }
    }

    fn lines(&self, sign: Sign, range: Range<usize>) -> Vec<DiffLine> {
        let changes_last_line = sign != Sign::Context && !range.is_empty() && range.end == self.masked.len();
        let mut lines: Vec<_> =
            range.map(|index| DiffLine { sign, number: index + 1, text: self.masked[index].to_owned() }).collect();
        if changes_last_line && !self.ends_with_newline {
            lines.extend(Hunk::note("No newline at end of file".to_owned()).lines);
        }
        lines
    }
}

//! Splits a change to one file into the hunks that the user accepts or rejects.

use std::ops::Range;

use super::document::{Document, line_ending};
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
struct Side {
    masked: Vec<String>,
    ends_with_newline: bool,
}

impl LineDiff {
    /// Returns `None` if either side is binary.
    pub fn between(old: &[u8], new: &[u8]) -> Option<Self> {
        let old = Document::parse(old)?;
        let new = Document::parse(new)?;
        let runs = changed_runs(&old.lines, &new.lines);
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
        let mut splices = Vec::new();
        for (runs, is_accepted) in self.hunks.iter().zip(accepted) {
            if *is_accepted {
                splices.extend(runs.iter().map(|run| Splice::of(run, &self.new.lines)));
            }
        }
        self.new.with_lines(splice(&self.old.lines, splices)).to_bytes()
    }

    /// The hunks for display, with context lines and with secrets masked.
    pub fn show(&self, redactor: &Redactor) -> Vec<Hunk> {
        let old = Side::new(&self.old, redactor);
        let new = Side::new(&self.new, redactor);
        let mut hunks = Vec::new();
        let mut shown_to = 0;
        for (index, runs) in self.hunks.iter().enumerate() {
            let mut lines = Vec::new();
            shown_to = shown_to.max(runs[0].new.start.saturating_sub(CONTEXT_LINES));
            for run in runs {
                lines.extend(new.lines(Sign::Context, shown_to..run.new.start));
                lines.extend(old.lines(Sign::Removed, run.old.clone()));
                lines.extend(new.lines(Sign::Added, run.new.clone()));
                if let Some(note) = self.ending_change(run) {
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

    /// Describes a change of line endings, which would otherwise look like no change at all.
    fn ending_change(&self, run: &Run) -> Option<String> {
        let ending_name = |lines: &[Vec<u8>]| match line_ending(lines.first()?) {
            b"\r\n" => Some("CRLF"),
            b"\n" => Some("LF"),
            _ => None,
        };
        let from = ending_name(&self.old.lines[run.old.clone()])?;
        let to = ending_name(&self.new.lines[run.new.clone()])?;
        if from == to { None } else { Some(format!("Line endings change from {from} to {to}")) }
    }
}

impl Side {
    fn new(document: &Document, redactor: &Redactor) -> Self {
        Self { masked: document.masked_lines(redactor), ends_with_newline: document.ends_with_newline() }
    }

    fn lines(&self, sign: Sign, range: Range<usize>) -> Vec<DiffLine> {
        let changes_last_line = sign != Sign::Context && !range.is_empty() && range.end == self.masked.len();
        let mut lines: Vec<_> =
            range.map(|index| DiffLine { sign, number: index + 1, text: self.masked[index].clone() }).collect();
        if changes_last_line && !self.ends_with_newline {
            lines.extend(Hunk::note("No newline at end of file".to_owned()).lines);
        }
        lines
    }
}

//! Splits a change to one file into the hunks that a user ticks.

use std::ops::Range;

use super::document::{Document, changed_runs, split_ending};
use super::merge::splice;
use crate::protocol::{DiffLine, Hunk, Sign};
use crate::text::redact::Redactor;

const CONTEXT: usize = 3;

type Run = (Range<usize>, Range<usize>);

pub struct LineDiff {
    old: Document,
    new: Document,
    /// Runs with fewer than `CONTEXT` lines between them form one hunk.
    hunks: Vec<Vec<Run>>,
}

impl LineDiff {
    /// `None` if either side is binary.
    pub fn between(old: &[u8], new: &[u8]) -> Option<Self> {
        let (old, new) = (Document::parse(old)?, Document::parse(new)?);
        let runs = changed_runs(&old.lines, &new.lines);
        let hunks = runs.chunk_by(|a, b| b.0.start - a.0.end < CONTEXT).map(<[Run]>::to_vec).collect();
        Some(Self { old, new, hunks })
    }

    pub fn hunk_count(&self) -> usize {
        self.hunks.len()
    }

    pub fn changed_lines(&self) -> usize {
        self.hunks.iter().flatten().map(|(old, new)| old.len() + new.len()).sum()
    }

    pub fn apply(&self, ticks: &[bool]) -> Vec<u8> {
        let ticked = self.hunks.iter().zip(ticks).filter(|(_, ticked)| **ticked).flat_map(|(runs, _)| runs);
        self.new
            .with_lines(splice(&self.old.lines, ticked.map(|(old, new)| (old.clone(), &self.new.lines[new.clone()]))))
            .to_bytes()
    }

    pub fn show(&self, redactor: &Redactor) -> Vec<Hunk> {
        let (old_shown, new_shown) = (self.old.shown(redactor), self.new.shown(redactor));
        let lines = |sign: Sign, range: Range<usize>| -> Vec<DiffLine> {
            let (document, shown) =
                if sign == Sign::Removed { (&self.old, &old_shown) } else { (&self.new, &new_shown) };
            let mut lines: Vec<_> =
                range.clone().map(|at| DiffLine { sign, number: at + 1, text: shown[at].clone() }).collect();
            if sign != Sign::Context && !range.is_empty() && range.end == shown.len() && !document.ends_with_newline() {
                lines.extend(Hunk::note("No newline at end of file".to_owned()).lines);
            }
            lines
        };
        let (mut hunks, mut shown_to) = (Vec::new(), 0);
        for (index, runs) in self.hunks.iter().enumerate() {
            let mut hunk = Vec::new();
            shown_to = shown_to.max(runs[0].1.start.saturating_sub(CONTEXT));
            for (old, new) in runs {
                hunk.extend(
                    [
                        lines(Sign::Context, shown_to..new.start),
                        lines(Sign::Removed, old.clone()),
                        lines(Sign::Added, new.clone()),
                    ]
                    .concat(),
                );
                hunk.extend(self.ending_change(old, new).into_iter().flat_map(|note| Hunk::note(note).lines));
                shown_to = new.end;
            }
            let next =
                self.hunks.get(index + 1).map_or(new_shown.len(), |runs| (shown_to + runs[0].1.start).div_ceil(2));
            let end = next.min(shown_to + CONTEXT);
            hunk.extend(lines(Sign::Context, shown_to..end));
            shown_to = end;
            hunks.push(Hunk { lines: hunk });
        }
        hunks
    }

    /// A change of line endings would otherwise look like no change at all.
    fn ending_change(&self, old: &Range<usize>, new: &Range<usize>) -> Option<String> {
        let ending = |lines: &[Vec<u8>]| match split_ending(lines.first()?).1 {
            b"\r\n" => Some("CRLF"),
            b"\n" => Some("LF"),
            _ => None,
        };
        let (from, to) = (ending(&self.old.lines[old.clone()])?, ending(&self.new.lines[new.clone()])?);
        (from != to).then(|| format!("Line endings change from {from} to {to}"))
    }
}

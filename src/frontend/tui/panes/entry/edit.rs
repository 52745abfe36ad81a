//! An edit that has landed, with its diff.

use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Look, MAX_EXPANDED_LINES, indented, marked, omission};
use crate::frontend::tui::panes::diff::hunk;
use crate::frontend::tui::theme::theme;
use crate::protocol::{DiffLine, FileDiff, Hunk, Sign};
use crate::text;

const MAX_FOLDED_LINES: usize = 20;
/// Among many files, the first few get this many lines each, as fewer would tell nothing.
const MIN_FOLDED_LINES_OF_FILE: usize = 8;
const MAX_FOLDED_LINE_BYTES: usize = 300;
const MAX_EXPANDED_LINE_BYTES: usize = 2000;

#[derive(Clone)]
pub struct Edit {
    files: Arc<[FileDiff]>,
}

impl Edit {
    pub fn new(files: Vec<FileDiff>) -> Self {
        // A long session would otherwise hold two whole copies of a file for each edit of it.
        Self { files: files.into_iter().map(|file| FileDiff { text: None, ..file }).collect() }
    }

    pub fn files(&self) -> &[FileDiff] {
        &self.files
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for file in self.files() {
            text += &format!("{}\n", file.headline());
            text.extend(file.hunks.iter().map(Hunk::to_text));
        }
        text
    }

    /// Every file has its heading. The files share a number of lines, which go to the first ones.
    pub fn rows(&self, look: Look) -> Vec<Line<'static>> {
        let mut room = if look.is_expanded { MAX_EXPANDED_LINES } else { MAX_FOLDED_LINES };
        let folded_share = (MAX_FOLDED_LINES / self.files.len().max(1)).max(MIN_FOLDED_LINES_OF_FILE);
        let mut rows = Vec::new();
        for file in self.files() {
            let mut pieces = vec![(file.headline(), Style::new())];
            pieces.extend(file.warnings.iter().map(|warning| (format!("\n! {warning}"), theme().warning)));
            rows.extend(marked(Span::styled("✎ ", theme().good), &pieces, look.width));

            let passages = passages(file, look);
            let total: usize = passages.iter().map(|passage| passage.len()).sum();
            let shown = total.min(if look.is_expanded { room } else { room.min(folded_share) });
            room -= shown;
            rows.extend(diff_rows(&passages, shown, &file.path, look));
            if shown < total {
                rows.push(omission(total - shown));
            }
        }
        rows
    }
}

/// The runs of lines to show: whole hunks when expanded, and otherwise the changes with one line around them.
fn passages(file: &FileDiff, look: Look) -> Vec<&[DiffLine]> {
    let mut passages = Vec::new();
    for Hunk { lines } in &file.hunks {
        let is_change = |line: &DiffLine| line.sign != Sign::Context;
        match lines.iter().position(is_change).zip(lines.iter().rposition(is_change)) {
            Some((first, last)) if !look.is_expanded => {
                passages.push(&lines[first.saturating_sub(1)..lines.len().min(last + 2)]);
            }
            _ => passages.push(&lines[..]),
        }
    }
    passages
}

/// The rows of the first `count` lines of `passages`.
fn diff_rows(passages: &[&[DiffLine]], mut count: usize, path: &str, look: Look) -> Vec<Line<'static>> {
    let width = look.width.saturating_sub(2);
    let max_bytes = if look.is_expanded { MAX_EXPANDED_LINE_BYTES } else { MAX_FOLDED_LINE_BYTES };
    let clipped = |line: &DiffLine| DiffLine { text: text::clip(&line.text, max_bytes).into_owned(), ..*line };
    let mut rows = Vec::new();
    for passage in passages {
        if count == 0 {
            break;
        }
        if !rows.is_empty() {
            rows.push(Line::styled("    ⋮", theme().muted));
        }
        let shown = Hunk { lines: passage.iter().take(count).map(clipped).collect() };
        count -= shown.lines.len();
        let laid_out = if look.is_coloured { hunk::unified(&shown, path, width) } else { hunk::plain(&shown, width) };
        rows.extend(laid_out.into_iter().map(|row| indented(row.content)));
    }
    rows
}

//! Compares a review's hunks with those that the user sent back for changes, to show what is new in a revision.

use std::collections::HashSet;

use ratatui::text::Line;

use crate::frontend::tui::render::{Piece, wrap};
use crate::frontend::tui::theme::theme;
use crate::protocol::{DiffLine, FileDiff, FileState, Hunk, Sign};
use crate::text;

const MAX_DROPPED_LINES: usize = 3;

/// A hunk that the user sent back, with their comments on it.
#[derive(Clone, PartialEq)]
pub struct SentBack {
    pub path: String,
    pub hunk: Hunk,
    pub comments: Vec<String>,
}

impl SentBack {
    /// The one that `hunk` is a revision of: the one in its file that has most of the old lines in common with it.
    pub fn revised_by<'a>(all: &'a [Self], file: &FileDiff, hunk: &Hunk) -> Option<&'a Self> {
        let mut candidates = all.iter().filter(|sent| sent.path == file.path).peekable();
        candidates.peek()?;
        let own = old_lines(hunk);
        let overlap = |sent: &Self| old_lines(&sent.hunk).intersection(&own).count();
        let best = candidates.max_by_key(|sent| overlap(sent))?;
        if file.state == FileState::Added || overlap(best) > 0 { Some(best) } else { None }
    }

    /// Whether `line` is a change that the earlier hunk did not make.
    pub fn lacks(&self, line: &DiffLine) -> bool {
        line.sign != Sign::Context && !contains(&self.hunk, line)
    }

    /// The label that follows the revised hunk's name.
    pub fn label(&self, revision: &Hunk) -> Piece {
        if revision.changes() == self.hunk.changes() {
            ("  same as before".to_owned(), theme().warning)
        } else {
            ("  revised (• is new)".to_owned(), theme().accent)
        }
    }

    /// What the user asked for, and the proposed lines that `revision` has dropped.
    pub fn rows(&self, revision: &Hunk, width: u16) -> Vec<Line<'static>> {
        let mut notes: Vec<String> = self.comments.iter().map(|comment| format!("You asked: {comment}")).collect();
        let dropped: Vec<&DiffLine> =
            self.hunk.lines.iter().filter(|line| line.sign == Sign::Added && !contains(revision, line)).collect();
        for line in dropped.iter().take(MAX_DROPPED_LINES) {
            notes.push(text::fit(&format!("It had: {}", line.text.trim()), width.saturating_sub(4).into()));
        }
        if dropped.len() > MAX_DROPPED_LINES {
            notes.push(format!("and {}", text::count(dropped.len() - MAX_DROPPED_LINES, "more line")));
        }
        notes.into_iter().flat_map(|note| wrap(&[(note, theme().muted)], width, "    ".into(), "    ".into())).collect()
    }
}

fn contains(hunk: &Hunk, line: &DiffLine) -> bool {
    hunk.lines.iter().any(|other| other.sign == line.sign && other.text == line.text)
}

/// The lines of the old file that a hunk shows, apart from blank ones and lone brackets, which are found anywhere.
fn old_lines(hunk: &Hunk) -> HashSet<&str> {
    let old = hunk.lines.iter().filter(|line| line.sign != Sign::Added);
    old.map(|line| line.text.as_str()).filter(|text| text.contains(char::is_alphanumeric)).collect()
}

//! The rows above a hunk: its name and tick, what the tests say, its warnings and the user's comments.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::evidence;
use super::review::ReviewState;
use super::revision::SentBack;
use crate::frontend::tui::render::{wrap, wrap_text};
use crate::frontend::tui::theme::theme;
use crate::protocol::FileDiff;

/// A hunk, and all that is said about it.
pub struct Header<'a> {
    pub diff: &'a FileDiff,
    pub file: usize,
    /// The hunk's index in its file.
    pub number: usize,
    pub is_selected: bool,
    pub review: Option<&'a ReviewState>,
    pub revises: Option<&'a SentBack>,
}

impl Header<'_> {
    pub fn rows(&self, width: u16) -> Vec<Line<'static>> {
        let Self { diff, file, number, .. } = *self;
        let hunk = &diff.hunks[number];
        let tick = self.review.map_or("", |review| review.hunk_box(file, number));
        let name = if number == 0 { diff.headline() } else { format!("{}, hunk {}", diff.path, number + 1) };
        let marker = if self.is_selected { "▸ " } else { "  " };
        let style = if self.is_selected { theme().accent } else { Style::new() };
        let mut pieces = vec![(format!("{marker}{tick}{name}"), style.bold())];
        if self.review.is_some_and(|review| review.is_held_back(file, number)) {
            pieces.push(("  held back".to_owned(), theme().accent));
        }
        pieces.extend(self.review.and_then(|review| review.state(file, number)).map(evidence::label));
        pieces.extend(self.revises.map(|sent_back| sent_back.label(hunk)));
        let mut rows = wrap(&pieces, width, Span::default(), Span::default());
        if number == 0 {
            for warning in &diff.warnings {
                rows.extend(wrap_text(&format!("  ! {warning}"), theme().bad.bold(), width));
            }
        }
        if let Some(sent_back) = self.revises {
            rows.extend(sent_back.rows(hunk, width));
        }
        for comment in self.review.iter().flat_map(|review| review.comments().on_hunk(file, number)) {
            let text = match comment.line {
                Some(_) => format!("line {}: {}", hunk.line_number(comment.line), comment.text),
                None => comment.text.clone(),
            };
            rows.extend(wrap(&[(text, theme().accent)], width, Span::styled("  ✎ ", theme().accent), "    ".into()));
        }
        rows
    }
}

//! One file of a patch that the model is still writing.

use std::collections::VecDeque;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::marked;
use crate::frontend::tui::theme::theme;
use crate::protocol::Sign;
use crate::text;

const MAX_LINES_SHOWN: usize = 8;

#[derive(Clone)]
pub struct Draft {
    path: String,
    added: usize,
    removed: usize,
    latest: VecDeque<(Sign, String)>,
}

impl Draft {
    pub fn new(path: String) -> Self {
        Self { path, added: 0, removed: 0, latest: VecDeque::new() }
    }

    pub fn push(&mut self, sign: Sign, text: String) {
        self.added += usize::from(sign == Sign::Added);
        self.removed += usize::from(sign == Sign::Removed);
        if self.latest.len() == MAX_LINES_SHOWN {
            self.latest.pop_front();
        }
        self.latest.push_back((sign, text));
    }

    /// The lines have no background and no numbers, so that they are not taken for an edit that has landed.
    pub fn rows(&self, width: u16) -> Vec<Line<'static>> {
        let theme = theme();
        let heading = format!("writing {} +{} −{}", self.path, self.added, self.removed);
        let mut rows = marked(Span::styled("✎ ", theme.accent), &[(heading, Style::new())], width);
        for (sign, line) in &self.latest {
            let style = match sign {
                Sign::Added => theme.good,
                Sign::Removed => theme.bad,
                Sign::Context | Sign::Note => theme.muted,
            };
            let row = format!("      {} {}", sign.symbol(), text::printable(line));
            rows.push(Line::styled(text::fit(&row, width.into()), style));
        }
        rows
    }
}

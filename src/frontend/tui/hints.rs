//! The bottom line: the keys that work at this moment, or a brief message.

use std::time::{Duration, Instant};

use ratatui::text::{Line, Span};

use super::keys::Hint;
use super::theme::theme;
use crate::text;

const FLASH_TIME: Duration = Duration::from_secs(2);
/// With fewer columns than this, the hints stand closer together.
const NARROW_COLUMNS: u16 = 100;

/// The keys that a layer offers, with the most important first.
#[derive(Default)]
pub struct Hints {
    /// Stands before the keys.
    lead: Span<'static>,
    hints: Vec<Hint>,
    is_dimmed: bool,
    changes_at: Option<Instant>,
}

impl Hints {
    pub fn new(hints: impl IntoIterator<Item = Hint>) -> Self {
        Self { hints: hints.into_iter().collect(), ..Self::default() }
    }

    pub fn led_by(self, lead: Span<'static>) -> Self {
        Self { lead, ..self }
    }

    /// Asks for the line to be drawn again after `time`, as a spinner must be.
    pub fn changing_in(self, time: Duration) -> Self {
        Self { changes_at: Some(Instant::now() + time), ..self }
    }

    pub fn changes_at(&self) -> Option<Instant> {
        self.changes_at
    }

    /// Shows that the keys do not work yet.
    pub fn dimmed(self) -> Self {
        Self { is_dimmed: true, ..self }
    }

    /// As many of the hints as fit in `width`.
    pub fn line(self, width: u16) -> Line<'static> {
        let key_style = if self.is_dimmed { theme().muted } else { theme().accent.bold() };
        let gap = if width < NARROW_COLUMNS { "  " } else { "   " };
        let mut line = Line::from(vec![Span::raw(" "), self.lead]);
        let mut used = line.width();
        for Hint { key, help } in self.hints.into_iter().filter(|hint| !hint.key.is_empty()) {
            used += text::width(&key) + 1 + text::width(help);
            if used > width.into() {
                break;
            }
            used += gap.len();
            line.extend([Span::styled(key, key_style), Span::styled(format!(" {help}{gap}"), theme().muted)]);
        }
        line
    }
}

/// A message that takes the place of the hints for a moment.
#[derive(Default)]
pub struct Flash {
    text: String,
    until: Option<Instant>,
}

impl Flash {
    pub fn show(&mut self, text: &str) {
        text.clone_into(&mut self.text);
        self.until = Some(Instant::now() + FLASH_TIME);
    }

    /// When the message will go, or `None` if there is none.
    pub fn ends_at(&self) -> Option<Instant> {
        self.until.filter(|until| Instant::now() < *until)
    }

    pub fn line(&self) -> Option<Line<'static>> {
        self.ends_at()?;
        Some(Line::styled(format!(" {}", self.text), theme().warning))
    }
}

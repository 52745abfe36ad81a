//! A text field that wraps, and puts the terminal's own cursor at the caret.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};
use unicode_segmentation::UnicodeSegmentation;

use super::theme::theme;
use crate::text;

pub struct Composer {
    pub area: TextArea<'static>,
}

impl Composer {
    pub fn new(placeholder: &str) -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(Style::new());
        area.set_cursor_style(Style::new());
        area.set_placeholder_text(placeholder);
        area.set_placeholder_style(theme().muted);
        Self { area }
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    pub fn set(&mut self, text: &str) {
        self.area.clear();
        self.insert(text);
    }

    pub fn take(&mut self) -> String {
        let text = self.text();
        self.area.clear();
        text
    }

    pub fn insert(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.area.insert_str(text.split('\t').map(text::printable).collect::<Vec<_>>().join("\t"));
    }

    /// The caret's line, before and after it.
    fn around_caret(&self) -> (&str, &str) {
        let cursor = self.area.cursor();
        let line = &self.area.lines()[cursor.0];
        line.split_at(line.char_indices().nth(cursor.1).map_or(line.len(), |(at, _)| at))
    }

    pub fn word_before_caret(&self) -> &str {
        self.around_caret().0.rsplit(char::is_whitespace).next().unwrap_or_default()
    }

    pub fn replace_word(&mut self, word: &str) {
        for _ in 0..self.word_before_caret().chars().count() {
            self.area.delete_char();
        }
        self.insert(word);
    }

    /// Returns whether the caret could move.
    pub fn move_vertically(&mut self, up: bool) -> bool {
        let row = self.area.screen_cursor().row;
        self.area.move_cursor(if up { CursorMove::Up } else { CursorMove::Down });
        self.area.screen_cursor().row != row
    }

    /// An accented letter or an emoji is one step, however many characters it is made of.
    pub fn input(&mut self, key: KeyEvent) {
        let (before, after) = self.around_caret();
        let passed = match key.code {
            // As in readline, up to the space before the word.
            KeyCode::Char('w') if key.modifiers == KeyModifiers::CONTROL && !before.is_empty() => {
                let length =
                    before[before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len()..].chars().count();
                for _ in 0..length {
                    self.area.move_cursor(CursorMove::Back);
                }
                self.area.delete_str(length);
                return;
            }
            _ if !key.modifiers.is_empty() => None,
            KeyCode::Backspace | KeyCode::Left => before.graphemes(true).next_back(),
            KeyCode::Delete | KeyCode::Right => after.graphemes(true).next(),
            _ => None,
        };
        for _ in 0..passed.map_or(1, |grapheme| grapheme.chars().count()) {
            self.area.input(key);
        }
    }

    /// The rows that it would fill, up to `most`.
    pub fn height(&self, width: u16, most: u16) -> u16 {
        let rows = |line: &String| {
            super::render::wrap_text(&line[..line.floor_char_boundary(8000)], Style::new(), width).len()
        };
        self.area.lines().iter().take(most.into()).map(rows).sum::<usize>().clamp(1, most.max(1).into()) as u16
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect, has_caret: bool) {
        if area.is_empty() {
            return;
        }
        frame.render_widget(&self.area, area);
        let (caret, (top, left)) = (self.area.screen_cursor(), self.area.scroll_offset());
        let (column, row) = ((caret.col as u16).saturating_sub(left), (caret.row as u16).saturating_sub(top));
        if has_caret {
            frame.set_cursor_position((area.x + column.min(area.width - 1), area.y + row.min(area.height - 1)));
        }
    }
}

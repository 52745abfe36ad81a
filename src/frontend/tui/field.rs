//! A text field that wraps, and puts the terminal's own cursor at the caret.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Position, Rect, Size};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};
use unicode_segmentation::UnicodeSegmentation;

use super::compositor::Region;
use super::frame::Frame;
use super::render::wrap_text;
use super::theme::theme;
use crate::text;

/// The rest of a longer line cannot make the field any taller, so it is not measured.
const MAX_MEASURED_BYTES: usize = 8000;

/// An editable text of one or more lines.
pub struct TextField {
    /// Stands to the left of the text.
    label: &'static str,
    area: TextArea<'static>,
}

impl TextField {
    pub fn new(label: &'static str, placeholder: &str) -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(Style::new());
        area.set_cursor_style(Style::new());
        area.set_placeholder_text(placeholder);
        area.set_placeholder_style(theme().muted);
        Self { label, area }
    }

    /// Shows dots in place of the text, as for a password.
    pub fn hide_text(&mut self) {
        self.area.set_mask_char('•');
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// Whether the field holds `line` and nothing else.
    pub fn is_exactly(&self, line: &str) -> bool {
        self.area.lines() == [line]
    }

    pub fn set(&mut self, text: &str) {
        self.area.clear();
        self.insert(text);
    }

    /// Returns the text and empties the field.
    pub fn take(&mut self) -> String {
        let text = self.text();
        self.area.clear();
        text
    }

    /// Inserts `text` at the caret, with its control characters made harmless.
    pub fn insert(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.area.insert_str(text.split('\t').map(text::printable).collect::<Vec<_>>().join("\t"));
    }

    pub fn delete_to_line_start(&mut self) {
        self.area.delete_line_by_head();
    }

    /// Makes an edit or a move that never splits an atom: one that it cuts into is deleted whole, and the caret steps
    /// over one that it enters. `atoms` gives the ranges of a line's atoms, which must be ASCII.
    pub fn keeping_whole<R>(
        &mut self,
        atoms: impl Fn(&str) -> Vec<Range<usize>>,
        change: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let (old_before, old_after) = self.around_caret();
        let old_caret = old_before.len();
        let old_line = format!("{old_before}{old_after}");
        let old_cursor = self.area.cursor();
        let result = change(self);

        let atom_around = |line: &str, at: usize| atoms(line).into_iter().find(|atom| atom.start < at && at < atom.end);
        let (before, after) = self.around_caret();
        let caret = before.len();
        let line = format!("{before}{after}");
        if self.area.cursor().0 == old_cursor.0 && line.len() < old_line.len() {
            let deleted_to = caret + old_line.len() - line.len();
            if let Some(atom) = atom_around(&old_line, deleted_to) {
                self.area.delete_str(atom.end - deleted_to);
            }
            if let Some(atom) = atom_around(&old_line, caret) {
                self.delete_backwards(caret - atom.start);
            }
        } else if let Some(atom) = atom_around(&line, caret) {
            if caret < old_caret {
                self.step(CursorMove::Back, caret - atom.start);
            } else {
                self.step(CursorMove::Forward, atom.end - caret);
            }
        }
        result
    }

    fn step(&mut self, direction: CursorMove, chars: usize) {
        for _ in 0..chars {
            self.area.move_cursor(direction);
        }
    }

    fn delete_backwards(&mut self, chars: usize) {
        self.step(CursorMove::Back, chars);
        self.area.delete_str(chars);
    }

    /// The caret's line, split at the caret.
    fn around_caret(&self) -> (&str, &str) {
        let cursor = self.area.cursor();
        let line = &self.area.lines()[cursor.0];
        line.split_at(line.char_indices().nth(cursor.1).map_or(line.len(), |(at, _)| at))
    }

    pub fn word_before_caret(&self) -> &str {
        let (before, _) = self.around_caret();
        before.rsplit(char::is_whitespace).next().unwrap_or_default()
    }

    pub fn replace_word_before_caret(&mut self, word: &str) {
        for _ in 0..self.word_before_caret().chars().count() {
            self.area.delete_char();
        }
        self.insert(word);
    }

    /// Moves the caret a row up if `rows` is negative, and otherwise down. Returns whether it could move.
    pub fn move_vertically(&mut self, rows: isize) -> bool {
        let row = self.area.screen_cursor().row;
        self.area.move_cursor(if rows < 0 { CursorMove::Up } else { CursorMove::Down });
        self.area.screen_cursor().row != row
    }

    /// Types or edits. An accented letter or an emoji counts as one step, however many characters it is made of.
    pub fn handle_key(&mut self, key: KeyEvent) {
        let (before, after) = self.around_caret();
        match (key.modifiers, key.code) {
            (KeyModifiers::CONTROL, KeyCode::Char('w')) if !before.is_empty() => self.delete_to_previous_space(),
            (KeyModifiers::CONTROL, KeyCode::Backspace) => _ = self.area.delete_word(),
            (KeyModifiers::CONTROL, KeyCode::Delete) => _ = self.area.delete_next_word(),
            (KeyModifiers::ALT, KeyCode::Left) => self.area.move_cursor(CursorMove::WordBack),
            (KeyModifiers::ALT, KeyCode::Right) => self.area.move_cursor(CursorMove::WordForward),
            _ => {
                let crossed = match key.code {
                    _ if !key.modifiers.is_empty() => None,
                    KeyCode::Backspace | KeyCode::Left => before.graphemes(true).next_back(),
                    KeyCode::Delete | KeyCode::Right => after.graphemes(true).next(),
                    _ => None,
                };
                for _ in 0..crossed.map_or(1, |grapheme| grapheme.chars().count()) {
                    self.area.input(key);
                }
            }
        }
    }

    /// Deletes as Ctrl+W does in readline, where a whole path counts as one word.
    fn delete_to_previous_space(&mut self) {
        let (before, _) = self.around_caret();
        let kept = before.trim_end().trim_end_matches(|char: char| !char.is_whitespace());
        self.delete_backwards(before[kept.len()..].chars().count());
    }

    /// The rows that the field needs: at least one, and at most those of `room`.
    pub fn height(&self, room: Size) -> u16 {
        let width = room.width.saturating_sub(text::width(self.label) as u16 + 1);
        let mut rows = 0;
        for line in self.area.lines().iter().take(room.height.into()) {
            rows += wrap_text(&line[..line.floor_char_boundary(MAX_MEASURED_BYTES)], Style::new(), width).len();
        }
        rows.clamp(1, room.height.max(1).into()) as u16
    }

    pub fn draw(&self, region: Region, frame: &mut Frame) {
        let label_width = Constraint::Length(text::width(self.label) as u16);
        let [label_area, rest] = Layout::horizontal([label_width, Constraint::Fill(1)]).areas(region.area);
        frame.render_widget(Span::styled(self.label, theme().accent.bold()), label_area);
        let area = Rect { width: rest.width.saturating_sub(1), ..rest };
        if area.is_empty() {
            return;
        }
        frame.render_widget(&self.area, area);
        if region.has_caret {
            let caret = self.area.screen_cursor();
            let (top, left) = self.area.scroll_offset();
            let column = (caret.col as u16).saturating_sub(left).min(area.width - 1);
            let row = (caret.row as u16).saturating_sub(top).min(area.height - 1);
            frame.set_caret(Position::new(area.x + column, area.y + row));
        }
    }
}

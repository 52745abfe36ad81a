//! The box in which a dialog is drawn. It scrolls if the dialog is too long for the screen.

use ratatui::layout::{Rect, Size};

use super::form::{Form, View};
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::keys::{Action, Keys};
use crate::frontend::tui::render::{BORDER_COLUMNS, BORDER_ROWS, draw_border};
use crate::frontend::tui::theme::theme;
use crate::text;

#[derive(Default)]
pub struct Panel {
    /// The form's view at `width`. It is kept until the form or the width changes.
    view: Option<View>,
    width: u16,
    /// The first line in sight.
    top: usize,
    /// The rows inside the border, as last drawn.
    rows: u16,
}

impl Panel {
    /// Makes the next frame lay the form out again.
    pub fn invalidate(&mut self) {
        self.width = 0;
    }

    /// Lays the form out, and returns the rows that it needs within `room`.
    pub fn height(&mut self, form: &dyn Form, room: Size) -> Option<u16> {
        if self.width != room.width {
            self.width = room.width;
            self.view = form.view(room.width.saturating_sub(BORDER_COLUMNS));
        }
        let needed = self.view.as_ref()?.lines.len() + usize::from(BORDER_ROWS);
        Some(needed.min(room.height.into()) as u16)
    }

    pub fn rows(&self) -> u16 {
        self.rows
    }

    /// Whether some lines are out of sight.
    pub fn overflows(&self) -> bool {
        self.view.as_ref().is_some_and(|view| view.lines.len() > self.rows.into())
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    /// The border stands out only if the dialog `is_active`, which is when keys go to it.
    pub fn draw(&mut self, area: Rect, frame: &mut Frame, keys: &Keys, is_active: bool) {
        let Some(view) = &self.view else { return };
        self.rows = area.height.saturating_sub(BORDER_ROWS);
        let hidden = view.lines.len().saturating_sub(self.rows.into());
        if let Some(selected) = view.selected_line {
            self.top = (selected + 1).saturating_sub(self.rows.into());
        }
        self.top = self.top.min(hidden);
        let mut title = view.title.clone();
        if self.top < hidden {
            let more = text::count(hidden - self.top, "more line");
            title += &format!("  ({more} below; {} scrolls)", keys.label(Action::PageDown));
        }
        let inside = draw_border(frame, area, &title, if is_active { theme().warning } else { theme().border });
        frame.draw_rows(&view.lines[self.top..], inside);
    }
}

//! One picture of the whole screen, into which the layers draw.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;
use ratatui::widgets::Widget;

/// The cells of the screen, and the place of the caret. Ratatui's own `Frame` works only with its `Terminal`, whose
/// place [`super::repaint`] takes.
#[derive(Default)]
pub struct Frame {
    buffer: Buffer,
    /// Without one, the terminal's cursor is hidden.
    caret: Option<Position>,
}

impl Frame {
    pub fn blank(columns: u16, rows: u16) -> Self {
        Self { buffer: Buffer::empty(Rect::new(0, 0, columns, rows)), caret: None }
    }

    pub fn clear(&mut self) {
        self.buffer.reset();
        self.caret = None;
    }

    pub fn area(&self) -> Rect {
        self.buffer.area
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    pub fn buffer_mut(&mut self) -> &mut Buffer {
        &mut self.buffer
    }

    pub fn caret(&self) -> Option<Position> {
        self.caret
    }

    pub fn set_caret(&mut self, position: Position) {
        self.caret = Some(position);
    }

    pub fn render_widget(&mut self, widget: impl Widget, area: Rect) {
        widget.render(area, &mut self.buffer);
    }

    /// Draws as many of `rows` as fit into `area`, which must be blank. They have been wrapped already.
    pub fn draw_rows(&mut self, rows: &[Line], area: Rect) {
        for (row, row_area) in rows.iter().zip(area.rows()) {
            self.draw_row(row, row_area);
        }
    }

    /// Draws into the first row of `area`, which must be blank. Unlike ratatui's widgets, it does not look for
    /// graphemes in ASCII text, which would take most of a frame's time.
    pub fn draw_row(&mut self, row: &Line, area: Rect) {
        let mut x = area.x;
        for span in &row.spans {
            let style = row.style.patch(span.style);
            let room = usize::from(area.right() - x);
            if room == 0 {
                break;
            }
            if span.content.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
                let start = self.buffer.index_of(x, area.y);
                for (cell, byte) in self.buffer.content[start..start + room].iter_mut().zip(span.content.bytes()) {
                    if byte != b' ' {
                        cell.set_char(byte.into());
                    }
                    cell.set_style(style);
                    x += 1;
                }
            } else {
                (x, _) = self.buffer.set_stringn(x, area.y, &span.content, room, style);
            }
        }
    }
}

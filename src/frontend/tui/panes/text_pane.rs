//! Plain text that scrolls, such as a command's output or the help. Only the lines in sight are wrapped.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::render::wrap_text;
use crate::text;

const MAX_LINE_BYTES: usize = 4000;
const LINES_ABOVE_MATCH: usize = 2;

#[derive(Default)]
pub struct TextPane {
    title: String,
    lines: Vec<String>,
    /// The first line in sight. `None` follows the end.
    top: Option<usize>,
    /// The first line in sight when the end is shown, as last drawn.
    end_top: usize,
    /// The line of the last search match.
    found: Option<usize>,
}

impl TextPane {
    /// A text that is read from the top.
    pub fn page(title: &str, text: &str) -> Self {
        let lines = text.lines().map(|line| text::clip(line, MAX_LINE_BYTES).into_owned()).collect();
        Self { title: title.to_owned(), lines, top: Some(0), ..Self::default() }
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    pub fn scroll(&mut self, rows: isize) {
        let top = self.top.unwrap_or(self.end_top).saturating_add_signed(rows);
        self.top = if top < self.end_top { Some(top) } else { None };
    }

    /// Scrolls to the first match, or with `is_next` to the one after the last. Returns whether there is one.
    pub fn find(&mut self, query: &str, is_next: bool) -> bool {
        let query = query.to_lowercase();
        let start = if is_next { self.found.map_or(0, |found| found + 1) } else { 0 };
        let Some(found) = (start..self.lines.len()).find(|index| self.lines[*index].to_lowercase().contains(&query))
        else {
            return false;
        };
        self.found = Some(found);
        self.top = Some(found.saturating_sub(LINES_ABOVE_MATCH));
        true
    }

    fn rows(&self, index: usize, width: u16) -> Vec<Line<'static>> {
        let style = if self.found == Some(index) { Style::new().reversed() } else { Style::new() };
        wrap_text(&self.lines[index], style, width)
    }

    pub fn draw(&mut self, area: Rect, frame: &mut Frame) {
        let height = usize::from(area.height);
        let mut end_rows = Vec::new();
        self.end_top = self.lines.len();
        while end_rows.len() < height && self.end_top > 0 {
            self.end_top -= 1;
            end_rows.splice(0..0, self.rows(self.end_top, area.width));
        }
        let rows = match self.top {
            Some(top) if top < self.end_top => {
                (top..self.lines.len()).flat_map(|index| self.rows(index, area.width)).take(height).collect()
            }
            _ => end_rows.split_off(end_rows.len().saturating_sub(height)),
        };
        frame.draw_rows(&rows, area);
    }
}

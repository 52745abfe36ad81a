//! Plain text that scrolls: a command's output, or a page of help. Only the lines in sight are wrapped.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use crate::frontend::tui::render::wrap_text;
use crate::frontend::tui::theme::theme;
use crate::text::{self, pattern};

#[derive(Default)]
pub struct TextPane {
    pub title: String,
    lines: Vec<String>,
    /// The first line in sight; `None` follows the end.
    top: Option<usize>,
    /// The `top` that shows the end, as last drawn.
    last_top: usize,
    marks_failures: bool,
    found: Option<usize>,
}

impl TextPane {
    pub fn from_top(title: String, text: String) -> Self {
        let mut pane = Self { title, top: Some(0), ..Self::default() };
        pane.set(text);
        pane
    }

    pub fn following(title: &str) -> Self {
        Self { title: title.to_owned(), marks_failures: true, ..Self::default() }
    }

    pub fn set(&mut self, text: String) {
        self.lines = text.lines().map(|line| text::clip(line, 4000).into_owned()).collect();
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top =
            Some(self.top.unwrap_or(self.last_top).saturating_add_signed(rows)).filter(|top| *top < self.last_top);
    }

    /// Scrolls to the first match, or with `goes_on` to the one after the last found.
    pub fn find(&mut self, query: &str, goes_on: bool) -> bool {
        let (query, from) = (query.to_lowercase(), self.found.filter(|_| goes_on).map_or(0, |found| found + 1));
        let found = (from..self.lines.len()).find(|at| self.lines[*at].to_lowercase().contains(&query));
        found.inspect(|at| (self.found, self.top) = (Some(*at), Some(at.saturating_sub(2)))).is_some()
    }

    fn rows(&self, line: &str, width: u16) -> Vec<Line<'static>> {
        let style = if self.found.and_then(|at| self.lines.get(at)).is_some_and(|found| found == line) {
            Style::new().reversed()
        } else if line.starts_with("[… ") {
            theme().muted
        } else if self.marks_failures
            && pattern!(r"^(FAIL|ERROR|error|E  |not ok|\w*Error)|FAILED|panicked").is_match(line)
        {
            theme().bad
        } else {
            Style::new()
        };
        wrap_text(line, style, width)
    }

    pub fn draw_in(&mut self, area: Rect, frame: &mut Frame) {
        let (height, mut end) = (usize::from(area.height), Vec::new());
        self.last_top = self.lines.len();
        while end.len() < height && self.last_top > 0 {
            self.last_top -= 1;
            end.splice(0..0, self.rows(&self.lines[self.last_top], area.width));
        }
        let rows = match self.top.filter(|top| *top < self.last_top) {
            Some(top) => self.lines[top..].iter().flat_map(|line| self.rows(line, area.width)).take(height).collect(),
            None => end.split_off(end.len().saturating_sub(height)),
        };
        frame.render_widget(Paragraph::new(rows), area);
    }
}

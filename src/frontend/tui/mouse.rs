//! Tells a click from a drag and a double click, and selects the text of the screen as a terminal would.
//!
//! The program needs the mouse for its wheel, which takes selecting away from the terminal. So it is done here, on the
//! cells of the last frame, and without the borders that a terminal would copy too.

use std::time::{Duration, Instant};

use crossterm::event::{Event, MouseButton, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Modifier;
use ratatui::symbols::line::VERTICAL;

use super::render::BORDER_COLUMNS;
use crate::text;

/// A click acts after this time, unless a second one makes it a double click.
const DOUBLE_CLICK: Duration = Duration::from_millis(250);

/// Whether the left button has gone down.
pub fn is_press(input: &Event) -> bool {
    matches!(input, Event::Mouse(mouse) if mouse.kind == MouseEventKind::Down(MouseButton::Left))
}

/// The state of the left button, and the text that it has selected.
#[derive(Default)]
pub struct Mouse {
    /// The frame at the last press. A drag shows it, so that text does not move under the pointer.
    frame: Buffer,
    state: State,
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Pressed(Position),
    Clicked {
        at: Position,
        due: Instant,
    },
    Dragging(Selection),
    /// It stays marked for as long as the same text is there.
    Selected(Selection, String),
}

/// The cells from `anchor` to `head` in reading order, within `bounds`.
#[derive(Clone, Copy)]
struct Selection {
    anchor: Position,
    head: Position,
    bounds: Rect,
}

impl Mouse {
    /// Returns the word that a double click has selected.
    pub fn press(&mut self, at: Position) -> Option<String> {
        if matches!(self.state, State::Clicked { at: first, .. } if first == at) {
            return self.select(Selection::of_word(at, &self.frame));
        }
        self.state = if self.frame.area.contains(at) { State::Pressed(at) } else { State::Idle };
        None
    }

    pub fn drag(&mut self, to: Position) {
        match &mut self.state {
            State::Pressed(at) if *at != to => {
                self.state = State::Dragging(Selection::starting_at(*at, &self.frame).reaching(to));
            }
            State::Dragging(selection) => *selection = selection.reaching(to),
            _ => {}
        }
    }

    /// Returns the text that a drag has selected.
    pub fn release(&mut self, now: Instant) -> Option<String> {
        match self.state {
            State::Pressed(at) => self.state = State::Clicked { at, due: now + DOUBLE_CLICK },
            State::Dragging(selection) => return self.select(selection),
            _ => {}
        }
        None
    }

    fn select(&mut self, selection: Selection) -> Option<String> {
        let text = selection.text(&self.frame);
        self.state = State::Selected(selection, text.clone());
        if text.trim().is_empty() { None } else { Some(text) }
    }

    pub fn reset(&mut self) {
        self.state = State::Idle;
    }

    pub fn click_due_at(&self) -> Option<Instant> {
        if let State::Clicked { due, .. } = self.state { Some(due) } else { None }
    }

    /// Returns a click once it is known to be a single one.
    pub fn take_click(&mut self, now: Instant) -> Option<Position> {
        match self.state {
            State::Clicked { at, due } if due <= now => {
                self.reset();
                Some(at)
            }
            _ => None,
        }
    }

    /// Marks the selection in a finished frame.
    pub fn draw(&mut self, buffer: &mut Buffer) {
        if buffer.area != self.frame.area {
            self.reset();
        }
        match &self.state {
            State::Dragging(selection) => {
                buffer.content.clone_from(&self.frame.content);
                selection.mark(buffer);
            }
            State::Selected(selection, text) if selection.text(buffer) == *text => {
                self.frame.content.clone_from(&buffer.content);
                selection.mark(buffer);
            }
            State::Selected(..) => self.reset(),
            State::Idle | State::Pressed(_) | State::Clicked { .. } => {}
        }
    }

    /// Keeps the frame for the press that follows, unless it has the marks of a selection or the button is down.
    pub fn remember(&mut self, shown: &Buffer) {
        if matches!(self.state, State::Idle | State::Clicked { .. }) {
            self.frame.area = shown.area;
            self.frame.content.clone_from(&shown.content);
        }
    }
}

impl Selection {
    /// A selection that starts inside a border stays inside it.
    fn starting_at(at: Position, frame: &Buffer) -> Self {
        let screen = frame.area;
        let is_bordered = |y: &u16| frame[(screen.x, *y)].symbol() == VERTICAL;
        let top = (screen.y..=at.y).rev().take_while(is_bordered).last();
        let bottom = (at.y..screen.bottom()).take_while(is_bordered).last();
        let bounds = match top.zip(bottom) {
            Some((top, bottom)) if screen.width > BORDER_COLUMNS => {
                Rect::new(screen.x + BORDER_COLUMNS / 2, top, screen.width - BORDER_COLUMNS, bottom - top + 1)
            }
            _ => screen,
        };
        let anchor = Self { anchor: at, head: at, bounds }.reaching(at).head;
        Self { anchor, head: anchor, bounds }
    }

    fn reaching(self, to: Position) -> Self {
        let Self { bounds, .. } = self;
        let head = Position::new(to.x.clamp(bounds.x, bounds.right() - 1), to.y.clamp(bounds.y, bounds.bottom() - 1));
        Self { head, ..self }
    }

    /// A word includes the marks that paths and addresses have.
    fn of_word(at: Position, frame: &Buffer) -> Self {
        let start = Self::starting_at(at, frame);
        let Position { x, y } = start.anchor;
        let is_in_word = |x: &u16| {
            let follows_wide_letter = *x > 0 && text::width(frame[(x - 1, y)].symbol()) > 1;
            follows_wide_letter
                || frame[(*x, y)].symbol().contains(|c: char| c.is_alphanumeric() || "_-./:@~".contains(c))
        };
        let first = (start.bounds.x..=x).rev().take_while(is_in_word).last().unwrap_or(x);
        let last = (x..start.bounds.right()).take_while(is_in_word).last().unwrap_or(x);
        Self { anchor: Position::new(first, y), head: Position::new(last, y), ..start }
    }

    /// The selected part of each row.
    fn rows(self) -> impl Iterator<Item = Rect> {
        let mut ends = [self.anchor, self.head];
        ends.sort_by_key(|end| (end.y, end.x));
        let [first, last] = ends;
        (first.y..=last.y).map(move |y| {
            let left = if y == first.y { first.x } else { self.bounds.x };
            let right = if y == last.y { last.x + 1 } else { self.bounds.right() };
            Rect::new(left, y, right - left, 1)
        })
    }

    fn text(self, frame: &Buffer) -> String {
        let mut lines = Vec::new();
        for row in self.rows() {
            let mut line = String::new();
            let mut x = row.x;
            while x < row.right() {
                let symbol = frame[(x, row.y)].symbol();
                line += symbol;
                x += text::width(symbol).max(1) as u16;
            }
            lines.push(line.trim_end().to_owned());
        }
        lines.join("\n")
    }

    fn mark(self, buffer: &mut Buffer) {
        for position in self.rows().flat_map(Rect::positions) {
            buffer[position].modifier.toggle(Modifier::REVERSED);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PANE: [&str; 5] =
        ["╭────────────────╮", "│ see src/a.py,  │", "│ 表示 and more  │", "╰────────────────╯", " > draft          "];

    fn mouse() -> Mouse {
        let mut mouse = Mouse::default();
        mouse.remember(&Buffer::with_lines(PANE));
        mouse
    }

    fn dragged(from: (u16, u16), to: (u16, u16)) -> Option<String> {
        let mut mouse = mouse();
        mouse.press(from.into());
        mouse.drag(to.into());
        mouse.release(Instant::now())
    }

    #[test]
    fn a_drag_stays_inside_its_pane_and_leaves_the_border_out() {
        assert_eq!(dragged((6, 1), (17, 4)).unwrap(), "src/a.py,\n表示 and more");
    }

    #[test]
    fn a_drag_may_go_backwards() {
        assert_eq!(dragged((5, 2), (0, 1)).unwrap(), "see src/a.py,\n表示");
    }

    #[test]
    fn a_double_click_selects_a_path_and_is_no_click() {
        let mut mouse = mouse();
        let now = Instant::now();
        mouse.press((8, 1).into());
        mouse.release(now);
        assert_eq!(mouse.press((8, 1).into()).unwrap(), "src/a.py");
        assert_eq!(mouse.take_click(now + DOUBLE_CLICK), None);
    }

    #[test]
    fn text_holds_still_during_a_drag() {
        let mut mouse = mouse();
        mouse.press((2, 1).into());
        mouse.drag((4, 1).into());
        let mut next_frame = Buffer::empty(mouse.frame.area);
        mouse.draw(&mut next_frame);
        assert_eq!(next_frame[(2, 1)].symbol(), "s");
        assert_eq!(mouse.release(Instant::now()).unwrap(), "see");
    }
}

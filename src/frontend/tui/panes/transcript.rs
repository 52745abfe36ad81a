//! The conversation pane. Only the entries in sight are laid out, so a long conversation is as quick as a short one.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::entries::Entries;
use super::entry::{Call, Entry};
use crate::frontend::tui::render::wrap_text;
use crate::frontend::tui::theme::theme;
use crate::protocol::{CallKind, Event};

const WELCOME: &str = "\nDescribe a task, and I inspect, plan, edit and run the checks.\n\n\
    You review each diff hunk by hunk before it lands, /undo takes a turn back, \
    and the verdict comes from checks that really ran.";
const ROWS_ABOVE_MATCH: isize = 2;

/// A row of an entry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    entry: usize,
    row: usize,
}

/// The conversation, and the part of it that is in sight.
#[derive(Default)]
pub struct Transcript {
    entries: Entries,
    /// The first row in sight. `None` follows the end.
    top: Option<Place>,
    height: usize,
    /// The text being searched for, in lower case.
    query: String,
    found: Option<Place>,
}

impl Transcript {
    pub fn push(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    pub fn receive(&mut self, event: Event) {
        if matches!(event, Event::Rewound(_)) {
            self.follow();
        }
        self.entries.receive(event);
    }

    pub fn has_messages(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::User { .. }))
    }

    pub fn last_answer(&self) -> Option<String> {
        self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Answer { text, .. } => Some(text.clone()),
            _ => None,
        })
    }

    /// What the model has said last, unless the user has spoken or an edit has landed since.
    pub fn explanation(&self) -> Option<&str> {
        for entry in self.entries.iter().rev() {
            match entry {
                Entry::Answer { text, .. } => return Some(text),
                Entry::User { .. } | Entry::Applied(_) => break,
                _ => {}
            }
        }
        None
    }

    pub fn last_command(&self) -> Option<String> {
        self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Call(Call { kind: CallKind::Command | CallKind::Check, title, .. }) => Some(title.clone()),
            _ => None,
        })
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    /// Scrolls to the end, and stays there as the conversation grows.
    pub fn follow(&mut self) {
        self.top = None;
    }

    fn above(&mut self, mut place: Place, mut rows: usize) -> Place {
        while rows > place.row && place.entry > 0 {
            rows -= place.row;
            place.entry -= 1;
            place.row = self.entries.rows(place.entry).len();
        }
        Place { row: place.row.saturating_sub(rows), ..place }
    }

    /// The first row in sight when the end is shown.
    fn end_top(&mut self) -> Place {
        self.above(Place { entry: self.entries.len(), row: 0 }, self.height)
    }

    pub fn scroll(&mut self, rows: isize) {
        let end_top = self.end_top();
        let mut top = self.top.unwrap_or(end_top).min(end_top);
        if rows < 0 {
            top = self.above(top, rows.unsigned_abs());
        } else {
            top.row += rows.unsigned_abs();
        }
        while top.entry < end_top.entry && top.row >= self.entries.rows(top.entry).len() {
            top.row -= self.entries.rows(top.entry).len();
            top.entry += 1;
        }
        self.top = if top < end_top { Some(top) } else { None };
    }

    /// Scrolls to the latest match, or with `is_next` to the one before the last. Returns whether there is one.
    pub fn find(&mut self, query: &str, is_next: bool) -> bool {
        self.query = query.to_lowercase();
        let before = match self.found {
            Some(found) if is_next => found,
            _ => Place { entry: self.entries.len(), row: 0 },
        };
        let candidates = 0..self.entries.len().min(before.entry + 1);
        let Some(place) = candidates.rev().find_map(|entry| self.last_match(entry, before)) else { return false };
        self.found = Some(place);
        self.top = Some(place);
        self.scroll(-ROWS_ABOVE_MATCH);
        true
    }

    fn last_match(&mut self, entry: usize, before: Place) -> Option<Place> {
        if !self.entries.get(entry).searchable().to_lowercase().contains(&self.query) {
            return None;
        }
        for (row, line) in self.entries.rows(entry).iter().enumerate().rev() {
            let place = Place { entry, row };
            if place < before && contains(line, &self.query) {
                return Some(place);
            }
        }
        // A match that wraps is in no single row.
        if entry < before.entry { Some(Place { entry, row: 0 }) } else { None }
    }

    pub fn end_search(&mut self) {
        self.query.clear();
    }

    /// Wraps the entries to a new width, and keeps the reader at the same part of the top entry.
    fn rewrap(&mut self, width: u16) {
        let Some(top) = self.top.take().filter(|top| top.entry < self.entries.len()) else {
            return self.entries.set_width(width);
        };
        let old_rows = self.entries.rows(top.entry).len().max(1);
        self.entries.set_width(width);
        let new_rows = self.entries.rows(top.entry).len();
        self.top = Some(Place { row: (top.row * new_rows + old_rows / 2) / old_rows, ..top });
    }

    pub fn draw(&mut self, area: Rect, frame: &mut Frame) {
        if self.entries.width() != area.width {
            self.rewrap(area.width);
        }
        self.height = area.height.into();
        let end_top = self.end_top();
        let top = self.top.unwrap_or(end_top).min(end_top);
        let mut rows = Vec::new();
        for entry in top.entry..self.entries.len() {
            let skipped = if entry == top.entry { top.row } else { 0 };
            let room = self.height - rows.len();
            rows.extend(self.entries.rows(entry).iter().skip(skipped).take(room).cloned());
            if rows.len() == self.height {
                break;
            }
        }
        if !self.query.is_empty() {
            for row in rows.iter_mut().filter(|row| contains(row, &self.query)) {
                row.style = row.style.patch(Style::new().reversed());
            }
        }
        if self.entries.iter().all(|entry| matches!(entry, Entry::Notice(..))) {
            rows.extend(wrap_text(WELCOME, theme().muted, area.width));
        }
        frame.render_widget(Paragraph::new(rows), area);
    }
}

fn contains(row: &Line, lower_case_query: &str) -> bool {
    row.to_string().to_lowercase().contains(lower_case_query)
}

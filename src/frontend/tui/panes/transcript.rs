//! The conversation pane: its entries, the selected one, and the search through them.

use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::entries::Entries;
use super::entry::{Call, Entry};
use super::search::Search;
use super::viewport::{Place, Viewport};
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::render::wrap_text;
use crate::frontend::tui::theme::theme;
use crate::protocol::{CallId, Event, Level};

const WELCOME: &str = "\nDescribe a task, and I inspect, plan, edit and run the checks.\n\n\
    You review each diff hunk by hunk before it lands, /undo takes a turn back, \
    and the verdict comes from checks that really ran.";
const ROWS_ABOVE_MATCH: usize = 2;

/// The conversation, and the part of it that is in sight.
#[derive(Default)]
pub struct Transcript {
    entries: Entries,
    viewport: Viewport,
    /// The index of the selected entry.
    selected: Option<usize>,
    search: Search,
    /// Where the rows were last drawn.
    area: Rect,
    /// Whether an entry in sight is waiting for its syntax colours.
    awaits_colours: bool,
}

impl Transcript {
    pub fn push(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    /// Makes the next command show more of its output, as the user has run it to see that.
    pub fn expect_users_command(&mut self) {
        self.entries.expect_users_command();
    }

    pub fn receive(&mut self, event: Event) {
        let mut grown = None;
        match &event {
            Event::Rewound(_) => {
                self.follow();
                self.deselect();
            }
            Event::Prompt(..) => self.deselect(),
            Event::StoredOutput { id, .. } => grown = self.entries.position_of_call(*id),
            _ => {}
        }
        self.entries.receive(event);
        self.selected.take_if(|index| *index >= self.entries.len());
        if let Some(index) = grown {
            self.viewport.reveal(index, &mut self.entries);
            if matches!(self.entry(index), Entry::Call(call) if call.kind().runs_in_shell()) {
                // The result of a command is at the end of its output.
                self.viewport.reveal_end(index, &mut self.entries);
            }
        }
    }

    pub fn has_messages(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::User { .. }))
    }

    /// Whether there is nothing but notices so far.
    pub fn is_blank(&self) -> bool {
        self.entries.iter().all(|entry| matches!(entry, Entry::Notice(..)))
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

    /// The last entry, if it is a warning or an error.
    pub fn latest_warning(&self) -> Option<&str> {
        match self.entries.iter().next_back()? {
            Entry::Notice(Level::Warning | Level::Error, text) => Some(text),
            _ => None,
        }
    }

    pub fn last_command(&self) -> Option<&Call> {
        self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Call(call) if call.kind().runs_in_shell() => Some(call),
            _ => None,
        })
    }

    pub fn has_more_below(&self) -> bool {
        !self.viewport.is_following()
    }

    /// Scrolls to the end, and stays there as the conversation grows.
    pub fn follow(&mut self) {
        self.viewport.follow();
    }

    pub fn scroll(&mut self, rows: isize) {
        self.viewport.scroll(rows, &mut self.entries);
    }

    pub fn lay_out_page_above(&mut self) {
        self.viewport.lay_out_page_above(&mut self.entries);
    }

    /// The index of the selected entry.
    pub fn selected(&self) -> Option<usize> {
        self.selected
    }

    pub fn entry(&self, index: usize) -> &Entry {
        self.entries.get(index)
    }

    pub fn is_expanded(&self, index: usize) -> bool {
        self.entries.item(index).is_expanded()
    }

    /// The index of the entry that is drawn at `position`.
    pub fn entry_at(&self, position: Position) -> Option<usize> {
        let place = self.viewport.shown().get(usize::from(position.y.checked_sub(self.area.y)?))?;
        if place.entry < self.entries.len() && !self.is_gap(*place) { Some(place.entry) } else { None }
    }

    fn is_gap(&self, place: Place) -> bool {
        place.row == 0 && self.entries.has_gap(place.entry)
    }

    /// Returns whether there was an entry to select.
    pub fn select_last_in_sight(&mut self) -> bool {
        let Some(last) = self.entries.len().checked_sub(1) else { return false };
        self.selected = match self.viewport.shown().last() {
            Some(place) if self.has_more_below() => Some(place.entry.min(last)),
            _ => Some(last),
        };
        true
    }

    pub fn deselect(&mut self) {
        self.selected = None;
    }

    /// Selects the entry that is `steps` further on.
    pub fn move_selection(&mut self, steps: isize) {
        let Some(selected) = self.selected else { return };
        let index = selected.saturating_add_signed(steps).min(self.entries.len() - 1);
        self.selected = Some(index);
        self.viewport.reveal(index, &mut self.entries);
    }

    /// Scrolls, and takes the selection along if it would go out of sight.
    pub fn scroll_with_selection(&mut self, rows: isize) {
        self.scroll(rows);
        self.viewport.lay_out(self.area.width, self.area.height, &mut self.entries);
        if let Some(selected) = &mut self.selected
            && let [first, .., last] = self.viewport.shown()
        {
            *selected = (*selected).clamp(first.entry, last.entry);
        }
    }

    /// Expands or folds an entry. Returns the call whose stored output it now needs, if it needs one.
    pub fn toggle(&mut self, index: usize) -> Option<CallId> {
        if !self.entry(index).can_expand() {
            return None;
        }
        let is_expanded = !self.is_expanded(index);
        self.entries.item_mut(index).set_expanded(is_expanded);
        self.viewport.reveal(index, &mut self.entries);
        match self.entry(index) {
            Entry::Call(call) if is_expanded => Some(call.id()),
            _ => None,
        }
    }

    /// Scrolls to the latest match, or with `is_next` to the one before the last. Returns whether there is one.
    pub fn find(&mut self, query: &str, is_next: bool) -> bool {
        let Some(place) = self.search.find(query, is_next, &mut self.entries) else { return false };
        self.viewport.jump_to(place, ROWS_ABOVE_MATCH, &mut self.entries);
        true
    }

    pub fn end_search(&mut self) {
        self.search = Search::default();
    }

    /// Whether the last frame lacked syntax colours that are on their way. Asking resets it, as the pane may not be
    /// in the next frame.
    pub fn take_awaits_colours(&mut self) -> bool {
        std::mem::take(&mut self.awaits_colours)
    }

    pub fn draw(&mut self, area: Rect, frame: &mut Frame) {
        self.area = area;
        self.viewport.lay_out(area.width, area.height, &mut self.entries);
        let mut free_rows = area.rows();
        for places in self.viewport.shown().chunk_by(|a, b| a.entry == b.entry) {
            let Place { entry, row: first } = places[0];
            self.awaits_colours |= self.entries.item_mut(entry).poll_colours();
            for (row, row_area) in self.entries.rows(entry).iter().skip(first).zip(&mut free_rows) {
                frame.draw_row(row, row_area);
                if self.search.matches(row) {
                    frame.buffer_mut().set_style(row_area, Style::new().reversed());
                }
            }
        }
        if self.is_blank() {
            for (row, row_area) in wrap_text(WELCOME, theme().muted, area.width).iter().zip(free_rows) {
                frame.draw_row(row, row_area);
            }
        }
        self.draw_selection_bar(frame);
    }

    /// The bar stands in the border's padding, so that selecting an entry does not move its text.
    fn draw_selection_bar(&self, frame: &mut Frame) {
        for (y, place) in (self.area.y..).zip(self.viewport.shown()) {
            if self.selected == Some(place.entry) && !self.is_gap(*place) {
                frame.render_widget(
                    Span::styled("▌", theme().accent),
                    Rect::new(self.area.x.saturating_sub(1), y, 1, 1),
                );
            }
        }
    }
}

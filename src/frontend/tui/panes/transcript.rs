//! The conversation pane: its entries, the selected one, and the search through them.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::entries::Entries;
use super::entry::{Call, Entry};
use super::viewport::{Place, Viewport};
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

#[derive(Default)]
struct Search {
    /// The text being searched for, in lower case.
    query: String,
    found: Option<Place>,
    /// The entry that was expanded only to show the match.
    expanded: Option<usize>,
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
        self.search.query = query.to_lowercase();
        let before = match self.search.found {
            Some(found) if is_next => found,
            _ => Place::start_of(self.entries.len()),
        };
        let expanded_before = self.search.expanded;
        let candidates = 0..self.entries.len().min(before.entry + 1);
        let Some(place) = candidates.rev().find_map(|entry| self.last_match(entry, before)) else { return false };
        if let Some(index) = expanded_before
            && index != place.entry
            && index < self.entries.len()
        {
            self.entries.item_mut(index).set_expanded(false);
        }
        self.search.found = Some(place);
        self.viewport.jump_to(place, ROWS_ABOVE_MATCH, &mut self.entries);
        true
    }

    fn last_match(&mut self, entry: usize, before: Place) -> Option<Place> {
        if !self.entry(entry).searchable().to_lowercase().contains(&self.search.query) {
            return None;
        }
        let is_shown = self.entries.rows(entry).iter().any(|row| contains(row, &self.search.query));
        if !is_shown && self.entry(entry).can_expand() && !self.is_expanded(entry) {
            self.entries.item_mut(entry).set_expanded(true);
            self.search.expanded = Some(entry);
        }
        for (row, line) in self.entries.rows(entry).iter().enumerate().rev() {
            let place = Place { entry, row };
            if place < before && contains(line, &self.search.query) {
                return Some(place);
            }
        }
        // A match that wraps is in no single row.
        if entry < before.entry { Some(Place::start_of(entry)) } else { None }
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
        let mut rows = Vec::new();
        for places in self.viewport.shown().chunk_by(|a, b| a.entry == b.entry) {
            let Place { entry, row } = places[0];
            self.awaits_colours |= self.entries.item_mut(entry).poll_colours();
            rows.extend(self.entries.rows(entry).iter().skip(row).take(places.len()).cloned());
        }
        if !self.search.query.is_empty() {
            for row in rows.iter_mut().filter(|row| contains(row, &self.search.query)) {
                row.style = row.style.patch(Style::new().reversed());
            }
        }
        if self.is_blank() {
            rows.extend(wrap_text(WELCOME, theme().muted, area.width));
        }
        frame.render_widget(Paragraph::new(rows), area);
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

fn contains(row: &Line, lower_case_query: &str) -> bool {
    row.to_string().to_lowercase().contains(lower_case_query)
}

//! Searches the conversation from its end backwards, and expands an entry that would hide its match.

use ratatui::text::Line;

use super::entries::Entries;
use super::viewport::Place;

#[derive(Default)]
pub struct Search {
    /// The text being searched for, in lower case.
    query: String,
    found: Option<Place>,
    /// The entry that was expanded only to show the last match.
    expanded: Option<usize>,
}

impl Search {
    /// Returns the latest match, or with `is_next` the one before the last.
    pub fn find(&mut self, query: &str, is_next: bool, entries: &mut Entries) -> Option<Place> {
        self.query = query.to_lowercase();
        let before = match self.found {
            Some(found) if is_next => found,
            _ => Place::start_of(entries.len()),
        };
        let expanded_before = self.expanded;
        let candidates = 0..entries.len().min(before.entry + 1);
        let place = candidates.rev().find_map(|entry| self.last_match(entry, before, entries))?;
        if let Some(index) = expanded_before
            && index != place.entry
            && index < entries.len()
        {
            entries.item_mut(index).set_expanded(false);
        }
        self.found = Some(place);
        self.found
    }

    fn last_match(&mut self, entry: usize, before: Place, entries: &mut Entries) -> Option<Place> {
        if !entries.get(entry).searchable().to_lowercase().contains(&self.query) {
            return None;
        }
        let is_hidden = !self.query.is_empty() && !entries.rows(entry).iter().any(|row| self.matches(row));
        if is_hidden && entries.get(entry).can_expand() && !entries.item(entry).is_expanded() {
            entries.item_mut(entry).set_expanded(true);
            self.expanded = Some(entry);
        }
        for (row, line) in entries.rows(entry).iter().enumerate().rev() {
            let place = Place { entry, row };
            if place < before && self.matches(line) {
                return Some(place);
            }
        }
        // A match that wraps is in no single row.
        if entry < before.entry { Some(Place::start_of(entry)) } else { None }
    }

    /// An empty query matches no row.
    pub fn matches(&self, row: &Line) -> bool {
        !self.query.is_empty() && row.to_string().to_lowercase().contains(&self.query)
    }
}

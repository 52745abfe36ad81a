//! The part of the conversation that is in sight. Only its entries are laid out, so a long conversation is as quick
//! as a short one.

use super::entries::Entries;

/// A row of an entry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub entry: usize,
    pub row: usize,
}

impl Place {
    pub fn start_of(entry: usize) -> Self {
        Self { entry, row: 0 }
    }

    /// The place that is a number of rows higher up, or the very first.
    fn above(mut self, mut rows: usize, entries: &mut Entries) -> Self {
        while rows > self.row && self.entry > 0 {
            rows -= self.row;
            self.entry -= 1;
            self.row = entries.rows(self.entry).len();
        }
        Self { row: self.row.saturating_sub(rows), ..self }
    }
}

#[derive(Default)]
pub struct Viewport {
    /// The first row in sight. `None` follows the end.
    top: Option<Place>,
    height: usize,
    /// The rows in sight, as last laid out.
    shown: Vec<Place>,
}

impl Viewport {
    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub fn follow(&mut self) {
        self.top = None;
    }

    pub fn shown(&self) -> &[Place] {
        &self.shown
    }

    /// The first row in sight when the end is shown.
    fn end_top(&self, entries: &mut Entries) -> Place {
        Place::start_of(entries.len()).above(self.height, entries)
    }

    /// Puts `top` first. If that shows the end, the view follows it again.
    fn move_to(&mut self, top: Place, entries: &mut Entries) {
        self.top = if top < self.end_top(entries) { Some(top) } else { None };
    }

    /// Puts `place` near the top, with `rows_above` rows before it.
    pub fn jump_to(&mut self, place: Place, rows_above: usize, entries: &mut Entries) {
        self.move_to(place.above(rows_above, entries), entries);
    }

    pub fn scroll(&mut self, rows: isize, entries: &mut Entries) {
        let end_top = self.end_top(entries);
        let mut top = self.top.unwrap_or(end_top).min(end_top);
        if rows < 0 {
            top = top.above(rows.unsigned_abs(), entries);
        } else {
            top.row += rows.unsigned_abs();
        }
        while top.entry < end_top.entry && top.row >= entries.rows(top.entry).len() {
            top.row -= entries.rows(top.entry).len();
            top.entry += 1;
        }
        self.move_to(top, entries);
    }

    /// Scrolls as little as will show all of an entry, or its start if it is too tall.
    pub fn reveal(&mut self, entry: usize, entries: &mut Entries) {
        let start = Place::start_of(entry);
        let showing_its_end = Place::start_of(entry + 1).above(self.height, entries);
        let top = self.top.or(self.shown.first().copied()).unwrap_or(start);
        self.move_to(top.max(showing_its_end).min(start), entries);
    }

    /// Scrolls down, if that is needed to show the end of an entry.
    pub fn reveal_end(&mut self, entry: usize, entries: &mut Entries) {
        if let Some(top) = self.top {
            self.move_to(top.max(Place::start_of(entry + 1).above(self.height, entries)), entries);
        }
    }

    /// A reader who has scrolled back is likely to go further, so the rows for that are made ready.
    pub fn lay_out_page_above(&self, entries: &mut Entries) {
        if let Some(top) = self.top.filter(|top| top.entry < entries.len()) {
            top.above(self.height, entries);
        }
    }

    /// Wraps the entries to a new width, and keeps the reader at the same part of the top entry.
    fn rewrap(&mut self, width: u16, entries: &mut Entries) {
        let Some(top) = self.top.take().filter(|top| top.entry < entries.len()) else {
            return entries.set_width(width);
        };
        let old_rows = entries.rows(top.entry).len().max(1);
        entries.set_width(width);
        let new_rows = entries.rows(top.entry).len();
        self.top = Some(Place { row: (top.row * new_rows + old_rows / 2) / old_rows, ..top });
    }

    /// Works out which rows are in sight in an area of this size.
    pub fn lay_out(&mut self, width: u16, height: u16, entries: &mut Entries) {
        if entries.width() != width {
            self.rewrap(width, entries);
        }
        self.height = height.into();
        let end_top = self.end_top(entries);
        self.top.take_if(|top| *top >= end_top);
        let top = self.top.unwrap_or(end_top);
        self.shown.clear();
        for entry in top.entry..entries.len() {
            let room = self.height - self.shown.len();
            if room == 0 {
                break;
            }
            let first = if entry == top.entry { top.row } else { 0 };
            self.shown.extend((first..entries.rows(entry).len()).take(room).map(|row| Place { entry, row }));
        }
    }
}

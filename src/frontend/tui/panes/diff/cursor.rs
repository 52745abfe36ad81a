//! Where the user is in a diff: the selected hunk, the line picked for a comment, and the rows in sight.

use super::comments::{self, Target};
use super::document::{Address, Document, Marks};
use crate::frontend::tui::keys::Action;
use crate::protocol::Sign;

/// A row of a hunk, counting from its header.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub hunk: usize,
    pub row: usize,
}

/// The methods that move it need a document with at least one hunk.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    /// The index of the selected hunk.
    hunk: usize,
    /// The changed line of that hunk which a comment is being written on.
    picked_line: Option<usize>,
    /// Whether a comment is being written, so that scrolling must not select another hunk.
    is_fixed: bool,
    /// The first row in sight.
    top: Place,
    /// The number of rows in sight.
    height: usize,
}

impl Cursor {
    /// The same place in a newer version of the document.
    pub fn carried(self, earlier: &Document, document: &Document) -> Self {
        let mut carried = Self { hunk: self.hunk.min(document.len().saturating_sub(1)), picked_line: None, ..self };
        if let Some(Target { file, hunk, line }) = self.target(earlier)
            && let Some(number) = comments::same_hunk(earlier.files(), document.files(), file, hunk)
        {
            carried.hunk = document.index_of(Address { file, number });
            carried.picked_line = line;
        }
        carried.top = Place { hunk: carried.hunk, row: 0 };
        carried
    }

    pub fn hunk(self) -> usize {
        self.hunk
    }

    pub fn top(self) -> Place {
        self.top
    }

    /// Takes note of the pane's height, and scrolls back if the end of the diff would leave rows empty.
    pub fn fit(&mut self, height: usize, document: &mut Document) {
        self.height = height;
        let is_end_far_below = document.len() > self.top.hunk + height;
        if is_end_far_below || self.top == Place::default() {
            return;
        }
        let mut end_top = Place { hunk: document.len(), row: 0 };
        let mut rows = 0;
        while rows < height && end_top.hunk > 0 {
            end_top.hunk -= 1;
            rows += document.height(end_top.hunk);
        }
        end_top.row = rows.saturating_sub(height);
        self.top = self.top.min(end_top);
    }

    /// Goes to the start of the first hunk in sight, whose rows have been laid out anew.
    pub fn forget_row(&mut self) {
        self.top.row = 0;
    }

    /// What a comment would be about: the selected hunk, or its picked line.
    pub fn target(self, document: &Document) -> Option<Target> {
        if self.hunk >= document.len() {
            return None;
        }
        let Address { file, number } = document.address(self.hunk);
        Some(Target { file, hunk: number, line: self.picked_line })
    }

    /// Only a review marks its selected hunk.
    pub fn marks(self, index: usize, document: &Document) -> Marks {
        if index == self.hunk && document.review().is_some() {
            Marks { is_selected: true, picked: self.picked_position(document) }
        } else {
            Marks::default()
        }
    }

    pub fn begin_comment(&mut self) {
        self.is_fixed = true;
    }

    pub fn end_comment(&mut self) {
        self.is_fixed = false;
        self.picked_line = None;
    }

    /// Picks the next or the previous changed line of the selected hunk. Above the first, the whole hunk is meant.
    pub fn pick_line(&mut self, steps: isize, document: &mut Document) {
        let count = document.hunk(self.hunk).changed_lines().count();
        let place = self.picked_line.map_or(0, |line| line + 1).saturating_add_signed(steps).min(count);
        self.picked_line = place.checked_sub(1);

        let row = self.picked_position(document).and_then(|line| document.row_of_line(self.hunk, line));
        let picked = Place { hunk: self.hunk, row: row.unwrap_or(0) };
        let rows_after = document.height(self.hunk) - picked.row;
        if picked <= self.top || self.rows_to_end_of_hunk(document) + 1 >= self.height + rows_after {
            self.top = Place { row: picked.row.saturating_sub(self.height / 2), ..picked };
        }
    }

    /// The picked line's index among all the lines of its hunk.
    fn picked_position(self, document: &Document) -> Option<usize> {
        let picked = self.picked_line?;
        let lines = document.hunk(self.hunk).lines.iter().enumerate();
        lines.filter(|(_, line)| line.sign != Sign::Context).map(|(position, _)| position).nth(picked)
    }

    /// Actions that are no moves do nothing.
    pub fn navigate(&mut self, action: Action, document: &mut Document) {
        let half_page = (self.height / 2).max(1);
        let file = document.address(self.hunk).file;
        match action {
            // The changes of a hunk that is taller than the pane are read to their end before the cursor leaves it.
            Action::NextHunk if self.are_changes_cut_off(document) => self.scroll(half_page as isize, document),
            Action::NextHunk => self.select(self.hunk + 1, document),
            Action::PreviousHunk if self.top.hunk == self.hunk && self.top.row > 0 => {
                self.top.row = self.top.row.saturating_sub(half_page);
            }
            Action::PreviousHunk => self.select(self.hunk.saturating_sub(1), document),
            Action::NextFile => self.select_file(file + 1, document),
            Action::PreviousFile => self.select_file(file.saturating_sub(1), document),
            Action::NextUntested => {
                let mut round = (self.hunk + 1..document.len()).chain(0..=self.hunk);
                if let Some(next) = round.find(|index| document.is_untested(*index)) {
                    self.select(next, document);
                }
            }
            Action::Top => {
                self.top = Place::default();
                self.scroll(0, document);
            }
            Action::Bottom => {
                self.top.hunk = document.len() - 1;
                self.scroll(isize::MAX, document);
            }
            _ => {}
        }
    }

    fn select_file(&mut self, file: usize, document: &mut Document) {
        let first_hunk = document.index_of(Address { file, number: 0 });
        self.select(if first_hunk < document.len() { first_hunk } else { self.hunk }, document);
    }

    fn select(&mut self, hunk: usize, document: &mut Document) {
        self.hunk = hunk.min(document.len() - 1);
        let start = Place { hunk: self.hunk, row: 0 };
        if start < self.top || self.is_hunk_cut_off(document) {
            self.top = start;
        }
    }

    /// Whether a changed line of the selected hunk is below the pane, or under the row that says there is more.
    fn are_changes_cut_off(self, document: &mut Document) -> bool {
        let lines = &document.hunk(self.hunk).lines;
        let context_after = lines.iter().rev().take_while(|line| line.sign == Sign::Context).count();
        let is_last = self.hunk + 1 == document.len();
        let room = if is_last { self.height } else { (self.height + context_after).saturating_sub(1) };
        self.rows_to_end_of_hunk(document) > room
    }

    fn is_hunk_cut_off(self, document: &mut Document) -> bool {
        self.rows_to_end_of_hunk(document) > self.height
    }

    /// The rows from the top of the pane to the end of the selected hunk. Counting stops well past a screenful.
    fn rows_to_end_of_hunk(self, document: &mut Document) -> usize {
        let hunks = (self.top.hunk..=self.hunk).take(self.height.max(1));
        let rows: usize = hunks.map(|index| document.height(index)).sum();
        rows.saturating_sub(self.top.row)
    }

    pub fn scroll(&mut self, rows: isize, document: &mut Document) {
        let last = document.len() - 1;
        let mut hunk = self.top.hunk;
        let mut row = (self.top.row as isize).saturating_add(rows);
        while row < 0 && hunk > 0 {
            hunk -= 1;
            row += document.height(hunk) as isize;
        }
        while hunk < last && row >= document.height(hunk) as isize {
            row -= document.height(hunk) as isize;
            hunk += 1;
        }
        self.top = Place { hunk, row: row.max(0) as usize };
        if hunk == last {
            self.top.row = self.top.row.min(document.height(last).saturating_sub(self.height));
        }
        let is_below = self.rows_to_end_of_hunk(document) > self.height + document.height(self.hunk);
        if (self.hunk < hunk || is_below) && !self.is_fixed {
            self.hunk = hunk;
        }
    }
}

//! The diff pane: a review with ticks, or a change to look at. Only the hunks in sight are laid out.

mod banner;
mod comments;
mod cursor;
mod document;
mod evidence;
mod header;
pub mod hunk;
mod review;
mod revision;
mod words;

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use self::comments::Target;
use self::cursor::Cursor;
use self::document::Document;
use self::review::ReviewState;
pub use self::revision::SentBack;
use crate::frontend::tui::frame::Frame;
use crate::frontend::tui::keys::Action;
use crate::frontend::tui::theme::theme;
use crate::protocol::{FileDiff, Ticks};

/// The rows that are kept free for the tests' result, which comes after the review has opened.
const ROWS_FOR_NOTES: usize = 3;

/// A diff, and the user's place in it.
#[derive(Default)]
pub struct DiffPane {
    heading: String,
    document: Document,
    cursor: Cursor,
}

/// All that keys can change in a diff pane.
pub struct Bookmark {
    cursor: Cursor,
    is_layout_flipped: bool,
    ticks: Ticks,
}

impl DiffPane {
    /// A change to look at.
    pub fn showing(heading: &str, files: Vec<FileDiff>) -> Self {
        Self { heading: heading.to_owned(), document: Document::new(files), cursor: Cursor::default() }
    }

    /// A review. If `earlier` is a review too, its ticks, comments, cursor and layout are kept.
    pub fn review(files: Vec<FileDiff>, reason: Option<String>, earlier: &Self, sent_back: &[SentBack]) -> Self {
        let document = Document::for_review(files, reason, &earlier.document, sent_back);
        let cursor = earlier.cursor.carried(&earlier.document, &document);
        Self { heading: "Review".to_owned(), document, cursor }
    }

    /// Says which command made the changes under review, if one did.
    pub fn set_reviewed_command(&mut self, command: Option<String>) {
        if let Some(review) = self.review_state_mut() {
            review.set_command(command);
        }
    }

    /// Brings the list of hunks that were sent back up to date with this review.
    pub fn note_sent_back(&self, sent_back: &mut Vec<SentBack>) {
        self.document.note_sent_back(sent_back);
    }

    pub fn hunk_count(&self) -> usize {
        self.document.len()
    }

    pub fn is_empty(&self) -> bool {
        self.hunk_count() == 0
    }

    pub fn is_review(&self) -> bool {
        self.review_state().is_some()
    }

    pub fn review_state(&self) -> Option<&ReviewState> {
        self.document.review()
    }

    pub fn review_state_mut(&mut self) -> Option<&mut ReviewState> {
        self.document.review_mut()
    }

    /// What a comment would be about: the selected hunk, or its picked line.
    pub fn target(&self) -> Option<Target> {
        self.cursor.target(&self.document)
    }

    pub fn current_file(&self) -> usize {
        self.target().map_or(0, |target| target.file)
    }

    /// Picks the next or the previous changed line of the selected hunk for a comment.
    pub fn pick_line(&mut self, steps: isize) {
        if !self.is_empty() {
            self.cursor.pick_line(steps, &mut self.document);
        }
    }

    pub fn begin_comment(&mut self) {
        self.cursor.begin_comment();
    }

    pub fn end_comment(&mut self) {
        self.cursor.end_comment();
    }

    pub fn ticks(&self) -> Ticks {
        self.review_state().map(ReviewState::ticks).unwrap_or_default()
    }

    pub fn untested_count(&self) -> usize {
        self.review_state().map_or(0, ReviewState::untested_count)
    }

    /// A comment that asks the model for the missing tests, if any are missing.
    pub fn request_for_tests(&self) -> Option<String> {
        let review = self.review_state().filter(|review| review.untested_count() > 0)?;
        Some(evidence::request_for_tests(self.document.files(), review))
    }

    pub fn toggle_hunk(&mut self) {
        if let Some((target, review)) = self.target().zip(self.review_state_mut()) {
            review.toggle_hunk(target.file, target.hunk);
        }
    }

    pub fn toggle_file(&mut self) {
        if let Some((target, review)) = self.target().zip(self.review_state_mut()) {
            review.toggle_file(target.file);
        }
    }

    pub fn bookmark(&self) -> Bookmark {
        let ticks = self.review_state().map(|review| review.own_ticks().clone()).unwrap_or_default();
        Bookmark { cursor: self.cursor, is_layout_flipped: self.document.is_layout_flipped(), ticks }
    }

    /// Takes back the keys since `bookmark`, which must be of this same diff.
    pub fn return_to(&mut self, bookmark: Bookmark) {
        if self.document.is_layout_flipped() != bookmark.is_layout_flipped {
            self.document.flip_layout();
        }
        self.cursor = bookmark.cursor;
        if let Some(review) = self.review_state_mut() {
            review.set_ticks(bookmark.ticks);
        }
    }

    pub fn title(&self) -> String {
        banner::title(&self.heading, &self.document, self.cursor.hunk())
    }

    /// Moves the cursor or switches the layout. Other actions do nothing.
    pub fn navigate(&mut self, action: Action) {
        if action == Action::SideBySide {
            self.document.flip_layout();
            self.cursor.forget_row();
        } else if !self.is_empty() {
            self.cursor.navigate(action, &mut self.document);
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        if !self.is_empty() {
            self.cursor.scroll(rows, &mut self.document);
        }
    }

    fn set_width(&mut self, width: u16) {
        if self.document.width() != width {
            self.document.set_width(width);
            self.cursor.forget_row();
        }
    }

    /// The rows that the whole diff needs at this width. Counting stops once they are more than `max_rows`.
    pub fn height_within(&mut self, width: u16, max_rows: u16) -> usize {
        if self.is_empty() {
            return 0;
        }
        self.set_width(width);
        let mut rows = banner::rows(&self.document, self.current_file(), max_rows).len().max(ROWS_FOR_NOTES);
        for index in 0..self.hunk_count() {
            if rows > usize::from(max_rows) {
                break;
            }
            rows += self.document.height(index);
        }
        rows
    }

    pub fn draw(&mut self, area: Rect, frame: &mut Frame) {
        self.set_width(area.width);
        let banner = banner::rows(&self.document, self.current_file(), area.height);
        let banner_height = Constraint::Length((banner.len() as u16).min(area.height / 2));
        let [banner_area, area] = Layout::vertical([banner_height, Constraint::Fill(1)]).areas(area);
        frame.draw_rows(&banner, banner_area);
        let height = usize::from(area.height);
        self.cursor.fit(height, &mut self.document);

        // One row more than fits is laid out, to learn whether there is more below.
        let top = self.cursor.top();
        let mut rows = Vec::new();
        for index in top.hunk..self.hunk_count() {
            let first = if index == top.hunk { top.row } else { 0 };
            let marks = self.cursor.marks(index, &self.document);
            rows.extend(self.document.drawn_rows(index, first, height + 1 - rows.len(), marks));
            if rows.len() > height {
                break;
            }
        }
        // The name and the tick stay in sight in a long hunk.
        if top.row > 0 && !rows.is_empty() {
            rows[0] = self.document.header(top.hunk, self.cursor.marks(top.hunk, &self.document)).swap_remove(0);
        }
        if rows.len() > height && height > 2 {
            rows[height - 1] = Line::styled("  ↓ more", theme().warning);
        }
        frame.draw_rows(&rows, area);
    }
}

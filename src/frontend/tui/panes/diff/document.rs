//! The hunks of a change as one list, with the rows that each has at the pane's width.

use ratatui::text::{Line, Span};

use super::header::Header;
use super::hunk::{self, Row};
use super::review::ReviewState;
use super::revision::SentBack;
use crate::frontend::tui::theme::theme;
use crate::protocol::{FileDiff, FileState, Hunk};

/// This leaves about 80 columns for the code on each side.
const MIN_SIDE_BY_SIDE_COLUMNS: u16 = 174;
/// The columns to the left of a hunk, where the selected one has a bar.
const MARGIN: u16 = 2;

/// A change, and its review if it has one. A hunk's `index` counts through all the files.
#[derive(Default)]
pub struct Document {
    files: Vec<FileDiff>,
    hunks: Vec<HunkItem>,
    review: Option<ReviewState>,
    width: u16,
    /// Whether the user has asked for the opposite of the layout that suits the width.
    is_layout_flipped: bool,
}

struct HunkItem {
    address: Address,
    /// Its rows at the current width, once they have been needed.
    rows: Option<Vec<Row>>,
    /// The hunk that this is a revision of.
    revises: Option<SentBack>,
}

/// A file's index, and a hunk's index in that file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub file: usize,
    pub number: usize,
}

/// How the cursor marks a hunk.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub is_selected: bool,
    /// The line that a comment is being written on, as an index into all the hunk's lines.
    pub picked: Option<usize>,
}

impl Document {
    pub fn new(files: Vec<FileDiff>) -> Self {
        let mut hunks = Vec::new();
        for (file, diff) in files.iter().enumerate() {
            for number in 0..diff.hunks.len() {
                hunks.push(HunkItem { address: Address { file, number }, rows: None, revises: None });
            }
        }
        Self { files, hunks, ..Self::default() }
    }

    /// If `earlier` is under review too, its ticks, comments and layout are kept.
    pub fn for_review(files: Vec<FileDiff>, reason: Option<String>, earlier: &Self, sent_back: &[SentBack]) -> Self {
        let mut document = Self::new(files);
        for item in &mut document.hunks {
            let file = &document.files[item.address.file];
            item.revises = SentBack::revised_by(sent_back, file, &file.hunks[item.address.number]).cloned();
        }
        let mut review = ReviewState::new(&document.files, reason);
        if let Some(earlier_review) = &earlier.review {
            review.carry_over(&document.files, &earlier.files, earlier_review);
            document.is_layout_flipped = earlier.is_layout_flipped;
        }
        document.review = Some(review);
        document
    }

    /// Brings the list of hunks that were sent back up to date with this review.
    pub fn note_sent_back(&self, sent_back: &mut Vec<SentBack>) {
        let Some(review) = &self.review else { return };
        let is_revised = |sent: &SentBack| self.hunks.iter().any(|item| item.revises.as_ref() == Some(sent));
        sent_back.retain(|sent| !is_revised(sent));
        for index in 0..self.len() {
            let Address { file, number } = self.address(index);
            let comments: Vec<String> =
                review.comments().on_hunk(file, number).map(|comment| comment.text.clone()).collect();
            if !comments.is_empty() {
                let path = self.files[file].path.clone();
                sent_back.push(SentBack { path, hunk: self.hunk(index).clone(), comments });
            }
        }
    }

    pub fn files(&self) -> &[FileDiff] {
        &self.files
    }

    pub fn review(&self) -> Option<&ReviewState> {
        self.review.as_ref()
    }

    pub fn review_mut(&mut self) -> Option<&mut ReviewState> {
        self.review.as_mut()
    }

    /// The number of hunks.
    pub fn len(&self) -> usize {
        self.hunks.len()
    }

    pub fn address(&self, index: usize) -> Address {
        self.hunks[index].address
    }

    /// The index of the hunk at `address`, or of the first one after it.
    pub fn index_of(&self, address: Address) -> usize {
        self.hunks.partition_point(|item| item.address < address)
    }

    pub fn hunk(&self, index: usize) -> &Hunk {
        let Address { file, number } = self.address(index);
        &self.files[file].hunks[number]
    }

    pub fn is_untested(&self, index: usize) -> bool {
        let Address { file, number } = self.address(index);
        self.review().is_some_and(|review| review.is_untested(file, number))
    }

    pub fn is_layout_flipped(&self) -> bool {
        self.is_layout_flipped
    }

    pub fn flip_layout(&mut self) {
        self.is_layout_flipped = !self.is_layout_flipped;
        self.forget_rows();
    }

    pub fn width(&self) -> u16 {
        self.width
    }

    pub fn set_width(&mut self, width: u16) {
        self.width = width;
        self.forget_rows();
    }

    fn forget_rows(&mut self) {
        for hunk in &mut self.hunks {
            hunk.rows = None;
        }
    }

    pub fn height(&mut self, index: usize) -> usize {
        self.header(index, Marks::default()).len() + self.body(index).len()
    }

    /// The row that shows a line of a hunk, counting from the hunk's header.
    pub fn row_of_line(&mut self, index: usize, line: usize) -> Option<usize> {
        let in_body = self.body(index).iter().position(|row| row.lines.contains(&Some(line)))?;
        Some(self.header(index, Marks::default()).len() + in_body)
    }

    pub fn header(&self, index: usize, marks: Marks) -> Vec<Line<'static>> {
        let Address { file, number } = self.address(index);
        let header = Header {
            diff: &self.files[file],
            file,
            number,
            is_selected: marks.is_selected,
            review: self.review(),
            revises: self.hunks[index].revises.as_ref(),
        };
        header.rows(self.width)
    }

    fn body(&mut self, index: usize) -> &[Row] {
        let HunkItem { address, rows, .. } = &mut self.hunks[index];
        let file = &self.files[address.file];
        let width = self.width.saturating_sub(MARGIN);
        let suits_side_by_side = width >= MIN_SIDE_BY_SIDE_COLUMNS && file.state == FileState::Modified;
        let lay_out = if suits_side_by_side == self.is_layout_flipped { hunk::unified } else { hunk::side_by_side };
        rows.get_or_insert_with(|| lay_out(&file.hunks[address.number], &file.path, width))
    }

    /// Up to `count` rows of a hunk as they are drawn, from its row `first` on.
    pub fn drawn_rows(&mut self, index: usize, first: usize, count: usize, marks: Marks) -> Vec<Line<'static>> {
        let Address { file, number } = self.address(index);
        let is_rejected = |review: &ReviewState| !review.is_ticked(file, number) && !review.is_held_back(file, number);
        let is_dimmed = self.review().is_some_and(is_rejected);
        let bar = if marks.is_selected { '▌' } else { ' ' };
        let header = self.header(index, marks);
        let first_of_body = first.saturating_sub(header.len());
        let mut rows: Vec<Line> = header.into_iter().skip(first).take(count).collect();
        self.body(index);
        for row in self.hunks[index].rows.iter().flatten().skip(first_of_body).take(count - rows.len()) {
            let mut drawn = Line::from(Span::styled(format!("{bar}{}", self.sign(index, row, marks)), theme().accent));
            for span in &row.content.spans {
                drawn.push_span(if is_dimmed { span.clone().style(theme().muted) } else { span.clone() });
            }
            rows.push(drawn);
        }
        rows
    }

    /// The sign in a row's margin: that its line is picked for a comment, or is new in this revision.
    fn sign(&self, index: usize, row: &Row, marks: Marks) -> char {
        if marks.picked.is_some() && row.lines.contains(&marks.picked) {
            return '▶';
        }
        let lines = &self.hunk(index).lines;
        let is_new = |sent_back: &SentBack| row.lines.iter().flatten().any(|line| sent_back.lacks(&lines[*line]));
        if self.hunks[index].revises.as_ref().is_some_and(is_new) { '•' } else { ' ' }
    }
}

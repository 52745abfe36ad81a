//! The diff pane: a review with ticks, or a change to look at. Only the hunks in sight are laid out.

mod comments;
mod evidence;
mod header;
mod hunk;
mod review;
mod revision;
mod words;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use self::comments::Target;
use self::header::Header;
use self::hunk::Row;
use self::review::ReviewState;
pub use self::revision::SentBack;
use crate::frontend::tui::keys::Action;
use crate::frontend::tui::theme::theme;
use crate::protocol::{FileDiff, FileState, Hunk, Sign, Ticks};
use crate::text;

const MIN_SIDE_BY_SIDE_COLUMNS: u16 = 140;
/// A change of this many files gets a list of them above its hunks.
const MIN_LISTED_FILES: usize = 3;
/// The columns to the left of a hunk, where the selected one has a bar.
const MARGIN: u16 = 2;

#[derive(Default)]
pub struct DiffPane {
    heading: String,
    files: Vec<FileDiff>,
    /// The hunks of all files, in order.
    hunks: Vec<HunkItem>,
    review: Option<ReviewState>,
    /// The index in `hunks` of the selected hunk.
    cursor: usize,
    /// The changed line of that hunk which a comment is being written on.
    picked_line: Option<usize>,
    /// Whether a comment is being written, so that scrolling must not select another hunk.
    is_cursor_fixed: bool,
    /// The first row in sight.
    top: Place,
    /// Where the hunks were last drawn.
    area: Rect,
    /// Whether the user has asked for the opposite of the layout that suits the width.
    is_layout_flipped: bool,
}

struct HunkItem {
    file: usize,
    /// The hunk's index in its file.
    number: usize,
    /// Its rows at the current width, once they have been needed.
    rows: Option<Vec<Row>>,
    /// The hunk that this is a revision of.
    revises: Option<SentBack>,
}

/// A row of a hunk, counting from its header.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    hunk: usize,
    row: usize,
}

/// All that keys can change in a diff pane.
pub struct Bookmark {
    cursor: usize,
    top: Place,
    is_layout_flipped: bool,
    ticks: Ticks,
}

impl DiffPane {
    /// A change to look at.
    pub fn showing(heading: &str, files: Vec<FileDiff>) -> Self {
        let mut hunks = Vec::new();
        for (file, diff) in files.iter().enumerate() {
            hunks.extend((0..diff.hunks.len()).map(|number| HunkItem { file, number, rows: None, revises: None }));
        }
        Self { heading: heading.to_owned(), files, hunks, ..Self::default() }
    }

    /// A review. If `earlier` is a review too, its ticks, comments, cursor and layout are kept.
    pub fn review(files: Vec<FileDiff>, reason: Option<String>, earlier: &Self, sent_back: &[SentBack]) -> Self {
        let mut pane = Self::showing("Review", files);
        for item in &mut pane.hunks {
            let file = &pane.files[item.file];
            item.revises = SentBack::revised_by(sent_back, file, &file.hunks[item.number]).cloned();
        }
        let mut review = ReviewState::new(&pane.files, reason);
        if let Some(earlier_review) = &earlier.review {
            review.carry_over(&pane.files, &earlier.files, earlier_review);
            pane.is_layout_flipped = earlier.is_layout_flipped;
            pane.is_cursor_fixed = earlier.is_cursor_fixed;
            pane.cursor = earlier.cursor.min(pane.hunks.len().saturating_sub(1));
            if let Some(Target { file, hunk, line }) = earlier.target()
                && let Some(number) = comments::same_hunk(&earlier.files, &pane.files, file, hunk)
            {
                pane.cursor = pane.hunks.partition_point(|item| (item.file, item.number) < (file, number));
                pane.picked_line = line;
            }
            pane.top.hunk = pane.cursor;
        }
        pane.review = Some(review);
        pane
    }

    /// Brings the list of hunks that were sent back up to date with this review.
    pub fn note_sent_back(&self, sent_back: &mut Vec<SentBack>) {
        let Some(review) = &self.review else { return };
        let is_revised = |sent: &SentBack| self.hunks.iter().any(|item| item.revises.as_ref() == Some(sent));
        sent_back.retain(|sent| !is_revised(sent));
        for (index, item) in self.hunks.iter().enumerate() {
            let comments: Vec<String> =
                review.comments().on_hunk(item.file, item.number).map(|comment| comment.text.clone()).collect();
            if !comments.is_empty() {
                sent_back.push(SentBack {
                    path: self.files[item.file].path.clone(),
                    hunk: self.hunk(index).clone(),
                    comments,
                });
            }
        }
    }

    fn hunk(&self, index: usize) -> &Hunk {
        let item = &self.hunks[index];
        &self.files[item.file].hunks[item.number]
    }

    pub fn hunk_count(&self) -> usize {
        self.hunks.len()
    }

    pub fn review_state(&self) -> Option<&ReviewState> {
        self.review.as_ref()
    }

    pub fn review_state_mut(&mut self) -> Option<&mut ReviewState> {
        self.review.as_mut()
    }

    /// What a comment would be about: the selected hunk, or its picked line.
    pub fn target(&self) -> Option<Target> {
        self.hunks.get(self.cursor).map(|item| Target { file: item.file, hunk: item.number, line: self.picked_line })
    }

    /// Picks the next or the previous changed line of the selected hunk. Above the first, the whole hunk is meant.
    pub fn pick_line(&mut self, steps: isize) {
        if self.is_empty() {
            return;
        }
        let count = self.hunk(self.cursor).changed_lines().count();
        let place = self.picked_line.map_or(0, |line| line + 1).saturating_add_signed(steps).min(count);
        self.picked_line = place.checked_sub(1);

        let position = self.picked_position();
        let header_rows = self.header(self.cursor).len();
        let in_body = self.body(self.cursor).iter().position(|row| position.is_some() && row.lines.contains(&position));
        let picked = Place { hunk: self.cursor, row: in_body.map_or(0, |row| header_rows + row) };
        let rows_after = self.height(self.cursor) - picked.row;
        let height = usize::from(self.area.height);
        if picked <= self.top || self.rows_to_end_of_cursor() + 1 >= height + rows_after {
            self.top = Place { row: picked.row.saturating_sub(height / 2), ..picked };
        }
    }

    pub fn begin_comment(&mut self) {
        self.is_cursor_fixed = true;
    }

    pub fn end_comment(&mut self) {
        self.is_cursor_fixed = false;
        self.picked_line = None;
    }

    /// The picked line's index among all the lines of its hunk.
    fn picked_position(&self) -> Option<usize> {
        let picked = self.picked_line?;
        let lines = self.hunk(self.cursor).lines.iter().enumerate();
        lines.filter(|(_, line)| line.sign != Sign::Context).map(|(position, _)| position).nth(picked)
    }

    pub fn is_empty(&self) -> bool {
        self.hunks.is_empty()
    }

    pub fn is_review(&self) -> bool {
        self.review.is_some()
    }

    pub fn ticks(&self) -> Ticks {
        self.review.as_ref().map(ReviewState::ticks).unwrap_or_default()
    }

    pub fn current_file(&self) -> usize {
        self.hunks.get(self.cursor).map_or(0, |hunk| hunk.file)
    }

    pub fn untested_count(&self) -> usize {
        self.review.as_ref().map_or(0, ReviewState::untested_count)
    }

    /// A comment that asks the model for the missing tests, if any are missing.
    pub fn request_for_tests(&self) -> Option<String> {
        let review = self.review.as_ref().filter(|review| review.untested_count() > 0)?;
        Some(evidence::request_for_tests(&self.files, review))
    }

    pub fn toggle_hunk(&mut self) {
        if let (Some(review), Some(hunk)) = (&mut self.review, self.hunks.get(self.cursor)) {
            review.toggle_hunk(hunk.file, hunk.number);
        }
    }

    pub fn toggle_file(&mut self) {
        if let (Some(review), Some(hunk)) = (&mut self.review, self.hunks.get(self.cursor)) {
            review.toggle_file(hunk.file);
        }
    }

    pub fn bookmark(&self) -> Bookmark {
        let ticks = self.review.as_ref().map(|review| review.own_ticks().clone()).unwrap_or_default();
        Bookmark { cursor: self.cursor, top: self.top, is_layout_flipped: self.is_layout_flipped, ticks }
    }

    /// Takes back the keys since `bookmark`, which must be of this same diff.
    pub fn return_to(&mut self, bookmark: Bookmark) {
        if self.is_layout_flipped != bookmark.is_layout_flipped {
            self.navigate(Action::SideBySide);
        }
        self.cursor = bookmark.cursor;
        self.top = bookmark.top;
        if let Some(review) = &mut self.review {
            review.set_ticks(bookmark.ticks);
        }
    }

    pub fn title(&self) -> String {
        let count = |sign: Sign| self.files.iter().map(|file| file.count(sign)).sum::<usize>();
        let files = text::count(self.files.iter().filter(|file| !file.hunks.is_empty()).count(), "file");
        let mut title = format!("{}  {files}  +{} −{}", self.heading, count(Sign::Added), count(Sign::Removed));
        if self.is_review() {
            title += &format!("  hunk {}/{}", self.cursor + 1, self.hunks.len());
        }
        let comments = self.review.as_ref().map_or(0, |review| review.comments().count());
        if comments > 0 {
            title += &format!("  {}", text::count(comments, "comment"));
        }
        if self.untested_count() > 0 {
            title += &format!("  {} untested", self.untested_count());
        }
        title
    }

    /// Moves the cursor or switches the layout. Other actions do nothing.
    pub fn navigate(&mut self, action: Action) {
        if self.is_empty() {
            return;
        }
        let half_page = (self.area.height / 2).max(1);
        match action {
            // A hunk that is taller than the pane is read to its end before the cursor leaves it.
            Action::NextHunk if self.is_cursor_cut_off() => self.scroll(half_page as isize),
            Action::NextHunk => self.select(self.cursor + 1),
            Action::PreviousHunk if self.top.hunk == self.cursor && self.top.row > 0 => {
                self.top.row = self.top.row.saturating_sub(half_page.into());
            }
            Action::PreviousHunk => self.select(self.cursor.saturating_sub(1)),
            Action::NextFile => self.select_file(self.current_file() + 1),
            Action::PreviousFile => self.select_file(self.current_file().saturating_sub(1)),
            Action::NextUntested => self.select_next_untested(),
            Action::SideBySide => {
                self.is_layout_flipped = !self.is_layout_flipped;
                self.forget_rows();
            }
            _ => {}
        }
    }

    /// Goes on from the first hunk after the last.
    fn select_next_untested(&mut self) {
        let Some(review) = &self.review else { return };
        let mut candidates = (self.cursor + 1..self.hunks.len()).chain(0..=self.cursor);
        if let Some(next) =
            candidates.find(|index| review.is_untested(self.hunks[*index].file, self.hunks[*index].number))
        {
            self.select(next);
        }
    }

    fn select_file(&mut self, file: usize) {
        self.select(self.hunks.iter().position(|hunk| hunk.file >= file).unwrap_or(self.cursor));
    }

    fn select(&mut self, hunk: usize) {
        self.cursor = hunk.min(self.hunks.len() - 1);
        let start = Place { hunk: self.cursor, row: 0 };
        if start < self.top || self.is_cursor_cut_off() {
            self.top = start;
        }
    }

    fn is_cursor_cut_off(&mut self) -> bool {
        self.rows_to_end_of_cursor() > self.area.height.into()
    }

    /// The rows from the top of the pane to the end of the selected hunk. Counting stops well past a screenful.
    fn rows_to_end_of_cursor(&mut self) -> usize {
        let hunks = (self.top.hunk..=self.cursor).take(self.area.height.max(1).into());
        let rows: usize = hunks.map(|index| self.height(index)).sum();
        rows.saturating_sub(self.top.row)
    }

    pub fn scroll(&mut self, rows: isize) {
        if self.is_empty() {
            return;
        }
        let last = self.hunks.len() - 1;
        let mut hunk = self.top.hunk;
        let mut row = (self.top.row as isize).saturating_add(rows);
        while row < 0 && hunk > 0 {
            hunk -= 1;
            row += self.height(hunk) as isize;
        }
        while hunk < last && row >= self.height(hunk) as isize {
            row -= self.height(hunk) as isize;
            hunk += 1;
        }
        self.top = Place { hunk, row: row.max(0) as usize };
        if hunk == last {
            self.top.row = self.top.row.min(self.height(last).saturating_sub(self.area.height.into()));
        }
        let is_cursor_below = self.rows_to_end_of_cursor() > usize::from(self.area.height) + self.height(self.cursor);
        if (self.cursor < hunk || is_cursor_below) && !self.is_cursor_fixed {
            self.cursor = hunk;
        }
    }

    pub fn scroll_to_top(&mut self) {
        self.top = Place::default();
        self.scroll(0);
    }

    pub fn scroll_to_end(&mut self) {
        self.top.hunk = self.hunks.len().saturating_sub(1);
        self.scroll(isize::MAX);
    }

    fn forget_rows(&mut self) {
        for hunk in &mut self.hunks {
            hunk.rows = None;
        }
        self.top.row = 0;
    }

    fn height(&mut self, index: usize) -> usize {
        self.header(index).len() + self.body(index).len()
    }

    fn is_selected(&self, index: usize) -> bool {
        self.is_review() && index == self.cursor
    }

    fn header(&self, index: usize) -> Vec<Line<'static>> {
        let HunkItem { file, number, ref revises, .. } = self.hunks[index];
        let header = Header {
            diff: &self.files[file],
            file,
            number,
            is_selected: self.is_selected(index),
            review: self.review.as_ref(),
            revises: revises.as_ref(),
        };
        header.rows(self.area.width)
    }

    fn body(&mut self, index: usize) -> &[Row] {
        let HunkItem { file, number, rows, .. } = &mut self.hunks[index];
        let file = &self.files[*file];
        let width = self.area.width.saturating_sub(MARGIN);
        let suits_side_by_side = width >= MIN_SIDE_BY_SIDE_COLUMNS && file.state == FileState::Modified;
        let lay_out = if suits_side_by_side == self.is_layout_flipped { hunk::unified } else { hunk::side_by_side };
        rows.get_or_insert_with(|| lay_out(&file.hunks[*number], &file.path, width))
    }

    /// What stands above the hunks: the review's notes, and the files of a large change.
    fn banner(&self, area: Rect) -> Vec<Line<'static>> {
        let mut rows = self.review.as_ref().map(|review| review.notes(area.width)).unwrap_or_default();
        if self.files.len() >= MIN_LISTED_FILES {
            let listed = usize::from(area.height / 5).max(1);
            let first = self.current_file().saturating_sub(listed / 2).min(self.files.len().saturating_sub(listed));
            rows.extend((first..self.files.len()).take(listed).map(|file| self.file_row(file)));
        }
        if !rows.is_empty() {
            rows.push(Line::styled("─".repeat(area.width.into()), theme().border));
        }
        rows
    }

    fn file_row(&self, index: usize) -> Line<'static> {
        let file = &self.files[index];
        let tick = self.review.as_ref().map_or("", |review| review.file_box(index));
        let alert = if file.warnings.is_empty() { "" } else { "  !" };
        let mut row =
            format!("{:>3}/{} {tick}{}{alert}", index + 1, self.files.len(), text::printable(&file.headline()));
        let untested = self.review.as_ref().map_or(0, |review| review.untested_in(index));
        if untested > 0 {
            row += &format!("  {untested} untested");
        }
        Line::styled(row, if index == self.current_file() { theme().accent } else { theme().muted })
    }

    /// Up to `count` rows of a hunk as they are drawn, from its row `first` on.
    fn drawn_rows(&mut self, index: usize, first: usize, count: usize) -> Vec<Line<'static>> {
        let HunkItem { file, number, .. } = self.hunks[index];
        let is_rejected = |review: &ReviewState| !review.is_ticked(file, number) && !review.is_held_back(file, number);
        let is_dimmed = self.review.as_ref().is_some_and(is_rejected);
        let bar = if self.is_selected(index) { '▌' } else { ' ' };
        let header = self.header(index);
        let first_of_body = first.saturating_sub(header.len());
        let mut rows: Vec<Line> = header.into_iter().skip(first).take(count).collect();
        self.body(index);
        for row in self.hunks[index].rows.iter().flatten().skip(first_of_body).take(count - rows.len()) {
            let mut drawn = Line::from(Span::styled(format!("{bar}{}", self.mark(index, row)), theme().accent));
            for span in &row.content.spans {
                drawn.push_span(if is_dimmed { span.clone().style(theme().muted) } else { span.clone() });
            }
            rows.push(drawn);
        }
        rows
    }

    /// The sign in a row's margin: that its line is picked for a comment, or is new in this revision.
    fn mark(&self, index: usize, row: &Row) -> char {
        if index == self.cursor && self.picked_position().is_some_and(|line| row.lines.contains(&Some(line))) {
            return '▶';
        }
        let lines = &self.hunk(index).lines;
        let is_new = |sent_back: &SentBack| row.lines.iter().flatten().any(|line| sent_back.lacks(&lines[*line]));
        if self.hunks[index].revises.as_ref().is_some_and(is_new) { '•' } else { ' ' }
    }

    pub fn draw(&mut self, area: Rect, frame: &mut Frame) {
        let banner = self.banner(area);
        let banner_height = Constraint::Length((banner.len() as u16).min(area.height / 2));
        let [banner_area, area] = Layout::vertical([banner_height, Constraint::Fill(1)]).areas(area);
        frame.render_widget(Paragraph::new(banner), banner_area);
        if self.area.width != area.width {
            self.forget_rows();
        }
        self.area = area;

        // One row more than fits is laid out, to learn whether there is more below.
        let height = usize::from(area.height);
        let mut rows = Vec::new();
        for index in self.top.hunk..self.hunks.len() {
            let first = if index == self.top.hunk { self.top.row } else { 0 };
            rows.extend(self.drawn_rows(index, first, height + 1 - rows.len()));
            if rows.len() > height {
                break;
            }
        }
        // The name and the tick stay in sight in a long hunk.
        if self.top.row > 0 && !rows.is_empty() {
            rows[0] = self.header(self.top.hunk).swap_remove(0);
        }
        if rows.len() > height && height > 2 {
            rows[height - 1] = Line::styled("  ↓ more", theme().warning);
        }
        frame.render_widget(Paragraph::new(rows), area);
    }
}

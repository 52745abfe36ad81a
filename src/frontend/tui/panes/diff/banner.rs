//! What stands above the hunks: the pane's title, a review's notes, and the files of a large change.

use ratatui::text::Line;

use super::document::Document;
use crate::frontend::tui::theme::theme;
use crate::protocol::Sign;
use crate::text;

/// A change of this many files gets a list of them above its hunks.
const MIN_LISTED_FILES: usize = 3;

/// `selected` is the index of the selected hunk.
pub fn title(heading: &str, document: &Document, selected: usize) -> String {
    let count = |sign: Sign| document.files().iter().map(|file| file.count(sign)).sum::<usize>();
    let files = text::count(document.files().iter().filter(|file| !file.hunks.is_empty()).count(), "file");
    let mut title = format!("{heading}  {files}  +{} −{}", count(Sign::Added), count(Sign::Removed));
    let Some(review) = document.review() else { return title };
    title += &format!("  hunk {}/{}", selected + 1, document.len());
    if review.comments().count() > 0 {
        title += &format!("  {}", text::count(review.comments().count(), "comment"));
    }
    if review.awaits_evidence() {
        title += "  evidence…";
    } else if review.untested_count() > 0 {
        title += &format!("  {} untested", review.untested_count());
    }
    title
}

/// The rows for a pane of this height.
pub fn rows(document: &Document, current_file: usize, height: u16) -> Vec<Line<'static>> {
    let mut rows = document.review().map(|review| review.notes(document.width())).unwrap_or_default();
    let file_count = document.files().len();
    if file_count >= MIN_LISTED_FILES {
        let listed = usize::from(height / 5).max(1);
        let first = current_file.saturating_sub(listed / 2).min(file_count.saturating_sub(listed));
        for file in (first..file_count).take(listed) {
            let style = if file == current_file { theme().accent } else { theme().muted };
            rows.push(Line::styled(describe_file(document, file), style));
        }
    }
    if !rows.is_empty() {
        rows.push(Line::styled("─".repeat(document.width().into()), theme().border));
    }
    rows
}

fn describe_file(document: &Document, index: usize) -> String {
    let files = document.files();
    let tick = document.review().map_or("", |review| review.file_box(index));
    let alert = if files[index].warnings.is_empty() { "" } else { "  !" };
    let mut row =
        format!("{:>3}/{} {tick}{}{alert}", index + 1, files.len(), text::printable(&files[index].headline()));
    let untested = document.review().map_or(0, |review| review.untested_in(index));
    if untested > 0 {
        row += &format!("  {untested} untested");
    }
    row
}

//! Words for what the tests say of a review's hunks: a label for each hunk, and the request for missing tests.

use ratatui::style::Style;

use super::review::ReviewState;
use crate::frontend::tui::render::Piece;
use crate::frontend::tui::theme::theme;
use crate::protocol::{FileDiff, Hunk, HunkState, Sign};

/// The label that follows a hunk's name.
pub fn label(state: HunkState) -> Piece {
    let (symbol, style): (char, Style) = match state {
        HunkState::Exercised => ('✓', theme().good),
        HunkState::Untested => ('!', theme().warning.bold()),
        HunkState::NotCode => ('–', theme().muted),
        HunkState::Unknown => ('?', theme().muted),
    };
    (format!("  {symbol}\u{a0}{}", state.words()), style)
}

/// A comment that asks the model to test the untested hunks. It names their lines as they will be once the ticked
/// hunks are applied.
pub fn request_for_tests(files: &[FileDiff], review: &ReviewState) -> String {
    let mut places = Vec::new();
    for (file, diff) in files.iter().enumerate() {
        // The diff numbers its lines as if every hunk were applied.
        let mut shift = 0;
        for (number, hunk) in diff.hunks.iter().enumerate() {
            if !review.is_ticked(file, number) {
                let count = |sign| hunk.lines.iter().filter(|line| line.sign == sign).count() as isize;
                shift += count(Sign::Removed) - count(Sign::Added);
            } else if review.is_untested(file, number) {
                let [first, last] = changed_lines(hunk).map(|line| line.saturating_add_signed(shift));
                let lines = if first == last { first.to_string() } else { format!("{first}-{last}") };
                places.push(format!("{}:{lines}", diff.path));
            }
        }
    }
    format!("No test runs all that changed in {}. Please add tests that do.", places.join(", "))
}

/// The first and the last added line. A pure deletion has the line after it.
fn changed_lines(hunk: &Hunk) -> [usize; 2] {
    let mut added = hunk.lines.iter().filter(|line| line.sign == Sign::Added).map(|line| line.number);
    if let Some(first) = added.next() {
        return [first, added.next_back().unwrap_or(first)];
    }
    let before = hunk.lines.iter().take_while(|line| line.sign != Sign::Removed);
    let last_kept = before.filter(|line| line.sign == Sign::Context).last();
    [last_kept.map_or(1, |line| line.number + 1); 2]
}

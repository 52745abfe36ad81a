//! What a review adds to a diff: a tick for each hunk, why it asks, and how the tests fare.

use ratatui::text::Line;

use crate::frontend::tui::render::wrap_text;
use crate::frontend::tui::theme::theme;
use crate::protocol::{FileDiff, Preview, Ticks};

const MAX_NOTE_ROWS: usize = 4;

pub struct ReviewState {
    ticks: Ticks,
    /// Why this edit must be confirmed, if it must.
    reason: Option<String>,
    preview: Option<Preview>,
}

impl ReviewState {
    /// Starts with every hunk ticked.
    pub fn new(files: &[FileDiff], reason: Option<String>) -> Self {
        Self { ticks: files.iter().map(|file| vec![true; file.hunks.len()]).collect(), reason, preview: None }
    }

    /// Takes over the ticks of an earlier version of the same review.
    pub fn carry_ticks(&mut self, files: &[FileDiff], earlier_files: &[FileDiff], earlier: &Self) {
        for (index, (file, earlier_file)) in files.iter().zip(earlier_files).enumerate() {
            self.ticks[index] = file.carry_ticks(earlier_file, &earlier.ticks[index]);
        }
    }

    pub fn ticks(&self) -> &Ticks {
        &self.ticks
    }

    pub fn set_ticks(&mut self, ticks: Ticks) {
        self.ticks = ticks;
    }

    pub fn is_ticked(&self, file: usize, hunk: usize) -> bool {
        self.ticks[file][hunk]
    }

    pub fn toggle_hunk(&mut self, file: usize, hunk: usize) {
        self.ticks[file][hunk] = !self.ticks[file][hunk];
    }

    /// Ticks all of a file's hunks, or unticks them if all are ticked.
    pub fn toggle_file(&mut self, file: usize) {
        let has_unticked = self.ticks[file].contains(&false);
        self.ticks[file].fill(has_unticked);
    }

    pub fn hunk_box(&self, file: usize, hunk: usize) -> &'static str {
        if self.is_ticked(file, hunk) { "[x] " } else { "[ ] " }
    }

    pub fn file_box(&self, file: usize) -> &'static str {
        if !self.ticks[file].contains(&true) {
            "[ ] "
        } else if self.ticks[file].contains(&false) {
            "[~] "
        } else {
            "[x] "
        }
    }

    pub fn set_preview(&mut self, preview: Preview) {
        self.preview = Some(preview);
    }

    /// The reason and the test result, to stand above the diff.
    pub fn notes(&self, width: u16) -> Vec<Line<'static>> {
        let theme = theme();
        let mut notes = Vec::new();
        if let Some(reason) = &self.reason {
            notes.push((format!("! Confirm: {reason}"), theme.warning.bold()));
        }
        if let Some(preview) = &self.preview {
            notes.push(match preview {
                Preview::Running(check) => (format!("… Tests with the ticked hunks: running {check}"), theme.muted),
                Preview::Passes(detail) => (format!("✓ With the ticked hunks it passes: {detail}"), theme.good),
                Preview::Fails(detail) => (format!("✗ With the ticked hunks this fails: {detail}"), theme.bad),
                Preview::Unavailable(why) => (format!("– Not tested: {why}"), theme.muted),
            });
        }
        let mut rows = Vec::new();
        for (text, style) in notes {
            rows.extend(wrap_text(&text, style, width).into_iter().take(MAX_NOTE_ROWS));
        }
        rows
    }
}

//! What a review adds to a diff: a tick for each hunk, why it asks, and how the tests fare.

use ratatui::text::Line;

use super::comments::{Comments, Target};
use crate::frontend::tui::render::wrap_text;
use crate::frontend::tui::theme::theme;
use crate::protocol::{FileDiff, HunkState, Preview, ReviewEvidence, Ticks};

const MAX_NOTE_ROWS: usize = 4;

pub struct ReviewState {
    /// The ticks as the user has set them. A comment overrides its hunk's tick.
    ticks: Ticks,
    comments: Comments,
    /// Why this edit must be confirmed, if it must.
    reason: Option<String>,
    /// The command that made the changes, if they are on disk already.
    command: Option<String>,
    preview: Option<Preview>,
    /// It is empty until the tests have run on the present ticks.
    evidence: ReviewEvidence,
}

impl ReviewState {
    /// Starts with every hunk ticked.
    pub fn new(files: &[FileDiff], reason: Option<String>) -> Self {
        Self {
            ticks: files.iter().map(|file| vec![true; file.hunks.len()]).collect(),
            comments: Comments::default(),
            reason,
            command: None,
            preview: None,
            evidence: ReviewEvidence::default(),
        }
    }

    /// Takes over the ticks and comments of an earlier version of the same review.
    pub fn carry_over(&mut self, files: &[FileDiff], earlier_files: &[FileDiff], earlier: &Self) {
        self.comments = earlier.comments.carried(earlier_files, files);
        for (index, (file, earlier_file)) in files.iter().zip(earlier_files).enumerate() {
            self.ticks[index] = file.carry_ticks(earlier_file, &earlier.ticks[index]);
        }
    }

    /// The hunks that would land.
    pub fn ticks(&self) -> Ticks {
        let mut ticks = self.ticks.clone();
        for comment in self.comments.all_on_hunks() {
            ticks[comment.file][comment.hunk] = false;
        }
        ticks
    }

    /// The ticks as the user has set them, whatever the comments.
    pub fn own_ticks(&self) -> &Ticks {
        &self.ticks
    }

    pub fn comments(&self) -> &Comments {
        &self.comments
    }

    pub fn set_comment(&mut self, target: Target, text: &str) {
        let was_ticked = self.is_ticked(target.file, target.hunk);
        self.comments.set(target, text);
        if self.is_ticked(target.file, target.hunk) != was_ticked {
            self.forget_evidence();
        }
    }

    pub fn is_held_back(&self, file: usize, hunk: usize) -> bool {
        self.comments.on_hunk(file, hunk).next().is_some()
    }

    pub fn set_ticks(&mut self, ticks: Ticks) {
        if self.ticks != ticks {
            self.ticks = ticks;
            self.forget_evidence();
        }
    }

    pub fn is_ticked(&self, file: usize, hunk: usize) -> bool {
        self.ticks[file][hunk] && !self.is_held_back(file, hunk)
    }

    pub fn toggle_hunk(&mut self, file: usize, hunk: usize) {
        if self.is_held_back(file, hunk) {
            return;
        }
        self.ticks[file][hunk] = !self.ticks[file][hunk];
        self.forget_evidence();
    }

    /// Ticks all of a file's hunks, or unticks them if all are ticked.
    pub fn toggle_file(&mut self, file: usize) {
        let has_unticked = self.ticks[file].contains(&false);
        self.ticks[file].fill(has_unticked);
        self.forget_evidence();
    }

    pub fn hunk_box(&self, file: usize, hunk: usize) -> &'static str {
        if self.is_held_back(file, hunk) {
            "[?] "
        } else if self.is_ticked(file, hunk) {
            "[x] "
        } else {
            "[ ] "
        }
    }

    pub fn file_box(&self, file: usize) -> &'static str {
        let ticks: Vec<bool> = (0..self.ticks[file].len()).map(|hunk| self.is_ticked(file, hunk)).collect();
        if !ticks.contains(&true) {
            "[ ] "
        } else if ticks.contains(&false) {
            "[~] "
        } else {
            "[x] "
        }
    }

    pub fn set_command(&mut self, command: Option<String>) {
        self.command = command;
    }

    pub fn is_on_disk(&self) -> bool {
        self.command.is_some()
    }

    pub fn set_preview(&mut self, preview: Preview) {
        if matches!(preview, Preview::Running(_)) {
            self.forget_evidence();
        }
        self.preview = Some(preview);
    }

    pub fn set_evidence(&mut self, evidence: ReviewEvidence) {
        self.evidence = evidence;
    }

    pub fn awaits_evidence(&self) -> bool {
        self.evidence.is_pending
    }

    fn forget_evidence(&mut self) {
        self.evidence = ReviewEvidence::default();
    }

    /// What the tests say of a ticked hunk, if that is known.
    pub fn state(&self, file: usize, hunk: usize) -> Option<HunkState> {
        if !self.is_ticked(file, hunk) {
            return None;
        }
        *self.evidence.hunks.get(file)?.get(hunk)?
    }

    pub fn is_untested(&self, file: usize, hunk: usize) -> bool {
        self.state(file, hunk) == Some(HunkState::Untested)
    }

    pub fn untested_in(&self, file: usize) -> usize {
        (0..self.ticks[file].len()).filter(|hunk| self.is_untested(file, *hunk)).count()
    }

    pub fn untested_count(&self) -> usize {
        (0..self.ticks.len()).map(|file| self.untested_in(file)).sum()
    }

    /// The reason, the test result and the remarks on the evidence, to stand above the diff.
    pub fn notes(&self, width: u16) -> Vec<Line<'static>> {
        let theme = theme();
        let mut notes = Vec::new();
        if let Some(command) = &self.command {
            notes.push((format!("Changed while `{command}` ran. What you untick is put back."), theme.accent));
        }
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
        notes.extend(self.evidence.remarks.iter().map(|remark| (format!("! {remark}"), theme.warning)));
        notes.extend(self.comments.orphans().iter().map(|text| (format!("✎ {text}"), theme.accent)));
        let mut rows = Vec::new();
        for (text, style) in notes {
            rows.extend(wrap_text(&text, style, width).into_iter().take(MAX_NOTE_ROWS));
        }
        rows
    }
}

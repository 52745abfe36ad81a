//! Tells the model, and the conversation, exactly what a review made of an edit.

use crate::protocol::{FileDiff, Hunk, HunkComment, Ticks};
use crate::text;

const MAX_QUOTED_BYTES: usize = 6000;
const MAX_HELD_HUNK_BYTES: usize = 1500;
const MAX_LISTED_PLACES: usize = 100;
const MAX_PLACES_IN_SUMMARY: usize = 12;
const MAX_PLACES_OF_A_FILE: usize = 3;

/// A hunk, with the file that it belongs to.
#[derive(Clone)]
pub struct PlacedHunk {
    pub path: String,
    pub hunk: Hunk,
}

impl PlacedHunk {
    fn place(&self, changed_line: Option<usize>) -> String {
        format!("{}:{}", self.path, self.hunk.line_number(changed_line))
    }

    fn quote(&self) -> String {
        format!("@@ {} near line {}\n{}", self.path, self.hunk.line_number(None), self.hunk.to_text())
    }
}

/// Where the hunks of a review are while the user decides.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Standing {
    /// In memory, so that the ticked ones have to be written.
    #[default]
    Proposed,
    /// On disk, where a command has left them, so that the unticked ones have to be put back.
    Written,
}

impl Standing {
    /// What the model is told of the hunks that were not accepted.
    fn fate_of_unticked(self) -> &'static str {
        if self == Self::Written { "NOT applied (put back as before the command)" } else { "NOT applied" }
    }
}

/// What became of each hunk of a reviewed edit.
#[derive(Default)]
pub struct Account {
    standing: Standing,
    landed: Vec<PlacedHunk>,
    rejected: Vec<PlacedHunk>,
    held_back: Vec<(PlacedHunk, Vec<HunkComment>)>,
    /// The hunks that a save of the user's clashed with.
    withdrawn: Vec<PlacedHunk>,
    /// The files that the user changed in their editor.
    rewritten: Vec<String>,
    /// The comments that belong to no one hunk.
    remarks: Vec<String>,
}

impl Account {
    pub fn new(standing: Standing) -> Self {
        Self { standing, ..Self::default() }
    }

    pub fn note_withdrawn(&mut self, hunk: PlacedHunk) {
        self.withdrawn.push(hunk);
    }

    pub fn note_rewritten(&mut self, path: String) {
        self.rewritten.push(path);
    }

    /// Sorts the hunks by the user's decision. A hunk that has a comment must be unticked.
    pub fn decide(
        &mut self,
        diffs: &[FileDiff],
        ticks: &Ticks,
        mut comments: Vec<HunkComment>,
        remark: Option<String>,
    ) {
        for (file, (diff, ticks)) in diffs.iter().zip(ticks).enumerate() {
            for (number, (hunk, is_ticked)) in diff.hunks.iter().zip(ticks).enumerate() {
                let hunk = PlacedHunk { path: diff.path.clone(), hunk: hunk.clone() };
                let own: Vec<_> =
                    comments.extract_if(.., |comment| (comment.file, comment.hunk) == (file, number)).collect();
                if *is_ticked {
                    self.landed.push(hunk);
                } else if own.is_empty() {
                    self.rejected.push(hunk);
                } else {
                    self.held_back.push((hunk, own));
                }
            }
        }
        self.remarks.extend(comments.into_iter().map(|comment| comment.text));
        self.remarks.extend(remark.filter(|remark| !remark.is_empty()));
    }

    pub fn has_comments(&self) -> bool {
        !self.held_back.is_empty() || !self.remarks.is_empty()
    }

    fn has_all_landed(&self) -> bool {
        self.rejected.is_empty() && self.held_back.is_empty() && self.withdrawn.is_empty()
    }

    /// It is empty if the edit landed as proposed, without a comment.
    pub fn for_model(&self) -> String {
        let mut account = String::new();
        let fate = self.standing.fate_of_unticked();
        if !self.has_all_landed() && !self.landed.is_empty() {
            account += &format!("These hunks landed: {}.\n", places(&self.landed));
        }
        if !self.rejected.is_empty() {
            account +=
                &format!("The user rejected {}, which is {fate}. Do not resend it unasked:\n", places(&self.rejected));
            account += &quote_all(self.rejected.iter());
        }
        if !self.withdrawn.is_empty() {
            account += &format!(
                "The user has just changed the lines of {}, so that is NOT applied. Read the file again, and keep their change:\n",
                places(&self.withdrawn)
            );
            account += &quote_all(self.withdrawn.iter());
        }
        let users_version = quote_all(self.landed.iter().filter(|hunk| self.rewritten.contains(&hunk.path)));
        if !users_version.is_empty() {
            account += &format!("The user rewrote your edit. This is what landed:\n{users_version}");
        }
        if !self.held_back.is_empty() {
            account +=
                &format!("The user asks for changes to these hunks, which are {fate}. Send them again, revised:\n");
        }
        for (hunk, comments) in &self.held_back {
            account += &format!("{}\n", text::clip(&hunk.quote(), MAX_HELD_HUNK_BYTES).trim_end());
            for comment in comments {
                account += &match comment.line.and_then(|line| hunk.hunk.changed_lines().nth(line)) {
                    Some(line) => {
                        let quoted = text::fit(&format!("{}{}", line.sign.symbol(), line.text), 200);
                        format!("Comment on {} (`{quoted}`): {}\n", hunk.place(comment.line), comment.text)
                    }
                    None => format!("Comment on this hunk: {}\n", comment.text),
                };
            }
        }
        for remark in &self.remarks {
            account += &format!("The user says: {remark}\n");
        }
        account.trim_end().to_owned()
    }

    /// A line for the conversation, unless every hunk landed.
    pub fn summary(&self) -> Option<String> {
        if self.has_all_landed() {
            return None;
        }
        let held_back: Vec<PlacedHunk> = self.held_back.iter().map(|(hunk, _)| hunk.clone()).collect();
        let is_written = self.standing == Standing::Written;
        let groups = [
            (if is_written { "kept" } else { "accepted" }, &self.landed),
            (if is_written { "put back" } else { "rejected" }, &self.rejected),
            ("held back", &held_back),
            ("withdrawn", &self.withdrawn),
        ];
        let mut parts = Vec::new();
        for (label, hunks) in groups.into_iter().filter(|(_, hunks)| !hunks.is_empty()) {
            parts.push(format!("{label} {}", brief_places(hunks)));
        }
        Some(format!("Review: {}.", parts.join("; ")))
    }

    /// The user's comments for the conversation, each after the place that it is about.
    pub fn comments(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (hunk, comments) in &self.held_back {
            lines.extend(comments.iter().map(|comment| format!("{}: {}", hunk.place(comment.line), comment.text)));
        }
        lines.extend(self.remarks.iter().cloned());
        lines
    }
}

fn places(hunks: &[PlacedHunk]) -> String {
    text::list(&hunks.iter().map(|hunk| hunk.place(None)).collect::<Vec<_>>(), MAX_LISTED_PLACES)
}

/// Like [`places`], but a file with many hunks, such as a formatter leaves, is named once.
fn brief_places(hunks: &[PlacedHunk]) -> String {
    let mut names = Vec::new();
    for of_file in hunks.chunk_by(|one, other| one.path == other.path) {
        if of_file.len() > MAX_PLACES_OF_A_FILE {
            names.push(format!("{} ({} hunks)", of_file[0].path, of_file.len()));
        } else {
            names.extend(of_file.iter().map(|hunk| hunk.place(None)));
        }
    }
    text::list(&names, MAX_PLACES_IN_SUMMARY)
}

fn quote_all<'a>(hunks: impl Iterator<Item = &'a PlacedHunk>) -> String {
    let quoted: String = hunks.map(PlacedHunk::quote).collect();
    text::clip(&quoted, MAX_QUOTED_BYTES).into_owned()
}

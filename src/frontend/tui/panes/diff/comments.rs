//! The comments of a review that the user has not sent yet.

use crate::protocol::{FileDiff, HunkComment};

/// What a comment is about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub file: usize,
    pub hunk: usize,
    /// An index into the hunk's changed lines, or `None` for the whole hunk.
    pub line: Option<usize>,
}

impl Target {
    fn of(comment: &HunkComment) -> Self {
        Self { file: comment.file, hunk: comment.hunk, line: comment.line }
    }
}

/// There is at most one comment on each target.
#[derive(Clone, Default)]
pub struct Comments {
    on_hunks: Vec<HunkComment>,
    /// Those whose hunk has left the review, each after its file's name.
    orphans: Vec<String>,
}

impl Comments {
    pub fn count(&self) -> usize {
        self.on_hunks.len() + self.orphans.len()
    }

    pub fn all_on_hunks(&self) -> &[HunkComment] {
        &self.on_hunks
    }

    pub fn orphans(&self) -> &[String] {
        &self.orphans
    }

    pub fn on_hunk(&self, file: usize, hunk: usize) -> impl Iterator<Item = &HunkComment> {
        self.on_hunks.iter().filter(move |comment| (comment.file, comment.hunk) == (file, hunk))
    }

    /// It is empty if there is no comment.
    pub fn text(&self, target: Target) -> &str {
        self.on_hunks.iter().find(|comment| Target::of(comment) == target).map_or("", |comment| &comment.text)
    }

    /// A blank text removes the comment.
    pub fn set(&mut self, target: Target, text: &str) {
        self.on_hunks.retain(|comment| Target::of(comment) != target);
        if !text.trim().is_empty() {
            let Target { file, hunk, line } = target;
            self.on_hunks.push(HunkComment { file, hunk, line, text: text.trim().to_owned() });
            self.on_hunks.sort_by_key(Target::of);
        }
    }

    /// The same comments on a newer version of the review.
    pub fn carried(&self, earlier: &[FileDiff], files: &[FileDiff]) -> Self {
        let mut carried = Self { on_hunks: Vec::new(), orphans: self.orphans.clone() };
        for comment in &self.on_hunks {
            match same_hunk(earlier, files, comment.file, comment.hunk) {
                Some(hunk) => carried.on_hunks.push(HunkComment { hunk, ..comment.clone() }),
                None => carried.orphans.push(format!("{}: {}", earlier[comment.file].path, comment.text)),
            }
        }
        carried
    }
}

/// Finds a hunk of `earlier` in `files`, and returns its index in its file there.
pub fn same_hunk(earlier: &[FileDiff], files: &[FileDiff], file: usize, hunk: usize) -> Option<usize> {
    let hunks = &earlier[file].hunks;
    let changes = hunks[hunk].changes();
    let twins_before = hunks[..hunk].iter().filter(|other| other.changes() == changes).count();
    let twins = files.get(file)?.hunks.iter().enumerate().filter(|(_, other)| other.changes() == changes);
    twins.map(|(index, _)| index).nth(twins_before)
}

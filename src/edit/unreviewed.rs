//! What commands have changed in `review` mode, and the user has not decided on yet.
//!
//! The checkpoints hold this, so it outlasts an interrupt or a crash, and goes away when its turn is undone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::checkpoint::{Change, Checkpoint, Step, by_path};
use super::content::Version;
use super::turns::{created_by, net_edit};
use super::{Content, FileEdit, Proposal};
use crate::store::Blobs;
use crate::workspace::entries;

/// The changes that are on disk and await review.
#[derive(Default)]
pub struct Unreviewed {
    /// The commands that ran while the files changed.
    pub commands: Vec<String>,
    pub edits: Vec<FileEdit>,
    /// The changed files that were too large to copy, and so can be neither shown nor put back.
    pub without_copy: Vec<PathBuf>,
    /// The files that the session had made before these changes.
    pub created_before: HashSet<PathBuf>,
    /// Innermost first.
    new_folders: Vec<PathBuf>,
    /// The turns that these changes are from.
    pub(super) turns: Vec<ReviewedTurn>,
}

/// How far a review covers a turn. A background command may add steps while the review is open.
pub(super) struct ReviewedTurn {
    pub name: String,
    pub steps: usize,
}

impl Unreviewed {
    pub(super) fn of<'a>(turns: impl Iterator<Item = &'a Checkpoint>, blobs: &Blobs) -> Self {
        let mut found = Self::default();
        let mut awaiting: Vec<&Step> = Vec::new();
        let mut others: Vec<&Step> = Vec::new();
        for turn in turns {
            for step in &turn.steps {
                let Some(command) = &step.awaits_review else {
                    others.push(step);
                    continue;
                };
                awaiting.push(step);
                if !found.commands.contains(command) {
                    found.commands.push(command.clone());
                }
            }
            if turn.awaits_review() {
                found.turns.push(ReviewedTurn { name: turn.name.clone(), steps: turn.steps.len() });
            }
        }
        found.created_before = created_by(others);
        for (path, changes) in by_path(awaiting) {
            found.add(path, &changes, blobs);
        }
        found.new_folders.reverse();
        found
    }

    fn add(&mut self, path: PathBuf, changes: &[Change], blobs: &Blobs) {
        let has_copy = |version: &Version| version.load(blobs).is_ok();
        if !changes.iter().any(Change::is_file) {
            if changes[0].before == Version::Absent {
                self.new_folders.push(path);
            }
        } else if !changes.iter().all(|change| has_copy(&change.before) && has_copy(&change.after)) {
            self.without_copy.push(path);
        } else {
            let edit = net_edit(changes, blobs);
            // The user may have taken it back by themselves meanwhile.
            if edit.changes_something() && !Content::read(&path).is_ok_and(|now| now == edit.before) {
                self.edits.push(edit);
            }
        }
    }

    /// Extends an edit that puts files back, so that it also removes the new folders that it leaves empty.
    pub fn add_emptied_folders(&self, proposal: &mut Proposal) {
        for folder in &self.new_folders {
            let is_removed =
                |path: &Path| proposal.files.iter().any(|file| file.path == path && file.after == Content::Absent);
            let contents: Vec<PathBuf> = entries(folder).collect();
            if !contents.is_empty()
                && contents.iter().all(|path| is_removed(path))
                && let Ok(now @ Content::Folder { .. }) = Content::read(folder)
            {
                proposal.files.push(FileEdit::new(folder.clone(), now, Content::Absent));
            }
        }
    }
}

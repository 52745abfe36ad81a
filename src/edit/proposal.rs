//! Changes to files, held in memory: those planned for review, and those that a turn has made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::diff::LineDiff;
use super::merge::merge;
use super::transaction::Write;
use super::{Content, Run, syntax};
use crate::logging::LogError;
use crate::protocol::{FileDiff, FileState, Hunk, Ticks};
use crate::text::redact::Redactor;
use crate::workspace::{Stamp, Workspace, follow_parent_links};

const SAVE_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Edits to several files that are reviewed and applied together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposal {
    pub files: Vec<FileEdit>,
    /// Remarks that go to the model with the result.
    pub notes: Vec<String>,
}

/// The change to one file. If it is renamed, `after` is what its new path holds.
#[derive(Clone, Debug, PartialEq)]
pub struct FileEdit {
    pub path: PathBuf,
    pub before: Content,
    pub after: Content,
    pub moved_to: Option<PathBuf>,
}

impl FileEdit {
    pub fn new(path: PathBuf, before: Content, after: Content) -> Self {
        Self { path, before, after, moved_to: None }
    }

    /// Joins the edits of each path into one, from before the first to after the last.
    pub fn joined(edits: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut by_path = BTreeMap::<PathBuf, Self>::new();
        for edit in edits {
            let before = by_path.remove(&edit.path).map_or(edit.before.clone(), |first| first.before);
            by_path.insert(edit.path.clone(), Self { before, ..edit });
        }
        by_path.into_values().filter(Self::changes_something).collect()
    }

    pub fn final_path(&self) -> &Path {
        self.moved_to.as_ref().unwrap_or(&self.path)
    }

    pub fn changes_something(&self) -> bool {
        self.before != self.after || self.moved_to.is_some()
    }

    /// Returns `None` unless each side is a text file or absent.
    fn line_diff(&self) -> Option<LineDiff> {
        fn side(content: &Content) -> Option<&[u8]> {
            if *content == Content::Absent { Some(&[]) } else { content.bytes().map(|bytes| &bytes[..]) }
        }
        LineDiff::between(side(&self.before)?, side(&self.after)?)
    }

    /// The runs of changed lines in each hunk, or `None` if there are no lines to compare.
    pub fn runs_by_hunk(&self) -> Option<Vec<Vec<Run>>> {
        self.line_diff().map(LineDiff::into_hunks).filter(|hunks| !hunks.is_empty())
    }

    /// What each of the edit's paths held before it. A rename has two paths.
    pub fn old_files(&self) -> Vec<(PathBuf, Content)> {
        let mut files = vec![(self.path.clone(), self.before.clone())];
        files.extend(self.moved_to.clone().map(|target| (target, Content::Absent)));
        files
    }

    /// What the same paths hold afterwards, in the same order.
    pub fn new_files(&self) -> Vec<(PathBuf, Content)> {
        match &self.moved_to {
            Some(target) => vec![(self.path.clone(), Content::Absent), (target.clone(), self.after.clone())],
            None => vec![(self.path.clone(), self.after.clone())],
        }
    }

    /// The change from the same start to the file as it is now, or `None` if that is no change or cannot be read.
    pub fn up_to_now(self) -> Option<Self> {
        let after = Content::read(self.final_path()).ok()?;
        Some(Self { after, ..self }).filter(Self::changes_something)
    }

    pub fn changed_lines(&self) -> usize {
        self.line_diff().map_or(0, |diff| diff.changed_lines())
    }

    /// The diff for display. A rename is its first hunk, and a change that has no lines to show is one hunk.
    pub fn show(&self, workspace: &Workspace, redactor: &Redactor) -> FileDiff {
        let state = match (&self.before, &self.after) {
            (Content::Absent, _) => FileState::Added,
            (_, Content::Absent) => FileState::Deleted,
            _ => FileState::Modified,
        };
        // The old content may be from an earlier session, and so hold values that were never learnt.
        if let Some(bytes) = self.before.bytes().filter(|_| crate::workspace::kinds::is_secret(&self.path)) {
            redactor
                .learn_secret_file(&self.path, &crate::text::decode(bytes))
                .log_error("cannot learn an old secret file");
        }
        let mut hunks = self.line_diff().map(|diff| diff.show(redactor)).unwrap_or_default();
        if hunks.is_empty() && self.before != self.after {
            hunks.push(Hunk::note(format!("{} → {}", describe(&self.before), describe(&self.after))));
        }
        hunks.splice(0..0, self.moved_to.iter().map(|to| Hunk::note(format!("Rename to {}", workspace.show(to)))));
        let warnings = syntax::new_error(self.final_path(), &self.before, &self.after).into_iter().collect();
        let moved_to = self.moved_to.as_ref().map(|target| workspace.show(target));
        FileDiff { path: workspace.show(&self.path), moved_to, state, hunks, warnings, text: None }
    }

    /// The part of this edit that the user accepted. `ticks` has an entry for each hunk of [`Self::show`].
    pub fn accepted_part(&self, ticks: &[bool]) -> Self {
        let (moved_to, ticks) = match (&self.moved_to, ticks) {
            (Some(to), [true, rest @ ..]) => (Some(to.clone()), rest),
            (Some(_), [false, rest @ ..]) => (None, rest),
            _ => (None, ticks),
        };
        Self { after: self.content_with(ticks), moved_to, ..self.clone() }
    }

    fn content_with(&self, ticks: &[bool]) -> Content {
        if !ticks.contains(&true) {
            return self.before.clone();
        }
        if !ticks.contains(&false) {
            return self.after.clone();
        }
        match self.line_diff() {
            Some(diff) if diff.hunk_count() == ticks.len() => self.after.with_bytes(diff.apply(ticks)),
            _ => self.before.clone(),
        }
    }

    /// The same edit on top of the file as it is now, or `None` if the two conflict.
    pub(super) fn rebased(&self) -> Option<Self> {
        let folder_became_link = follow_parent_links(&self.path) != self.path;
        let new_path_is_taken = self.moved_to.as_ref().is_some_and(|to| to.symlink_metadata().is_ok());
        if folder_became_link || new_path_is_taken {
            return None;
        }
        let now = Content::read(&self.path).ok()?;
        let after = merge(&self.before, &now, &self.after)?;
        Some(Self { before: now, after, ..self.clone() })
    }
}

fn describe(content: &Content) -> String {
    match content {
        Content::Absent => "nothing".to_owned(),
        Content::Folder { .. } => "a folder".to_owned(),
        Content::Link(target) => format!("a link to {}", target.display()),
        Content::File { bytes, mode } => format!("{}, mode {mode:o}", crate::text::size(bytes.len() as u64)),
    }
}

impl Proposal {
    /// The part of this proposal that the user accepted.
    pub fn accepted_part(&self, ticks: &Ticks) -> Self {
        let files = self.files.iter().zip(ticks).map(|(file, ticks)| file.accepted_part(ticks));
        Self { files: files.filter(FileEdit::changes_something).collect(), notes: self.notes.clone() }
    }

    /// The same edits on top of the files as they are now. The error is a file that has changed in the same place.
    pub fn rebased(&self) -> Result<Self, PathBuf> {
        let files = self.files.iter().map(|file| file.rebased().ok_or_else(|| file.path.clone()));
        Ok(Self { files: files.collect::<Result<_, _>>()?, notes: self.notes.clone() })
    }

    /// Completes once one of the files is not what the edit was planned on, as when the user has saved it.
    pub async fn outdated(&self) {
        let mut compared = None;
        loop {
            let stamps: Vec<Option<Stamp>> = self
                .files
                .iter()
                .map(|file| file.path.symlink_metadata().ok().map(|found| Stamp::of(&found)))
                .collect();
            if compared.as_ref() != Some(&stamps)
                && self.files.iter().any(|file| !Content::read(&file.path).is_ok_and(|now| now == file.before))
            {
                return;
            }
            compared = Some(stamps);
            tokio::time::sleep(SAVE_POLL_INTERVAL).await;
        }
    }

    pub(super) fn writes(&self) -> Vec<Write> {
        let mut writes = Vec::new();
        for FileEdit { path, before, after, moved_to } in self.files.iter().cloned() {
            if let Some(to) = moved_to {
                writes.push(Write { path, before, after: Content::Absent });
                writes.push(Write { path: to, before: Content::Absent, after });
            } else {
                writes.push(Write { path, before, after });
            }
        }
        writes.retain(|write| write.before != write.after);
        writes
    }

    /// What each changed path would hold afterwards.
    pub fn results(&self) -> Vec<(PathBuf, Content)> {
        self.writes().into_iter().map(|write| (write.path, write.after)).collect()
    }
}

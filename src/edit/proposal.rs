//! Changes to files that have been planned, or found, but not necessarily made.

use std::path::{Path, PathBuf};

use super::diff::LineDiff;
use super::merge::merge;
use super::transaction::Write;
use super::{Content, syntax};
use crate::protocol::{FileDiff, FileState, Hunk, Ticks};
use crate::text::redact::Redactor;
use crate::workspace::{Workspace, follow_parent_links};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposal {
    pub files: Vec<FileEdit>,
    /// For the model, with the result.
    pub notes: Vec<String>,
}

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

    /// Each path from before its first edit to after its last.
    pub fn joined(edits: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut by_path = std::collections::BTreeMap::<PathBuf, Self>::new();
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

    /// `None` unless both sides are text or nothing.
    fn line_diff(&self) -> Option<LineDiff> {
        fn side(content: &Content) -> Option<&[u8]> {
            if *content == Content::Absent { Some(&[]) } else { content.bytes().map(|bytes| &bytes[..]) }
        }
        LineDiff::between(side(&self.before)?, side(&self.after)?)
    }

    pub fn changed_lines(&self) -> usize {
        self.line_diff().map_or(0, |diff| diff.changed_lines())
    }

    /// A rename is the first hunk. A change that has no lines to show is one hunk.
    pub fn show(&self, workspace: &Workspace, redactor: &Redactor) -> FileDiff {
        let state = match (&self.before, &self.after) {
            (Content::Absent, _) => FileState::Added,
            (_, Content::Absent) => FileState::Deleted,
            _ => FileState::Modified,
        };
        let mut hunks = self.line_diff().map(|diff| diff.show(redactor)).unwrap_or_default();
        if hunks.is_empty() && self.before != self.after {
            hunks.push(Hunk::note(format!("{} → {}", describe(&self.before), describe(&self.after))));
        }
        hunks.splice(0..0, self.moved_to.iter().map(|to| Hunk::note(format!("Rename to {}", workspace.show(to)))));
        let warnings = syntax::new_error(self.final_path(), &self.before, &self.after).into_iter().collect();
        FileDiff { path: workspace.show(&self.path), state, hunks, warnings }
    }

    pub fn with_ticks(&self, ticks: &[bool]) -> Self {
        let (rename, ticks) = ticks.split_at(usize::from(self.moved_to.is_some()).min(ticks.len()));
        let after = match self.line_diff().filter(|diff| diff.hunk_count() == ticks.len()) {
            _ if !ticks.contains(&true) => self.before.clone(),
            Some(diff) if ticks.contains(&false) => self.after.with_bytes(diff.apply(ticks)),
            _ if ticks.contains(&false) => self.before.clone(),
            _ => self.after.clone(),
        };
        Self { after, moved_to: self.moved_to.clone().filter(|_| rename == [true]), ..self.clone() }
    }
}

fn describe(content: &Content) -> String {
    match content {
        Content::Absent => "nothing".to_owned(),
        Content::Folder => "a folder".to_owned(),
        Content::Link(target) => format!("a link to {}", target.display()),
        Content::File { bytes, mode } => format!("{}, mode {mode:o}", crate::text::size(bytes.len() as u64)),
    }
}

impl Proposal {
    pub fn with_ticks(&self, ticks: &Ticks) -> Self {
        let files = self.files.iter().zip(ticks).map(|(file, ticks)| file.with_ticks(ticks));
        Self { files: files.filter(FileEdit::changes_something).collect(), notes: self.notes.clone() }
    }

    /// The same edits on top of the files as they are now. The error is a file that changed in the same place.
    pub fn rebased(&self) -> Result<Self, PathBuf> {
        let rebase = |file: &FileEdit| {
            let now = Content::read(&file.path).ok().filter(|_| follow_parent_links(&file.path) == file.path)?;
            let target_is_free = file.moved_to.as_ref().is_none_or(|to| to.symlink_metadata().is_err());
            let after = merge(&file.before, &now, &file.after).filter(|_| target_is_free)?;
            Some(FileEdit { before: now, after, ..file.clone() })
        };
        let files = self.files.iter().map(|file| rebase(file).ok_or_else(|| file.path.clone()));
        Ok(Self { files: files.collect::<Result<_, _>>()?, notes: self.notes.clone() })
    }

    pub(super) fn writes(&self) -> Vec<Write> {
        let write = |path: &Path, before: &Content, after: &Content| Write {
            path: path.to_owned(),
            before: before.clone(),
            after: after.clone(),
        };
        let of_file = |file: &FileEdit| match &file.moved_to {
            Some(to) => {
                vec![write(&file.path, &file.before, &Content::Absent), write(to, &Content::Absent, &file.after)]
            }
            None => vec![write(&file.path, &file.before, &file.after)],
        };
        self.files.iter().flat_map(of_file).filter(|write| write.before != write.after).collect()
    }

    /// What each path would hold.
    pub fn results(&self) -> Vec<(PathBuf, Content)> {
        self.writes().into_iter().map(|write| (write.path, write.after)).collect()
    }
}

//! Lets the user rewrite a file of a review in their own editor, without touching the real file.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::edit::{self, Content, FileEdit};

/// A private copy of a file with its ticked hunks applied. It has the file's name, so the editor knows the language.
pub struct EditorCopy {
    file_index: usize,
    path: PathBuf,
    /// The real file when the copy was made. The user may save that one meanwhile.
    base: Content,
    folder: tempfile::TempDir,
}

impl EditorCopy {
    pub fn create(file_index: usize, file: &FileEdit) -> io::Result<Self> {
        let bytes = file.after.bytes().ok_or_else(|| io::Error::other("it would not be a file"))?;
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(file.path.file_name().unwrap_or_default());
        std::fs::write(&path, bytes)?;
        Ok(Self { file_index, path, base: file.before.clone(), folder })
    }

    /// Returns the file's position in its proposal.
    pub fn file_index(&self) -> usize {
        self.file_index
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns what the user saved, merged with any change to the real file since the copy was made.
    pub fn merge_into(self, file: &FileEdit) -> Result<Content> {
        let saved = Content::read(&self.path).context("Your edit cannot be read")?;
        let saved =
            file.after.with_bytes(saved.bytes().context("Your edit is gone, so the diff is unchanged.")?.clone());
        let Some(merged) = edit::merge(&self.base, &file.before, &saved) else {
            let kept = self.folder.keep();
            bail!("The file itself has changed on the lines that you edited. Your version is in {}.", kept.display());
        };
        Ok(merged)
    }
}

//! The files as a patch has left them so far, in memory. A later section of the patch sees what an earlier one did.

use std::path::{Path, PathBuf};

use super::{Content, FileEdit, Proposal};

#[derive(Default)]
pub struct Draft {
    files: Vec<FileEdit>,
    renames: Vec<Rename>,
    notes: Vec<String>,
}

struct Rename {
    from: PathBuf,
    to: PathBuf,
}

impl Draft {
    /// The edit of `path` so far. The file is read on first use.
    pub fn file(&mut self, path: &Path) -> Result<&mut FileEdit, String> {
        if let Some(index) = self.position(path) {
            return Ok(&mut self.files[index]);
        }
        let content = Content::read(path).map_err(|error| error.to_string())?;
        let index = self.files.len();
        self.files.push(FileEdit::new(path.to_owned(), content.clone(), content));
        Ok(&mut self.files[index])
    }

    fn position(&self, path: &Path) -> Option<usize> {
        self.files.iter().position(|file| file.path == path)
    }

    pub fn rename(&mut self, from: PathBuf, to: PathBuf) -> Result<(), String> {
        let content = std::mem::replace(&mut self.file(&from)?.after, Content::Absent);
        self.file(&to)?.after = content;
        self.renames.push(Rename { from, to });
        Ok(())
    }

    /// Adds a remark for the model.
    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// Joins the two halves of each rename that still stands into one edit, and drops the files that are unchanged.
    pub fn into_proposal(mut self) -> Proposal {
        for rename in &self.renames {
            let Some((from, to)) = self.position(&rename.from).zip(self.position(&rename.to)) else { continue };
            let is_removed = self.files[from].before != Content::Absent && self.files[from].after == Content::Absent;
            let is_created = self.files[to].before == Content::Absent && self.files[to].after != Content::Absent;
            if is_removed && is_created {
                self.files[from].after = std::mem::replace(&mut self.files[to].after, Content::Absent);
                self.files[from].moved_to = Some(rename.to.clone());
            }
        }
        self.files.retain(FileEdit::changes_something);
        Proposal { files: self.files, notes: self.notes }
    }
}

//! Which files a command can have changed, to tell its work from a save of the user's where nobody can be asked.

use std::path::{Path, PathBuf};

use crate::workspace::kinds;

#[derive(Clone, Default)]
pub struct WriteScope {
    /// All that it writes, besides a build's lock files. `None` where it may write anything.
    pub only: Option<Vec<PathBuf>>,
    /// What the sandbox keeps it from.
    pub never: Vec<PathBuf>,
}

impl WriteScope {
    pub fn includes(&self, path: &Path) -> bool {
        let is_among = |written: &Vec<PathBuf>| {
            kinds::is_lock_file(path) || written.iter().any(|own| path.starts_with(own) || own.starts_with(path))
        };
        self.only.as_ref().is_none_or(is_among) && !self.never.iter().any(|protected| path.starts_with(protected))
    }
}

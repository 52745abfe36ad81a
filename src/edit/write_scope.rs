//! What is known, before a command runs, about the files that it may write.

use std::path::{Path, PathBuf};

use crate::workspace::kinds;

/// The paths that a command may write, and those that it names. By default it may write anything.
#[derive(Clone)]
pub struct WriteScope {
    /// Everything that it writes, besides a build's lock files. It is `None` if that is not known.
    pub only: Option<Vec<PathBuf>>,
    /// The paths that the sandbox keeps it from writing.
    pub never: Vec<PathBuf>,
    /// The paths that it plainly writes, moves or deletes.
    pub targets: Vec<PathBuf>,
    /// The existing files that its other arguments name. It may write those too.
    pub mentioned: Vec<PathBuf>,
    /// Whether it could delete git's objects.
    pub may_write_git: bool,
}

impl Default for WriteScope {
    fn default() -> Self {
        Self { only: None, never: Vec::new(), targets: Vec::new(), mentioned: Vec::new(), may_write_git: true }
    }
}

impl WriteScope {
    /// Whether the command can have changed this path. If not, the user did.
    pub fn includes(&self, path: &Path) -> bool {
        if self.never.iter().any(|protected| path.starts_with(protected)) {
            return false;
        }
        let Some(written) = &self.only else { return true };
        kinds::is_lock_file(path) || written.iter().any(|target| path.starts_with(target) || target.starts_with(path))
    }

    /// Whether the path is a target, or is in one.
    pub fn plainly_changes(&self, path: &Path) -> bool {
        self.targets.iter().any(|target| path.starts_with(target))
    }
}

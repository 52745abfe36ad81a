//! Which files a command can have changed. Any other file that changes while it runs was saved by the user.

use std::path::{Path, PathBuf};

use crate::workspace::kinds;

/// The paths that a command may write. By default that is everything.
#[derive(Clone, Default)]
pub struct WriteScope {
    /// Everything that it writes, besides a build's lock files. It is `None` if that is not known.
    pub only: Option<Vec<PathBuf>>,
    /// The paths that the sandbox keeps it from writing.
    pub never: Vec<PathBuf>,
}

impl WriteScope {
    pub fn includes(&self, path: &Path) -> bool {
        if self.never.iter().any(|protected| path.starts_with(protected)) {
            return false;
        }
        let Some(written) = &self.only else { return true };
        kinds::is_lock_file(path) || written.iter().any(|target| path.starts_with(target) || target.starts_with(path))
    }
}

//! Finds the user's own checkout behind a worktree or a private copy, so that trust, rules and memory carry over.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::private_copy::original_of;
use super::{Home, project_root, write_private};
use crate::text;

const FILE: &str = "origin-1";

/// A tree that this program made, and the user's tree that it stands for. Both are the tops of their projects.
#[derive(Clone, Debug)]
pub struct Origin {
    pub copy: PathBuf,
    pub original: PathBuf,
}

impl Home {
    /// Records that the workspace at `copy` was made from the one at `original`.
    pub fn set_origin(&self, copy: &Path, original: &Path) -> io::Result<()> {
        let file = self.workspace(project_root(copy)).join(FILE);
        write_private(&file, project_root(original).as_os_str().as_bytes())
    }

    /// Returns what [`Self::set_origin`] recorded for the project that `root` lies in.
    pub fn origin(&self, root: &Path) -> Option<Origin> {
        let copy = project_root(root);
        let original = std::fs::read(self.workspace(copy).join(FILE)).ok()?;
        Some(Origin { copy: copy.to_owned(), original: OsStr::from_bytes(&original).into() })
    }

    /// Returns the folder of the user's main checkout that corresponds to `root`. That is `root` itself, unless it lies
    /// in a private copy or in a git worktree, whoever made it.
    pub fn in_main_checkout(&self, root: &Path) -> PathBuf {
        if let Some(task) = self.task_folder_around(root)
            && let Some(original) = original_of(&task, root)
        {
            return self.in_main_checkout(&original);
        }
        let top = project_root(root);
        let source = self.origin(root).map_or_else(|| top.to_owned(), |origin| origin.original);
        let mut folder = main_checkout(&source).unwrap_or(source);
        folder.extend(root.strip_prefix(top).unwrap_or(Path::new("")));
        folder
    }

    /// Returns the place of a file or folder of state that all of a repository's trees share.
    /// A worktree that has its own, as up to version 0.2.0, keeps it.
    pub fn shared_state(&self, root: &Path, name: &str) -> PathBuf {
        let own = self.workspace(root).join(name);
        if own.exists() { own } else { self.workspace(&self.in_main_checkout(root)).join(name) }
    }
}

/// Returns the main checkout, or the bare repository, if `top` is a linked worktree.
fn main_checkout(top: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        let pointer = text::read(file).ok()?;
        file.with_file_name(pointer.strip_prefix(prefix)?.trim()).canonicalize().ok()
    };
    let git_folder = follow(&top.join(".git"), "gitdir:")?;
    let common = git_folder.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    // Any download can have a `.git` file that names the user's repository. Only git makes the repository point back.
    if follow(&git_folder.join("gitdir"), "")? != top.join(".git") {
        return None;
    }
    let checkout = if common.ends_with(".git") { common.parent()? } else { common };
    Some(checkout.to_owned())
}

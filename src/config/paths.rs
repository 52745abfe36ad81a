//! Finds the folders that settings refer to: the user's home folder and the root of a repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Yields `folder` and each of its ancestors up to the root of its git repository.
/// Outside a repository, it yields only `folder`.
pub fn ancestors_in_repository(folder: &Path) -> impl Iterator<Item = &Path> {
    let levels_up = folder.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    folder.ancestors().take(levels_up + 1)
}

/// Returns the root of the repository that holds `folder`, or `folder` itself if there is none.
/// A home folder that is kept in git does not count as a project.
pub fn project_root(folder: &Path) -> &Path {
    let repository_root = ancestors_in_repository(folder).last().unwrap_or(folder);
    if user_home().as_deref() == Some(repository_root) { folder } else { repository_root }
}

/// Resolves the symbolic links in `path`, and checks that it is a folder that can be read.
pub(super) fn existing_folder(path: &Path) -> Result<PathBuf> {
    let folder = path.canonicalize().with_context(|| path.display().to_string())?;
    ensure!(folder.is_dir(), "{} is not a folder", path.display());
    folder.read_dir().with_context(|| path.display().to_string())?;
    Ok(folder)
}

/// Returns the user's home folder, with symbolic links resolved if it exists.
pub fn user_home() -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.canonicalize().unwrap_or(home))
}

/// Replaces a leading `~` with the user's home folder.
pub fn expand_tilde(path: &Path) -> PathBuf {
    if let Ok(rest) = path.strip_prefix("~")
        && let Some(home) = user_home()
    {
        return home.join(rest);
    }
    path.to_owned()
}

//! A private view: the workspace at its own path, with some files changed and every write thrown away.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::edit::Content;

pub type ViewFile = (PathBuf, Content);

#[derive(Serialize, Deserialize)]
pub struct View {
    pub(super) scratch: PathBuf,
    /// Folders that get a throw-away layer. The view fails without these.
    pub(super) project: Vec<PathBuf>,
    /// The same, but read-only where a layer cannot be had.
    pub(super) caches: Vec<PathBuf>,
    /// Each path with the staged file that replaces it, or none to delete it.
    pub(super) files: Vec<(PathBuf, Option<PathBuf>)>,
    /// So that a test's server does not clash with the real one.
    pub(super) own_network: bool,
}

/// A folder of overlay layers, removed when dropped.
pub struct Scratch(pub(super) PathBuf);

impl Scratch {
    /// Also clears what killed sessions have left.
    pub(super) fn new(state: &Path) -> io::Result<Self> {
        let folder = state.join("scratch");
        crate::config::create_private_dir(&folder)?;
        for entry in folder.read_dir()?.flatten() {
            let owner = entry.file_name().to_string_lossy().split('-').next().and_then(|pid| pid.parse().ok());
            if owner.is_some_and(|pid| {
                nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), None) == Err(nix::errno::Errno::ESRCH)
            }) {
                drop(Self(entry.path()));
            }
        }
        Ok(Self(tempfile::TempDir::with_prefix_in(format!("{}-", std::process::id()), folder)?.keep()))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Overlayfs and Go leave folders that even their owner cannot enter or empty.
        fn open_up(folder: &Path) {
            std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o700)).ok();
            let entries = folder.read_dir().into_iter().flatten().flatten();
            for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
                open_up(&entry.path());
            }
        }
        open_up(&self.0);
        std::fs::remove_dir_all(&self.0).ok();
    }
}

impl View {
    pub(super) fn stage(
        state: &Path,
        files: &[ViewFile],
        mut project: Vec<PathBuf>,
        caches: Vec<PathBuf>,
        own_network: bool,
    ) -> io::Result<(Self, Scratch)> {
        project.sort();
        project.dedup_by(|inner, outer| inner.starts_with(outer));
        let scratch = Scratch::new(state)?;
        let mut staged = Vec::new();
        for (index, (path, content)) in files.iter().enumerate() {
            if !project.iter().any(|folder| path.starts_with(folder)) {
                return Err(io::Error::other(format!("{} is outside the workspace", path.display())));
            }
            let file = scratch.0.join(format!("file-{index}"));
            content.write(&file)?;
            staged.push((path.clone(), (*content != Content::Absent).then_some(file)));
        }
        Ok((Self { scratch: scratch.0.clone(), project, caches, files: staged, own_network }, scratch))
    }
}

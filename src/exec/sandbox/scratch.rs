//! Temporary folders for overlay layers, inside the program's state folder.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::logging::LogError;

/// A folder that is removed when this value is dropped. Its name begins with the id of the process that owns it.
pub struct Scratch(PathBuf);

impl Scratch {
    /// Creates a folder, and removes those that killed sessions have left behind.
    pub fn new(state_folder: &Path) -> io::Result<Self> {
        let parent = state_folder.join("scratch");
        crate::config::create_private_dir(&parent)?;
        for entry in parent.read_dir()?.flatten() {
            if is_abandoned(&entry.file_name().to_string_lossy()) {
                remove(&entry.path());
            }
        }
        Ok(Self(tempfile::TempDir::with_prefix_in(format!("{}-", std::process::id()), parent)?.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

fn is_abandoned(name: &str) -> bool {
    let Some(Ok(owner)) = name.split('-').next().map(str::parse) else { return false };
    kill(Pid::from_raw(owner), None) == Err(Errno::ESRCH)
}

fn remove(folder: &Path) {
    remove_tree(folder).log_error("cannot remove a scratch folder");
}

/// Removes whatever is at `path`, if anything. It follows no link.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => {
            make_removable(path);
            fs::remove_dir_all(path)
        }
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Overlayfs and Go leave folders that even their owner cannot enter or empty.
fn make_removable(folder: &Path) {
    // If this fails, so does the removal, which is logged.
    _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    let Ok(entries) = folder.read_dir() else { return };
    for entry in entries.flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_removable(&entry.path());
        }
    }
}

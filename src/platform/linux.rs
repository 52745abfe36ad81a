//! The platform functions for Linux.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

pub const NAMES_IGNORE_CASE: bool = false;
/// Inotify watches one folder at a time, and reports changes in the order in which they happened.
pub const WATCHES_ARE_RECURSIVE: bool = false;
pub const CHANGES_ARRIVE_IN_ORDER: bool = true;
pub(super) const FOLDERS_UNDER_PRIVATE: [&str; 0] = [];
pub(super) const SHELLS: [&str; 2] = ["/bin/bash", "/usr/bin/bash"];

/// Returns a path that starts this program. It still works after an upgrade has replaced the binary.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Makes this process the parent of each descendant whose own parent ends.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

pub fn lower_thread_priority() {
    // SAFETY: only integers are passed. On Linux, the id 0 means the calling thread.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 10) };
}

/// Waits until all that was written to the file system of `path` is on the disk.
pub fn sync_file_system(path: &Path) -> io::Result<()> {
    Ok(nix::unistd::syncfs(File::open(path)?)?)
}

/// Returns where an open file is, with no link in the path.
pub fn path_of(file: &File) -> io::Result<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

/// Creates `destination` with the bytes of `source`. On Btrfs and XFS the two share their blocks until one is written.
pub fn clone_or_copy(mut source: &File, destination: &Path) -> io::Result<()> {
    // Between two files, this uses `copy_file_range`, which clones where it can.
    io::copy(&mut source, &mut File::create_new(destination)?)?;
    Ok(())
}

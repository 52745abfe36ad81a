//! The platform functions for macOS. They are type-checked, but have never been run.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, fcntl};

/// This is so on the default file system.
pub const NAMES_IGNORE_CASE: bool = true;
/// FSEvents watches whole trees, and may merge, delay and reorder what it reports.
pub const WATCHES_ARE_RECURSIVE: bool = true;
pub const CHANGES_ARRIVE_IN_ORDER: bool = false;
pub(super) const FOLDERS_UNDER_PRIVATE: [&str; 3] = ["/etc", "/tmp", "/var"];
/// The system's own is version 3.2, which lacks much that models write, so Homebrew's comes first.
pub(super) const SHELLS: [&str; 3] = ["/opt/homebrew/bin/bash", "/usr/local/bin/bash", "/bin/bash"];

/// Returns a path that starts this program.
pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Does nothing, as orphans always go to `launchd`. A command's process group is all that is known of them.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn lower_thread_priority() {
    // SAFETY: only integers are passed.
    unsafe { libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_UTILITY, 0) };
}

/// Waits until all that was written to the file system of `path` is on the disk.
pub fn sync_file_system(path: &Path) -> io::Result<()> {
    // The first call sends every file to the drive, and the second empties the drive's own cache.
    // SAFETY: the call takes no argument.
    unsafe { libc::sync() };
    File::open(path)?.sync_all()
}

/// Returns where an open file is, with no link in the path.
pub fn path_of(file: &File) -> io::Result<PathBuf> {
    let mut path = PathBuf::new();
    fcntl(file, FcntlArg::F_GETPATH(&mut path))?;
    Ok(path)
}

/// Creates `destination` with the bytes of `source`. On APFS the two share their blocks until one is written.
pub fn clone_or_copy(mut source: &File, destination: &Path) -> io::Result<()> {
    let name = CString::new(destination.as_os_str().as_bytes())?;
    // SAFETY: the descriptor is open, and the name outlives the call.
    if unsafe { libc::fclonefileat(source.as_raw_fd(), libc::AT_FDCWD, name.as_ptr(), 0) } != 0 {
        io::copy(&mut source, &mut File::create_new(destination)?)?;
    }
    Ok(())
}

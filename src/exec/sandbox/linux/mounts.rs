//! Makes paths read-only, writable or hidden with mounts.
//!
//! Landlock cannot refuse a change of mode or time, nor protect a folder inside a writable one. Mounts can.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};

use crate::exec::sandbox::layout::{Access, PathRule};

const NONE: Option<&str> = None;

/// In the holder: replaces the system folders that would show the host's processes, shared memory and terminals.
pub fn mount_system_folders() -> Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE).context("separating mounts")?;
    mount_new("proc", Path::new("/proc"), "").context("mounting /proc")?;
    if Path::new("/dev/shm").is_dir() {
        mount_new("tmpfs", Path::new("/dev/shm"), "mode=1777").context("mounting /dev/shm")?;
    }
    mount_new("devpts", Path::new("/dev/pts"), "newinstance,ptmxmode=0666,mode=0620").context("mounting /dev/pts")?;
    bind(Path::new("/dev/pts/ptmx"), Path::new("/dev/ptmx")).context("mounting /dev/ptmx")
}

/// Makes everything read-only, and then applies `rules`. The paths in `read_only` stay so, whatever their rule.
pub fn apply_rules(rules: &[PathRule], read_only: &[PathBuf]) -> Result<()> {
    make_read_only(Path::new("/")).context("making the system read-only")?;
    for rule in rules {
        remount(&rule.path, if read_only.contains(&rule.path) { Access::ReadOnly } else { rule.access })?;
    }
    for device_folder in ["/dev/shm", "/dev/pts"].map(Path::new) {
        if device_folder.exists() {
            remount(device_folder, Access::Writable)?;
        }
    }
    Ok(())
}

fn remount(path: &Path, access: Access) -> Result<()> {
    bind(path, path).with_context(|| format!("mounting {}", path.display()))?;
    if access == Access::ReadOnly {
        return make_read_only(path).with_context(|| format!("protecting {}", path.display()));
    }
    // What the user has mounted read-only cannot be made writable, and need not be.
    if set_access(path, Access::Writable, libc::AT_RECURSIVE).is_err() {
        _ = set_access(path, Access::Writable, 0);
    }
    Ok(())
}

/// Covers each file with `/dev/null`, and each folder with one that holds only what is `exposed` in it.
pub fn hide_all(paths: &[PathBuf], exposed: &[PathBuf]) -> Result<()> {
    for path in paths.iter().filter(|path| path.exists()) {
        hide(path, exposed).with_context(|| format!("hiding {}", path.display()))?;
    }
    Ok(())
}

fn hide(path: &Path, exposed: &[PathBuf]) -> io::Result<()> {
    if !path.is_dir() {
        return Ok(bind(Path::new("/dev/null"), path)?);
    }
    // They are opened first, as their paths lead nowhere once the folder is covered.
    let mut kept = Vec::new();
    for inner in exposed.iter().filter(|inner| inner.starts_with(path) && *inner != path && inner.exists()) {
        kept.push((inner, File::options().read(true).custom_flags(libc::O_PATH).open(inner)?));
    }
    mount_new("tmpfs", path, if kept.is_empty() { "mode=0,size=4k" } else { "mode=755,size=4k" })?;
    for (inner, original) in kept {
        if original.metadata()?.is_dir() {
            fs::create_dir_all(inner)?;
        } else {
            fs::create_dir_all(inner.parent().unwrap_or(path))?;
            File::create(inner)?;
        }
        bind(Path::new(&format!("/proc/self/fd/{}", original.as_raw_fd())), inner)?;
    }
    set_access(path, Access::ReadOnly, 0)
}

/// Mounts a new file system of this `kind` on `path`.
pub fn mount_new(kind: &str, path: &Path, options: &str) -> nix::Result<()> {
    let mut flags = MsFlags::MS_NOSUID;
    if kind == "proc" {
        flags |= MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    }
    mount(Some(kind), path, Some(kind), flags, Some(options))
}

fn bind(source: &Path, target: &Path) -> nix::Result<()> {
    mount(Some(source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)
}

fn make_read_only(path: &Path) -> io::Result<()> {
    set_access(path, Access::ReadOnly, libc::AT_RECURSIVE)
}

/// Calls `mount_setattr`, which neither nix nor rustix wraps.
fn set_access(path: &Path, access: Access, flags: libc::c_int) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let mut attributes = libc::mount_attr { attr_set: 0, attr_clr: 0, propagation: 0, userns_fd: 0 };
    match access {
        Access::ReadOnly => attributes.attr_set = libc::MOUNT_ATTR_RDONLY,
        Access::Writable => attributes.attr_clr = libc::MOUNT_ATTR_RDONLY,
    }
    let size = size_of_val(&attributes);
    // SAFETY: the path and the attributes outlive the call, and the size is that of the attributes.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &raw const attributes, size)
    };
    Errno::result(result)?;
    Ok(())
}

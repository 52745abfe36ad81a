//! Lays out the files that a command sees, in a mount namespace of its own.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};

use super::Profile;
use super::view::View;
use crate::edit::Content;
use crate::exec::supervisor;

const NONE: Option<&str> = None;

pub fn enter(profile: &Profile, holder: u32) -> Result<()> {
    let sockets = host_sockets();
    let mut kinds = vec!["user", "pid_for_children", "ipc", "mnt"];
    kinds.extend((!profile.network).then_some("net"));
    let namespaces: Vec<File> = kinds
        .iter()
        .map(|kind| File::open(format!("/proc/{holder}/ns/{kind}")))
        .collect::<io::Result<_>>()
        .context("the sandbox has ended")?;
    namespaces
        .into_iter()
        .try_for_each(|namespace| setns(namespace, CloneFlags::empty()))
        .context("joining the sandbox")?;
    unshare(CloneFlags::CLONE_NEWNS)?;
    supervisor::continue_in_child()?;

    let unlayered = profile
        .view
        .as_ref()
        .map(open_view)
        .transpose()
        .context("a private view is not available here")?
        .unwrap_or_default();
    // Landlock cannot refuse a change of mode or time, nor protect a folder inside a writable one. Mounts can.
    set_writable(Path::new("/"), false).context("making the system read-only")?;
    let devices = ["/dev/shm", "/dev/pts"].map(|path| (PathBuf::from(path), true));
    for (path, writable) in profile.paths.iter().chain(devices.iter().filter(|(path, _)| path.exists())) {
        bind(path, path).with_context(|| format!("mounting {}", path.display()))?;
        match set_writable(path, *writable && !unlayered.contains(path)) {
            // The user's own read-only mounts cannot be opened up, and need not be.
            Err(_) if *writable => {}
            done => done.with_context(|| format!("protecting {}", path.display()))?,
        }
    }
    for path in profile.hidden.iter().chain(&sockets).filter(|path| path.exists()) {
        hide(path).with_context(|| format!("hiding {}", path.display()))?;
    }
    Ok(())
}

/// Sockets with a path are files, which a network namespace does not separate.
fn host_sockets() -> BTreeSet<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let paths: BTreeSet<PathBuf> =
        table.lines().filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..]))).collect();
    paths.into_iter().filter(|path| path.metadata().is_ok_and(|file| file.file_type().is_socket())).collect()
}

/// Returns the caches that got no layer.
fn open_view(view: &View) -> Result<Vec<PathBuf>> {
    let read = |staged: &Option<PathBuf>| staged.as_ref().map_or(Ok(Content::Absent), |file| Content::read(file));
    let contents: Vec<Content> = view.files.iter().map(|(_, staged)| read(staged)).collect::<io::Result<_>>()?;
    let layer = |index: usize| view.scratch.join(format!("layer-{index}"));
    for (index, folder) in view.project.iter().enumerate() {
        // A layer cannot itself lie on an overlay, as in a container, or inside the folder. Memory can hold it.
        let in_memory = |_| {
            mount_fresh("tmpfs", &layer(index), "")
                .map_err(io::Error::from)
                .and_then(|()| overlay(folder, &layer(index)))
        };
        overlay(folder, &layer(index))
            .or_else(in_memory)
            .with_context(|| format!("an overlay on {}", folder.display()))?;
    }
    let caches = view.caches.iter().zip(view.project.len()..);
    let unlayered = caches
        .filter(|(folder, index)| overlay(folder, &layer(*index)).is_err())
        .map(|(folder, _)| folder.clone())
        .collect();
    for ((path, _), content) in view.files.iter().zip(contents) {
        path.parent().filter(|_| content != Content::Absent).map(fs::create_dir_all).transpose()?;
        content.write(path).with_context(|| path.display().to_string())?;
    }
    if view.own_network {
        unshare(CloneFlags::CLONE_NEWNET)?;
        raise_loopback()?;
    }
    Ok(unlayered)
}

pub fn overlay(folder: &Path, layer: &Path) -> io::Result<()> {
    let (upper, work) = (layer.join("upper"), layer.join("work"));
    fs::create_dir_all(&upper).and_then(|()| fs::create_dir_all(&work))?;
    let escaped = |path: &Path| path.to_string_lossy().replace('\\', "\\\\").replace(',', "\\,").replace(':', "\\:");
    let options =
        format!("userxattr,lowerdir={},upperdir={},workdir={}", escaped(folder), escaped(&upper), escaped(&work));
    Ok(mount_fresh("overlay", folder, &options)?)
}

pub fn mount_system_folders() -> Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE).context("separating mounts")?;
    mount_fresh("proc", Path::new("/proc"), "").context("mounting /proc")?;
    if Path::new("/dev/shm").is_dir() {
        mount_fresh("tmpfs", Path::new("/dev/shm"), "mode=1777").context("mounting /dev/shm")?;
    }
    // Commands get terminals of their own, and cannot write to the user's.
    mount_fresh("devpts", Path::new("/dev/pts"), "newinstance,ptmxmode=0666,mode=0620").context("mounting /dev/pts")?;
    bind(Path::new("/dev/pts/ptmx"), Path::new("/dev/ptmx")).context("mounting /dev/ptmx")
}

fn mount_fresh(kind: &str, at: &Path, options: &str) -> nix::Result<()> {
    let flags =
        if kind == "proc" { MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC } else { MsFlags::MS_NOSUID };
    mount(Some(kind), at, Some(kind), flags, Some(options))
}

fn bind(source: &Path, at: &Path) -> nix::Result<()> {
    mount(Some(source), at, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)
}

fn hide(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return Ok(bind(Path::new("/dev/null"), path)?);
    }
    mount_fresh("tmpfs", path, "mode=0,size=4k")?;
    set_writable(path, false)
}

fn set_writable(path: &Path, writable: bool) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let (attr_set, attr_clr) = if writable { (0, libc::MOUNT_ATTR_RDONLY) } else { (libc::MOUNT_ATTR_RDONLY, 0) };
    let attributes = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    let set = |flags: libc::c_int| {
        // SAFETY: the path and the attributes outlive the call, and the size is that of the attributes.
        let result = unsafe {
            libc::syscall(
                libc::SYS_mount_setattr,
                libc::AT_FDCWD,
                path.as_ptr(),
                flags,
                &raw const attributes,
                size_of_val(&attributes),
            )
        };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    set(libc::AT_RECURSIVE).or_else(|error| if writable { set(0) } else { Err(error) })
}

pub fn raise_loopback() -> Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    // SAFETY: all zeroes is a valid `ifreq`, and it outlives the call that reads it.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    };
    nix::errno::Errno::result(result).map(drop).context("starting loopback")
}

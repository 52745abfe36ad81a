//! The sandbox's own network, which has only loopback.

use std::collections::BTreeSet;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// Brings up the loopback interface, which is down in a new network namespace.
pub fn start_loopback() -> Result<()> {
    let socket = UnixDatagram::unbound()?;
    // SAFETY: all zeroes is a valid `ifreq`, and it outlives the call that reads it.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    };
    nix::errno::Errno::result(result).context("starting loopback")?;
    Ok(())
}

/// Lists the Unix sockets of this network namespace that have a path. They are files, so only a mount hides them.
pub fn unix_socket_paths() -> Vec<PathBuf> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let mut paths = BTreeSet::new();
    for line in String::from_utf8_lossy(&table).lines() {
        if let Some(space) = line.find(" /") {
            paths.insert(PathBuf::from(&line[space + 1..]));
        }
    }
    paths.into_iter().filter(|path| path.metadata().is_ok_and(|file| file.file_type().is_socket())).collect()
}

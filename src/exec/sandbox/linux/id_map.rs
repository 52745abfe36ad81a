//! Maps user and group ids into the sandbox's user namespace, each to itself.

use std::fs;
use std::io;

use nix::unistd::{getegid, geteuid};

/// Writes the maps of process `pid`.
///
/// Root keeps every id, so that other users' files stay writable, as a container needs. Anyone else keeps their own.
pub fn write(pid: u32, workspace_owner: u32) -> io::Result<()> {
    let user = geteuid();
    if user.is_root() {
        if map_every_id(pid, "uid_map").is_ok() {
            return map_every_id(pid, "gid_map");
        }
        if workspace_owner != 0 {
            return Err(io::Error::other(
                "the workspace belongs to another user, whose files a namespace would make unwritable",
            ));
        }
    }
    let group = getegid();
    fs::write(format!("/proc/{pid}/setgroups"), "deny")?;
    fs::write(format!("/proc/{pid}/uid_map"), format!("{user} {user} 1"))?;
    fs::write(format!("/proc/{pid}/gid_map"), format!("{group} {group} 1"))
}

fn map_every_id(pid: u32, file: &str) -> io::Result<()> {
    let mut map = String::new();
    for line in fs::read_to_string(format!("/proc/self/{file}"))?.lines() {
        if let [first, _outside, count] = line.split_whitespace().collect::<Vec<_>>()[..] {
            map += &format!("{first} {first} {count}\n");
        }
    }
    fs::write(format!("/proc/{pid}/{file}"), map)
}

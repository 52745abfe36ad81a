//! Enforces a [`Profile`] on Linux.
//!
//! With user namespaces, mounts decide what a command sees and Landlock is a second line of defence.
//! Without them, Landlock limits the files, and a broker the sockets.

pub mod broker;
mod capabilities;
pub mod holder;
mod id_map;
pub mod landlock;
mod mounts;
mod network;
mod overlay;
pub mod refusals;
mod seccomp;

use std::fs::File;

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, setns, unshare};

use super::Profile;
use super::view::Entry;
use crate::exec::helper;

/// Joins the holder's namespaces, and mounts the command's files in a mount namespace of its own.
pub fn enter(profile: &Profile, holder_pid: u32) -> Result<()> {
    // The host's sockets are listed only in the host's network namespace.
    let host_sockets = network::unix_socket_paths();
    join_namespaces(profile, holder_pid)?;
    unshare(CloneFlags::CLONE_NEWNS)?;
    helper::continue_in_child()?;

    let mut read_only_caches = Vec::new();
    if let Some(Entry::Overlay(view)) = &profile.view {
        read_only_caches = overlay::mount_view(view).context("a private view is not available here")?;
        // With a network of its own, a server that a test starts does not clash with the real one.
        if profile.open_ports.is_empty() && !profile.network {
            unshare(CloneFlags::CLONE_NEWNET)?;
            network::start_loopback()?;
        }
    }
    mounts::apply_rules(profile.layout.rules(), &read_only_caches)?;
    mounts::hide_all(profile.layout.hidden(), profile.layout.exposed())?;
    mounts::hide_all(&host_sockets, &[])
}

fn join_namespaces(profile: &Profile, holder_pid: u32) -> Result<()> {
    let mut names = vec!["user", "pid_for_children", "ipc", "mnt"];
    if !profile.network {
        names.push("net");
    }
    // All are opened first, because joining the mount namespace changes what `/proc` shows.
    let mut namespaces = Vec::new();
    for name in names {
        namespaces.push(File::open(format!("/proc/{holder_pid}/ns/{name}")).context("the sandbox has ended")?);
    }
    for namespace in namespaces {
        setns(namespace, CloneFlags::empty()).context("joining the sandbox")?;
    }
    Ok(())
}

/// Applies the limits that a command can never lift again.
pub fn restrict(profile: &Profile) -> Result<()> {
    nix::sys::prctl::set_no_new_privs()?;
    landlock::restrict(profile)?;
    capabilities::drop_unneeded()?;
    seccomp::restrict(profile)
}

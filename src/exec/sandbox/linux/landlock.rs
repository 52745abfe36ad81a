//! Limits a command's access to files, sockets and other processes with Landlock.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};

use crate::exec::sandbox::layout::Access;
use crate::exec::sandbox::profile::Sockets;
use crate::exec::sandbox::{Profile, SandboxKind};

/// Before this version, Landlock refuses every rename between folders, which breaks builds.
const MIN_ABI: i64 = 2;
/// From this version on, Landlock can refuse a connection to a Unix socket by its path.
const UNIX_SOCKET_ABI: i64 = 9;

const WRITABLE_DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];

/// Returns the kernel's version of Landlock, or 0 if it has none.
pub fn abi_version() -> i64 {
    // SAFETY: with a null ruleset and this flag, the call only returns the version.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1_u32) }.max(0)
}

pub fn can_refuse_unix_sockets() -> bool {
    abi_version() >= UNIX_SOCKET_ABI
}

pub fn restrict(profile: &Profile) -> Result<()> {
    let has_namespaces = profile.kind == SandboxKind::Namespaces;
    if abi_version() < MIN_ABI {
        ensure!(has_namespaces, "it needs Linux 5.19 or later with Landlock switched on");
        return Ok(());
    }
    let mut granted = AccessFs::from_write(ABI::V3);
    let mut ruleset = Ruleset::default().handle_access(granted | AccessFs::ResolveUnix)?;
    if !has_namespaces || profile.network {
        // Abstract sockets belong to the network namespace, and this command shares the host's.
        ruleset = ruleset.scope(Scope::AbstractUnixSocket)?;
    }
    if matches!(profile.sockets, Sockets::Isolated | Sockets::Shared) {
        granted |= AccessFs::ResolveUnix;
    }
    if !has_namespaces {
        ruleset = ruleset.handle_access(AccessFs::ReadFile)?.scope(Scope::Signal)?;
    }

    let mut ruleset = ruleset
        .create()?
        .add_rules(path_beneath_rules(writable_paths(profile), granted))?
        .add_rules(path_beneath_rules(WRITABLE_DEVICES, granted))?;
    if !has_namespaces {
        let mut readable = everything_except(Path::new("/"), profile.layout.hidden());
        for path in profile.layout.exposed() {
            readable.extend(everything_except(path, profile.layout.hidden()));
        }
        ruleset = ruleset.add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?;
    }
    ruleset.restrict_self()?;
    Ok(())
}

fn writable_paths(profile: &Profile) -> Vec<PathBuf> {
    let layout = &profile.layout;
    let mut paths = Vec::new();
    for rule in layout.rules().iter().filter(|rule| rule.access == Access::Writable) {
        let is_exposed = layout.exposed().iter().any(|exposed| rule.path.starts_with(exposed));
        if layout.exposed().is_empty() || is_exposed || profile.kind == SandboxKind::Namespaces {
            paths.push(rule.path.clone());
        } else if !layout.is_hidden(&rule.path) {
            // The command runs in a copy. The real project may lie in the temp folder, and must be safe there too.
            paths.extend(everything_except(&rule.path, layout.hidden()));
        }
    }
    paths
}

/// Returns paths that cover all of `folder` but `hidden`. Landlock can only allow, so this is how it hides a path.
fn everything_except(folder: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if hidden.iter().any(|path| path == folder) {
        return Vec::new();
    }
    if !hidden.iter().any(|path| path.starts_with(folder)) {
        return vec![folder.to_owned()];
    }
    let mut paths = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            paths.extend(everything_except(&entry.path(), hidden));
        }
    }
    paths
}

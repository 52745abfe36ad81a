//! Landlock, seccomp and capabilities: the limits that a command cannot lift again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use landlock::{ABI, AccessFs, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::{Profile, SandboxKind};

/// The Landlock version that can refuse connections to Unix sockets by path.
const RESOLVES_SOCKETS: i64 = 9;
/// CHOWN, DAC_OVERRIDE and FOWNER: what root needs to work on another user's checkout.
const KEPT_CAPABILITIES: u32 = 0b1011;

pub fn landlock_version() -> i64 {
    // SAFETY: with a null ruleset and this flag, the call only returns the version.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1_u32) }
}

pub fn restrict(profile: &Profile) -> Result<()> {
    let alone = profile.sandbox_kind == SandboxKind::Landlock;
    // Before version 2, Landlock refuses every rename between folders, which breaks builds.
    ensure!(!alone || landlock_version() >= 2, "it needs Linux 5.19 or later with Landlock switched on");
    nix::sys::prctl::set_no_new_privs()?;
    if landlock_version() >= 2 {
        confine_files(profile, alone)?;
    }
    drop_capabilities()?;
    filter_system_calls(profile, alone)
}

fn confine_files(profile: &Profile, alone: bool) -> Result<()> {
    let write = AccessFs::from_write(ABI::V3) | AccessFs::ResolveUnix;
    let mut ruleset = Ruleset::default().handle_access(write)?;
    if alone || profile.network {
        ruleset = ruleset.scope(Scope::AbstractUnixSocket)?;
    }
    if alone {
        ruleset = ruleset.handle_access(AccessFs::ReadFile)?.scope(Scope::Signal)?;
    }
    let devices = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];
    let writable: Vec<&Path> =
        profile.paths.iter().filter(|(_, writable)| *writable).map(|(path, _)| path.as_path()).collect();
    // Without mounts to hide them, the host's sockets in writable folders must stay out of reach too.
    let granted = if alone { write & !BitFlags::from(AccessFs::ResolveUnix) } else { write };
    let mut ruleset = ruleset
        .create()?
        .add_rules(path_beneath_rules(writable, granted))?
        .add_rules(path_beneath_rules(devices, granted))?;
    if alone {
        ruleset =
            ruleset.add_rules(path_beneath_rules(all_but(Path::new("/"), &profile.hidden), AccessFs::ReadFile))?;
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// Landlock can only allow, so hiding a folder means allowing everything beside it.
fn all_but(folder: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if !hidden.iter().any(|path| path.starts_with(folder)) {
        return vec![folder.to_owned()];
    }
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    entries
        .filter(|path| !hidden.contains(path) && !path.is_symlink())
        .flat_map(|path| all_but(&path, hidden))
        .collect()
}

fn drop_capabilities() -> Result<()> {
    let kept = if nix::unistd::geteuid().is_root() { KEPT_CAPABILITIES } else { 0 };
    // Version 3 of the header, then effective, permitted and inheritable for the low and the high 32 capabilities.
    let (mut header, mut sets) = ([0x2008_0522_u32, 0], [0_u32; 6]);
    // SAFETY: both arrays have the layout that the kernel expects, and outlive the calls.
    let result = unsafe {
        libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr());
        sets = [sets[0] & kept, sets[1] & kept, 0, 0, 0, 0];
        libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr())
    };
    Ok(nix::errno::Errno::result(result).map(drop)?)
}

fn filter_system_calls(profile: &Profile, alone: bool) -> Result<()> {
    let refused = [
        libc::SYS_mount,
        libc::SYS_umount2,
        libc::SYS_pivot_root,
        libc::SYS_mount_setattr,
        libc::SYS_move_mount,
        libc::SYS_open_tree,
        libc::SYS_fsopen,
        libc::SYS_fspick,
        libc::SYS_setns,
        libc::SYS_open_by_handle_at,
        libc::SYS_bpf,
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
        libc::SYS_io_uring_setup,
        libc::SYS_kexec_load,
        libc::SYS_init_module,
        libc::SYS_finit_module,
        libc::SYS_delete_module,
    ];
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = refused.into_iter().map(|call| (call, Vec::new())).collect();
    let when = |argument: u8, value: u64| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value)?])
    };
    let mut families = vec![libc::AF_VSOCK, libc::AF_PACKET, libc::AF_BLUETOOTH];
    if alone && !profile.network {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    if alone && landlock_version() < RESOLVES_SOCKETS {
        families.push(libc::AF_UNIX);
    }
    rules
        .insert(libc::SYS_socket, families.into_iter().map(|family| when(0, family as u64)).collect::<Result<_, _>>()?);
    // TIOCSTI types into a terminal.
    rules.insert(libc::SYS_ioctl, vec![when(1, 0x5412)?]);
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

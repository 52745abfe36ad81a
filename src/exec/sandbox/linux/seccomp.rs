//! Refuses the system calls with which a command could leave the sandbox.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::landlock;
use crate::exec::sandbox::{Profile, SandboxKind};

const REFUSED_CALLS: &[i64] = &[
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

/// The `ioctl` request that types into a terminal.
const TIOCSTI: u64 = 0x5412;

pub fn restrict(profile: &Profile) -> Result<()> {
    // A call is refused if one of its rules matches, or if it is listed with no rules.
    let mut refused: BTreeMap<i64, Vec<SeccompRule>> = REFUSED_CALLS.iter().map(|call| (*call, Vec::new())).collect();
    for family in refused_socket_families(profile) {
        refused.entry(libc::SYS_socket).or_default().push(argument_equals(0, family as u64)?);
    }
    refused.insert(libc::SYS_ioctl, vec![argument_equals(1, TIOCSTI)?]);

    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(refused, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

fn refused_socket_families(profile: &Profile) -> Vec<libc::c_int> {
    let mut families = vec![libc::AF_VSOCK, libc::AF_PACKET, libc::AF_BLUETOOTH];
    if profile.kind == SandboxKind::Landlock {
        if !profile.network {
            families.extend([libc::AF_INET, libc::AF_INET6]);
        }
        if !landlock::can_refuse_unix_sockets() {
            families.push(libc::AF_UNIX);
        }
    }
    families
}

fn argument_equals(index: u8, value: u64) -> Result<SeccompRule> {
    Ok(SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value)?])?)
}

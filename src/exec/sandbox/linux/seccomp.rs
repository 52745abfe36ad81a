//! Refuses the system calls with which a command could leave the sandbox.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::landlock;
use crate::exec::sandbox::Profile;
use crate::exec::sandbox::profile::Sockets;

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
    if profile.sockets == Sockets::Brokered {
        // A command that had killed the broker could otherwise answer its own calls.
        let flag = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let wants_listener = SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(flag), flag)?;
        refused.insert(libc::SYS_seccomp, vec![SeccompRule::new(vec![wants_listener])?]);
    }

    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(refused, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    let steps = [refuse_x32_calls(), BpfProgram::try_from(filter)?].concat();
    Ok(seccompiler::apply_filter(&steps)?)
}

/// Some x86-64 kernels offer every call a second time, under a number with one high bit set, which no rule would match.
fn refuse_x32_calls() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, skip_if_false: u8, k: u32| sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JSET, 1, X32_BIT),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}

fn refused_socket_families(profile: &Profile) -> Vec<libc::c_int> {
    let mut families = vec![libc::AF_VSOCK, libc::AF_PACKET, libc::AF_BLUETOOTH];
    if profile.sockets == Sockets::Refused {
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

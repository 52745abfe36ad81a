//! Installs the filter in the command's process, and hands its listener to the supervisor.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, ensure};
use nix::unistd::Pid;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::caller::{Listener, Process};
use super::destination::Gate;
use super::{Broker, own_descriptor, socket_table};
use crate::exec::sandbox::profile::Sockets;
use crate::exec::sandbox::{Profile, Refusal};

/// A channel that the supervisor makes before it forks. Each of the two processes then uses one end.
pub struct Handover {
    in_supervisor: UnixStream,
    in_command: UnixStream,
}

impl Handover {
    /// Returns `None` if the profile needs no broker.
    pub fn new(profile: &Profile) -> Result<Option<Self>> {
        if profile.sockets != Sockets::Brokered {
            return Ok(None);
        }
        let (in_supervisor, in_command) = UnixStream::pair()?;
        Ok(Some(Self { in_supervisor, in_command }))
    }

    /// In the command's process: installs the filter, and waits until the broker has taken over.
    pub fn submit(self) -> Result<()> {
        let Self { in_supervisor, mut in_command } = self;
        drop(in_supervisor);
        let listener = install_filter().context("cannot have a seccomp listener")?;
        // The descriptor cannot be sent, because the filter would stop that call. The supervisor fetches it by number.
        in_command.write_all(&listener.as_raw_fd().to_ne_bytes())?;
        let mut error = String::new();
        in_command.read_to_string(&mut error)?;
        ensure!(error.is_empty(), error);
        Ok(())
    }

    /// In the supervisor: starts the broker. If that fails, the command's process is told why, and reports it.
    pub fn serve(self, profile: &Profile, shell: Pid, report: impl Fn(Refusal) + Send + Sync + 'static) {
        let Self { mut in_supervisor, in_command } = self;
        drop(in_command);
        match take_listener(&in_supervisor, shell) {
            Ok(listener) => {
                let broker = Broker { listener, gate: Gate::new(profile, Box::new(report)) };
                std::thread::spawn(move || broker.serve());
            }
            // If this fails too, the process has already ended.
            Err(error) => _ = write!(in_supervisor, "{error:#}"),
        }
    }
}

/// This uses each of the kernel's features that the broker needs, so that a lack shows before a command starts.
fn take_listener(mut channel: &UnixStream, shell: Pid) -> Result<Listener> {
    let mut number = [0; 4];
    channel.read_exact(&mut number)?;
    let process = Process::open(shell)?;
    let listener = process.descriptor(i32::from_ne_bytes(number)).context("cannot take a command's descriptors")?;
    // The process is a fork of this one, so it has this address too.
    process.read(number.as_ptr() as u64, 1).context("cannot read a command's memory")?;
    socket_table::probe().context("cannot list the machine's sockets")?;
    Ok(Listener::new(listener))
}

fn install_filter() -> Result<OwnedFd> {
    let unless = |index: u8, size: SeccompCmpArgLen, value: u64| -> Result<Vec<SeccompRule>> {
        Ok(vec![SeccompRule::new(vec![SeccompCondition::new(index, size, SeccompCmpOp::Ne, value)?])?])
    };
    let stopped = BTreeMap::from([
        (libc::SYS_socket, unless(0, SeccompCmpArgLen::Dword, libc::AF_UNIX as u64)?),
        (libc::SYS_connect, Vec::new()),
        // Without an address, this is a plain `send`.
        (libc::SYS_sendto, unless(4, SeccompCmpArgLen::Qword, 0)?),
        (libc::SYS_sendmsg, Vec::new()),
        (libc::SYS_sendmmsg, Vec::new()),
    ]);
    // Seccompiler has no action for notifying a listener, so another stands in for it and is then replaced.
    let filter =
        SeccompFilter::new(stopped, SeccompAction::Allow, SeccompAction::Trace(0), std::env::consts::ARCH.try_into()?)?;
    let mut steps = BpfProgram::try_from(filter)?;
    for step in &mut steps {
        if u32::from(step.code) == libc::BPF_RET && step.k == libc::SECCOMP_RET_TRACE {
            step.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }

    nix::sys::prctl::set_no_new_privs()?;
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr().cast() };
    // Without the second flag, a signal could restart a call that the broker has already made.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the steps have the kernel's layout, and outlive the call.
    Ok(own_descriptor(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    })?)
}

//! The kernel's side of a stopped system call: receiving it, reaching into the process that made it, and replying.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use super::own_descriptor;
use crate::exec::process_tree::status_number;

/// A system call that waits for its reply.
#[derive(Clone, Copy)]
pub struct Call {
    id: u64,
    thread: Pid,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

pub enum Reply {
    Value(usize),
    /// The call returns a copy of this descriptor.
    Descriptor {
        descriptor: OwnedFd,
        closes_on_exec: bool,
    },
    /// The kernel makes the call after all. That is safe only if no argument is a pointer or a descriptor.
    Proceed,
}

/// The descriptor on which the filter's calls arrive.
pub struct Listener(OwnedFd);

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        Self(descriptor)
    }

    /// Waits for a call. Returns `None` once no process has the filter.
    pub fn next(&self) -> Option<Call> {
        loop {
            let mut wait = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: the pointer is to one entry, which outlives the call.
            if unsafe { libc::poll(&raw mut wait, 1, -1) } < 0 {
                continue;
            }
            if wait.revents & libc::POLLIN == 0 {
                return None;
            }
            // SAFETY: all zeroes is a valid value of this plain struct, and the kernel demands it.
            let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // This fails if the call was interrupted meanwhile.
            if self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice).is_ok() {
                let thread = Pid::from_raw(notice.pid as i32);
                return Some(Call {
                    id: notice.id,
                    thread,
                    number: notice.data.nr.into(),
                    arguments: notice.data.args,
                });
            }
        }
    }

    pub fn caller(&self, call: &Call) -> io::Result<Process> {
        let process = Process::open(call.thread)?;
        // While the call waits, its thread's id cannot have gone to another process.
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id })?;
        Ok(process)
    }

    pub fn reply(&self, call: &Call, reply: io::Result<Reply>) {
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match reply {
            Ok(Reply::Value(value)) => response.val = value as i64,
            Ok(Reply::Proceed) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Reply::Descriptor { descriptor, closes_on_exec }) => {
                let mut addition = libc::seccomp_notif_addfd {
                    id: call.id,
                    flags: 0,
                    srcfd: descriptor.as_raw_fd() as u32,
                    newfd: 0,
                    newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
                };
                // Ours is closed before the reply, so that the command's `close` is the last and frees the port.
                match self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition) {
                    Ok(number) => response.val = number.into(),
                    Err(error) => response.error = -(error as i32),
                }
            }
            Err(error) => response.error = -error.raw_os_error().unwrap_or(libc::EPERM),
        }
        // This fails only if the process has been killed.
        _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> nix::Result<i32> {
        // SAFETY: each request in this file is passed the struct that the kernel defines for it.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) })
    }
}

/// A process of the command's.
pub struct Process {
    thread: Pid,
    handle: OwnedFd,
}

impl Process {
    pub fn open(thread: Pid) -> io::Result<Self> {
        let leader = status_number(thread, "Tgid").ok_or(Errno::ESRCH)?;
        // SAFETY: the call takes no pointer.
        let handle = own_descriptor(unsafe { libc::syscall(libc::SYS_pidfd_open, leader, 0) })?;
        Ok(Self { thread, handle })
    }

    /// Returns a descriptor of ours for the same open file as the process's descriptor `number`.
    pub fn descriptor(&self, number: i32) -> io::Result<OwnedFd> {
        // SAFETY: the call takes no pointer.
        own_descriptor(unsafe { libc::syscall(libc::SYS_pidfd_getfd, self.handle.as_raw_fd(), number, 0) })
    }

    pub fn read(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let remote = [RemoteIoVec { base: address as usize, len: length }];
        if length > 0 && process_vm_readv(self.thread, &mut [IoSliceMut::new(&mut bytes)], &remote)? < length {
            return Err(Errno::EFAULT.into());
        }
        Ok(bytes)
    }

    /// Reads a socket address. Its length is a C `int`, so the upper half of the argument means nothing.
    pub fn read_address(&self, address: u64, length: u64) -> io::Result<Vec<u8>> {
        let length = length as u32 as usize;
        if length > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::EINVAL.into());
        }
        self.read(address, length)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let remote = [RemoteIoVec { base: address as usize, len: bytes.len() }];
        process_vm_writev(self.thread, &[IoSlice::new(bytes)], &remote)?;
        Ok(())
    }

    /// Returns a path that means to us what `path` means to the process.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let own_entry = PathBuf::from(format!("/proc/{}", self.thread));
        match path.strip_prefix("/proc/self") {
            Ok(rest) => own_entry.join(rest),
            Err(_) => own_entry.join("cwd").join(path),
        }
    }

    pub fn signal(&self, signal: Signal) {
        // This fails only if the process has ended.
        _ = kill(self.thread, signal);
    }
}

//! Gives a command loopback and Unix sockets, and nothing beyond them, without a network namespace.
//!
//! A seccomp filter stops each system call that names a destination, and the broker in the supervisor makes the call
//! in the command's place. It copies the address and takes hold of the socket once, checks those, and uses those. The
//! kernel never reads the command's memory or descriptors again, so changing them after the check gains nothing.

mod caller;
mod destination;
mod handover;
mod message;
mod owners;
mod socket_table;

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::socket::{setsockopt, sockopt};
use nix::sys::stat::fstat;

use self::caller::{Call, Listener, Reply};
use self::destination::{Gate, Purpose};
pub use self::handover::Handover;
use self::message::Message;
use super::capabilities;

/// The size of `struct msghdr`. In `struct mmsghdr`, the number of bytes sent comes after it.
const MESSAGE_HEADER_BYTES: u64 = 56;

/// Answers the system calls of one command and its descendants.
struct Broker {
    listener: Listener,
    gate: Gate,
}

impl Broker {
    /// Serves until the last filtered process has ended. If the broker stops, every filtered call fails.
    fn serve(self) {
        // A call that is made for the command must not have more rights than the command.
        if capabilities::drop_unneeded().is_err() {
            return;
        }
        let broker = Arc::new(self);
        while let Some(call) = broker.listener.next() {
            // A call may block, so each has a thread.
            let worker = broker.clone();
            let answer = move || worker.listener.reply(&call, worker.perform(&call));
            if std::thread::Builder::new().spawn(answer).is_err() {
                broker.listener.reply(&call, Err(Errno::EAGAIN.into()));
            }
        }
    }

    fn perform(&self, call: &Call) -> io::Result<Reply> {
        let [first, second, third, fourth, fifth, sixth] = call.arguments;
        if call.number == libc::SYS_socket {
            return self.create_socket(first as i32, second as i32, third as i32);
        }
        let caller = self.listener.caller(call)?;
        let socket = caller.descriptor(first as i32)?;
        let result = match call.number {
            libc::SYS_connect => {
                let address = caller.read_address(second, third)?;
                self.gate.admit(&caller, &socket, address, Purpose::Connect)?.connect(&socket)?;
                0
            }
            libc::SYS_sendto => Message::from_buffer(&caller, second, third, caller.read_address(fifth, sixth)?)?
                .send(&caller, &socket, &self.gate, fourth as i32)?,
            libc::SYS_sendmsg => {
                Message::from_header(&caller, second)?.send(&caller, &socket, &self.gate, third as i32)?
            }
            _ => {
                // This is `sendmmsg`, which returns how many of its messages it has sent before an error.
                let mut sent = 0;
                for index in 0..(third as u32).min(libc::UIO_MAXIOV as u32) {
                    let header = second.wrapping_add(u64::from(index) * (MESSAGE_HEADER_BYTES + 8));
                    let message = Message::from_header(&caller, header);
                    match message.and_then(|message| message.send(&caller, &socket, &self.gate, fourth as i32)) {
                        Ok(bytes) => caller.write(header + MESSAGE_HEADER_BYTES, &(bytes as u32).to_ne_bytes())?,
                        Err(error) if sent == 0 => return Err(error),
                        Err(_) => break,
                    }
                    sent += 1;
                }
                sent
            }
        };
        Ok(Reply::Value(result))
    }

    /// Creates a TCP or UDP socket that is tied to the loopback interface, which the command has no right to undo.
    /// Other machines then cannot reach it, whatever address it listens on.
    fn create_socket(&self, family: i32, kind: i32, protocol: i32) -> io::Result<Reply> {
        let is_internet = matches!(family, libc::AF_INET | libc::AF_INET6);
        if matches!(family, libc::AF_NETLINK | libc::AF_ALG) || (is_internet && self.gate.has_network()) {
            return Ok(Reply::Proceed);
        }
        if !is_internet {
            return Err(Errno::EAFNOSUPPORT.into());
        }
        let base_kind = kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
        if !matches!(
            (base_kind, protocol),
            (libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) | (libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP)
        ) {
            return Err(Errno::EPROTONOSUPPORT.into());
        }
        let socket = new_socket(family, kind, protocol)?;
        setsockopt(&socket, sockopt::BindToDevice, &OsString::from("lo"))?;
        self.gate.owners().add(fstat(&socket)?.st_ino);
        Ok(Reply::Descriptor { descriptor: socket, closes_on_exec: kind & libc::SOCK_CLOEXEC != 0 })
    }
}

fn new_socket(family: i32, kind: i32, protocol: i32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes no pointer.
    own_descriptor(unsafe { libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol) }.into())
}

/// Takes the result of a system call that has just created a descriptor.
fn own_descriptor(result: libc::c_long) -> io::Result<OwnedFd> {
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(Errno::result(result)? as i32) })
}

/// Returns a path that leads to an open file, whatever happens to its name.
fn path_through(descriptor: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd())
}

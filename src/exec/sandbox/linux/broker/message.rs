//! Copies a message out of a command's memory, and sends it on the command's socket.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::signal::Signal;

use super::MESSAGE_HEADER_BYTES;
use super::caller::Process;
use super::destination::{Destination, Gate, Purpose};

/// A longer write to a stream is a partial one. No datagram is this long.
const MAX_DATA_BYTES: usize = 4 << 20;
const MAX_CONTROL_BYTES: u64 = 64 << 10;
/// The size of `struct cmsghdr`: a length of eight bytes, a level and a type.
const CONTROL_HEADER_BYTES: usize = 16;

#[derive(Default)]
pub struct Message {
    address: Vec<u8>,
    data: Vec<u8>,
    control: Vec<u8>,
    /// The descriptors that `control` names.
    descriptors: Vec<OwnedFd>,
}

impl Message {
    /// Reads the arguments of `sendto`.
    pub fn from_buffer(caller: &Process, buffer: u64, length: u64, address: Vec<u8>) -> io::Result<Self> {
        Ok(Self { address, data: caller.read(buffer, (length as usize).min(MAX_DATA_BYTES))?, ..Self::default() })
    }

    /// Reads the `struct msghdr` of `sendmsg`, and all that it points to.
    pub fn from_header(caller: &Process, header: u64) -> io::Result<Self> {
        let fields = words(&caller.read(header, MESSAGE_HEADER_BYTES as usize)?);
        let [address, address_length, parts, part_count, control, control_length, ..] = fields[..] else {
            return Err(Errno::EFAULT.into());
        };
        if part_count > libc::UIO_MAXIOV as u64 || control_length > MAX_CONTROL_BYTES {
            return Err(Errno::EMSGSIZE.into());
        }
        let mut message = Self { control: caller.read(control, control_length as usize)?, ..Self::default() };
        if address != 0 {
            message.address = caller.read_address(address, address_length)?;
        }
        for [start, length] in words(&caller.read(parts, part_count as usize * size_of::<libc::iovec>())?).as_chunks().0
        {
            let room = MAX_DATA_BYTES - message.data.len();
            message.data.extend(caller.read(*start, (*length as usize).min(room))?);
        }
        message.translate_control(caller)?;
        Ok(message)
    }

    /// Puts our descriptors in place of the command's. One that was missed would give away a file of the broker's.
    fn translate_control(&mut self, caller: &Process) -> io::Result<()> {
        let mut rest = &mut self.control[..];
        while rest.len() >= CONTROL_HEADER_BYTES {
            let length = words(&rest[..8])[0] as usize;
            if length < CONTROL_HEADER_BYTES || length > rest.len() {
                return Err(Errno::EINVAL.into());
            }
            let (entry, later) = rest.split_at_mut(length.next_multiple_of(8).min(rest.len()));
            let [_, _, level, kind, values @ ..] = entry[..length].as_chunks_mut::<4>().0 else { break };
            match (i32::from_ne_bytes(*level), i32::from_ne_bytes(*kind), values) {
                (libc::SOL_SOCKET, libc::SCM_RIGHTS, numbers) => {
                    for number in numbers {
                        let descriptor = caller.descriptor(i32::from_ne_bytes(*number))?;
                        *number = descriptor.as_raw_fd().to_ne_bytes();
                        self.descriptors.push(descriptor);
                    }
                }
                // The kernel accepts only the id of the process that really sends.
                (libc::SOL_SOCKET, libc::SCM_CREDENTIALS, [pid, ..]) => *pid = std::process::id().to_ne_bytes(),
                _ => {}
            }
            rest = later;
        }
        Ok(())
    }

    /// Sends the message if its destination is allowed. Returns the number of bytes sent.
    pub fn send(mut self, caller: &Process, socket: &OwnedFd, gate: &Gate, flags: i32) -> io::Result<usize> {
        let mut data = libc::iovec { iov_base: self.data.as_mut_ptr().cast(), iov_len: self.data.len() };
        // SAFETY: all zeroes is a valid, empty header.
        let mut header: libc::msghdr = unsafe { std::mem::zeroed() };
        header.msg_iov = &raw mut data;
        header.msg_iovlen = 1;
        header.msg_control = self.control.as_mut_ptr().cast();
        header.msg_controllen = self.control.len() as _;
        let mut destination: Option<Destination> = None;
        if !self.address.is_empty() {
            let address = destination.insert(gate.admit(caller, socket, self.address, Purpose::Send)?).address();
            header.msg_name = address.as_ptr().cast_mut().cast();
            header.msg_namelen = address.len() as u32;
        }
        // With zero copying, the kernel would read our buffer after it has been freed.
        let own_flags = (flags | libc::MSG_NOSIGNAL) & !libc::MSG_ZEROCOPY;
        // SAFETY: all that the header points to outlives the call.
        let result = Errno::result(unsafe { libc::sendmsg(socket.as_raw_fd(), &raw const header, own_flags) });
        if result == Err(Errno::EPIPE) && flags & libc::MSG_NOSIGNAL == 0 {
            caller.signal(Signal::SIGPIPE);
        }
        Ok(result?.unsigned_abs())
    }
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect()
}

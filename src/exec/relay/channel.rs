//! The socket over which a shim asks for a program to be run.
//!
//! All the processes of a job share one datagram socket. Each request is one datagram that carries four descriptors:
//! a stream of its own for the [`Request`] and the [`Reply`], and the shim's standard input, output and error.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::{Deserialize, Serialize};
use tokio::io::Interest;

/// The variable that tells a shim where the socket is, as `DESCRIPTOR:INODE`.
pub const ADDRESS_VARIABLE: &str = "CODER_TUI_RELAY";
/// As many descriptors as Linux lets one message carry, so that none of a faulty message stays open unseen.
const MAX_DESCRIPTORS: usize = 253;

/// A program as the shell called it. It comes from inside the sandbox, so none of it can be trusted.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub words: Vec<String>,
    pub folder: PathBuf,
    pub variables: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Exited(i32),
    /// No grant covers the request.
    NotGranted,
    /// A grant covers it, but cannot be used for this reason.
    Withheld(String),
}

/// One shim that waits for a reply.
pub struct Connection {
    pub stream: UnixStream,
    /// The shim's standard input, output and error.
    pub stdio: [OwnedFd; 3],
}

/// The program's end of the socket.
pub struct Listener(tokio::net::UnixDatagram);

/// The end that a job inherits.
pub struct JobEnd {
    pub descriptor: OwnedFd,
    /// The value for [`ADDRESS_VARIABLE`].
    pub address: String,
}

pub fn open() -> io::Result<(Listener, JobEnd)> {
    let (near, far) = UnixDatagram::pair()?;
    near.set_nonblocking(true)?;
    let address = format!("{}:{}", far.as_raw_fd(), nix::sys::stat::fstat(&far)?.st_ino);
    Ok((Listener(tokio::net::UnixDatagram::from_std(near)?), JobEnd { descriptor: far.into(), address }))
}

impl Listener {
    /// Waits for the next shim. Datagrams that are no request are dropped.
    pub async fn accept(&self) -> io::Result<Connection> {
        loop {
            let descriptors = self.0.async_io(Interest::READABLE, || receive_descriptors(self.0.as_raw_fd())).await?;
            if let Ok([stream, input, output, error]) = <[OwnedFd; 4]>::try_from(descriptors) {
                return Ok(Connection { stream: stream.into(), stdio: [input, output, error] });
            }
        }
    }
}

fn receive_descriptors(socket: RawFd) -> io::Result<Vec<OwnedFd>> {
    #[cfg(target_os = "linux")]
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = MsgFlags::empty();
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    let mut space = nix::cmsg_space!([RawFd; MAX_DESCRIPTORS]);
    let message = recvmsg::<()>(socket, &mut data, Some(&mut space), flags)?;
    let mut descriptors = Vec::new();
    for control in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(received) = control {
            // SAFETY: the kernel has just opened these descriptors for this process, and nothing else owns them.
            descriptors.extend(received.into_iter().map(|raw| unsafe { OwnedFd::from_raw_fd(raw) }));
        }
    }
    for descriptor in &descriptors {
        fcntl(descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok(descriptors)
}

/// In a shim: hands over the standard streams, and returns the stream on which to send the request.
pub fn connect() -> Result<UnixStream> {
    let address = std::env::var(ADDRESS_VARIABLE)?;
    let (descriptor, inode) = address.split_once(':').context("the relay's address is malformed")?;
    // A script in between may have closed the socket, and opened something else under its number.
    let file = nix::sys::stat::stat(format!("/dev/fd/{descriptor}").as_str())?;
    ensure!(file.st_ino.to_string() == inode, "the relay's socket was closed");
    let (near, far) = UnixStream::pair()?;
    let descriptors = [far.as_fd().as_raw_fd(), 0, 1, 2];
    let rights = [ControlMessage::ScmRights(&descriptors)];
    sendmsg::<()>(descriptor.parse()?, &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?;
    Ok(near)
}

//! The helper process that owns the sandbox's user, network, PID, IPC and mount namespaces.
//!
//! Every command joins them, so the commands share one loopback and all end when the holder does.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};
use tokio::net::TcpSocket;

use super::{id_map, mounts, network, overlay};
use crate::exec::helper::{self, Helper};
use crate::exec::localhost::{Bridge, SocketSource};
use crate::exec::sandbox::Scratch;
use crate::logging::LogError;

pub const ARGUMENT: &str = "__hold-sandbox";
const MAX_WAIT: Duration = Duration::from_secs(3);

/// Once the holder is ready, each of these bytes asks it for a TCP socket of the sandbox's network.
const IPV4_SOCKET: u8 = b'4';
const IPV6_SOCKET: u8 = b'6';

/// What the program asks the holder to set up.
#[derive(Serialize, Deserialize)]
struct Request {
    caches: Vec<PathBuf>,
    layers_folder: PathBuf,
}

/// The holder's answer: the caches that got a layer, or why it failed.
type Reply = Result<Vec<PathBuf>, String>;

/// Where the layers over the build caches are stored.
enum LayerStore {
    /// The workspace's own layers, which last between sessions. One session at a time can lock them.
    Lasting {
        folder: PathBuf,
        _lock: File,
    },
    Temporary(Scratch),
}

impl LayerStore {
    fn claim(state_folder: &Path) -> io::Result<Self> {
        let lock = File::create(state_folder.join("cache-layers.lock"))?;
        if lock.try_lock().is_err() {
            return Ok(Self::Temporary(Scratch::new(state_folder)?));
        }
        Ok(Self::Lasting { folder: state_folder.join("cache-layers"), _lock: lock })
    }

    fn folder(&self) -> &Path {
        match self {
            Self::Lasting { folder, .. } => folder,
            Self::Temporary(scratch) => scratch.path(),
        }
    }
}

/// The program's handle on the holder. Dropping it ends the sandbox.
pub struct Holder {
    pid: u32,
    process: tokio::process::Child,
    socket: UnixStream,
    layered_caches: Vec<PathBuf>,
    bridge: Arc<Bridge>,
    _layers: LayerStore,
}

impl Holder {
    /// Starts the holder, with a private layer over each of `caches`.
    pub async fn start(root: &Path, state_folder: &Path, caches: Vec<PathBuf>) -> io::Result<Self> {
        let layers = LayerStore::claim(state_folder)?;
        let request = Request { caches, layers_folder: layers.folder().to_owned() };
        let workspace_owner = root.metadata()?.uid();
        let Helper { mut command, socket } = Helper::new(ARGUMENT)?;
        let process = command.spawn()?;
        // `command` holds the far end of the socket, which would keep it open if the holder died.
        drop(command);
        let pid = process.id().unwrap_or_default();
        let blocking_socket = socket.try_clone()?;
        let layered_caches =
            tokio::task::spawn_blocking(move || handshake(&blocking_socket, pid, workspace_owner, &request)).await??;

        socket.set_read_timeout(Some(MAX_WAIT))?;
        let bridge = Arc::new(Bridge::new(Arc::new(HolderSockets(Mutex::new(socket.try_clone()?)))));
        Ok(Self { pid, process, socket, layered_caches, bridge, _layers: layers })
    }

    pub fn bridge(&self) -> &Arc<Bridge> {
        &self.bridge
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn layered_caches(&self) -> &[PathBuf] {
        &self.layered_caches
    }

    pub async fn stop(mut self) {
        self.hang_up();
        tokio::time::timeout(MAX_WAIT, self.process.wait()).await.log_error("the sandbox is slow to end");
    }

    /// Ends the holder, even though finished jobs still refer to the bridge, and with it to the socket.
    fn hang_up(&self) {
        self.bridge.allow(&[]);
        // This fails only if the holder has already gone.
        _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.hang_up();
    }
}

/// Asks the holder for sockets, one at a time. A socket stays in the network namespace in which it was created.
struct HolderSockets(Mutex<UnixStream>);

impl SocketSource for HolderSockets {
    fn socket(&self, address: SocketAddr) -> io::Result<TcpSocket> {
        let mut holder = self.0.lock();
        holder.write_all(&[if address.is_ipv4() { IPV4_SOCKET } else { IPV6_SOCKET }])?;
        let mut byte = [0];
        let mut space = nix::cmsg_space!(RawFd);
        let mut slices = [IoSliceMut::new(&mut byte)];
        let reply = recvmsg::<()>(holder.as_raw_fd(), &mut slices, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
        match reply.cmsgs()?.next() {
            Some(ControlMessageOwned::ScmRights(descriptors)) if descriptors.len() == 1 => {
                // SAFETY: the kernel has just opened this descriptor for us, and nothing else owns it.
                Ok(unsafe { TcpSocket::from_raw_fd(descriptors[0]) })
            }
            _ => Err(io::Error::other("the sandbox has no such socket")),
        }
    }
}

/// In the program: waits for the holder's user namespace, maps the ids into it, and has it set up the rest.
fn handshake(mut socket: &UnixStream, pid: u32, workspace_owner: u32, request: &Request) -> io::Result<Vec<PathBuf>> {
    if socket.read_exact(&mut [0]).is_err() {
        return Err(io::Error::other("this system does not let programs create user namespaces"));
    }
    id_map::write(pid, workspace_owner)?;
    helper::send(socket, request)?;

    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    serde_json::from_str::<Reply>(&line)?.map_err(io::Error::other)
}

pub fn main() -> ExitCode {
    if hold().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn hold() -> Result<()> {
    let mut socket = helper::own_socket()?;
    unshare(CloneFlags::CLONE_NEWUSER)?;
    // Any byte tells the program that it can map the ids.
    socket.write_all(b"u")?;
    let reply: Reply = set_up().map_err(|error| format!("{error:#}"));
    helper::send(&socket, &reply)?;
    // The loop ends when the program closes its end of the socket.
    for request in io::stdin().lock().bytes() {
        send_socket(&socket, if request? == IPV4_SOCKET { Domain::IPV4 } else { Domain::IPV6 })?;
    }
    Ok(())
}

/// Sends one byte, and beside it a new socket if the kernel has this family.
fn send_socket(program: &UnixStream, family: Domain) -> Result<()> {
    let socket = Socket::new(family, Type::STREAM.nonblocking(), None);
    let descriptors: Vec<RawFd> = socket.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&descriptors)];
    sendmsg::<()>(program.as_raw_fd(), &[IoSlice::new(b"s")], &rights, MsgFlags::empty(), None)?;
    Ok(())
}

/// Returns the caches that got a layer.
fn set_up() -> Result<Vec<PathBuf>> {
    let request: Request = helper::receive()?;
    unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWIPC)
        .context("creating namespaces")?;
    helper::continue_in_child()?;
    // The holder is now process 1 of the sandbox. Ignoring this signal has the kernel reap its orphans.
    // SAFETY: no handler is installed.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigIgn) }?;
    mounts::mount_system_folders()?;
    network::start_loopback()?;

    let mut layered_caches = Vec::new();
    for cache in request.caches {
        let name = blake3::hash(cache.as_os_str().as_encoded_bytes()).to_hex();
        if overlay::mount(&cache, &request.layers_folder.join(&name[..12])).is_ok() {
            layered_caches.push(cache);
        }
    }
    Ok(layered_caches)
}

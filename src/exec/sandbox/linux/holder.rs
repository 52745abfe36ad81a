//! The helper process that owns the sandbox's user, network, PID, IPC and mount namespaces.
//!
//! Every command joins them, so the commands share one loopback and all end when the holder does.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::{id_map, mounts, network, overlay};
use crate::exec::helper::{self, Helper};
use crate::exec::sandbox::Scratch;
use crate::logging::LogError;

pub const ARGUMENT: &str = "__hold-sandbox";
const MAX_STOP_WAIT: Duration = Duration::from_secs(3);

/// What the program asks the holder to set up.
#[derive(Serialize, Deserialize)]
struct Request {
    caches: Vec<PathBuf>,
    layers_folder: PathBuf,
    ports: Vec<u16>,
}

/// The holder's answer: the caches that got a layer, or why it failed. The listeners travel beside it.
type Reply = Result<Vec<PathBuf>, String>;

/// What the holder has set up.
struct Ready {
    layered_caches: Vec<PathBuf>,
    /// One listener inside the sandbox for each port of the request.
    listeners: Vec<TcpListener>,
}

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
    _forwarders: JoinSet<()>,
    _layers: LayerStore,
}

impl Holder {
    /// Starts the holder, with a private layer over each of `caches` and with `ports` forwarded to the host.
    pub async fn start(root: &Path, state_folder: &Path, caches: Vec<PathBuf>, ports: &[u16]) -> io::Result<Self> {
        let layers = LayerStore::claim(state_folder)?;
        let request = Request { caches, layers_folder: layers.folder().to_owned(), ports: ports.to_vec() };
        let workspace_owner = root.metadata()?.uid();
        let Helper { mut command, socket } = Helper::new(ARGUMENT)?;
        let process = command.spawn()?;
        // `command` holds the far end of the socket, which would keep it open if the holder died.
        drop(command);
        let pid = process.id().unwrap_or_default();
        let blocking_socket = socket.try_clone()?;
        let ready =
            tokio::task::spawn_blocking(move || handshake(&blocking_socket, pid, workspace_owner, &request)).await??;

        let mut forwarders = JoinSet::new();
        for (listener, port) in ready.listeners.into_iter().zip(ports) {
            listener.set_nonblocking(true)?;
            forwarders.spawn(network::forward_to_host(tokio::net::TcpListener::from_std(listener)?, *port));
        }
        let layered_caches = ready.layered_caches;
        Ok(Self { pid, process, socket, layered_caches, _forwarders: forwarders, _layers: layers })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn layered_caches(&self) -> &[PathBuf] {
        &self.layered_caches
    }

    pub async fn stop(mut self) {
        drop(self.socket);
        tokio::time::timeout(MAX_STOP_WAIT, self.process.wait()).await.log_error("the sandbox is slow to end");
    }
}

/// In the program: waits for the holder's user namespace, maps the ids into it, and has it set up the rest.
fn handshake(mut socket: &UnixStream, pid: u32, workspace_owner: u32, request: &Request) -> io::Result<Ready> {
    if socket.read_exact(&mut [0]).is_err() {
        return Err(io::Error::other("this system does not let programs create user namespaces"));
    }
    id_map::write(pid, workspace_owner)?;
    helper::send(socket, request)?;

    let mut buffer = vec![0; 64 << 10];
    let mut space = nix::cmsg_space!([RawFd; 64]);
    let mut slices = [IoSliceMut::new(&mut buffer)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut slices, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let mut listeners = Vec::new();
    for part in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(descriptors) = part {
            // SAFETY: the kernel has just opened these descriptors for us, and nothing else owns them.
            listeners.extend(descriptors.into_iter().map(|descriptor| unsafe { TcpListener::from_raw_fd(descriptor) }));
        }
    }
    let length = message.bytes;
    let reply: Reply = serde_json::from_slice(&buffer[..length])?;
    Ok(Ready { layered_caches: reply.map_err(io::Error::other)?, listeners })
}

pub fn main() -> ExitCode {
    if hold().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn hold() -> Result<()> {
    let mut socket = helper::own_socket()?;
    unshare(CloneFlags::CLONE_NEWUSER)?;
    // Any byte tells the program that it can map the ids.
    socket.write_all(b"u")?;
    match set_up() {
        Ok(ready) => send_reply(&socket, &Ok(ready.layered_caches), &ready.listeners)?,
        Err(error) => send_reply(&socket, &Err(format!("{error:#}")), &[])?,
    }
    helper::wait_for_close();
    Ok(())
}

fn send_reply(socket: &UnixStream, reply: &Reply, listeners: &[TcpListener]) -> Result<()> {
    let json = serde_json::to_vec(reply)?;
    let descriptors: Vec<RawFd> = listeners.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&descriptors)];
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&json)], &rights, MsgFlags::empty(), None)?;
    Ok(())
}

fn set_up() -> Result<Ready> {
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
    let mut listeners = Vec::new();
    for port in request.ports {
        listeners.push(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?);
    }
    Ok(Ready { layered_caches, listeners })
}

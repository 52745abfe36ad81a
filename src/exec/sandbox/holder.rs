//! The helper that owns the sandbox's user, network, PID and mount namespaces.
//! Commands join them, so they share one loopback, and all end when the holder does.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::unistd::{getegid, geteuid};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::{Scratch, mounts};
use crate::exec::{helper, supervisor};

pub const ARGUMENT: &str = "__hold-sandbox";

#[derive(Serialize, Deserialize)]
struct Spec {
    caches: Vec<PathBuf>,
    layers: PathBuf,
    ports: Vec<u16>,
}

/// The caches that got a layer, or why the holder failed.
type Ready = Result<Vec<PathBuf>, String>;

pub struct Holder {
    pub pid: u32,
    process: tokio::process::Child,
    lifeline: UnixStream,
    _forwarders: JoinSet<()>,
    /// The lock on the workspace's lasting layers or, if another session has it, a temporary place for them.
    _layers: Result<File, Scratch>,
}

impl Holder {
    pub async fn start(
        root: &Path,
        state: &Path,
        caches: &[PathBuf],
        ports: &[u16],
    ) -> io::Result<(Self, Vec<PathBuf>)> {
        let lock = File::create(state.join("cache-layers.lock"))?;
        let claim = if lock.try_lock().is_ok() { Ok(lock) } else { Err(Scratch::new(state)?) };
        let layers = claim.as_ref().map_or_else(|scratch| scratch.0.clone(), |_| state.join("cache-layers"));
        let spec = Spec { caches: caches.to_vec(), layers, ports: ports.to_vec() };
        let (mut command, lifeline) = helper(ARGUMENT)?;
        let process = command.spawn()?;
        drop(command);
        let (pid, owner) = (process.id().unwrap_or_default(), root.metadata()?.uid());
        let set_up = move || set_up(&lifeline, pid, owner, &spec).map(|ready| (lifeline, ready));
        let (lifeline, (layered, listeners)) = tokio::task::spawn_blocking(set_up).await??;

        let mut forwarders = JoinSet::new();
        for (listener, port) in listeners.into_iter().zip(ports) {
            listener.set_nonblocking(true)?;
            forwarders.spawn(forward(tokio::net::TcpListener::from_std(listener)?, *port));
        }
        Ok((Self { pid, process, lifeline, _forwarders: forwarders, _layers: claim }, layered))
    }

    pub async fn stop(mut self) {
        drop(self.lifeline);
        tokio::time::timeout(std::time::Duration::from_secs(3), self.process.wait()).await.ok();
    }
}

fn set_up(
    mut socket: &UnixStream,
    pid: u32,
    workspace_owner: u32,
    spec: &Spec,
) -> io::Result<(Vec<PathBuf>, Vec<TcpListener>)> {
    socket
        .read_exact(&mut [0])
        .map_err(|_| io::Error::other("this system does not let programs create user namespaces"))?;
    map_ids(pid, workspace_owner)?;
    socket.write_all((serde_json::to_string(spec)? + "\n").as_bytes())?;

    let (mut buffer, mut space) = (vec![0; 64 << 10], nix::cmsg_space!([RawFd; 64]));
    let mut slices = [IoSliceMut::new(&mut buffer)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut slices, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let descriptors =
        message.cmsgs()?.flat_map(|part| if let ControlMessageOwned::ScmRights(fds) = part { fds } else { Vec::new() });
    // SAFETY: the kernel has just opened these descriptors for us, and nothing else owns them.
    let listeners = descriptors.map(|fd| unsafe { TcpListener::from_raw_fd(fd) }).collect();
    let length = message.bytes;
    Ok((serde_json::from_slice::<Ready>(&buffer[..length])?.map_err(io::Error::other)?, listeners))
}

/// Root keeps every id, so that other users' files stay writable, as in a container. Anyone else keeps their own.
fn map_ids(pid: u32, workspace_owner: u32) -> io::Result<()> {
    let write = |name: &str, content: String| fs::write(format!("/proc/{pid}/{name}"), content);
    let map_all = |name: &str| {
        let own = fs::read_to_string(format!("/proc/self/{name}"))?;
        let ranges =
            own.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).filter(|range| range.len() == 3);
        write(name, ranges.map(|range| format!("{0} {0} {1}\n", range[0], range[2])).collect())
    };
    let user = geteuid();
    if user.is_root() && map_all("uid_map").is_ok() {
        return map_all("gid_map");
    }
    if user.is_root() && workspace_owner != 0 {
        return Err(io::Error::other(
            "the workspace belongs to another user, whose files a namespace would make unwritable",
        ));
    }
    write("setgroups", "deny".to_owned())?;
    write("uid_map", format!("{user} {user} 1"))?;
    write("gid_map", format!("{0} {0} 1", getegid()))
}

/// Joins a port inside the sandbox to the same port of this machine.
async fn forward(listener: tokio::net::TcpListener, port: u16) {
    let mut connections = JoinSet::new();
    while let Ok((mut inside, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(async move {
            let mut outside = tokio::net::TcpStream::connect(("localhost", port)).await?;
            tokio::io::copy_bidirectional(&mut inside, &mut outside).await
        });
    }
}

pub fn main() -> ExitCode {
    let Ok(control) = supervisor::control() else { return ExitCode::FAILURE };
    if unshare(CloneFlags::CLONE_NEWUSER).is_err() || (&control).write_all(b"u").is_err() {
        return ExitCode::FAILURE;
    }
    let (ready, listeners): (Ready, _) = match hold() {
        Ok((layered, listeners)) => (Ok(layered), listeners),
        Err(error) => (Err(format!("{error:#}")), Vec::new()),
    };
    let descriptors: Vec<RawFd> = listeners.iter().map(AsRawFd::as_raw_fd).collect();
    let json = serde_json::to_vec(&ready).unwrap_or_default();
    sendmsg::<()>(
        control.as_raw_fd(),
        &[IoSlice::new(&json)],
        &[ControlMessage::ScmRights(&descriptors)],
        MsgFlags::empty(),
        None,
    )
    .ok();
    io::copy(&mut io::stdin(), &mut io::sink()).ok();
    ExitCode::SUCCESS
}

fn hold() -> Result<(Vec<PathBuf>, Vec<TcpListener>)> {
    let spec: Spec = supervisor::receive()?;
    unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWIPC)
        .context("creating namespaces")?;
    supervisor::continue_in_child()?;
    // SAFETY: no handler is installed. As process 1, this has the kernel reap orphans.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigIgn) }?;
    mounts::mount_system_folders()?;
    mounts::raise_loopback()?;
    let has_layer = |cache: &PathBuf| {
        let name = blake3::hash(cache.as_os_str().as_encoded_bytes()).to_hex();
        mounts::overlay(cache, &spec.layers.join(&name[..12])).is_ok()
    };
    let listeners =
        spec.ports.iter().map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port))).collect::<io::Result<_>>()?;
    Ok((spec.caches.iter().filter(|cache| has_layer(cache)).cloned().collect(), listeners))
}

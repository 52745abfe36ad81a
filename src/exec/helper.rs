//! Starts this program again as a helper process, and talks to it over a socket in lines of JSON.
//!
//! The socket is the helper's standard input. It closes however the program ends, even by `kill -9`,
//! and the helper takes that as the order to clean up.

use std::io::{self, BufRead, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::API_KEY_VARIABLES;

/// A helper process that has not been started yet.
pub struct Helper {
    pub command: tokio::process::Command,
    /// The program's end of the socket.
    pub socket: UnixStream,
}

impl Helper {
    /// Prepares the helper that `argument` selects in [`super::run_if_helper`].
    pub fn new(argument: &str) -> io::Result<Self> {
        let (socket, helper_socket) = UnixStream::pair()?;
        let mut command = tokio::process::Command::new(crate::platform::own_program()?);
        command.arg0("coder-tui").arg(argument).current_dir("/").process_group(0);
        command.stdin(OwnedFd::from(helper_socket)).stdout(Stdio::null()).stderr(Stdio::null());
        for key in API_KEY_VARIABLES {
            command.env_remove(key);
        }
        Ok(Self { command, socket })
    }
}

/// Sends one message, from either end.
pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

/// In a helper: returns its end of the socket.
pub fn own_socket() -> io::Result<UnixStream> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// In a helper: reads one message from the program.
pub fn receive<T: DeserializeOwned>() -> Result<T> {
    let line = io::stdin().lock().lines().next().context("no input")??;
    Ok(serde_json::from_str(&line)?)
}

/// In a helper: blocks until the program has closed its end of the socket.
pub fn wait_for_close() {
    // A read error means the same as the end of input.
    _ = io::copy(&mut io::stdin(), &mut io::sink());
}

/// In a helper: forks, and returns only in the child. The parent waits for the child and exits.
///
/// A process never changes its own PID namespace; only its children are born in the new one.
#[cfg(target_os = "linux")]
pub fn continue_in_child() -> Result<()> {
    use nix::unistd::{ForkResult, fork};

    // SAFETY: a helper has one thread until it has forked.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        while nix::sys::wait::waitpid(child, None) == Err(nix::errno::Errno::EINTR) {}
        std::process::exit(0);
    }
    Ok(())
}

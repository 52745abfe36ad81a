//! The helper process above each command.
//!
//! It adopts every descendant and reports the shell's end. It ends them all once its socket closes,
//! which also happens when the program is killed.

use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, setsid};
use serde::{Deserialize, Serialize};

use super::helper;
use super::outliving::SpareReader;
use super::process_tree::signal_descendants;
use super::sandbox::{CopyEntry, Handover, Profile, Refusal, RefusalWatch};
use crate::platform;

pub const ARGUMENT: &str = "__supervise";
/// The time between `SIGTERM` and `SIGKILL`.
const GRACE: Duration = Duration::from_millis(300);

/// What the program asks the supervisor to run.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub command: String,
    pub folder: PathBuf,
    /// The task's copy of the project, if the command runs in one.
    pub copy: Option<CopyEntry>,
    /// Without a profile, the command is not confined.
    pub profile: Option<Profile>,
    /// Whether to report refused connections, which costs a little time.
    pub reports_refusals: bool,
    /// Whether the program may later ask to leave the command running.
    pub may_outlive_program: bool,
}

/// What the supervisor tells the program.
#[derive(Serialize, Deserialize)]
pub enum Message {
    NotStarted(String),
    Refused(Refusal),
    /// The shell has ended. `has_leftovers` says whether a process that it started is still running.
    Exited {
        code: i32,
        has_leftovers: bool,
    },
}

pub fn main() -> ExitCode {
    let Ok(socket) = helper::own_socket() else { return ExitCode::FAILURE };
    if let Err(error) = supervise(&socket) {
        report(&socket, &Message::NotStarted(format!("{error:#}")));
    }
    ExitCode::SUCCESS
}

fn report(socket: &UnixStream, message: &Message) {
    // If the program has gone, nobody needs the message.
    _ = helper::send(socket, message);
}

fn supervise(socket: &UnixStream) -> Result<()> {
    let request: Request = helper::receive()?;
    if let Some(profile) = &request.profile {
        profile.enter()?;
    }
    platform::adopt_orphans()?;
    let refusals = match &request.profile {
        Some(profile) if request.reports_refusals => RefusalWatch::start(profile).map(Arc::new),
        _ => None,
    };
    let handover = request.profile.as_ref().map(Handover::new).transpose()?.flatten();
    // SAFETY: a helper has one thread until it has forked.
    let ForkResult::Parent { child: shell } = (unsafe { fork() })? else {
        handover.map(Handover::submit).transpose()?;
        return become_shell(&request);
    };
    if let Some((handover, profile)) = handover.zip(request.profile.as_ref()) {
        let socket = socket.try_clone()?;
        handover.serve(profile, shell, move |refusal| report(&socket, &Message::Refused(refusal)));
    }

    let spare_reader = if request.may_outlive_program { SpareReader::open() } else { None };
    let followed = refusals.clone();
    let thread_socket = socket.try_clone()?;
    std::thread::spawn(move || {
        if let Some(refusals) = followed {
            refusals.follow(|refusal| report(&thread_socket, &Message::Refused(refusal)));
        }
        match spare_reader {
            Some(reader) => reader.wait_for_close(),
            None => helper::wait_for_close(),
        }
        end_all(shell);
    });
    loop {
        let code = match waitpid(None, None) {
            Ok(WaitStatus::Exited(pid, code)) if pid == shell => code,
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == shell => 128 + signal as i32,
            Ok(_) | Err(Errno::EINTR) => continue,
            Err(_) => break,
        };
        if let Some(refusals) = &refusals {
            refusals.flush(|refusal| report(socket, &Message::Refused(refusal)));
        }
        report(socket, &Message::Exited { code, has_leftovers: has_living_child() || is_group_alive(shell) });
    }
    // On a system where orphans cannot be adopted, the process group is all that is known of them.
    while is_group_alive(shell) {
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}

/// Signals the command's processes until the supervisor exits.
fn end_all(shell: Pid) {
    signal_descendants(shell, Signal::SIGTERM);
    std::thread::sleep(GRACE);
    loop {
        signal_descendants(shell, Signal::SIGKILL);
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Reaps the children that have ended, and says whether one is left.
fn has_living_child() -> bool {
    while let Ok(status) = waitpid(None, Some(WaitPidFlag::WNOHANG)) {
        if status == WaitStatus::StillAlive {
            return true;
        }
    }
    false
}

fn is_group_alive(leader: Pid) -> bool {
    killpg(leader, None).is_ok()
}

/// Replaces this process with the confined shell. It returns only on failure.
fn become_shell(request: &Request) -> Result<()> {
    setsid()?;
    let mut folder = request.folder.clone();
    let mut script = request.command.clone();
    // A view in a task is a copy of a copy.
    for copy in request.copy.iter().chain(request.profile.as_ref().and_then(Profile::copy)) {
        folder = copy.folder(&folder);
        script = copy.command(&script);
        for (name, value) in copy.variables() {
            // SAFETY: this process has just been forked, and so has one thread.
            unsafe { std::env::set_var(name, value) };
        }
    }
    std::env::set_current_dir(&folder).with_context(|| folder.display().to_string())?;
    let mut words = match &request.profile {
        Some(profile) => profile.restrict()?,
        None => Vec::new(),
    };
    words.extend([platform::shell(), "-c", &script].map(str::to_owned));
    let error = Command::new(&words[0]).args(&words[1..]).env("PWD", &folder).stdin(Stdio::null()).exec();
    platform::require_shell()?;
    Err(error).context(words[0].clone())
}

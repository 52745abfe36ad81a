//! The helper process above each command. It adopts every descendant, reports the shell's end,
//! and ends them all once its socket closes, which also happens when the program is killed.

use std::io::{self, BufRead, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, setsid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::sandbox::Profile;

pub const ARGUMENT: &str = "__supervise";
const GRACE: Duration = Duration::from_millis(300);

#[derive(Serialize, Deserialize)]
pub struct Spec {
    pub command: String,
    pub folder: PathBuf,
    pub profile: Option<Profile>,
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    NotStarted(String),
    Exited { code: i32, leftovers: bool },
}

/// A helper's side of its socket.
pub fn control() -> io::Result<UnixStream> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

pub fn receive<T: DeserializeOwned>() -> Result<T> {
    Ok(serde_json::from_str(&io::stdin().lock().lines().next().context("no input")??)?)
}

fn tell(mut control: &UnixStream, message: &Message) {
    control.write_all((serde_json::to_string(message).unwrap_or_default() + "\n").as_bytes()).ok();
}

/// Goes on in a child process, as entering a PID namespace requires. The parent only waits for it.
#[cfg(target_os = "linux")]
pub fn continue_in_child() -> Result<()> {
    // SAFETY: a helper has one thread until it has forked.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        while waitpid(child, None) == Err(Errno::EINTR) {}
        std::process::exit(0);
    }
    Ok(())
}

pub fn main() -> ExitCode {
    let Ok(control) = control() else { return ExitCode::FAILURE };
    if let Err(error) = supervise(&control) {
        tell(&control, &Message::NotStarted(format!("{error:#}")));
    }
    ExitCode::SUCCESS
}

fn supervise(control: &UnixStream) -> Result<()> {
    let spec: Spec = receive()?;
    spec.profile.as_ref().map(Profile::enter).transpose()?;
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    // SAFETY: a helper has one thread until it has forked.
    let ForkResult::Parent { child: shell } = unsafe { fork() }? else { return become_shell(&spec) };

    std::thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        signal_all(shell, Signal::SIGTERM);
        std::thread::sleep(GRACE);
        loop {
            signal_all(shell, Signal::SIGKILL);
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    loop {
        let code = match waitpid(None, None) {
            Ok(WaitStatus::Exited(pid, code)) if pid == shell => code,
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == shell => 128 + signal as i32,
            Ok(_) | Err(Errno::EINTR) => continue,
            Err(_) => break,
        };
        let mut waits = std::iter::repeat_with(|| waitpid(None, Some(WaitPidFlag::WNOHANG))).map_while(Result::ok);
        let leftovers = waits.any(|status| status == WaitStatus::StillAlive) || killpg(shell, None).is_ok();
        tell(control, &Message::Exited { code, leftovers });
    }
    // Where orphans cannot be adopted, the process group is all that is known of them.
    while killpg(shell, None).is_ok() {
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}

/// Returns only on failure.
fn become_shell(spec: &Spec) -> Result<()> {
    setsid()?;
    std::env::set_current_dir(&spec.folder).with_context(|| spec.folder.display().to_string())?;
    let mut words = spec.profile.as_ref().map(Profile::restrict).transpose()?.unwrap_or_default();
    let shell = ["/bin/bash", "/usr/bin/bash"].into_iter().find(|path| std::path::Path::new(path).exists());
    words.extend([shell.unwrap_or("bash"), "-c", &spec.command].map(str::to_owned));
    let error = Command::new(&words[0]).args(&words[1..]).env("PWD", &spec.folder).stdin(Stdio::null()).exec();
    Err(error).context(words[0].clone())
}

fn signal_all(shell: Pid, signal: Signal) {
    let parent_of = |entry: std::fs::DirEntry| -> Option<(i32, i32)> {
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let parent = String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((entry.file_name().to_str()?.parse().ok()?, parent))
    };
    let processes: Vec<_> = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(parent_of).collect();
    let mut parents = vec![std::process::id() as i32];
    while let Some(parent) = parents.pop() {
        for (pid, _) in processes.iter().filter(|(_, other)| *other == parent) {
            kill(Pid::from_raw(*pid), signal).ok();
            parents.push(*pid);
        }
    }
    if processes.is_empty() {
        killpg(shell, signal).ok();
    }
}

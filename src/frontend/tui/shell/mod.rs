//! Runs a command that the user typed after `!`, as their own shell would.
//!
//! The command gets a pseudo-terminal that is joined to the real one, so it can prompt, draw and be interrupted.
//! What it prints is also recorded for the model, without what the user typed.

mod excerpt;
mod pty;
mod recording;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::unistd::{Uid, User};
use tokio_util::sync::CancellationToken;

use self::pty::Pty;
use self::recording::Recording;
use crate::protocol::ShellRun;
use crate::text;

/// How often the relay looks for the command's end and for a new window size while nothing is printed.
const POLL_MILLIS: u16 = 20;
const BUFFER_BYTES: usize = 16 << 10;
/// A process that is left in the background may never stop writing, so only this many reads follow the shell's end.
const MAX_FINAL_READS: usize = 64;
/// If the command ends in the middle of a password, keys are discarded until Enter or a pause of this length.
const PASSWORD_PAUSE_MILLIS: u16 = 2000;
/// Resets the text style, and ends a scrolling region and the reports of mouse movement that a program left on.
const RESET: &str = "\x1b[0m\x1b7\x1b[r\x1b8\x1b[?1003l\x1b[?1002l";
const LEAVE_FULL_SCREEN: &str = "\x1b[?1049l";

/// Runs `command` in `folder`, and blocks until it ends. The terminal must be in its ordinary state.
/// `stop` hangs the command up, as closing a terminal would.
pub fn run(command: &str, folder: &Path, stop: &CancellationToken) -> Result<ShellRun> {
    let started = Instant::now();
    let shell = users_shell();
    // With `-i` the shell reads the user's start-up file, which defines their aliases but may also change folder.
    let script = format!("cd {}; {command}", shlex::try_quote(&folder.to_string_lossy())?);
    let mut process = Command::new(&shell);
    process.args(["-i", "-c", &script]).current_dir(folder);
    let (pty, child) = Pty::spawn(process).with_context(|| format!("cannot start your shell, {}", shell.display()))?;

    crossterm::terminal::enable_raw_mode()?;
    show(format!("$ {}\r\n", text::printable(command).replace('\n', "\r\n")).as_bytes())?;
    let mut relay = Relay { pty, child, recording: Recording::default(), unsent: Vec::new() };
    let exit_code = relay.run(stop)?;

    let Relay { pty, recording, .. } = relay;
    if recording.is_full_screen() {
        show(LEAVE_FULL_SCREEN.as_bytes())?;
    }
    show(format!("{RESET}\r\n").as_bytes())?;
    if !stop.is_cancelled() {
        if recording.is_amid_password() {
            discard_rest_of_line()?;
        }
        pty.discard_further_output();
    }
    Ok(ShellRun { command: command.to_owned(), output: recording.finish(), exit_code, started })
}

fn users_shell() -> PathBuf {
    if let Some(shell) = std::env::var_os("SHELL").filter(|shell| !shell.is_empty()) {
        return shell.into();
    }
    match User::from_uid(Uid::current()) {
        Ok(Some(user)) => user.shell,
        _ => "/bin/sh".into(),
    }
}

/// Copies keys to the command, and its output to the screen and the recording.
struct Relay {
    pty: Pty,
    child: Child,
    recording: Recording,
    /// Keys that the command's terminal has had no room for yet.
    unsent: Vec<u8>,
}

impl Relay {
    /// Returns the exit code. Death by a signal counts as 128 plus the signal's number.
    fn run(&mut self, stop: &CancellationToken) -> Result<i32> {
        let stdin = io::stdin();
        while !stop.is_cancelled() {
            if let Some(status) = self.child.try_wait()? {
                for _ in 0..MAX_FINAL_READS {
                    if !self.copy_output()? {
                        break;
                    }
                }
                return Ok(status.code().unwrap_or(128 + status.signal().unwrap_or(0)));
            }
            self.pty.follow_window_size();
            let mut sources = [stdin.as_fd(), self.pty.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            wait_for_any(&mut sources, POLL_MILLIS)?;
            let [has_keys, has_output] = sources.map(|source| source.any().unwrap_or(false));
            if has_output && !self.copy_output()? {
                // The command has closed its terminal, which stays "readable" until the command ends.
                std::thread::sleep(Duration::from_millis(2));
            }
            if has_keys {
                let keys = read_keys()?;
                self.recording.add_keys(&keys, self.pty.input_mode());
                self.unsent.extend(keys);
            }
            let sent = self.pty.write(&self.unsent);
            self.unsent.drain(..sent);
        }
        Ok(128 + libc::SIGHUP)
    }

    /// Returns whether there was any output.
    fn copy_output(&mut self) -> io::Result<bool> {
        let mut buffer = [0; BUFFER_BYTES];
        let length = self.pty.read(&mut buffer);
        show(&buffer[..length])?;
        self.recording.add_output(&buffer[..length]);
        Ok(length > 0)
    }
}

/// Keeps the rest of a password, whose prompt has gone, out of the composer.
fn discard_rest_of_line() -> Result<()> {
    let stdin = io::stdin();
    while wait_for_any(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], PASSWORD_PAUSE_MILLIS)? {
        if read_keys()?.iter().any(|key| b"\r\n\x03".contains(key)) {
            break;
        }
    }
    Ok(())
}

/// Returns whether any source became ready within the time.
fn wait_for_any(sources: &mut [PollFd], millis: u16) -> nix::Result<bool> {
    loop {
        match poll(sources, millis) {
            Err(Errno::EINTR) => {}
            result => return result.map(|ready| ready > 0),
        }
    }
}

/// Reads without the buffer of `Stdin`, which would hold keys back from the poll and from the interface.
fn read_keys() -> Result<Vec<u8>> {
    let mut buffer = [0; BUFFER_BYTES];
    let length = nix::unistd::read(io::stdin().as_fd(), &mut buffer).context("cannot read the terminal")?;
    anyhow::ensure!(length > 0, "the terminal has closed");
    Ok(buffer[..length].to_vec())
}

fn show(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

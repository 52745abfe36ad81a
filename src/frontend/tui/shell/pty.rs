//! The pseudo-terminal in which a `!` command runs.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use anyhow::Result;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{LocalFlags, tcgetattr};

use super::recording::InputMode;
use crate::logging::LogError;

/// This program's end of the terminal. Reads and writes never block. Dropping it hangs the command up.
pub struct Pty {
    master: File,
    size: Winsize,
}

impl Pty {
    /// Starts `command` in a new terminal with the size and the settings of the real one.
    pub fn spawn(mut command: Command) -> Result<(Self, Child)> {
        let size = window_size()?;
        let pair = openpty(&size, &tcgetattr(io::stdin())?)?;
        for end in [&pair.master, &pair.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        fcntl(&pair.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        command.stdin(pair.slave.try_clone()?).stdout(pair.slave.try_clone()?).stderr(pair.slave);
        // SAFETY: `take_terminal` makes only system calls that are safe between `fork` and `exec`.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn()?;
        Ok((Self { master: pair.master.into(), size }, child))
    }

    /// Returns how many bytes were read, which is 0 if there are none now or the command has closed its end.
    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        self.master.read(buffer).unwrap_or(0)
    }

    /// Returns how many bytes there was room for.
    pub fn write(&mut self, bytes: &[u8]) -> usize {
        if bytes.is_empty() { 0 } else { self.master.write(bytes).unwrap_or(0) }
    }

    /// How the command is reading its keys at this moment.
    pub fn input_mode(&self) -> InputMode {
        match tcgetattr(&self.master).map(|settings| settings.local_flags) {
            Ok(flags) if flags.contains(LocalFlags::ECHO) => InputMode::Echoed,
            Ok(flags) if !flags.contains(LocalFlags::ICANON) => InputMode::Raw,
            _ => InputMode::Password,
        }
    }

    /// Passes a change of the real terminal's size on to the command.
    pub fn follow_window_size(&mut self) {
        let Ok(size) = window_size() else { return };
        if (size.ws_row, size.ws_col) != (self.size.ws_row, self.size.ws_col) {
            self.size = size;
            // SAFETY: the descriptor is open, and the request takes a pointer to a `Winsize`.
            let result = unsafe { libc::ioctl(self.master.as_raw_fd(), libc::TIOCSWINSZ, &raw const self.size) };
            Errno::result(result).log_error("cannot resize a command's terminal");
        }
    }

    /// Keeps the terminal open for any process that the command left in the background, whose writes would
    /// otherwise fail.
    pub fn discard_further_output(mut self) {
        if fcntl(&self.master, FcntlArg::F_SETFL(OFlag::empty())).log_error("cannot drain a terminal").is_some() {
            // The copy ends with an error once the last such process has gone.
            std::thread::spawn(move || io::copy(&mut self.master, &mut io::sink()));
        }
    }
}

impl AsFd for Pty {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }
}

fn window_size() -> io::Result<Winsize> {
    let size = crossterm::terminal::window_size()?;
    Ok(Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: size.width, ws_ypixel: size.height })
}

/// In the child: makes standard input the controlling terminal, which `/dev/tty` and Ctrl+C depend on.
fn take_terminal() -> io::Result<()> {
    nix::unistd::setsid()?;
    // SAFETY: the request takes an integer, and no pointer.
    Errno::result(unsafe { libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY as _, 0) })?;
    Ok(())
}

//! Reads what is piped to `exec` beside its task, as in `cat log | coder-tui exec "Explain this"`.

use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::cli::console;
use crate::text::{self, Cleaner};

const MAX_BYTES: u64 = 64 << 20;
/// A script or a CI runner may leave standard input open and never write to it, so it is not waited for any longer.
const MAX_SILENCE: Duration = Duration::from_secs(3);

/// Returns the text on standard input, or `None` if that is a terminal, is empty or stays silent.
pub fn read() -> Result<Option<String>> {
    let stdin = std::io::stdin();
    if stdin.is_terminal() {
        return Ok(None);
    }
    let mut watched = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    if poll(&mut watched, PollTimeout::try_from(MAX_SILENCE)?).context("cannot read standard input")? == 0 {
        console::warn(&format!(
            "Nothing came on standard input within {} s, so the task goes on without it. Save a slow command's output \
             first and pass it with `< FILE`, or skip this wait with `< /dev/null`.",
            MAX_SILENCE.as_secs()
        ));
        return Ok(None);
    }
    let bytes = read_to_end()?;
    ensure!(!text::is_binary(&bytes), "standard input is not text; name an image in the task with @PATH");
    let mut cleaner = Cleaner::default();
    let input = cleaner.feed(text::decode(&bytes).as_bytes()) + &cleaner.finish();
    Ok(if input.trim().is_empty() { None } else { Some(input) })
}

/// Says what it is waiting for, if that takes a while.
fn read_to_end() -> Result<Vec<u8>> {
    let (_still_reading, reading) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if reading.recv_timeout(MAX_SILENCE) == Err(RecvTimeoutError::Timeout) {
            console::warn("Waiting for standard input to end.");
        }
    });
    console::read_stdin(MAX_BYTES)
}

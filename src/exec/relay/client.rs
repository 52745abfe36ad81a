//! The helper process that a shim runs. It asks for its arguments to be run as a job, and exits as that job does.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};

use super::channel::{self, Reply, Request};
use super::shims;
use crate::exec::helper;

/// Selects [`run_program`].
pub const PROGRAM_ARGUMENT: &str = "__relay";
/// Selects [`run_hook`].
pub const HOOK_ARGUMENT: &str = "__confine";

/// The shell's exit code for a program that cannot be started.
const NOT_STARTED: u8 = 127;

/// Runs the program with its grant. Without one, it runs right here, as if there were no shim.
pub fn run_program() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().skip(2).collect();
    let Some((program, args)) = words.split_first() else { return ExitCode::from(NOT_STARTED) };
    match channel::connect().and_then(|stream| send_request(&stream, &words).map(|()| stream)) {
        // A script that calls the same program may well have closed the socket.
        Err(_) => {}
        Ok(stream) => match receive_reply(&stream) {
            Ok(Reply::Exited(code)) => return ExitCode::from(code as u8),
            Ok(Reply::NotGranted) => {}
            Ok(Reply::Withheld(why)) => {
                return refuse(&format!("{} was not let out of the sandbox: {why}", program.display()));
            }
            // It may have run in part, so it must not run again.
            Err(error) => return refuse(&format!("{} was cut off: {error:#}", program.display())),
        },
    }
    let path = shims::remove_from(&std::env::var_os("PATH").unwrap_or_default());
    let error = Command::new(program).args(args).env("PATH", path).exec();
    refuse(&format!("{}: {error}", program.display()))
}

/// Runs a hook or a filter inside the sandbox. This process is outside, so the hook never runs here.
pub fn run_hook() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().skip(2).collect();
    let reply = channel::connect().and_then(|stream| {
        send_request(&stream, &words)?;
        receive_reply(&stream)
    });
    match reply {
        Ok(Reply::Exited(code)) => ExitCode::from(code as u8),
        Ok(Reply::NotGranted) => refuse("the hook was not run"),
        Ok(Reply::Withheld(why)) => refuse(&format!("the hook was not run: {why}")),
        Err(error) => refuse(&format!("the hook was not run: {error:#}")),
    }
}

fn refuse(message: &str) -> ExitCode {
    eprintln!("coder-tui: {message}");
    ExitCode::from(NOT_STARTED)
}

fn send_request(stream: &UnixStream, words: &[OsString]) -> Result<()> {
    let as_text = |word: &OsString| word.clone().into_string().map_err(|_| anyhow!("an argument is not UTF-8"));
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let request = Request {
        words: words.iter().map(as_text).collect::<Result<_>>()?,
        folder: std::env::current_dir()?,
        variables: variables.collect(),
    };
    Ok(helper::send(stream, &request)?)
}

fn receive_reply(stream: &UnixStream) -> Result<Reply> {
    let line = BufReader::new(stream).lines().next().context("there was no reply")??;
    Ok(serde_json::from_str(&line)?)
}

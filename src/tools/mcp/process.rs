//! Looks after the processes of an MCP server that runs on this machine.

use std::io;
use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};

use crate::text;

/// How much of the end of a server's standard error is shown when it fails to start.
const MAX_STDERR_TAIL: usize = 200;

/// A process group that is killed when this value is dropped, or when the program ends in any way, even by SIGKILL.
pub struct ProcessGroup {
    /// A shell that leads the group, and kills all of it when its standard input is closed.
    watchdog: Child,
}

impl ProcessGroup {
    pub fn new() -> io::Result<Self> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", "read line; kill -s KILL 0"])
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { watchdog })
    }

    pub fn id(&self) -> i32 {
        self.watchdog.id().unwrap_or_default() as i32
    }
}

/// Reads a server's standard error to its end, and returns the last part as one line.
/// It must be read all the time, because a server blocks once the pipe is full.
pub async fn read_stderr_tail(stderr: Option<ChildStderr>) -> String {
    let Some(mut stderr) = stderr else { return String::new() };
    let mut buffer = [0; 4096];
    let mut tail = Vec::new();
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        tail.drain(..tail.len().saturating_sub(buffer.len()));
        tail.extend(&buffer[..length]);
    }
    text::tail(&text::decode(&tail), MAX_STDERR_TAIL).replace('\n', " ")
}

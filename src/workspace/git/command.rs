//! Runs git for its answers alone: it takes no locks, fetches nothing, and is killed if it hangs.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// Git waits for ever if a file that it reads, such as `.gitignore`, is a named pipe.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Variables that would point git at another repository, as they do when this program is run from a git hook.
const LOCATION_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// An environment variable that is empty, for `--config-env`.
pub const EMPTY_VARIABLE: &str = "CODER_TUI_EMPTY";

/// A git command that only reads.
pub struct GitCommand {
    command: Command,
    input: Vec<u8>,
    timeout: Duration,
}

impl GitCommand {
    pub fn new(folder: &Path, args: &[&str]) -> Self {
        let mut command = Command::new("git");
        command.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "color.ui=false"]).args(args);
        command
            .stderr(Stdio::null())
            .current_dir(folder)
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_FLUSH", "0")
            .env(EMPTY_VARIABLE, "");
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        Self { command, input: Vec::new(), timeout: DEFAULT_TIMEOUT }
    }

    pub fn env(mut self, name: &str, path: &Path) -> Self {
        self.command.env(name, path);
        self
    }

    /// Adds arguments that need not be UTF-8.
    pub fn args(mut self, args: &[impl AsRef<OsStr>]) -> Self {
        self.command.args(args);
        self
    }

    /// Lets a partial clone fetch the contents that it lacks.
    pub fn may_fetch(mut self) -> Self {
        self.command.env_remove("GIT_NO_LAZY_FETCH");
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Gives up the time limit and the input, for a caller that runs the command itself.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Returns what git prints, if it succeeds.
    pub fn output(self) -> io::Result<Vec<u8>> {
        let mut output = Vec::new();
        self.stream(|reader| reader.read_to_end(&mut output).map(drop))?;
        Ok(output)
    }

    /// Like [`Self::output`], with git's own words in the error.
    pub fn output_or_complaint(mut self) -> io::Result<Vec<u8>> {
        // A file, unlike a pipe, is not held open by a filter that outlives git.
        let mut stderr = tempfile::tempfile()?;
        self.command.stderr(stderr.try_clone()?);
        let error = match self.output() {
            Ok(output) => return Ok(output),
            Err(error) => error,
        };
        let mut complaint = Vec::new();
        stderr.rewind()?;
        stderr.read_to_end(&mut complaint)?;
        if complaint.is_empty() || error.kind() == io::ErrorKind::TimedOut {
            return Err(error);
        }
        Err(io::Error::other(format!("git says: {}", crate::text::decode(&complaint).trim())))
    }

    /// Lets `read` consume the output while git runs.
    pub fn stream(mut self, read: impl FnOnce(&mut dyn BufRead) -> io::Result<()>) -> io::Result<()> {
        let mut child = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let mut stdout = BufReader::with_capacity(1 << 16, child.stdout.take().expect("it is piped"));
        let Self { input, timeout, .. } = self;
        let (is_reading, reading_ended) = mpsc::channel::<()>();
        let child_to_kill = &mut child;
        let started = Instant::now();
        let result = std::thread::scope(|scope| {
            // If git stops reading, its exit status says so.
            scope.spawn(move || _ = stdin.write_all(&input));
            scope.spawn(move || {
                if reading_ended.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
                    _ = child_to_kill.kill();
                }
            });
            let result = read(&mut stdout);
            drop((stdout, is_reading));
            result
        });
        let status = child.wait()?;
        if !status.success() && started.elapsed() >= timeout {
            let message = format!("git gave no answer within {} s", timeout.as_secs());
            return Err(io::Error::new(io::ErrorKind::TimedOut, message));
        }
        result?;
        if status.success() { Ok(()) } else { Err(io::Error::other(format!("git ended with {status}"))) }
    }
}

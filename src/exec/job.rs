//! A running command, as the program sees it.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::capture::Capture;
use super::gate::OutputGate;
use super::helper::{self, Helper};
use super::localhost::{Server, Side};
use super::observations::Observations;
use super::process_tree::ProcessTree;
use super::sandbox::{Diagnosis, SandboxDenial, View};
use super::supervisor::{Message, Request};
use crate::logging::LogError;

/// How much of a running command's output is shown, and how often.
const MAX_TAIL_BYTES: usize = 16 << 10;
const TAIL_INTERVAL: Duration = Duration::from_millis(50);
/// A leftover process may never stop writing, so the pipe is drained with at most this many reads.
const MAX_DRAINING_READS: usize = 32;
/// A process that is stuck in the kernel cannot be killed, and must not hold up the session.
const MAX_STOP_WAIT: Duration = Duration::from_secs(3);

/// How a command ended.
#[derive(Clone, Debug, PartialEq)]
pub enum ExitReason {
    /// The exit code. Death by a signal counts as 128 plus the signal's number.
    Exited(i32),
    TimedOut(Duration),
    Stopped,
    /// It was stopped because it had done its work and was waiting for files to change.
    StayedInWatchMode,
    NotStarted(String),
}

impl ExitReason {
    pub fn code(&self) -> Option<i32> {
        if let Self::Exited(code) = self { Some(*code) } else { None }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Exited(code) => format!("exit {code}"),
            Self::TimedOut(limit) => format!("timed out after {} s", limit.as_secs()),
            Self::Stopped => "interrupted".to_owned(),
            Self::StayedInWatchMode => {
                "it stays in watch mode, so it gives no result; run it so that it exits".to_owned()
            }
            Self::NotStarted(why) => format!("could not start: {why}"),
        }
    }
}

/// A shell command and every process that it starts. Those processes may outlive the shell.
pub struct Job {
    pub command: String,
    pub started: Instant,
    supervisor_pid: u32,
    capture: Mutex<Capture>,
    observations: Observations,
    /// Set when the shell ends.
    exit_reason: watch::Sender<Option<ExitReason>>,
    stop_requested: CancellationToken,
    /// Cancelled when the last process has ended.
    all_ended: CancellationToken,
    in_background: AtomicBool,
    outlived_its_shell: AtomicBool,
    /// How much of the output the model has been shown, or told of.
    seen_bytes: AtomicUsize,
}

impl Job {
    /// Starts the supervisor. `view` is kept until the last process has ended.
    pub(super) fn spawn(
        helper: Helper,
        request: Request,
        side: Side,
        mut gate: OutputGate,
        capture: Capture,
        view: Option<Arc<dyn View>>,
    ) -> io::Result<Arc<Self>> {
        let Helper { mut command, socket } = helper;
        let (reader, writer) = io::pipe()?;
        let mut supervisor = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
        // `command` holds the far ends of the pipe and the socket, which would keep both open.
        drop(command);
        helper::send(&socket, &request)?;
        socket.set_nonblocking(true)?;
        let socket = UnixStream::from_std(socket)?;
        let output = pipe::Receiver::from_owned_fd(reader.into())?;
        let diagnosis = request.profile.map(|profile| Diagnosis::new(profile, request.folder));
        let job = Arc::new(Self {
            command: request.command,
            supervisor_pid: supervisor.id().unwrap_or_default(),
            observations: Observations::new(side, diagnosis),
            started: Instant::now(),
            capture: Mutex::new(capture),
            exit_reason: watch::Sender::new(None),
            stop_requested: CancellationToken::new(),
            all_ended: CancellationToken::new(),
            in_background: AtomicBool::new(false),
            outlived_its_shell: AtomicBool::new(false),
            seen_bytes: AtomicUsize::new(0),
        });
        let handle = job.clone();
        tokio::spawn(async move {
            let reason = tokio::select! {
                reason = job.collect_output(output, socket, &mut gate) => reason,
                never = job.observations.follow_servers(job.supervisor_pid) => never,
            };
            job.release(&mut gate).await;
            job.capture.lock().finish();
            // Whoever waits for one of the two must find the other set as well.
            job.exit_reason.send_modify(|exit_reason| {
                *exit_reason = Some(reason);
                job.all_ended.cancel();
            });
            supervisor.wait().await.log_error("cannot wait for a command's supervisor");
            tokio::task::spawn_blocking(move || drop(view));
        });
        Ok(handle)
    }

    /// Reads output and the supervisor's messages until the last process has ended.
    async fn collect_output(
        &self,
        mut output: pipe::Receiver,
        socket: UnixStream,
        gate: &mut OutputGate,
    ) -> ExitReason {
        let (messages, mut to_supervisor) = socket.into_split();
        let mut messages = BufReader::new(messages).lines();
        let mut buffer = vec![0; 64 << 10];
        let mut is_output_open = true;
        let mut is_stopping = false;
        let mut reason = ExitReason::Stopped;
        loop {
            tokio::select! {
                read = output.read(&mut buffer), if is_output_open && !gate.is_full() => match read {
                    Ok(0) | Err(_) => is_output_open = false,
                    Ok(length) => gate.hold(&buffer[..length]),
                },
                () = gate.due() => self.release(gate).await,
                () = self.stop_requested.cancelled(), if !is_stopping => {
                    is_stopping = true;
                    // This fails only if the supervisor has already gone.
                    _ = to_supervisor.shutdown().await;
                }
                line = messages.next_line() => {
                    Self::drain(&output, &mut buffer, gate);
                    let Ok(Some(line)) = line else { return reason };
                    match serde_json::from_str(&line).log_error("cannot read a supervisor's message") {
                        Some(Message::NotStarted(why)) => return ExitReason::NotStarted(why),
                        Some(Message::Refused(refusal)) => self.observations.record(refusal),
                        Some(Message::Exited { code, has_leftovers }) => {
                            reason = if is_stopping { ExitReason::Stopped } else { ExitReason::Exited(code) };
                            if !has_leftovers {
                                return reason;
                            }
                            self.release(gate).await;
                            self.outlived_its_shell.store(true, Ordering::Relaxed);
                            self.exit_reason.send_replace(Some(reason.clone()));
                        }
                        None => return reason,
                    }
                }
            }
        }
    }

    async fn release(&self, gate: &mut OutputGate) {
        let bytes = gate.release().await;
        self.capture.lock().feed(&bytes);
    }

    /// Reads what is in the pipe without waiting. After the shell's end, that is all that the shell wrote.
    fn drain(output: &pipe::Receiver, buffer: &mut [u8], gate: &mut OutputGate) {
        for _ in 0..MAX_DRAINING_READS {
            let Ok(length @ 1..) = nix::unistd::read(output.as_fd(), buffer) else { break };
            gate.hold(&buffer[..length]);
        }
    }

    /// Waits for the shell to end.
    pub async fn wait(&self) -> ExitReason {
        // The wait cannot fail, because `self` holds the sender.
        _ = self.exit_reason.subscribe().wait_for(Option::is_some).await;
        self.exit_reason().unwrap_or(ExitReason::Stopped)
    }

    /// Waits for the shell to end, and passes the latest lines to `show_tail` whenever there is new output.
    ///
    /// A timeout, `cancel`, or dropping the future ends all of the job's processes.
    pub async fn finish(
        &self,
        timeout: Duration,
        cancel: &CancellationToken,
        show_tail: impl FnMut(String),
    ) -> ExitReason {
        self.finish_unless(std::future::pending(), timeout, cancel, show_tail).await.unwrap_or(ExitReason::Stopped)
    }

    /// Is like [`Self::finish`], but returns `None` and leaves the job running if `give_up` completes first.
    pub async fn finish_unless(
        &self,
        give_up: impl Future<Output = ()>,
        timeout: Duration,
        cancel: &CancellationToken,
        mut show_tail: impl FnMut(String),
    ) -> Option<ExitReason> {
        let mut give_up = std::pin::pin!(give_up);
        let stop_if_dropped = self.stop_requested.clone().drop_guard();
        let deadline = tokio::time::Instant::now() + timeout;
        let mut bytes_shown = 0;
        let reason = loop {
            tokio::select! {
                reason = self.wait() => break Some(reason),
                () = &mut give_up => break None,
                () = cancel.cancelled() => break Some(ExitReason::Stopped),
                () = tokio::time::sleep_until(deadline) => break Some(ExitReason::TimedOut(timeout)),
                () = tokio::time::sleep(TAIL_INTERVAL) => {}
            }
            let bytes_received = self.capture.lock().raw_bytes();
            if bytes_received != bytes_shown {
                bytes_shown = bytes_received;
                self.capture.lock().save();
                show_tail(self.tail());
            }
        };
        if reason.as_ref().is_some_and(|reason| reason.code().is_none()) {
            self.stop().await;
        }
        stop_if_dropped.disarm();
        if self.capture.lock().raw_bytes() > 0 {
            show_tail(self.tail());
        }
        reason
    }

    /// Ends all of the job's processes, and waits briefly for them to go.
    pub async fn stop(&self) {
        self.stop_requested.cancel();
        tokio::time::timeout(MAX_STOP_WAIT, self.wait_for_all_processes())
            .await
            .log_error("a stopped command is still running");
    }

    /// Waits for the job's last process to end.
    pub async fn wait_for_all_processes(&self) {
        self.all_ended.cancelled().await;
    }

    /// Marks the job as one that nobody waits for. The call that started it reports its output so far.
    pub fn move_to_background(&self) {
        self.in_background.store(true, Ordering::Relaxed);
        self.mark_seen(self.output().len());
    }

    pub fn is_in_background(&self) -> bool {
        self.in_background.load(Ordering::Relaxed)
    }

    /// Says whether any of the job's processes is still running.
    pub fn is_alive(&self) -> bool {
        !self.all_ended.is_cancelled()
    }

    /// Says whether the shell left processes behind, whose exit codes are not known.
    pub fn outlived_its_shell(&self) -> bool {
        self.outlived_its_shell.load(Ordering::Relaxed)
    }

    /// Says whether the job was told to stop, rather than ending by itself.
    pub fn was_stopped(&self) -> bool {
        self.stop_requested.is_cancelled()
    }

    /// Returns how the shell ended, if it has.
    pub fn exit_reason(&self) -> Option<ExitReason> {
        self.exit_reason.borrow().clone()
    }

    /// Returns the ports on which the job listens, or on which it listened when it ended.
    pub fn servers(&self) -> Vec<Server> {
        self.observations.servers()
    }

    /// Says whether the job waits for files to change.
    pub fn watches_files(&self) -> bool {
        self.processes().watches_files()
    }

    /// Returns what the sandbox has kept the job from doing, whatever its exit code.
    pub fn sandbox_denial(&self) -> Option<SandboxDenial> {
        let has_failed = self.exit_reason().is_some_and(|reason| reason != ExitReason::Exited(0));
        self.observations.denial(&self.output(), has_failed)
    }

    /// Returns the ports of the user's services that were refused while the job ran, to it or to a job beside it.
    pub fn refused_services(&self) -> Vec<u16> {
        self.observations.refused_services()
    }

    /// Says whether the job was seen to try the network in vain. It may have done so only to look for updates.
    pub fn tried_network(&self) -> bool {
        self.observations.tried_network()
    }

    pub(super) fn observations(&self) -> &Observations {
        &self.observations
    }

    pub(super) fn processes(&self) -> ProcessTree {
        ProcessTree::below(self.supervisor_pid)
    }

    /// Returns how many bytes the command has written, before cleaning.
    pub fn output_bytes(&self) -> u64 {
        self.capture.lock().raw_bytes()
    }

    /// Returns the length of the part of [`Self::output`] that is no news to the model.
    pub fn seen_bytes(&self) -> usize {
        self.seen_bytes.load(Ordering::Relaxed)
    }

    pub fn mark_seen(&self, bytes: usize) {
        self.seen_bytes.store(bytes, Ordering::Relaxed);
    }

    /// Returns the end of the output so far.
    pub fn tail(&self) -> String {
        self.capture.lock().tail(MAX_TAIL_BYTES)
    }

    /// Returns all the output that was kept, without escape sequences and with secrets masked.
    pub fn output(&self) -> Arc<String> {
        self.capture.lock().text()
    }
}

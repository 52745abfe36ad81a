//! A running command, as the program sees it.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::capture::Capture;
use super::sandbox::Scratch;
use super::supervisor::{Message, Spec};

const LIVE_BYTES: usize = 16 << 10;
const LIVE_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, PartialEq)]
pub enum ExitReason {
    /// A signal counts as 128 plus its number.
    Exited(i32),
    TimedOut(Duration),
    Stopped,
    NotStarted(String),
}

pub struct Job {
    pub command: String,
    pub started: Instant,
    capture: Mutex<Capture>,
    /// Set when the shell ends. Processes that it left may live on.
    ending: watch::Sender<Option<ExitReason>>,
    stopping: CancellationToken,
    gone: CancellationToken,
    in_background: AtomicBool,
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
            Self::NotStarted(why) => format!("could not start: {why}"),
        }
    }
}

impl Job {
    pub(super) fn spawn(
        mut command: tokio::process::Command,
        mut control: std::os::unix::net::UnixStream,
        spec: &Spec,
        capture: Capture,
        scratch: Option<Scratch>,
    ) -> io::Result<Arc<Self>> {
        let (reader, writer) = io::pipe()?;
        let mut supervisor = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
        drop(command);
        control.write_all((serde_json::to_string(spec)? + "\n").as_bytes())?;
        control.set_nonblocking(true)?;
        let (output, control) = (pipe::Receiver::from_owned_fd(reader.into())?, UnixStream::from_std(control)?);
        let job = Arc::new(Self {
            command: spec.command.clone(),
            started: Instant::now(),
            capture: Mutex::new(capture),
            ending: watch::Sender::new(None),
            stopping: CancellationToken::new(),
            gone: CancellationToken::new(),
            in_background: AtomicBool::new(false),
        });
        let driven = job.clone();
        tokio::spawn(async move {
            let ending = driven.collect(output, control).await;
            driven.capture.lock().finish();
            driven.gone.cancel();
            driven.ending.send_replace(Some(ending));
            supervisor.wait().await.ok();
            tokio::task::spawn_blocking(move || drop(scratch));
        });
        Ok(job)
    }

    /// Reads output until the last process is gone.
    async fn collect(&self, mut output: pipe::Receiver, control: UnixStream) -> ExitReason {
        let (messages, mut lifeline) = control.into_split();
        let mut messages = BufReader::new(messages).lines();
        let (mut buffer, mut open, mut stopping, mut ending) = (vec![0; 64 << 10], true, false, ExitReason::Stopped);
        loop {
            tokio::select! {
                read = output.read(&mut buffer), if open => match read {
                    Ok(0) | Err(_) => open = false,
                    Ok(length) => self.capture.lock().feed(&buffer[..length]),
                },
                () = self.stopping.cancelled(), if !stopping => {
                    stopping = true;
                    lifeline.shutdown().await.ok();
                }
                line = messages.next_line() => {
                    // Whatever the shell wrote before it ended is in the pipe by now; a leftover process may never stop adding to it.
                    for _ in 0..32 {
                        let Ok(length @ 1..) = nix::unistd::read(output.as_fd(), &mut buffer) else { break };
                        self.capture.lock().feed(&buffer[..length]);
                    }
                    match line.ok().flatten().and_then(|line| serde_json::from_str(&line).ok()) {
                        Some(Message::NotStarted(why)) => return ExitReason::NotStarted(why),
                        Some(Message::Exited { code, leftovers }) => {
                            ending = if stopping { ExitReason::Stopped } else { ExitReason::Exited(code) };
                            if !leftovers {
                                return ending;
                            }
                            self.ending.send_replace(Some(ending.clone()));
                        }
                        None => return ending,
                    }
                }
            }
        }
    }

    pub async fn wait(&self) -> ExitReason {
        let mut ending = self.ending.subscribe();
        ending.wait_for(Option::is_some).await.ok().and_then(|ending| ending.clone()).unwrap_or(ExitReason::Stopped)
    }

    /// Waits for the shell, passing the latest lines to `live`. A timeout, `cancel` or dropping the future ends all its processes.
    pub async fn finish(
        &self,
        timeout: Duration,
        cancel: &CancellationToken,
        mut live: impl FnMut(String),
    ) -> ExitReason {
        let stop_if_dropped = self.stopping.clone().drop_guard();
        let (deadline, mut shown) = (tokio::time::Instant::now() + timeout, 0);
        let ending = loop {
            tokio::select! {
                ending = self.wait() => break ending,
                () = cancel.cancelled() => break ExitReason::Stopped,
                () = tokio::time::sleep_until(deadline) => break ExitReason::TimedOut(timeout),
                () = tokio::time::sleep(LIVE_INTERVAL) => self.show_news(&mut shown, &mut live),
            }
        };
        if ending.code().is_none() {
            self.stop().await;
        }
        stop_if_dropped.disarm();
        if self.capture.lock().raw_bytes > 0 {
            live(self.tail());
        }
        ending
    }

    fn show_news(&self, shown: &mut u64, live: &mut impl FnMut(String)) {
        let received = self.capture.lock().raw_bytes;
        if std::mem::replace(shown, received) != received {
            self.capture.lock().save();
            live(self.tail());
        }
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        // A process stuck in the kernel cannot be ended, and must not hold us up.
        tokio::time::timeout(Duration::from_secs(3), self.gone()).await.ok();
    }

    pub async fn gone(&self) {
        self.gone.cancelled().await;
    }

    /// Nobody waits for it any more.
    pub fn move_to_background(&self) {
        self.in_background.store(true, Ordering::Relaxed);
    }

    pub fn is_in_background(&self) -> bool {
        self.in_background.load(Ordering::Relaxed)
    }

    pub fn is_alive(&self) -> bool {
        !self.gone.is_cancelled()
    }

    pub fn ending(&self) -> Option<ExitReason> {
        self.ending.borrow().clone()
    }

    pub fn tail(&self) -> String {
        self.capture.lock().tail(LIVE_BYTES)
    }

    pub fn output(&self) -> Arc<String> {
        self.capture.lock().text()
    }
}

//! Runs commands: confined where the system allows, and never outliving the program.

mod capture;
mod job;
mod overflow;
mod sandbox;
mod supervisor;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{MappedMutexGuard, MutexGuard};

pub use job::{ExitReason, Job};
pub use sandbox::{Confinement, SandboxDenial, SandboxKind, ViewFile};

use self::sandbox::Sandbox;
use crate::config::{Rules, SandboxChoice, Settings};
use crate::text::redact::Redactor;
use crate::workspace::Workspace;

pub const OWN_KEYS: [&str; 2] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];

/// Nothing may wait for a person. Python's cached bytecode can outlive an edit made within the same second.
const UNATTENDED: [(&str, &str); 14] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("CI", "1"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

pub struct JobSpec<'a> {
    pub command: &'a str,
    pub folder: &'a Path,
    pub confinement: &'a Confinement,
    /// Runs in a private view of the workspace, with these files changed.
    pub view: Option<&'a [ViewFile]>,
    /// The number under which the job can be found, and the file for its output.
    pub keep: Option<(u64, PathBuf)>,
}

impl<'a> JobSpec<'a> {
    pub fn new(command: &'a str, folder: &'a Path, confinement: &'a Confinement) -> Self {
        Self { command, folder, confinement, view: None, keep: None }
    }
}

pub struct JobRunner {
    workspace: Workspace,
    state: PathBuf,
    choice: SandboxChoice,
    redactor: Redactor,
    api_keys: Mutex<Vec<String>>,
    local_ports: Mutex<Vec<u16>>,
    sandbox: tokio::sync::Mutex<Option<Sandbox>>,
    jobs: Mutex<BTreeMap<u64, Arc<Job>>>,
    /// Those without a number too.
    started: Mutex<Vec<Weak<Job>>>,
}

/// The program starts itself with one of these arguments to supervise a command or to hold a sandbox.
pub fn run_if_helper() -> Option<ExitCode> {
    match std::env::args_os().nth(1)?.to_str()? {
        supervisor::ARGUMENT => Some(supervisor::main()),
        #[cfg(target_os = "linux")]
        sandbox::holder::ARGUMENT => Some(sandbox::holder::main()),
        _ => None,
    }
}

/// This program as a helper, with a socket as its input. When our end closes, however we end, the helper cleans up.
fn helper(argument: &str) -> io::Result<(tokio::process::Command, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    // The link still works after the binary has been replaced by an upgrade.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = tokio::process::Command::new(program);
    command.arg0("coder-tui").arg(argument).current_dir("/").process_group(0);
    command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
    for key in OWN_KEYS {
        command.env_remove(key);
    }
    Ok((command, ours))
}

impl JobRunner {
    pub fn new(settings: &Settings, redactor: &Redactor) -> Self {
        Self {
            workspace: Workspace::of(settings),
            state: settings.launch.home.workspace(&settings.root),
            choice: settings.sandbox,
            redactor: redactor.clone(),
            api_keys: Mutex::new(settings.api_keys.clone()),
            local_ports: Mutex::new(sandbox::local_ports(&settings.rules)),
            sandbox: tokio::sync::Mutex::default(),
            jobs: Mutex::default(),
            started: Mutex::default(),
        }
    }

    /// Keeps these from commands too.
    pub fn withhold(&self, api_keys: &[String]) {
        self.api_keys.lock().extend_from_slice(api_keys);
    }

    /// The strongest sandbox in which a command really starts.
    async fn sandbox(&self) -> MappedMutexGuard<'_, Sandbox> {
        let mut slot = self.sandbox.lock().await;
        let (mut shortfalls, ports) = (Vec::new(), self.local_ports.lock().clone());
        for sandbox_kind in SandboxKind::candidates(self.choice) {
            if slot.is_some() {
                break;
            }
            let tried = async {
                let sandbox = Sandbox::start(sandbox_kind, &self.workspace, &self.state, &ports).await?;
                let confinement = Confinement::default();
                match self.spawn(&sandbox, &JobSpec::new("exit 0", &self.workspace.root, &confinement))?.wait().await {
                    ExitReason::Exited(0) => Ok(sandbox),
                    ExitReason::NotStarted(why) => Err(io::Error::other(why)),
                    _ => Err(io::Error::other("a test command failed in it")),
                }
            };
            match tried.await {
                Ok(sandbox) => *slot = Some(sandbox.with_shortfalls(shortfalls.clone())),
                Err(error) => shortfalls.push(format!("{}: {error}", sandbox_kind.name())),
            }
        }
        MutexGuard::map(slot, |slot| {
            slot.get_or_insert_with(|| Sandbox::none(&self.workspace).with_shortfalls(shortfalls))
        })
    }

    pub async fn sandbox_kind(&self) -> SandboxKind {
        self.sandbox().await.sandbox_kind
    }

    /// What is enforced, for `doctor`: each line with whether it holds.
    pub async fn describe(&self) -> Vec<(bool, String)> {
        self.sandbox().await.describe()
    }

    /// Ends the sandbox if nothing runs in it. The next one sees what the user has installed meanwhile.
    pub async fn rest(&self) {
        let mut slot = self.sandbox.lock().await;
        if let Some(sandbox) =
            slot.take_if(|_| !self.started.lock().iter().filter_map(Weak::upgrade).any(|job| job.is_alive()))
        {
            sandbox.stop().await;
        }
    }

    /// Has a sandbox ready that knows the latest `host:` rules.
    pub async fn prepare(&self, rules: &Rules) {
        let ports = sandbox::local_ports(rules);
        if std::mem::replace(&mut *self.local_ports.lock(), ports.clone()) != ports {
            self.rest().await;
        }
        self.sandbox_kind().await;
    }

    pub async fn start(&self, launch: JobSpec<'_>) -> io::Result<Arc<Job>> {
        let sandbox = self.sandbox().await;
        let job = self.spawn(&sandbox, &launch)?;
        let mut started = self.started.lock();
        started.retain(|job| job.strong_count() > 0);
        started.push(Arc::downgrade(&job));
        self.jobs.lock().extend(launch.keep.map(|(id, _)| (id, job.clone())));
        Ok(job)
    }

    fn spawn(&self, sandbox: &Sandbox, launch: &JobSpec) -> io::Result<Arc<Job>> {
        let (profile, scratch) = sandbox.profile(launch.confinement, launch.view)?;
        let (mut command, control) = helper(supervisor::ARGUMENT)?;
        let holds_key = |value: &str| self.api_keys.lock().iter().any(|key| key.len() >= 8 && value.contains(key));
        for (name, value) in std::env::vars_os() {
            if holds_key(&value.to_string_lossy())
                || ["BASH_ENV", "ENV", "CDPATH", "TMUX", "GPG_TTY"].iter().any(|dropped| name == *dropped)
            {
                command.env_remove(name);
            }
        }
        command.envs(UNATTENDED);
        let spec = supervisor::Spec { command: launch.command.to_owned(), folder: launch.folder.to_owned(), profile };
        let capture = capture::Capture::new(self.redactor.clone(), launch.keep.as_ref().map(|(_, file)| file.clone()));
        Job::spawn(command, control, &spec, capture, scratch)
    }

    pub fn job(&self, id: u64) -> Option<Arc<Job>> {
        self.jobs.lock().get(&id).cloned()
    }

    /// For another conversation, whose numbers mean other commands.
    pub fn forget_ended_jobs(&self) {
        self.jobs.lock().retain(|_, job| job.is_alive());
    }

    /// Jobs with a process still alive.
    pub fn running(&self) -> Vec<(u64, Arc<Job>)> {
        self.jobs.lock().iter().filter(|(_, job)| job.is_alive()).map(|(id, job)| (*id, job.clone())).collect()
    }

    pub async fn shut_down(&self) {
        futures::future::join_all(self.running().iter().map(|(_, job)| job.stop())).await;
        if let Some(sandbox) = self.sandbox.lock().await.take() {
            sandbox.stop().await;
        }
    }
}

//! Starts commands in the session's sandbox, and keeps track of them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{MappedMutexGuard, MutexGuard};

use super::capture::Capture;
use super::environment::Environment;
use super::gate::OutputGate;
use super::helper::Helper;
use super::localhost::Side;
use super::outliving::Survivors;
use super::relay::{Extras, Relay};
use super::sandbox::{self, Sandbox};
use super::{Confinement, ExitReason, Job, SandboxKind, View, ViewFile, supervisor};
use crate::config::{Rules, SandboxChoice, Settings};
use crate::text::redact::Redactor;
use crate::workspace::{SecretFiles, Workspace};

/// A command to run, and how to run it.
pub struct JobSpec<'a> {
    pub command: &'a str,
    pub folder: &'a Path,
    pub confinement: &'a Confinement,
    /// If set, the command runs in this private view, from [`JobRunner::open_view`].
    pub view: Option<Arc<dyn View>>,
    /// If set, the id under which [`JobRunner::job`] finds the job, and the file that stores its output.
    pub keep: Option<(u64, PathBuf)>,
}

impl<'a> JobSpec<'a> {
    pub fn new(command: &'a str, folder: &'a Path, confinement: &'a Confinement) -> Self {
        Self { command, folder, confinement, view: None, keep: None }
    }
}

/// Runs a session's commands. It starts the sandbox when the first command needs it.
pub struct JobRunner {
    workspace: Workspace,
    state_folder: PathBuf,
    choice: SandboxChoice,
    redactor: Redactor,
    secret_files: SecretFiles,
    environment: Environment,
    relay: Arc<Relay>,
    /// The ports of this machine that sandboxed commands may reach.
    local_ports: Mutex<Vec<u16>>,
    sandbox: tokio::sync::Mutex<Option<Sandbox>>,
    jobs_by_id: Mutex<BTreeMap<u64, Arc<Job>>>,
    /// Every job, including those without an id.
    all_jobs: Mutex<Vec<Weak<Job>>>,
    /// This is `None` unless background jobs are to outlive the program.
    survivors: Option<Survivors>,
}

impl JobRunner {
    pub fn new(settings: &Settings, redactor: &Redactor) -> Self {
        let workspace = Workspace::of(settings);
        Self {
            environment: Environment::new(&workspace, &settings.api_keys),
            secret_files: SecretFiles::start(&workspace, redactor),
            workspace,
            state_folder: settings.launch.home.workspace(&settings.root),
            relay: Arc::new(Relay::new(settings)),
            choice: settings.sandbox,
            redactor: redactor.clone(),
            local_ports: Mutex::new(sandbox::local_ports(&settings.rules)),
            sandbox: tokio::sync::Mutex::default(),
            jobs_by_id: Mutex::default(),
            all_jobs: Mutex::default(),
            survivors: if settings.launch.flags.is_disposable { Some(Survivors::default()) } else { None },
        }
    }

    /// Returns the search that keeps the redactor up to date for these commands' output.
    pub fn secret_files(&self) -> &SecretFiles {
        &self.secret_files
    }

    /// Keeps these API keys, too, out of the environment of later commands.
    pub fn withhold_api_keys(&self, api_keys: &[String]) {
        self.environment.withhold(api_keys);
    }

    /// Returns the running sandbox, and starts one if there is none.
    async fn sandbox(&self) -> MappedMutexGuard<'_, Sandbox> {
        let mut slot = self.sandbox.lock().await;
        let sandbox = match slot.take() {
            Some(sandbox) => sandbox,
            None => self.start_strongest_sandbox().await,
        };
        MutexGuard::map(slot, |slot| slot.insert(sandbox))
    }

    async fn start_strongest_sandbox(&self) -> Sandbox {
        let mut shortfalls = Vec::new();
        for kind in SandboxKind::candidates(self.choice) {
            match self.try_sandbox(kind).await {
                Ok(sandbox) => return sandbox.with_shortfalls(shortfalls),
                Err(error) => {
                    tracing::info!(?kind, %error, "this sandbox is not available");
                    shortfalls.push(format!("{}: {error}", kind.name()));
                }
            }
        }
        Sandbox::none(&self.workspace).with_shortfalls(shortfalls)
    }

    /// Starts a sandbox and runs a trivial command in it, because some systems refuse only the last step.
    async fn try_sandbox(&self, kind: SandboxKind) -> io::Result<Sandbox> {
        let sandbox = Sandbox::start(kind, &self.workspace, &self.state_folder).await?;
        let probe = self.spawn(
            &sandbox,
            &JobSpec::new("exit 0", &self.workspace.root, &Confinement::default()),
            &mut Extras::default(),
        )?;
        match probe.wait().await {
            ExitReason::Exited(0) => Ok(sandbox),
            ExitReason::NotStarted(why) => Err(io::Error::other(why)),
            _ => Err(io::Error::other("a test command failed in it")),
        }
    }

    pub async fn sandbox_kind(&self) -> SandboxKind {
        self.sandbox().await.kind()
    }

    /// Lists the sandbox's guarantees for `doctor`, each with whether it holds on this machine.
    pub async fn describe_sandbox(&self) -> Vec<(bool, String)> {
        self.sandbox().await.describe()
    }

    /// Stops the sandbox if nothing runs in it, so that the next one sees what the user has installed meanwhile.
    pub async fn stop_sandbox_if_idle(&self) {
        let mut slot = self.sandbox.lock().await;
        let is_in_use = self.all_jobs.lock().iter().filter_map(Weak::upgrade).any(|job| job.is_alive());
        if !is_in_use && let Some(sandbox) = slot.take() {
            sandbox.stop().await;
        }
    }

    /// Starts the sandbox ahead of the first command, with the ports that the `host:` rules open.
    pub async fn prepare(&self, rules: &Rules) {
        *self.local_ports.lock() = sandbox::local_ports(rules);
        self.sandbox().await.set_open_ports(&self.local_ports.lock());
    }

    /// Lets commands, including those that are running, reach these ports too, until the next [`Self::prepare`].
    pub async fn open_ports(&self, ports: &[u16]) {
        self.local_ports.lock().extend_from_slice(ports);
        self.sandbox().await.set_open_ports(&self.local_ports.lock());
    }

    /// If a refused write was to ignored build output of the enclosing repository, lets later commands write there.
    pub async fn allow_build_output(&self, refused: &Path) -> bool {
        self.sandbox().await.allow_build_output(refused)
    }

    /// Prepares a private view of the workspace in which `files` are changed.
    pub async fn open_view(&self, files: &[ViewFile]) -> io::Result<Arc<dyn View>> {
        let opening = self.sandbox().await.open_view(files);
        opening.await
    }

    pub async fn start(self: &Arc<Self>, spec: JobSpec<'_>) -> io::Result<Arc<Job>> {
        self.relay.start(self, spec).await
    }

    /// Starts one job, without serving the grants of its confinement.
    pub(super) async fn start_with(&self, spec: JobSpec<'_>, extras: &mut Extras) -> io::Result<Arc<Job>> {
        let mut sandbox = self.sandbox().await;
        sandbox.set_open_ports(&self.local_ports.lock());
        let job = self.spawn(&sandbox, &spec, extras)?;
        let mut all_jobs = self.all_jobs.lock();
        all_jobs.retain(|other| other.upgrade().is_some_and(|other| other.is_alive()));
        for other in all_jobs.iter().filter_map(Weak::upgrade) {
            job.observations().meet(other.observations());
        }
        all_jobs.push(Arc::downgrade(&job));
        if let Some((id, _)) = spec.keep {
            self.jobs_by_id.lock().insert(id, job.clone());
        }
        Ok(job)
    }

    fn spawn(&self, sandbox: &Sandbox, spec: &JobSpec, extras: &mut Extras) -> io::Result<Arc<Job>> {
        let profile = sandbox.profile(spec.confinement, spec.view.as_deref())?;
        let mut helper = Helper::new(supervisor::ARGUMENT)?;
        self.environment.apply(&mut helper.command, spec, sandbox.kind());
        extras.apply(&mut helper.command);
        let request = supervisor::Request {
            command: spec.command.to_owned(),
            folder: spec.folder.to_owned(),
            copy: self.workspace.copy.as_ref().map(sandbox::lasting_copy::entry).transpose()?,
            profile,
            reports_refusals: !spec.confinement.read_only,
            may_outlive_program: self.survivors.is_some(),
        };
        let output_file = spec.keep.as_ref().map(|(_, file)| file.clone());
        let side = match sandbox.bridge() {
            Some(_) if spec.view.is_some() || spec.confinement.unsandboxed => Side::Unbridged,
            Some(bridge) if spec.confinement.network => Side::Host(bridge),
            Some(bridge) => Side::Sandbox(bridge),
            None => Side::Unbridged,
        };
        let gate = OutputGate::new(self.secret_files.clone());
        let capture = Capture::new(self.redactor.clone(), output_file);
        let socket = if self.survivors.is_some() { Some(helper.socket.try_clone()?) } else { None };
        let job = Job::spawn(helper, request, side, gate, capture, spec.view.clone())?;
        if let Some((survivors, socket)) = self.survivors.as_ref().zip(socket) {
            survivors.add(&job, socket);
        }
        Ok(job)
    }

    pub fn job(&self, id: u64) -> Option<Arc<Job>> {
        self.jobs_by_id.lock().get(&id).cloned()
    }

    /// Call this when the conversation changes, because the new one gives the same ids to other commands.
    pub fn forget_ended_jobs(&self) {
        self.jobs_by_id.lock().retain(|_, job| job.is_alive());
    }

    /// Returns the jobs that have an id and a living process.
    pub fn running(&self) -> Vec<(u64, Arc<Job>)> {
        self.jobs_by_id.lock().iter().filter(|(_, job)| job.is_alive()).map(|(id, job)| (*id, job.clone())).collect()
    }

    /// Stops the running jobs, and then the sandbox.
    pub async fn shut_down(&self) {
        let mut jobs = self.running();
        if let Some(survivors) = &self.survivors {
            jobs.retain(|(_, job)| !(job.is_in_background() && survivors.leave_running(job)));
        }
        futures::future::join_all(jobs.iter().map(|(_, job)| job.stop())).await;
        if let Some(sandbox) = self.sandbox.lock().await.take() {
            sandbox.stop().await;
        }
    }
}

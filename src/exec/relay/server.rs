//! Answers the shims of a job, by starting what they ask for as further jobs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::channel::{self, Connection, Listener, Reply, Request};
use super::git::{self, KnownSettings};
use super::variables::{self, Changes};
use super::{Extras, ProgramGrant, shims};
use crate::config::Settings;
use crate::exec::{Confinement, ExitReason, Job, JobRunner, JobSpec};
use crate::logging::LogError;
use crate::shell;
use crate::workspace::Workspace;

/// More than the arguments and variables that a process can have.
const MAX_REQUEST_BYTES: u64 = 8 << 20;

/// What the relays of one session share.
pub struct Relay {
    workspace: Workspace,
    state_folder: PathBuf,
    known_settings: KnownSettings,
}

/// What the shims of one job may ask for.
enum Offer {
    /// The job is a command line, which started with these variables.
    Programs { grants: Vec<ProgramGrant>, original_variables: BTreeMap<OsString, OsString> },
    /// The job is git or `gh` outside the sandbox, and may run anything inside it.
    /// That gets the changes that the line had made to its variables, such as an activated environment.
    Hooks { variables: Changes },
}

/// Serves one job for as long as it lives.
struct Server {
    relay: Arc<Relay>,
    runner: Arc<JobRunner>,
    job: Arc<Job>,
    offer: Offer,
    /// The confinement of the line, but with leave to write git's files.
    hook_confinement: Confinement,
}

impl Relay {
    pub fn new(settings: &Settings) -> Self {
        Self {
            workspace: Workspace::of(settings),
            state_folder: settings.launch.home.workspace(&settings.root),
            known_settings: KnownSettings::default(),
        }
    }

    /// Starts a command line, and serves its grants if it has any.
    pub async fn start(self: &Arc<Self>, runner: &Arc<JobRunner>, spec: JobSpec<'_>) -> io::Result<Arc<Job>> {
        if !spec.confinement.read_only && !self.known_settings.is_learnt() {
            let relay = self.clone();
            tokio::task::spawn_blocking(move || relay.known_settings.learn(&relay.workspace.root)).await?;
        }
        let mut confinement = spec.confinement.clone();
        let grants = std::mem::take(&mut confinement.grants);
        let spec = JobSpec { confinement: &confinement, ..spec };
        // A granted program would work on the real files, not on those of a private view.
        if grants.is_empty() || spec.view.is_some() {
            return runner.start_with(spec, &mut Extras::default()).await;
        }
        let programs: Vec<&str> = grants.iter().map(|grant| grant.pattern.program()).collect();
        let shims = shims::for_programs(&programs)?;
        let mut extras = Extras { path_front: Some(shims.path().to_owned()), ..Extras::default() };
        // Bash makes a function of such a variable, which still holds after a login shell has reset `PATH`.
        for program in programs {
            let function = format!("() {{ {}; }}", shims::relay_command(program)?);
            extras.variables.insert(format!("BASH_FUNC_{program}%%"), function.into());
        }
        let listener = add_channel(&mut extras)?;
        let job = runner.start_with(spec, &mut extras).await?;
        let server = Server {
            relay: self.clone(),
            runner: runner.clone(),
            job: job.clone(),
            offer: Offer::Programs { grants, original_variables: extras.resulting_variables },
            hook_confinement: Confinement { writes_git: true, read_only: false, ..confinement },
        };
        server.serve(listener, shims);
        Ok(job)
    }
}

fn add_channel(extras: &mut Extras) -> io::Result<Listener> {
    let (listener, job_end) = channel::open()?;
    extras.descriptors.push(job_end.descriptor);
    extras.variables.insert(channel::ADDRESS_VARIABLE.to_owned(), job_end.address.into());
    Ok(listener)
}

impl Server {
    /// Serves in the background. The `shims` are removed when the job has ended.
    fn serve(self, listener: Listener, shims: tempfile::TempDir) {
        let server = Arc::new(self);
        tokio::spawn(async move {
            loop {
                let accepted = tokio::select! {
                    accepted = listener.accept() => accepted,
                    () = server.job.wait_for_all_processes() => break,
                };
                let Some(connection) = accepted.log_error("cannot receive a shim's request") else { break };
                let server = server.clone();
                tokio::spawn(async move { server.answer(connection).await.log_error("cannot answer a shim") });
            }
            drop(shims);
        });
    }

    async fn answer(&self, connection: Connection) -> io::Result<()> {
        connection.stream.set_nonblocking(true)?;
        let (reader, mut writer) = UnixStream::from_std(connection.stream)?.into_split();
        let mut reader = BufReader::new(reader.take(MAX_REQUEST_BYTES));
        let mut line = String::new();
        reader.read_line(&mut line).await?;
        let request: Request = serde_json::from_str(&line)?;
        let reply = match self.start(&request, connection.stdio).await {
            Ok(None) => Reply::NotGranted,
            Err(error) => Reply::Withheld(error.to_string()),
            Ok(Some(job)) => {
                let reason = tokio::select! {
                    reason = job.wait() => reason,
                    // The shim has gone, as under `timeout`, or the whole line has been stopped.
                    _ = reader.read_u8() => ExitReason::Stopped,
                    () = self.job.wait_for_all_processes() => ExitReason::Stopped,
                };
                job.stop().await;
                reason.code().map_or_else(|| Reply::Withheld(reason.describe()), Reply::Exited)
            }
        };
        // A shim that has gone needs no reply.
        _ = writer.write_all((serde_json::to_string(&reply)? + "\n").as_bytes()).await;
        Ok(())
    }

    /// Returns `None` if nothing on offer covers the request.
    async fn start(&self, request: &Request, stdio: [OwnedFd; 3]) -> io::Result<Option<Arc<Job>>> {
        let extras = Extras { descriptors: stdio.into(), ..Extras::default() };
        match &self.offer {
            Offer::Hooks { variables } => {
                self.start_job(request, &variables.for_hook(request), &self.hook_confinement, extras).await.map(Some)
            }
            Offer::Programs { grants, original_variables } => {
                let Some(grant) = grants.iter().find(|grant| self.covers(grant, request)) else { return Ok(None) };
                self.start_program(grant, request, Changes::since(original_variables, request), extras).await
            }
        }
    }

    /// Runs the requested words on the shim's standard streams, which are the first three descriptors of `extras`.
    async fn start_job(
        &self,
        request: &Request,
        variables: &Changes,
        confinement: &Confinement,
        mut extras: Extras,
    ) -> io::Result<Arc<Job>> {
        let [input, output, error] = [0, 1, 2].map(|stream| extras.descriptors[stream].as_raw_fd());
        let words = shlex::try_join(request.words.iter().map(String::as_str)).map_err(io::Error::other)?;
        let redirections = format!("<&{input} >&{output} 2>&{error} {input}<&- {output}>&- {error}>&-");
        let command = format!("{}exec -- {words} {redirections}", variables.as_shell_code()?);
        self.runner.start_with(JobSpec::new(&command, &request.folder, confinement), &mut extras).await
    }

    fn covers(&self, grant: &ProgramGrant, request: &Request) -> bool {
        let workspace = &self.relay.workspace;
        let is_in_repository = workspace.git.as_ref().is_some_and(|git| request.folder == git.top);
        let is_in_expected_folder =
            grant.pattern.names_folder(&request.folder) || workspace.contains(&request.folder) || is_in_repository;
        // `contains` compares names, so a `..` or a link could lead anywhere.
        let is_real_path = request.folder.canonicalize().is_ok_and(|path| path == request.folder);
        is_in_expected_folder && is_real_path && grant.pattern.matches(&request.words)
    }

    async fn start_program(
        &self,
        grant: &ProgramGrant,
        request: &Request,
        changes: Changes,
        mut extras: Extras,
    ) -> io::Result<Option<Arc<Job>>> {
        // This git stays in the sandbox together with its hooks, which need the line's variables.
        if grant.purposes.is_empty() {
            return self.start_job(request, &changes, &grant.confinement, extras).await.map(Some);
        }
        let approved = changes.approved_by(grant).map_err(io::Error::other)?;
        let path = variables::path_outside(&self.relay.workspace);
        // A program that only the project has is the project's code, and gets no more than the line.
        if which::which_in(grant.pattern.program(), Some(&path), "/").is_err() {
            return Ok(None);
        }
        extras.variables.insert("PATH".to_owned(), path);
        if !grant.confinement.unsandboxed {
            return self.start_job(request, &approved, &grant.confinement, extras).await.map(Some);
        }

        let relay = self.relay.clone();
        let folder = shell::git_folder(&request.words, &request.folder);
        let prepare = move || git::prepare(&folder, &relay.known_settings, &relay.state_folder);
        let overrides = tokio::task::spawn_blocking(prepare).await??;
        extras.variables.insert(git::PARAMETERS_VARIABLE.to_owned(), overrides.parameters.into());
        let listener = add_channel(&mut extras)?;
        let job = self.start_job(request, &approved, &grant.confinement, extras).await?;
        let hook_server = Server {
            relay: self.relay.clone(),
            runner: self.runner.clone(),
            job: job.clone(),
            offer: Offer::Hooks { variables: changes },
            hook_confinement: self.hook_confinement.clone(),
        };
        hook_server.serve(listener, overrides.hooks);
        if shell::is_git_config(&request.words) {
            self.learn_settings_after(&job, request).await?;
        }
        Ok(Some(job))
    }

    /// What an approved `git config` sets is the user's own setting. It runs no hook and ends at once.
    async fn learn_settings_after(&self, job: &Job, request: &Request) -> io::Result<()> {
        job.wait().await;
        let relay = self.relay.clone();
        let folder = shell::git_folder(&request.words, &request.folder);
        Ok(tokio::task::spawn_blocking(move || relay.known_settings.learn(&folder)).await?)
    }
}

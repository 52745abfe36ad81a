//! Runs a command, shows it live, and words its result for the model.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::ShellCommand;
use crate::context::output::{self, Kind};
use crate::exec::{ExitReason, Job, JobSpec, SandboxDenial};
use crate::protocol::{CallId, CommandRun, Event, RunStatus};
use crate::runtime::{CallHandle, Jobs, TurnEnv};
use crate::store::Fact;
use crate::text::{self, pattern};
use crate::validate::Run;

/// A background command is watched for this long, in which a server fails or says where it listens.
const BACKGROUND_GRACE: Duration = Duration::from_millis(400);
const MAX_STARTUP_OUTPUT_BYTES: usize = 2000;
const MAX_REPORTED_OUTPUT_BYTES: usize = 8500;

/// Runs commands without recording their changes. Use a [`CommandRunner`](super::CommandRunner) for the agent's own.
#[derive(Clone)]
pub struct Executor {
    env: TurnEnv,
    jobs: Jobs,
}

/// What came of a command.
pub struct CommandOutput {
    /// This is `None` for a command that goes on in the background.
    pub run: Option<Run>,
    /// The part of the output that the model is sent.
    pub excerpt: String,
    /// The excerpt with the exit status and the program's remarks.
    pub for_model: String,
    /// The folders that it ran in, and some of the files that it changed.
    pub visited: Vec<PathBuf>,
}

impl CommandOutput {
    pub fn is_ok(&self) -> bool {
        self.run.as_ref().is_none_or(Run::exited_with_zero)
    }
}

impl Executor {
    pub fn new(env: &TurnEnv, jobs: &Jobs) -> Self {
        Self { env: env.clone(), jobs: jobs.clone() }
    }

    /// `focus` is the task, whose words make a line of a long output more worth keeping.
    pub async fn execute(&self, command: &ShellCommand, call: &mut CallHandle, focus: &str) -> CommandOutput {
        call.start();
        let id = call.id();
        let spec = JobSpec {
            keep: Some((id, self.jobs.output_file(id))),
            ..JobSpec::new(&command.text, &command.folder, &command.confinement)
        };
        let job = match self.jobs.runner().start(spec).await {
            Ok(job) => job,
            Err(error) => {
                let exit = ExitReason::NotStarted(error.to_string());
                return self.conclude(command, exit, Arc::default(), call, focus).await;
            }
        };
        let exit = self.wait(command, &job, id).await;
        let output = job.output();
        let lives_on = job.is_alive();
        if lives_on {
            self.jobs.move_to_background(job);
        }
        let Some(exit) = exit else {
            call.finish(true, "running in the background");
            let excerpt = text::tail(&output, MAX_STARTUP_OUTPUT_BYTES).to_owned();
            let for_model = format!("Running in the background; read_output id {id} shows its output.\n{excerpt}");
            return CommandOutput { run: None, excerpt, for_model, visited: Vec::new() };
        };
        let mut concluded = self.conclude(command, exit, output, call, focus).await;
        if lives_on {
            concluded.for_model += &format!("\n[It left a process running; read_output id {id} follows it.]");
        }
        concluded
    }

    /// Returns `None` for a background command that is still running.
    async fn wait(&self, command: &ShellCommand, job: &Job, id: CallId) -> Option<ExitReason> {
        if command.in_background {
            return tokio::time::timeout(BACKGROUND_GRACE, job.wait()).await.ok();
        }
        let show_tail = |tail| {
            self.env.events.show(Event::Output { id, tail });
        };
        Some(job.finish(command.timeout, &self.env.cancel, show_tail).await)
    }

    async fn conclude(
        &self,
        command: &ShellCommand,
        exit: ExitReason,
        output: Arc<String>,
        call: &mut CallHandle,
        focus: &str,
    ) -> CommandOutput {
        let sandbox_kind = self.jobs.runner().sandbox_kind().await;
        let run = tokio::task::block_in_place(|| {
            if command.is_read_only() {
                // What a reader prints is not its own result, however much it looks like a test's.
                Run { output, ..Run::new(exit, Arc::default(), None) }
            } else if exit == ExitReason::Exited(0) {
                Run::new(exit, output, None)
            } else {
                let denial = SandboxDenial::in_output(&output, sandbox_kind, &command.confinement);
                Run::new(exit, output, denial)
            }
        });
        let excerpt = tokio::task::block_in_place(|| {
            output::for_model(&run.output, output_kind(command, &run), call.id(), focus)
        });
        call.finish(run.exited_with_zero(), run.summary());
        let was_shortened = excerpt.len() + 100 < run.output.len();
        if was_shortened {
            self.env.events.show(Event::Output { id: call.id(), tail: excerpt.clone() });
        }
        self.add_to_report(command, &run, &excerpt);

        let mut visited: Vec<PathBuf> = command.script.parts.iter().flat_map(|part| part.folders.clone()).collect();
        visited.push(command.folder.clone());
        CommandOutput { for_model: describe_result(&run, &excerpt), run: Some(run), excerpt, visited }
    }

    fn add_to_report(&self, command: &ShellCommand, run: &Run, excerpt: &str) {
        let (status, output) = if run.exited_with_zero() {
            (RunStatus::Passed, None)
        } else {
            (RunStatus::Failed, Some(text::clip(excerpt, MAX_REPORTED_OUTPUT_BYTES).into_owned()))
        };
        self.env.events.add_fact(Fact::Command(CommandRun {
            command: command.text.clone(),
            status,
            summary: run.summary(),
            exit_code: run.exit_reason.code(),
            output,
        }));
    }
}

fn output_kind(command: &ShellCommand, run: &Run) -> Kind {
    if command.is_read_only() {
        return Kind::Read;
    }
    let surely_passed = run.exited_with_zero() && run.findings.failures.is_empty() && !command.script.masks_status;
    if surely_passed && (command.stage().is_some() || run.findings.tally.is_some() || installs(&command.text)) {
        Kind::Routine
    } else {
        Kind::Other
    }
}

fn installs(command: &str) -> bool {
    pattern!(r"^\S*(npm|pnpm|yarn|bun|pip3?|uv|poetry|cargo|go|apt-get|make|cmake|python3? -m pip) +(install|ci|add|sync|fetch|get|mod|--build|all)\b|^make$").is_match(command)
}

fn describe_result(run: &Run, excerpt: &str) -> String {
    let mut text = format!("[{}]\n{excerpt}", run.exit_reason.describe());
    if let Some(denial) = &run.sandbox_denial {
        let needs = if *denial == SandboxDenial::Network { "network" } else { "unsandboxed" };
        text += &format!(
            "\n[This looks like the sandbox's doing: {}. If the task requires it, run it again with needs \"{needs}\".]",
            denial.describe()
        );
    }
    text
}

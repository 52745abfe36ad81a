//! Runs a command, shows it live, and words its result for the model.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{ShellCommand, lingering};
use crate::context::output::{self, Kind};
use crate::exec::{Confinement, ExitReason, Job, JobSpec, SandboxDenial};
use crate::protocol::{CallId, CommandRun, Event, RunStatus};
use crate::runtime::{CallHandle, Jobs, TurnEnv};
use crate::store::Fact;
use crate::text::{self, pattern};
use crate::validate::{Reporting, Run};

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
    /// What the sandbox refused it, whatever its exit code.
    pub denial: Option<SandboxDenial>,
}

/// Why a command goes on with nobody waiting for it.
#[derive(Clone, Copy, PartialEq)]
enum LeftRunning {
    AsAsked,
    WentQuiet,
    ForUser,
}

impl CommandOutput {
    pub fn is_ok(&self) -> bool {
        self.run.as_ref().is_none_or(Run::exited_with_zero)
    }

    fn add_remark(&mut self, remark: &str) {
        self.for_model += &format!("\n[{remark}]");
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
        let confinement = Confinement { is_check: command.stage().is_some(), ..command.confinement.clone() };
        let reporting = if command.is_check {
            Reporting::request(&command.text, &command.folder)
        } else {
            Reporting::none(&command.text)
        };
        let spec = JobSpec {
            keep: Some((id, self.jobs.output_file(id))),
            ..JobSpec::new(reporting.command(), &command.folder, &confinement)
        };
        let job = match self.jobs.runner().start(spec).await {
            Ok(job) => job,
            Err(error) => {
                let exit = ExitReason::NotStarted(error.to_string());
                return self.conclude(command, exit, None, &reporting, call, focus);
            }
        };
        let exit = match self.wait(command, &job, id).await {
            Ok(exit) => exit,
            Err(why) => return self.leave_running(why, job, call),
        };
        let has_timed_out = matches!(exit, ExitReason::TimedOut(_));
        let mut output = self.conclude(command, exit, Some(&job), &reporting, call, focus);
        let refused_services = job.refused_services();
        if let Some(denial) = &output.denial {
            output.add_remark(&denial.note_for_model());
        } else if !refused_services.is_empty() && !command.is_read_only() {
            let refusal = SandboxDenial::Services(refused_services).describe();
            output.add_remark(&format!("While this ran, {refusal}. The caller may have been a background job."));
        } else if job.tried_network() && (!output.is_ok() || command.script.masks_status) {
            output
                .add_remark("It tried the network, which the sandbox lacks. If that mattered, use needs \"network\".");
        }
        if job.is_alive() {
            let servers = self.jobs.move_to_background(id, job);
            output.add_remark(&format!("It left a process running; read_output id {id} follows or stops it.{servers}"));
        } else if has_timed_out && command.stage().is_none() && !job.servers().is_empty() {
            output.add_remark("It was listening on a port. Start a server with background: true.");
        }
        output
    }

    async fn wait(&self, command: &ShellCommand, job: &Job, id: CallId) -> Result<ExitReason, LeftRunning> {
        if command.in_background {
            return tokio::time::timeout(BACKGROUND_GRACE, job.wait()).await.map_err(|_| LeftRunning::AsAsked);
        }
        let show_tail = |tail| {
            self.env.events.show(Event::Output { id, tail });
        };
        // A queued message is for the main agent, so a sub-agent gains nothing by giving way to it.
        let gives_way_to_message = command.stage().is_some() && self.env.events.sub_agent_name().is_none();
        let mut why = LeftRunning::WentQuiet;
        let give_up = async {
            tokio::select! {
                () = lingering::wait(command, job) => {}
                // The program's own checks give way as a whole, as the verdict needs their results.
                () = self.jobs.foreground().until_released(gives_way_to_message), if !command.is_check => {
                    why = LeftRunning::ForUser;
                }
            }
        };
        if let Some(exit) = job.finish_unless(give_up, command.timeout, &self.env.cancel, show_tail).await {
            return Ok(exit);
        }
        let is_test_watcher = command.is_check || command.stage().is_some() && job.servers().is_empty();
        if why == LeftRunning::WentQuiet && is_test_watcher {
            job.stop().await;
            return Ok(ExitReason::StayedInWatchMode);
        }
        Err(why)
    }

    fn leave_running(&self, why: LeftRunning, job: Arc<Job>, call: &mut CallHandle) -> CommandOutput {
        call.finish(true, "went to the background");
        let id = call.id();
        let excerpt = text::tail(&job.tail(), MAX_STARTUP_OUTPUT_BYTES).to_owned();
        let denial = job.sandbox_denial();
        let servers = self.jobs.move_to_background(id, job);
        let why = match why {
            LeftRunning::AsAsked => "",
            LeftRunning::WentQuiet => "It has gone quiet without exiting. ",
            LeftRunning::ForUser => "It has no result yet, and the user does not want to wait. Do not start it again. ",
        };
        let for_model = format!(
            "{why}Running in the background; read_output id {id} shows its output or stops it.{servers}\n{excerpt}"
        );
        let mut output = CommandOutput { run: None, excerpt, for_model, visited: Vec::new(), denial: None };
        if let Some(denial) = denial {
            output.add_remark(&denial.note_for_model());
        }
        output
    }

    /// `job` is `None` if the command could not be started.
    pub(super) fn conclude(
        &self,
        command: &ShellCommand,
        exit: ExitReason,
        job: Option<&Job>,
        reporting: &Reporting,
        call: &mut CallHandle,
        focus: &str,
    ) -> CommandOutput {
        let output = job.map(Job::output).unwrap_or_default();
        // What a reader prints is not its own result, however much it looks like a test's or the sandbox's.
        let denial = if command.is_read_only() { None } else { job.and_then(Job::sandbox_denial) };
        let run = tokio::task::block_in_place(|| {
            if command.is_read_only() {
                Run { output, ..Run::new(exit, Arc::default(), None) }
            } else {
                reporting.apply_to(Run::new(exit, output, denial.clone()))
            }
        });
        let excerpt = tokio::task::block_in_place(|| {
            output::for_model(&run.output, output_kind(command, &run), call.id(), focus)
        });
        call.finish(run.exited_with_zero(), run.summary());
        self.add_to_report(command, &run, &excerpt);

        let mut visited: Vec<PathBuf> = command.script.parts.iter().flat_map(|part| part.folders.clone()).collect();
        visited.push(command.folder.clone());
        let for_model = format!("[{}]\n{excerpt}", run.exit_reason.describe());
        CommandOutput { for_model, run: Some(run), excerpt, visited, denial }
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
    if command.is_read_only() || output::is_diff(&run.output) {
        return Kind::Read;
    }
    let is_routine = command.stage().is_some() || installs(&command.text);
    let names_failures = !run.findings.failures.is_empty();
    let may_have_failed = !run.exited_with_zero() || command.script.masks_status && names_failures;
    if !is_routine && !may_have_failed && !output::is_log(&run.output) {
        return Kind::Document;
    }
    let surely_passed = run.exited_with_zero() && !names_failures && !command.script.masks_status;
    if surely_passed && (is_routine || run.findings.tally.is_some()) { Kind::Routine } else { Kind::Other }
}

fn installs(command: &str) -> bool {
    pattern!(r"^\S*(npm|pnpm|yarn|bun|pip3?|uv|poetry|cargo|go|apt-get|make|cmake|python3? -m pip) +(install|ci|add|sync|fetch|get|mod|--build|all)\b|^make$").is_match(command)
}

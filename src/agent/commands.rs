//! Runs a command and shows it live.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::calls::Outcome;
use super::invocation::Invocation;
use super::session::{Session, Turn};
use crate::context::output::{self, Kind};
use crate::exec::{Confinement, ExitReason, Job, JobSpec, SandboxDenial};
use crate::llm::Item;
use crate::protocol::{CallId, CallKind, CommandRun, Event, RunStatus};
use crate::store::Fact;
use crate::text::{self, pattern};
use crate::tools;
use crate::validate::Run;

/// Long enough for a server to fail at once, or to say where it listens.
const BACKGROUND_GRACE: Duration = Duration::from_millis(400);

impl Session {
    pub async fn run_command(&mut self, mut invocation: Invocation) -> Outcome {
        let (outcome, run) = self.run_recorded(&invocation).await;
        match run.and_then(|run| run.sandbox_denial) {
            Some(sandbox_denial) if self.may_lift(&mut invocation, &sandbox_denial).await => {
                self.run_recorded(&invocation).await.0
            }
            _ => outcome,
        }
    }

    pub async fn execute(&self, invocation: &Invocation) -> (Outcome, Option<Run>) {
        let (desk, Invocation { command, folder, confinement, .. }) = (&self.desk, invocation);
        let (id, started) = self.begin_call(invocation.kind, command.clone());
        let launch = JobSpec {
            keep: Some((id, super::jobs::output_file(desk, id))),
            ..JobSpec::new(command, folder, confinement)
        };
        let (ending, job) = match desk.runner.start(launch).await {
            Err(error) => (Some(ExitReason::NotStarted(error.to_string())), None),
            Ok(job) if invocation.in_background => {
                (tokio::time::timeout(BACKGROUND_GRACE, job.wait()).await.ok(), Some(job))
            }
            Ok(job) => (
                Some(job.finish(invocation.timeout, &self.cancel, |tail| desk.show(Event::Output { id, tail })).await),
                Some(job),
            ),
        };
        let output = job.as_ref().map(|job| job.output()).unwrap_or_default();
        let lives_on = job.filter(|job| job.is_alive()).map(|job| self.leave_in_background(job)).is_some();
        let Some(ending) = ending else {
            self.end_call(id, started, true, "running in the background".to_owned());
            return (
                Outcome::done(
                    format!(
                        "Running in the background; read_output id {id} shows its output.\n{}",
                        text::tail(&output, 2000)
                    ),
                    "",
                ),
                None,
            );
        };

        let sandbox_kind = desk.runner.sandbox_kind().await;
        let (run, shown) = tokio::task::block_in_place(|| {
            let sandbox_denial = SandboxDenial::in_output(&output, sandbox_kind, confinement)
                .filter(|_| !invocation.only_reads() && ending != ExitReason::Exited(0));
            // What a reader prints is not its own result, however much it looks like one.
            let run = Run {
                output: output.clone(),
                ..Run::new(
                    ending,
                    if invocation.only_reads() { Arc::default() } else { output.clone() },
                    sandbox_denial,
                )
            };
            let shown = output::for_model(&output, output_kind(invocation, &run), id, &self.focus());
            (run, shown)
        });
        self.end_call(id, started, run.passed(), run.summary());
        if shown.len() + 100 < output.len() {
            desk.show(Event::Output { id, tail: shown.clone() });
        }
        let status = if run.passed() { RunStatus::Passed } else { RunStatus::Failed };
        let lines = (!run.passed()).then(|| text::clip(&shown, 8500).into_owned());
        desk.note(Fact::Command(CommandRun {
            command: command.clone(),
            status,
            summary: run.summary(),
            exit_code: run.ending.code(),
            output: lines,
        }));

        let mut outcome = Outcome {
            ok: run.passed(),
            entered: invocation
                .script
                .parts
                .iter()
                .flat_map(|part| part.folders.clone())
                .chain([folder.clone()])
                .collect(),
            ..Outcome::done(result_text(&run, &shown, lives_on.then_some(id)), run.summary())
        };
        if invocation.only_reads() {
            outcome.observation.file_views = tokio::task::block_in_place(|| {
                tools::shell::file_views(&invocation.action, &shown, &desk.workspace, &desk.redactor)
            });
            outcome.entered.extend(outcome.observation.file_views.iter().map(|sight| sight.path.clone()));
        }
        (outcome, Some(run))
    }

    fn leave_in_background(&self, job: Arc<Job>) {
        job.move_to_background();
        self.turn.had_background_work.store(true, Ordering::Relaxed);
        let desk = self.desk.clone();
        desk.publish_state();
        tokio::spawn(async move {
            job.gone().await;
            desk.publish_state();
        });
    }

    /// A `!` command is the user's own: it is not confined, asked about or undone.
    pub async fn run_users_command(&mut self, command: String) {
        self.turn = Turn::default();
        let invocation = self.invocation(&command, self.desk.workspace.root.clone(), CallKind::Command);
        self.learn_secrets(invocation.action.files.iter().map(|file| file.path.clone()));
        let confinement = Confinement { unsandboxed: true, ..Confinement::default() };
        let (outcome, _) =
            self.execute(&Invocation { confinement, timeout: self.desk.settings().check_timeout, ..invocation }).await;
        self.brief();
        self.remember(Item::Note(format!(
            "<user_command>\n$ {command}\n{}\n</user_command>",
            outcome.observation.text
        )));
        self.desk.refresh_state();
    }
}

fn output_kind(invocation: &Invocation, run: &Run) -> Kind {
    let installs = || {
        pattern!(r"^\S*(npm|pnpm|yarn|bun|pip3?|uv|poetry|cargo|go|apt-get|make|cmake|python3? -m pip) +(install|ci|add|sync|fetch|get|mod|--build|all)\b|^make$").is_match(&invocation.command)
    };
    if invocation.only_reads() {
        Kind::Read
    } else if run.passed()
        && run.findings.faults.is_empty()
        && !invocation.script.masks_status
        && (invocation.stage().is_some() || run.findings.tally.is_some() || installs())
    {
        Kind::Routine
    } else {
        Kind::Other
    }
}

fn result_text(run: &Run, shown: &str, background: Option<CallId>) -> String {
    let mut text = format!("[{}]\n{shown}", run.ending.describe());
    if let Some(sandbox_denial) = &run.sandbox_denial {
        let needs = if *sandbox_denial == SandboxDenial::Network { "network" } else { "unsandboxed" };
        text += &format!(
            "\n[This looks like the sandbox's doing: {}. If the task requires it, run it again with needs \"{needs}\".]",
            sandbox_denial.describe()
        );
    }
    text + &background
        .map(|id| format!("\n[It left a process running; read_output id {id} follows it.]"))
        .unwrap_or_default()
}

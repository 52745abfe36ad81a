//! Shell commands: parsing one, getting it approved, and running it with its changes recorded.

mod approval;
mod command;
mod executor;
mod lingering;
mod retry;
mod run_log;
mod side_effects;
mod write_scope;

use std::sync::Arc;

use parking_lot::Mutex;

pub use self::approval::{CommandApprover, SessionFacts};
pub use self::command::ShellCommand;
pub use self::executor::CommandOutput;
use self::executor::Executor;
pub use self::run_log::LatestChecks;
use self::run_log::RunLog;
use self::side_effects::SideEffects;
use super::changes::Recorded;
use super::{Authorizer, CallHandle, ChangeTracker, Jobs, Services, TurnEnv, Work};
use crate::edit::Content;
use crate::exec::ExitReason;
use crate::text;
use crate::validate::repair::StallDetector;
use crate::validate::{Reporting, Run};
use crate::workspace::kinds;

/// A sweeping change must not fill the context with every folder's instructions.
const MAX_VISITED_FILES: usize = 20;

/// Runs approved commands, and records the files that they change so that undo can revert them.
#[derive(Clone)]
pub struct CommandRunner {
    env: TurnEnv,
    executor: Executor,
    changes: ChangeTracker,
    jobs: Jobs,
    authorizer: Authorizer,
    stall: Arc<Mutex<StallDetector>>,
    runs: RunLog,
}

impl CommandRunner {
    pub fn new(
        services: &Services,
        env: &TurnEnv,
        authorizer: &Authorizer,
        stall: &Arc<Mutex<StallDetector>>,
        latest_checks: LatestChecks,
    ) -> Self {
        Self {
            env: env.clone(),
            executor: Executor::new(env, &services.jobs),
            changes: services.changes.clone(),
            jobs: services.jobs.clone(),
            authorizer: authorizer.clone(),
            stall: stall.clone(),
            runs: RunLog::new(env.events.clone(), stall.clone(), latest_checks, services.runs.clone()),
        }
    }

    /// Takes note of a check's result that was reached somewhere else, such as in a private view.
    pub(super) fn note_check_result(&self, command: &ShellCommand, run: &Run, earlier: Option<&Run>) {
        self.runs.note_check_result(command, run, earlier);
    }

    /// `focus` is the task, whose words make a line of a long output more worth keeping.
    pub async fn run(&self, command: &ShellCommand, call: &mut CallHandle, focus: &str) -> CommandOutput {
        if command.is_read_only() && !command.is_check {
            return self.executor.execute(command, call, focus).await;
        }
        let side_effects = SideEffects::watch(&self.env, &self.authorizer, &self.changes, command).await;
        let is_check = command.stage().is_some();
        let scope = write_scope::of(command, &self.env, &self.jobs).await;
        let work = Work { label: &command.text, scope, is_check, cancel: &self.env.cancel };
        let Recorded { result: mut output, before, after, mut changes, lost_data } =
            match self.changes.record(work, self.executor.execute(command, call, focus)).await {
                Ok(recorded) => recorded,
                Err(error) => return self.refuse(command, &error, call, focus),
            };

        // Code that changed while a check ran, by the user's save or the check's own doing, may not have been checked.
        let checked = if changes.iter().any(|change| kinds::is_source(&change.path)) { before } else { after };
        if is_check {
            changes.retain(|change| change.before != Content::Absent);
        } else {
            side_effects.warn_of_lost_data(&lost_data);
        }
        side_effects.warn_of_unapproved(&changes);
        if !changes.is_empty() {
            let names: Vec<String> = changes.iter().map(|change| self.env.workspace.show(&change.path)).collect();
            output.for_model += &format!("\n[Files changed: {}]", text::list(&names, 20));
            output.visited.extend(changes.iter().take(MAX_VISITED_FILES).map(|change| change.path.clone()));
            self.stall.lock().edited(names);
        }
        if let Some(run) = &output.run {
            self.runs.add(command, run, before, checked);
        }
        output
    }

    /// Ends the call of a command that was not started, because its changes could not have been recorded.
    fn refuse(&self, command: &ShellCommand, why: &anyhow::Error, call: &mut CallHandle, focus: &str) -> CommandOutput {
        let exit = if self.env.cancel.is_cancelled() {
            ExitReason::Stopped
        } else {
            self.env.events.warn_of_risk(format!("`{}` was not run: {why:#}.", text::fit(&command.text, 80)));
            ExitReason::NotStarted(format!("{why:#}"))
        };
        call.start();
        self.executor.conclude(command, exit, None, &Reporting::none(&command.text), call, focus)
    }
}

//! Shell commands: parsing one, getting it approved, and running it with its changes recorded.

mod approval;
mod command;
mod executor;
mod lingering;
mod retry;
mod run_log;
mod side_effects;

use std::sync::Arc;

use parking_lot::Mutex;

pub use self::approval::CommandApprover;
pub use self::command::ShellCommand;
pub use self::executor::{CommandOutput, Executor};
pub use self::run_log::LatestChecks;
use self::run_log::RunLog;
use self::side_effects::SideEffects;
use super::changes::Recorded;
use super::{Authorizer, CallHandle, ChangeTracker, Jobs, Services, TurnEnv, Work};
use crate::edit::{Content, WriteScope};
use crate::exec::SandboxKind;
use crate::text;
use crate::validate::Run;
use crate::validate::repair::StallDetector;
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
    pub(super) fn note_check_result(&self, command: &ShellCommand, run: &Run) {
        self.runs.note_check_result(command, run);
    }

    /// `focus` is the task, whose words make a line of a long output more worth keeping.
    pub async fn run(&self, command: &ShellCommand, call: &mut CallHandle, focus: &str) -> CommandOutput {
        if command.is_read_only() && !command.is_check {
            return self.executor.execute(command, call, focus).await;
        }
        let side_effects = SideEffects::watch(&self.env, &self.authorizer, &self.changes, command).await;
        let is_check = command.stage().is_some();
        let work = Work { label: &command.text, scope: self.write_scope(command).await, is_check };
        let Recorded { result: mut output, before, after, mut changes, unrecorded } =
            self.changes.record(work, self.executor.execute(command, call, focus)).await;

        // Code that changed while a check ran, by the user's save or the check's own doing, may not have been checked.
        let checked = if changes.iter().any(|change| kinds::is_source(&change.path)) { before } else { after };
        if is_check {
            changes.retain(|change| change.before != Content::Absent);
        } else {
            side_effects.warn_of_lost_data(&unrecorded).await;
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

    /// Where changes are committed with nobody to ask whose they are, a change that the command cannot have made is
    /// taken for the user's. Elsewhere undo asks, so every change counts as the command's.
    async fn write_scope(&self, command: &ShellCommand) -> WriteScope {
        let mut scope = WriteScope::default();
        if !self.env.settings.commits_unattended {
            return scope;
        }
        let runner = self.jobs.runner();
        if runner.running().is_empty() {
            scope.only = command.written_files();
        }
        if runner.sandbox_kind().await == SandboxKind::Namespaces && !command.confinement.unsandboxed {
            let protected = command.confinement.protected.iter().map(|path| self.env.workspace.root.join(path));
            scope.never = protected.filter(|path| path.exists()).collect();
        }
        scope
    }
}

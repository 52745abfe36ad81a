//! Gets a command approved, and gives it the confinement that goes with the approval.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::ShellCommand;
use super::retry::Retry;
use crate::config::PermissionClass;
use crate::exec::{SandboxDenial, SandboxKind};
use crate::policy::{Action, ActionAnalyzer, Needs, Ruling};
use crate::protocol::{CommandRun, RunStatus};
use crate::runtime::{Approval, Authorizer, CallHandle, ChangeTracker, Denial, Jobs, Services, TurnEnv};
use crate::shell::{self, Part, Script};
use crate::store::Fact;
use crate::validate;
use crate::workspace::Workspace;

/// Each hidden file costs a mount.
const MAX_HIDDEN_FILES: usize = 500;

/// What the judgement of a command depends on, besides the mode and the rules. `policy check` uses it too.
pub struct SessionFacts<'a> {
    pub workspace: &'a Workspace,
    /// The files that the session has made.
    pub created: &'a HashSet<PathBuf>,
    pub sandbox: SandboxKind,
    /// Whether a command of the session is still running.
    pub has_processes: bool,
    pub required_checks: &'a [String],
}

impl SessionFacts<'_> {
    pub fn analyze(&self, script: &Script, needs: Option<Needs>) -> Action {
        let has_own_pids = self.sandbox == SandboxKind::Namespaces && needs != Some(Needs::Unsandboxed);
        let own_processes = if has_own_pids { Some(self.has_processes) } else { None };
        let analyzer = ActionAnalyzer { workspace: self.workspace, created: self.created, own_processes };
        let is_this_command = |check: &String| {
            validate::command_key(check, &self.workspace.root) == validate::command_key(&script.source, &script.folder)
        };
        Action { is_users_check: self.required_checks.iter().any(is_this_command), ..analyzer.command(script, needs) }
    }
}

/// Adds to the [`Authorizer`] what only commands need: facts about the session's files, jobs and checks.
#[derive(Clone)]
pub struct CommandApprover {
    env: TurnEnv,
    authorizer: Authorizer,
    changes: ChangeTracker,
    jobs: Jobs,
    required_checks: Arc<[String]>,
}

impl CommandApprover {
    pub fn new(services: &Services, env: &TurnEnv, authorizer: &Authorizer, required_checks: Vec<String>) -> Self {
        Self {
            env: env.clone(),
            authorizer: authorizer.clone(),
            changes: services.changes.clone(),
            jobs: services.jobs.clone(),
            required_checks: required_checks.into(),
        }
    }

    /// Returns an approver that the agent's profile does not limit.
    pub fn without_bounds(&self) -> Self {
        Self { authorizer: self.authorizer.without_bounds(), ..self.clone() }
    }

    /// Returns the commands that the user or the profile named as checks. Naming one approves it.
    pub fn required_checks(&self) -> &[String] {
        &self.required_checks
    }

    /// Returns the policy's ruling without asking anyone.
    pub async fn ruling(&self, command: &ShellCommand) -> Ruling {
        self.authorizer.decide(&command.action).await.ruling
    }

    /// A command that is not approved is listed in the report as skipped.
    pub async fn approve(&self, command: &mut ShellCommand, call: &CallHandle) -> Result<(), Denial> {
        if !command.is_read_only() {
            command.action = self.analyze(command).await;
        }
        let question = if command.folder != self.env.workspace.root {
            format!("Run this command in {}?", self.env.workspace.show(&command.folder))
        } else if command.is_check {
            "Run this check?".to_owned()
        } else {
            "Run this command?".to_owned()
        };
        let approval = Approval { action: &command.action, question: &question, subject: &command.text };
        let permit = self.authorizer.authorize(approval, call).await.inspect_err(|denial| {
            self.env.events.add_fact(Fact::Command(CommandRun {
                command: command.text.clone(),
                status: RunStatus::Skipped,
                summary: denial.summary(),
                exit_code: None,
                output: None,
            }));
        })?;
        command.confinement = permit.confinement;
        command.was_confirmed = permit.was_confirmed;
        self.hide_private_files(command).await;
        self.protect_ignored_data(command).await;
        self.reveal_registry_login(command);
        Ok(())
    }

    /// Offers to run the command again without what stopped it. Returns whether that was approved.
    pub async fn approve_retry(&self, command: &mut ShellCommand, denial: &SandboxDenial, call: &CallHandle) -> bool {
        let retry = Retry { env: &self.env, authorizer: &self.authorizer, jobs: &self.jobs, call };
        let is_approved = retry.approve(command, denial).await;
        self.reveal_registry_login(command);
        is_approved
    }

    /// Works out the command's effects again, now with the files and processes that the session has made.
    async fn analyze(&self, command: &ShellCommand) -> Action {
        let created = self.changes.read(|log| log.created()).await;
        let runner = self.jobs.runner();
        let facts = SessionFacts {
            workspace: &self.env.workspace,
            created: &created,
            sandbox: runner.sandbox_kind().await,
            has_processes: !runner.running().is_empty(),
            required_checks: &self.required_checks,
        };
        facts.analyze(&command.script, command.action.needs)
    }

    /// Keeps a sweep such as `grep -r` from coming across secret and denied files that it did not name.
    async fn hide_private_files(&self, command: &mut ShellCommand) {
        let sweeps = |part: &Part| ["grep", "egrep", "fgrep", "rg", "ag", "diff"].contains(&part.program());
        // Git would report a hidden file as changed.
        let compares = |part: &Part| part.program() == "git" && part.texts().get(1) != Some(&"ls-files");
        let parts = &command.script.parts;
        let only_reads = command.script.unclear.is_none() && parts.iter().all(|part| shell::effects(part).read_only);
        if !only_reads || !parts.iter().any(sweeps) || parts.iter().any(compares) {
            return;
        }
        let filter = self.authorizer.read_filter();
        let is_named = |path: &PathBuf| command.action.files.iter().any(|file| file.path == *path);
        let mut candidates = self.jobs.runner().secret_files().paths().await;
        if self.authorizer.has_deny_rules() {
            candidates.extend(self.changes.files().await);
        }
        let private = candidates.into_iter().filter(|path| !is_named(path) && !filter.allows(path));
        command.confinement.hidden = tokio::task::block_in_place(|| private.take(MAX_HIDDEN_FILES).collect());
    }

    /// A profile that may only make reversible changes must not write to what undo has no copy of.
    async fn protect_ignored_data(&self, command: &mut ShellCommand) {
        let may_write = !command.is_read_only() && command.stage().is_none();
        if may_write && self.authorizer.permission_class() == PermissionClass::MutateReversible {
            command.confinement.protected.extend(self.changes.ignored_data(&self.env.cancel).await);
        }
    }

    /// A private registry's login is in `~/.npmrc`. Other commands get a copy of that file without logins.
    fn reveal_registry_login(&self, command: &mut ShellCommand) {
        let is_package_manager = |part: &Part| ["npm", "pnpm", "yarn", "bun"].contains(&part.program());
        // A filter such as `| tail` may go along, but nothing that could read the file for itself.
        let is_harmless = |part: &Part| part.is_wrapper || shell::effects(part).read_only;
        let parts = &command.script.parts;
        if command.confinement.network
            && command.script.unclear.is_none()
            && parts.iter().any(is_package_manager)
            && parts.iter().all(|part| is_package_manager(part) || is_harmless(part))
            && let Some(home) = &self.env.workspace.user_home
        {
            command.confinement.revealed.push(home.join(".npmrc"));
        }
    }
}

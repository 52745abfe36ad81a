//! Runs the program's own checks, in the workspace or in a private view, under the same permissions as any command.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::views::ViewRunner;
use super::{CallHandle, ChangeTracker, CommandApprover, CommandRunner, Services, ShellCommand, TurnEnv};
use crate::exec::{Confinement, SandboxDenial, ViewFile};
use crate::policy::Ruling;
use crate::protocol::CallKind;
use crate::store::Fact;
use crate::validate::{Check, CheckRunner, Run};

/// The name that checks have in place of a tool's.
const TOOL: &str = "check";

/// Runs checks for one turn.
#[derive(Clone)]
pub struct Checks {
    env: TurnEnv,
    approver: CommandApprover,
    commands: CommandRunner,
    changes: ChangeTracker,
    views: ViewRunner,
    /// The confinement that each check was approved with, so that the user is asked about it once in a turn.
    approved: Arc<Mutex<HashMap<String, Confinement>>>,
}

/// [`Checks`] with the task that decides which lines of a long output are kept.
pub struct FocusedChecks<'a> {
    pub checks: &'a Checks,
    pub focus: &'a str,
}

impl Checks {
    pub fn new(services: &Services, env: &TurnEnv, approver: &CommandApprover, commands: &CommandRunner) -> Self {
        Self {
            env: env.clone(),
            approver: approver.clone(),
            commands: commands.clone(),
            changes: services.changes.clone(),
            views: ViewRunner::new(env, &services.jobs),
            approved: Arc::default(),
        }
    }

    /// Returns the commands that the user or the profile named as checks.
    pub fn required(&self) -> &[String] {
        self.approver.required_checks()
    }

    /// Runs `command`, which is the check or a variant of it, in a private view with `files` changed. It shows nothing
    /// and never asks, so the error may be that the check is not approved yet.
    pub async fn run_in_view(&self, check: &Check, command: &str, files: &[ViewFile]) -> Result<Run, String> {
        let is_approved = self.approved.lock().contains_key(&check.command);
        if !is_approved && self.approver.ruling(&ShellCommand::for_check(&self.env, check)).await != Ruling::Allow {
            return Err(format!("{} needs your approval to run", check.command));
        }
        self.views.run(command, files).await
    }

    fn new_call(&self, title: &str) -> CallHandle {
        self.env.events.new_call(TOOL, CallKind::Check, title)
    }

    /// Runs an approved check, and once more if code changed while it ran.
    async fn run_on_settled_code(&self, command: &ShellCommand, mut call: CallHandle, focus: &str) -> Option<Run> {
        self.approved.lock().insert(command.text().to_owned(), command.confinement().clone());
        let run = self.commands.run(command, &mut call, focus).await.run?;
        if self.still_holds(command, &run).await {
            return Some(run);
        }
        let run = self.commands.run(command, &mut call.another_attempt(), focus).await.run?;
        if !self.still_holds(command, &run).await {
            self.commands.runs().extend_to(command, self.changes.generation().await);
            let risk = format!("Code changed while `{}` ran, twice over, so its result may not hold.", command.text());
            self.env.events.add_fact(Fact::Risk(risk));
        }
        Some(run)
    }

    async fn still_holds(&self, command: &ShellCommand, run: &Run) -> bool {
        let generation = self.changes.generation().await;
        // A run that was stopped has no result that could go out of date.
        run.exit_reason.code().is_none() || self.commands.runs().result_for(command, generation).is_some()
    }
}

impl CheckRunner for FocusedChecks<'_> {
    async fn run(&mut self, check: &Check, afresh: bool) -> Result<Run, String> {
        let checks = self.checks;
        let mut command = ShellCommand::for_check(&checks.env, check);
        let generation = checks.changes.sync().await;
        if !afresh && let Some(run) = checks.commands.runs().result_for(&command, generation) {
            return Ok(run);
        }
        let call = checks.new_call(&check.command);
        let approved = checks.approved.lock().get(&check.command).cloned();
        match approved {
            Some(confinement) => command = command.with_confinement(confinement),
            None => checks
                .approver
                .without_bounds()
                .approve(&mut command, &call)
                .await
                .map_err(|denial| denial.summary())?,
        }
        checks.run_on_settled_code(&command, call, self.focus).await.ok_or_else(|| "it did not end".to_owned())
    }

    async fn run_in_view(&mut self, check: &Check, command: &str, files: &[ViewFile]) -> Option<Run> {
        let purpose = if files.is_empty() { "going on past failures" } else { "for comparison, in a private view" };
        let mut call = self.checks.new_call(&format!("{} ({purpose})", check.command));
        call.start();
        match self.checks.run_in_view(check, command, files).await {
            Ok(run) => {
                call.finish(run.exited_with_zero(), run.summary());
                Some(run)
            }
            Err(why) => {
                call.finish(false, why);
                None
            }
        }
    }

    async fn run_unconfined(&mut self, check: &Check, denial: &SandboxDenial) -> Option<Run> {
        let mut command = ShellCommand::for_check(&self.checks.env, check);
        let call = self.checks.new_call(&check.command);
        let approved = self.checks.approved.lock().get(&check.command).cloned();
        match approved {
            Some(confinement) => command = command.with_confinement(confinement),
            None => self.checks.approver.without_bounds().approve(&mut command, &call).await.ok()?,
        }
        if !self.checks.approver.approve_retry(&mut command, denial, &call).await {
            return None;
        }
        self.checks.run_on_settled_code(&command, call, self.focus).await
    }
}

//! Runs the program's own checks, in the workspace or in a private view, under the same permissions as any command.
//!
//! One command runs once on one tree, whether the review, the model or the verdict asks first.

mod evidence;
mod pace;
mod run_cache;
mod suite_times;

use std::time::Instant;

pub use self::run_cache::{Place, RunCache, TreeId};
use self::suite_times::SuiteTimes;
use super::views::{Reference, ViewRequest, ViewRunner};
use super::{
    Authorizer, CallHandle, ChangeTracker, CommandApprover, CommandRunner, Consent, Denial, Services, ShellCommand,
    TurnEnv,
};
use crate::exec::{SandboxDenial, ViewFile};
use crate::policy::Ruling;
use crate::protocol::{CallKind, CommandRun, RunStatus};
use crate::store::Fact;
use crate::validate::{self, Check, CheckRunner, Purpose, Run};

pub use self::evidence::gather_evidence;
pub use self::pace::near_tests_if_slow;

/// The name that checks have in place of a tool's.
const TOOL: &str = "check";

/// What the checks of one turn share.
#[derive(Clone)]
pub struct Checks {
    env: TurnEnv,
    authorizer: Authorizer,
    approver: CommandApprover,
    commands: CommandRunner,
    changes: ChangeTracker,
    views: ViewRunner,
    cache: RunCache,
    times: SuiteTimes,
    consent: Consent,
}

/// Runs checks in one particular manner.
pub struct CheckSession<'a> {
    checks: &'a Checks,
    manner: Manner,
    /// The task, which decides which lines of a long output are kept.
    focus: &'a str,
}

/// Where checks run by preference, and whether the user sees them.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// In the workspace, as part of a turn.
    InTurn,
    /// In a private view, since the user may be at work on their files.
    PreferView,
    /// In a private view, with nothing shown, for a result that has a place of its own on the screen.
    Unseen,
}

impl Checks {
    pub fn new(
        services: &Services,
        env: &TurnEnv,
        authorizer: &Authorizer,
        approver: &CommandApprover,
        commands: &CommandRunner,
        consent: &Consent,
    ) -> Self {
        Self {
            env: env.clone(),
            authorizer: authorizer.clone(),
            approver: approver.clone(),
            commands: commands.clone(),
            changes: services.changes.clone(),
            views: ViewRunner::new(env, services),
            cache: services.runs.clone(),
            times: SuiteTimes::of(&env.settings),
            consent: consent.clone(),
        }
    }

    /// Returns the commands that the user or the profile named as checks.
    pub fn required(&self) -> &[String] {
        self.approver.required_checks()
    }

    pub fn session<'a>(&'a self, manner: Manner, focus: &'a str) -> CheckSession<'a> {
        CheckSession { checks: self, manner, focus }
    }

    /// Names the workspace as it is now, with `files` changed.
    async fn tree_with(&self, files: &[ViewFile]) -> TreeId {
        self.cache.tree(self.changes.sync_fully(&self.env.cancel).await, files)
    }

    fn key(&self, command: &str) -> String {
        validate::command_key(command, &self.env.workspace.root)
    }

    /// Whether a pass in a view is as good as one in the workspace. A view has no network, so tests may skip there.
    async fn view_can_stand_for(&self, command: &ShellCommand) -> bool {
        let decision = self.authorizer.decide(command.action()).await;
        let confinement = self.consent.approved_check(command.text()).unwrap_or(decision.confinement);
        decision.ruling != Ruling::Deny && !confinement.network && !confinement.unsandboxed
    }

    /// Asks about the command unless it has been approved in this turn, and gives it the confinement that goes with that.
    async fn approved(&self, mut command: ShellCommand, call: &CallHandle) -> Result<ShellCommand, Denial> {
        if let Some(confinement) = self.consent.approved_check(command.text()) {
            return Ok(command.with_confinement(confinement));
        }
        self.approver.without_bounds().approve(&mut command, call).await?;
        Ok(command)
    }

    /// Runs an approved check in the workspace, and once more if code changed while it ran.
    async fn run_on_settled_code(&self, command: &ShellCommand, mut call: CallHandle, focus: &str) -> Option<Run> {
        self.consent.approve_check(command.text(), command.confinement());
        let _core = super::cores::claim(&self.env).await;
        let started = Instant::now();
        let run = self.commands.run(command, &mut call, focus).await.run?;
        self.times.record(command.text(), &run, started.elapsed());
        if self.still_holds(command, &run).await {
            return Some(run);
        }
        let run = self.commands.run(command, &mut call.another_attempt(), focus).await.run?;
        if !self.still_holds(command, &run).await {
            self.cache.add(self.tree_with(&[]).await, command.identity(), run.clone(), Place::Workspace);
            let risk = format!("Code changed while `{}` ran, twice over, so its result may not hold.", command.text());
            self.env.events.add_fact(Fact::Risk(risk));
        }
        Some(run)
    }

    async fn still_holds(&self, command: &ShellCommand, run: &Run) -> bool {
        let tree = self.cache.tree(self.changes.generation().await, &[]);
        // A run that was stopped has no result that could go out of date.
        !run.has_ended() || self.cache.latest(&tree, &command.identity(), Some(Place::Workspace)).is_some()
    }
}

impl CheckSession<'_> {
    fn new_call(&self, title: &str) -> CallHandle {
        self.checks.env.events.new_call(TOOL, CallKind::Check, title)
    }

    /// Returns a run in a view of the workspace as it is, if that can stand for the check's run, and reports it as such.
    /// `replaced` is the run that is being repeated, if one is.
    async fn result_in_view(
        &mut self,
        check: &Check,
        command: &ShellCommand,
        tree: &TreeId,
        replaced: Option<&Run>,
    ) -> Option<Run> {
        let checks = self.checks;
        let earlier = checks.cache.latest(tree, &command.identity(), Some(Place::View));
        if (earlier.is_none() && self.manner == Manner::InTurn) || !checks.view_can_stand_for(command).await {
            return None;
        }
        let run = self.run_in_view(check, &check.command, &[], Purpose::AsItIs).await.ok()?;
        // In a turn, a failure is confirmed in the workspace. At other times no check may write there if it can be helped.
        let has_passed = run.passes(check);
        if !has_passed && (self.manner == Manner::InTurn || run.sandbox_denial.is_some()) {
            return None;
        }
        if earlier.is_some() && self.manner != Manner::Unseen {
            self.new_call(&format!("{} (already run on these files)", check.command)).finish(has_passed, run.summary());
        }
        checks.cache.add(tree.clone(), command.identity(), run.clone(), Place::Workspace);
        checks.commands.note_check_result(command, &run, replaced);
        checks.env.events.add_fact(Fact::Command(CommandRun {
            command: check.command.clone(),
            status: if has_passed { RunStatus::Passed } else { RunStatus::Failed },
            summary: run.summary(),
            exit_code: run.exit_reason.code(),
            output: None,
        }));
        Some(run)
    }
}

impl CheckRunner for CheckSession<'_> {
    async fn run(&mut self, check: &Check, afresh: bool) -> Result<Run, String> {
        let checks = self.checks;
        let command = ShellCommand::for_check(&checks.env, check);
        let tree = checks.tree_with(&[]).await;
        let known = checks.cache.latest(&tree, &command.identity(), Some(Place::Workspace));
        match known {
            Some(run) if !afresh || checks.cache.has_failed_twice_alike(&tree, &command.identity()) => return Ok(run),
            Some(_) if self.manner == Manner::InTurn => {}
            replaced => {
                if replaced.is_some() {
                    checks.cache.forget(&tree, &command.identity());
                }
                if let Some(run) = self.result_in_view(check, &command, &tree, replaced.as_ref()).await {
                    return Ok(run);
                }
            }
        }
        let call = self.new_call(&check.command);
        let command = checks.approved(command, &call).await.map_err(|denial| denial.summary())?;
        checks.run_on_settled_code(&command, call, self.focus).await.ok_or_else(|| "it did not end".to_owned())
    }

    /// This never asks, so the error may be that the check is not approved yet.
    async fn run_in_view(
        &mut self,
        check: &Check,
        command: &str,
        files: &[ViewFile],
        purpose: Purpose,
    ) -> Result<Run, String> {
        let checks = self.checks;
        checks.env.ensure_not_cancelled().map_err(|_| "it was stopped".to_owned())?;
        let tree = checks.tree_with(files).await;
        if let Some(run) = checks.cache.latest(&tree, &checks.key(command), None) {
            return Ok(run);
        }
        let is_approved = checks.consent.approved_check(&check.command).is_some()
            || checks.cache.has_run_in_workspace(&checks.key(&check.command));
        if !is_approved && checks.approver.ruling(&ShellCommand::for_check(&checks.env, check)).await != Ruling::Allow {
            return Err(format!("{} needs your approval to run", check.command));
        }

        let mut call = self.new_call(&format!("{} ({})", check.command, purpose.words()));
        if self.manner != Manner::Unseen {
            call.start();
        }
        let started = Instant::now();
        let known = checks.cache.latest(&checks.tree_with(&[]).await, &checks.key(&check.command), None);
        let reference = known.as_ref().map(|run| Reference { command: &check.command, run });
        let is_unapproved = self.manner == Manner::Unseen;
        let result = checks.views.run(ViewRequest { command, files, is_unapproved, reference }).await;
        if !call.is_waiting() {
            match &result {
                Ok(run)
                    if purpose == Purpose::Tripwire
                        && let Some(known) = &known =>
                {
                    let is_loaded = !run.has_same_result(known);
                    call.finish(is_loaded, if is_loaded { "it does" } else { "it does not" });
                }
                // A failure on the old code is no bad news, and is often just what was hoped for.
                Ok(run) => call.finish(run.exited_with_zero() || purpose == Purpose::OldCode, run.summary()),
                Err(reason) => call.finish(false, reason),
            }
        }
        let run = result?;
        if purpose == Purpose::AsItIs {
            checks.times.record(command, &run, started.elapsed());
        }
        // A view shows the workspace's files, so a save during the run leaves it unclear what was run.
        if checks.tree_with(files).await == tree {
            checks.cache.add(tree, checks.key(command), run.clone(), Place::View);
        }
        Ok(run)
    }

    async fn retry_with_access(&mut self, check: &Check, denial: &SandboxDenial) -> Option<Run> {
        let call = self.new_call(&check.command);
        let mut command = self.checks.approved(ShellCommand::for_check(&self.checks.env, check), &call).await.ok()?;
        if !self.checks.approver.approve_retry(&mut command, denial, &call).await {
            return None;
        }
        self.checks.run_on_settled_code(&command, call, self.focus).await
    }
}

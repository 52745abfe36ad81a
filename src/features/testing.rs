//! Runs `init.sh` and the features' test cases, in the sandbox and under the user's permission rules.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::INIT_SCRIPT;
use super::failure::{Failure, FailureKind};
use crate::agent::{Depth, Judgement, Standalone, Subject};
use crate::config::Settings;
use crate::exec::{Confinement, JobSpec, SandboxKind, ViewFile};
use crate::policy::{self, Action, ActionAnalyzer, PolicyContext, Ruling};
use crate::shell;
use crate::validate::{Check, CheckResult, Run, Selection, command_key};
use crate::workspace::Workspace;

/// A test case that lacks its program says so at once, so one that runs longer than this has it.
const MAX_TRIAL_TIME: Duration = Duration::from_secs(10);

/// Runs commands in one sandbox, so that a test case can reach a server that `init.sh` has started.
pub struct TestRunner<'a> {
    settings: &'a Settings,
    workspace: Workspace,
    session: Standalone,
    cancel: CancellationToken,
}

impl<'a> TestRunner<'a> {
    pub async fn open(settings: &'a Settings, cancel: &CancellationToken) -> Result<Self> {
        // A run shows each verdict, but not the many commands behind it, so nobody listens to these events.
        let (events, _) = mpsc::unbounded_channel();
        let session = Standalone::open(settings.clone(), events, cancel.clone())?;
        session.begin().await;
        Ok(Self { settings, workspace: Workspace::of(settings), session, cancel: cancel.clone() })
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Runs `init.sh`, if the project has one.
    pub async fn run_init_script(&self) -> Result<(), Failure> {
        if !self.workspace.root.join(INIT_SCRIPT).exists() {
            return Ok(());
        }
        let command = format!("bash {INIT_SCRIPT}");
        match self.run(&command).await {
            Ok(run) if run.exited_with_zero() => Ok(()),
            Ok(run) => Err(Failure::of_run(&self.check(&command), &run)),
            Err(why) => Err(Failure::refused(&command, &why)),
        }
    }

    /// Starts a test case only to see whether it can run here. That it fails means nothing yet.
    pub async fn find_obstacle(&self, command: &str) -> Option<Failure> {
        match self.run_within(command, MAX_TRIAL_TIME).await {
            Ok(run) => {
                let failure = Failure::of_run(&self.check(command), &run);
                if failure.kind == FailureKind::Environment { Some(failure) } else { None }
            }
            Err(why) => Some(Failure::refused(command, &why)),
        }
    }

    /// Runs test cases on the files as they are, and returns the first failure.
    pub async fn test(&self, cases: &[String]) -> Result<(), Failure> {
        let judgement = self.judge(&Subject::default(), cases, Selection::default(), Depth::ChecksOnly).await;
        self.first_failure(cases, &judgement).map_or(Ok(()), Err)
    }

    /// Reaches the verdict as a turn does, from these test cases and the project's own checks in `selection`.
    pub async fn judge(
        &self,
        subject: &Subject,
        cases: &[String],
        mut selection: Selection,
        depth: Depth,
    ) -> Judgement {
        let keys: HashSet<String> = cases.iter().map(|case| self.key(case)).collect();
        selection.checks.retain(|check| !keys.contains(&self.key(&check.command)));
        selection.unavailable.retain(|(check, _)| !keys.contains(&self.key(&check.command)));
        let mut seen = HashSet::new();
        let mut checks = Vec::new();
        for case in cases.iter().filter(|case| seen.insert(self.key(case))) {
            match self.permit(case).await {
                Ok(_) => checks.push(self.check(case)),
                Err(why) => selection.unavailable.push((self.check(case), why)),
            }
        }
        selection.checks.splice(..0, checks);
        self.session.judge(subject, selection, depth).await
    }

    /// The result that a judgement holds for a test case.
    pub fn result_of<'j>(&self, case: &str, judgement: &'j Judgement) -> Option<&'j CheckResult> {
        let key = self.key(case);
        judgement.results.iter().find(|result| self.key(&result.check.command) == key)
    }

    /// The failure of the first of `cases` that did not pass in this judgement.
    pub fn first_failure(&self, cases: &[String], judgement: &Judgement) -> Option<Failure> {
        cases.iter().find_map(|case| Failure::of_test_case(self.result_of(case, judgement)?))
    }

    /// Whether a test case passes in a private view that holds `files`. Returns `None` if that cannot be told.
    pub async fn passes_with(&self, case: &str, files: &[ViewFile]) -> Option<bool> {
        let check = self.check(case);
        let run = self.session.run_in_view(&check, files).await?;
        Some(run.passes(&check) && !run.findings.ran_no_test())
    }

    /// Runs one command. The error says why it was not allowed to run, or could not start.
    pub async fn run(&self, command: &str) -> Result<Run, String> {
        self.run_within(command, self.settings.check_timeout).await
    }

    /// Stops whatever the commands have left running.
    pub async fn shut_down(self) {
        self.session.close().await;
    }

    async fn run_within(&self, command: &str, time_limit: Duration) -> Result<Run, String> {
        let confinement = self.permit(command).await?;
        let spec = JobSpec::new(command, &self.workspace.root, &confinement);
        let job = self.session.jobs().start(spec).await.map_err(|error| error.to_string())?;
        let exit_reason = job.finish(time_limit, &self.cancel, drop).await;
        Ok(Run::new(exit_reason, job.output(), job.sandbox_denial()))
    }

    /// Returns the confinement in which a command may run, or why it may not.
    ///
    /// The user has agreed to these commands, so they count as the user's own checks. But a model wrote them, so one
    /// that would always need confirming is refused.
    async fn permit(&self, command: &str) -> Result<Confinement, String> {
        let has_sandbox = self.session.jobs().sandbox_kind().await != SandboxKind::None;
        let action = ActionAnalyzer { workspace: &self.workspace, created: &HashSet::new(), own_processes: Some(true) }
            .command(&shell::parse(command, &self.workspace.root), None);
        let context = PolicyContext {
            mode: self.settings.mode,
            rules: &self.settings.rules,
            has_sandbox,
            attended: false,
            is_disposable: false,
            bounds: &Default::default(),
        };
        let needs_confirming = policy::decide(&action, context).ruling == Ruling::Confirm;
        let decision = policy::decide(&Action { is_users_check: !needs_confirming, ..action }, context);
        if decision.ruling != Ruling::Allow {
            return Err(decision.reason.to_string());
        }
        Ok(Confinement { is_check: true, ..decision.confinement })
    }

    fn check(&self, command: &str) -> Check {
        Check::from_user(&self.workspace, command)
    }

    fn key(&self, command: &str) -> String {
        command_key(command, &self.workspace.root)
    }
}

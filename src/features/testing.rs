//! Runs `init.sh` and the features' test cases: sandboxed, and under the user's rules.

use std::collections::HashSet;

use tokio_util::sync::CancellationToken;

use crate::config::Settings;
use crate::context::compress::{self, FAILURE_BUDGET};
use crate::exec::{ExitReason, JobRunner, JobSpec, SandboxDenial, SandboxKind};
use crate::policy::{self, Action, ActionAnalyzer, PolicyContext, Ruling};
use crate::shell;
use crate::text::redact::Redactor;
use crate::validate::{Check, Run};
use crate::workspace::Workspace;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Environment,
    Code,
    Requirement,
}

pub struct Failure {
    pub class: Class,
    pub reason: String,
    /// For the developer.
    pub detail: String,
}

impl Failure {
    pub fn in_code(reason: String) -> Self {
        Self { class: Class::Code, reason, detail: String::new() }
    }
}

/// One sandbox, so that the tests can reach what `init.sh` has started.
pub struct Rig<'a> {
    settings: &'a Settings,
    workspace: Workspace,
    runner: JobRunner,
}

impl<'a> Rig<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let redactor = Redactor::shared();
        for key in &settings.api_keys {
            redactor.learn(key);
        }
        Self { settings, workspace: Workspace::of(settings), runner: JobRunner::new(settings, &redactor) }
    }

    /// The error says why it may not run. A model wrote these commands, so the must-confirm list holds for them.
    pub async fn run(&self, command: &str) -> Result<Run, String> {
        let (root, sandbox_kind) = (&self.workspace.root, self.runner.sandbox_kind().await);
        let action = ActionAnalyzer { workspace: &self.workspace, created: &HashSet::new(), own_processes: Some(true) }
            .command(&shell::parse(command, root), None);
        let context = PolicyContext {
            mode: self.settings.mode,
            rules: &self.settings.rules,
            has_sandbox: sandbox_kind != SandboxKind::None,
            attended: false,
            bounds: &Default::default(),
        };
        let needs_confirming = policy::decide(&action, context).ruling == Ruling::Confirm;
        let decision = policy::decide(&Action { is_users_check: !needs_confirming, ..action }, context);
        if decision.ruling != Ruling::Allow {
            return Err(decision.reason.to_string());
        }
        let job = self
            .runner
            .start(JobSpec::new(command, root, &decision.confinement))
            .await
            .map_err(|error| error.to_string())?;
        let ending = job.finish(self.settings.check_timeout, &CancellationToken::new(), drop).await;
        Ok(Run::new(ending, job.output(), SandboxDenial::in_output(&job.output(), sandbox_kind, &decision.confinement)))
    }

    /// The first of `commands` that fails twice running.
    pub async fn first_failure(&self, commands: &[String]) -> Option<Failure> {
        for command in commands {
            let check = Check::users(&self.workspace, command);
            let holds = |run: &Result<Run, String>| {
                run.as_ref().is_ok_and(|run| run.passes(&check) && !run.findings.ran_no_test())
            };
            let mut run = self.run(command).await;
            if !holds(&run) && run.as_ref().is_ok_and(|run| !matches!(run.ending, ExitReason::TimedOut(_))) {
                run = self.run(command).await;
            }
            let (class, why, detail) = match run {
                _ if holds(&run) => continue,
                Err(why) => (Class::Environment, format!("may not run: {why}"), String::new()),
                // A missing program of the project's own is the developer's to write.
                Ok(run) => match run.environment_advice(&check).filter(|advice| !advice.starts_with("`.")) {
                    Some(advice) => (Class::Environment, format!("cannot run: {advice}"), String::new()),
                    None => (
                        Class::Code,
                        format!("failed: {}", run.summary()),
                        compress::compress(&run.output, FAILURE_BUDGET, ""),
                    ),
                },
            };
            return Some(Failure { class, reason: format!("`{command}` {why}"), detail });
        }
        None
    }

    pub async fn initialise(&self) -> Option<Failure> {
        if self.workspace.root.join("init.sh").exists() {
            self.first_failure(&["bash init.sh".to_owned()]).await
        } else {
            None
        }
    }

    pub async fn close(self) {
        self.runner.shut_down().await;
    }
}

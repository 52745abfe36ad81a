//! Runs `init.sh` and the features' test cases, in the sandbox and under the user's permission rules.

use std::collections::HashSet;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::INIT_SCRIPT;
use super::failure::{Failure, FailureKind};
use crate::config::Settings;
use crate::context::compress::{self, FAILURE_BUDGET};
use crate::exec::{Confinement, ExitReason, JobRunner, JobSpec, SandboxKind};
use crate::policy::{self, Action, ActionAnalyzer, PolicyContext, Ruling};
use crate::shell;
use crate::text::redact::Redactor;
use crate::validate::{Check, Run, Symptom};
use crate::workspace::Workspace;

/// Runs commands in one sandbox, so that a test case can reach a server that `init.sh` has started.
pub struct TestRunner<'a> {
    settings: &'a Settings,
    workspace: Workspace,
    jobs: Arc<JobRunner>,
}

impl<'a> TestRunner<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let redactor = Redactor::shared();
        for key in &settings.api_keys {
            redactor.learn(key);
        }
        Self { settings, workspace: Workspace::of(settings), jobs: Arc::new(JobRunner::new(settings, &redactor)) }
    }

    /// Runs `init.sh`, if the project has one.
    pub async fn run_init_script(&self) -> Result<(), Failure> {
        if !self.workspace.root.join(INIT_SCRIPT).exists() {
            return Ok(());
        }
        self.run_test(&format!("bash {INIT_SCRIPT}")).await
    }

    /// Runs test cases in order, and stops at the first that fails.
    pub async fn run_tests(&self, commands: &[String]) -> Result<(), Failure> {
        for command in commands {
            self.run_test(command).await?;
        }
        Ok(())
    }

    /// Runs one command. The error says why it was not allowed to run, or could not start.
    ///
    /// The user has agreed to these commands, so they count as the user's own checks. But a model wrote them, so one
    /// that would always need confirming is refused.
    pub async fn run(&self, command: &str) -> Result<Run, String> {
        let root = &self.workspace.root;
        let sandbox_kind = self.jobs.sandbox_kind().await;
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

        let confinement = Confinement { is_check: true, ..decision.confinement.clone() };
        let spec = JobSpec::new(command, root, &confinement);
        let job = self.jobs.start(spec).await.map_err(|error| error.to_string())?;
        let exit_reason = job.finish(self.settings.check_timeout, &CancellationToken::new(), drop).await;
        Ok(Run::new(exit_reason, job.output(), job.sandbox_denial()))
    }

    /// Stops whatever the commands have left running.
    pub async fn shut_down(self) {
        self.jobs.shut_down().await;
    }

    /// Runs one test case. If it fails, other than by timing out, it gets a second try, as it may be flaky.
    async fn run_test(&self, command: &str) -> Result<(), Failure> {
        let check = Check::from_user(&self.workspace, command);
        let passes = |run: &Run| run.passes(&check) && !run.findings.ran_no_test();
        let refused = |why: String| Failure::in_environment(format!("`{command}` may not run: {why}"));

        let mut run = self.run(command).await.map_err(refused)?;
        if !passes(&run) && !matches!(run.exit_reason, ExitReason::TimedOut(_)) {
            run = self.run(command).await.map_err(refused)?;
        }
        if passes(&run) {
            return Ok(());
        }
        if let Some(advice) = run.environment_advice(&check)
            && !lacks_project_program(&run)
        {
            return Err(Failure::in_environment(format!("`{command}` cannot run: {advice}")));
        }
        Err(Failure {
            kind: FailureKind::Code,
            reason: format!("`{command}` failed: {}", run.summary()),
            output: compress::compress(&run.output, FAILURE_BUDGET, ""),
        })
    }
}

/// Whether the run failed for want of a program in the project itself, such as `./app`. Writing that is the developer's
/// job, so it is no fault of the environment.
fn lacks_project_program(run: &Run) -> bool {
    let symptom = Symptom::in_output(&run.output, run.exit_reason.code());
    run.sandbox_denial.is_none()
        && matches!(symptom, Some(Symptom::MissingProgram(program)) if program.starts_with('.'))
}

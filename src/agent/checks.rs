//! Where the program's own checks run: under the same permissions as any command.

use super::invocation::Invocation;
use super::session::Session;
use crate::exec::{Confinement, ExitReason, JobSpec, SandboxDenial, SandboxKind, ViewFile};
use crate::policy::{Action, Ruling};
use crate::protocol::CallKind;
use crate::store::Fact;
use crate::validate::{Check, CheckRunner, Run};

const TOOL: &str = "check";

impl CheckRunner for Session {
    async fn run(&mut self, check: &Check, afresh: bool) -> Result<Run, String> {
        let mut invocation = self.invocation(&check.command, self.desk.workspace.root.clone(), CallKind::Check);
        let generation = self.sync_files().await;
        if let Some((_, run)) =
            self.turn.runs.get(&invocation.identity()).filter(|(then, _)| *then == generation && !afresh)
        {
            return Ok(run.clone());
        }
        match self.turn.permitted_checks.get(&check.command) {
            Some(confinement) => invocation.confinement = confinement.clone(),
            None => {
                // A profile's ceiling binds the model, not the checks that judge it.
                let bounds = std::mem::take(&mut self.role.bounds);
                let permitted = self.authorise_command(TOOL, &mut invocation).await;
                self.role.bounds = bounds;
                permitted.map_err(|denial| denial.explain().1)?;
            }
        }
        self.turn.permitted_checks.insert(check.command.clone(), invocation.confinement.clone());
        self.run_on_settled_code(&invocation).await.ok_or_else(String::new)
    }

    async fn run_in_view(&mut self, check: &Check, command: &str, files: &[ViewFile]) -> Option<Run> {
        let state = if files.is_empty() { "going on past failures" } else { "for comparison, in a private view" };
        let (id, started) = self.begin_call(CallKind::Check, format!("{} ({state})", check.command));
        let run = Session::run_in_view(self, check, command, files).await;
        self.end_call(
            id,
            started,
            run.as_ref().is_ok_and(Run::passed),
            run.as_ref().map_or_else(Clone::clone, Run::summary),
        );
        run.ok()
    }

    async fn run_unconfined(&mut self, check: &Check, sandbox_denial: &SandboxDenial) -> Option<Run> {
        let mut invocation = self.invocation(&check.command, self.desk.workspace.root.clone(), CallKind::Check);
        self.may_lift(&mut invocation, sandbox_denial).await.then_some(())?;
        self.turn.permitted_checks.insert(check.command.clone(), invocation.confinement.clone());
        self.run_on_settled_code(&invocation).await
    }
}

impl Session {
    /// Runs a check, and once more if code changed while it ran.
    async fn run_on_settled_code(&mut self, invocation: &Invocation) -> Option<Run> {
        let mut is_rerun = false;
        loop {
            let run = self.run_recorded(invocation).await.1?;
            let now = self.with_ledger(|change_log| change_log.generation()).await;
            let checked = self.turn.runs.get_mut(&invocation.identity()).filter(|_| run.ending.code().is_some());
            let Some((generation, _)) = checked.filter(|(generation, _)| *generation != now) else { return Some(run) };
            if std::mem::replace(&mut is_rerun, true) {
                *generation = now;
                let risk =
                    format!("Code changed while `{}` ran, twice over, so its result may not hold.", invocation.command);
                self.desk.note(Fact::Risk(risk));
                return Some(run);
            }
        }
    }

    /// Never asks: a check that is not yet permitted does not run here.
    pub async fn run_in_view(&self, check: &Check, command: &str, files: &[ViewFile]) -> Result<Run, String> {
        let (desk, root) = (&self.desk, &self.desk.workspace.root);
        if desk.runner.sandbox_kind().await != SandboxKind::Namespaces {
            return Err("a private view needs the Linux namespace sandbox".to_owned());
        }
        let action = Action {
            is_users_check: check.is_users,
            ..self.invocation(&check.command, root.clone(), CallKind::Check).action
        };
        if !self.turn.permitted_checks.contains_key(&check.command)
            && self.decide(&action).await.ruling != Ruling::Allow
        {
            return Err(format!("{} needs your approval to run", check.command));
        }
        // Code that nobody has approved gets no network, whatever the real check may have.
        let confinement = Confinement::default();
        let launch = JobSpec { view: Some(files), ..JobSpec::new(command, root, &confinement) };
        let job = desk.runner.start(launch).await.map_err(|error| error.to_string())?;
        match job.finish(desk.settings().check_timeout, &self.cancel, drop).await {
            ending @ (ExitReason::NotStarted(_) | ExitReason::Stopped) => Err(ending.describe()),
            ending => Ok(Run::new(
                ending,
                job.output(),
                SandboxDenial::in_output(&job.output(), SandboxKind::Namespaces, &confinement),
            )),
        }
    }
}

//! Runs checks in private views of the workspace.

use super::{Jobs, TurnEnv};
use crate::exec::{Confinement, ExitReason, JobSpec, SandboxKind, ViewFile};
use crate::validate::Run;

/// Runs commands in private views for one turn. It shows nothing, and its caller sees to the permissions.
#[derive(Clone)]
pub struct ViewRunner {
    env: TurnEnv,
    jobs: Jobs,
}

impl ViewRunner {
    pub fn new(env: &TurnEnv, jobs: &Jobs) -> Self {
        Self { env: env.clone(), jobs: jobs.clone() }
    }

    /// Runs `command` in a view with `files` changed. The error says why nothing is known.
    pub async fn run(&self, command: &str, files: &[ViewFile]) -> Result<Run, String> {
        let runner = self.jobs.runner();
        if runner.sandbox_kind().await != SandboxKind::Namespaces {
            return Err("a private view needs the Linux namespace sandbox".to_owned());
        }
        // Code that nobody has approved gets no network, whatever the real check may have.
        let confinement = Confinement::default();
        let spec = JobSpec { view: Some(files), ..JobSpec::new(command, &self.env.workspace.root, &confinement) };
        let job = runner.start(spec).await.map_err(|error| error.to_string())?;
        let exit = job.finish(self.env.settings.check_timeout, &self.env.cancel, drop).await;
        if matches!(exit, ExitReason::NotStarted(_) | ExitReason::Stopped) {
            return Err(exit.describe());
        }
        let denial = job.sandbox_denial();
        Ok(Run::new(exit, job.output(), denial))
    }
}

//! Runs checks in private views of the workspace, and returns a result only if it is the code's doing.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Jobs, Prompter, Services, TurnEnv};
use crate::exec::{Confinement, ExitReason, FailureCause, JobSpec, SandboxDenial, ViewFile};
use crate::logging::LogError;
use crate::text::{self, pattern};
use crate::validate::{Reporting, Run, keep_going};

const YES: &str = "yes";
const NO: &str = "no";

/// Runs commands in private views for one turn. It shows nothing, and its caller sees to the permissions.
#[derive(Clone)]
pub struct ViewRunner {
    env: TurnEnv,
    jobs: Jobs,
    prompter: Prompter,
    controls: Arc<Mutex<Vec<Control>>>,
}

/// A command to run in a view.
#[derive(Clone, Copy)]
pub struct ViewRequest<'a> {
    pub command: &'a str,
    /// The files in which the view differs from the workspace.
    pub files: &'a [ViewFile],
    /// Whether the files may hold a change that nobody has approved.
    pub is_unapproved: bool,
    /// The check's result on the workspace as it is, if that is known. It tells the code's failures from the view's.
    pub reference: Option<Reference<'a>>,
}

#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub command: &'a str,
    pub run: &'a Run,
}

/// A reference's command, run in a view with no file changed.
struct Control {
    reference_output: Arc<String>,
    run: Run,
}

/// One run in a view, before it is judged.
struct Attempt {
    run: Run,
    cause: FailureCause,
}

impl ViewRunner {
    pub fn new(env: &TurnEnv, services: &Services) -> Self {
        Self {
            env: env.clone(),
            jobs: services.jobs.clone(),
            prompter: services.prompter.clone(),
            controls: Arc::default(),
        }
    }

    /// Returns the run if the view's own code ran. Otherwise nothing is known, and the error says why.
    pub async fn run(&self, request: ViewRequest<'_>) -> Result<Run, String> {
        let open_to_checks = self.jobs.runner().sandbox_kind().await.open_to_checks();
        // Where sockets cannot be confined, unapproved code is first tried without any. Most tests need none.
        let withheld = if request.is_unapproved && self.stored_consent() != Some(true) { open_to_checks } else { None };
        // A view gets no network, whatever the real check may have.
        let mut confinement = Confinement { is_check: withheld.is_none(), ..Confinement::default() };
        let mut attempt = self.attempt(request.command, request.files, &confinement).await?;
        if let Some(reachable) = withheld
            && has_failed(&attempt.run)
            && pattern!(r"(?i)operation not permitted|\bEPERM\b").is_match(&attempt.run.output)
        {
            if !self.ask_for_consent(reachable).await {
                return Err(format!("the tests need sockets, with which this diff could reach {reachable}"));
            }
            confinement.is_check = true;
            attempt = self.attempt(request.command, request.files, &confinement).await?;
        }
        if has_failed(&attempt.run) {
            self.judge_failure(attempt, request, &confinement).await
        } else {
            Ok(attempt.run)
        }
    }

    async fn attempt(&self, command: &str, files: &[ViewFile], confinement: &Confinement) -> Result<Attempt, String> {
        let runner = self.jobs.runner();
        let _core = super::cores::claim(&self.env).await;
        let opened = self.env.cancel.run_until_cancelled(runner.open_view(files)).await;
        let view = opened.ok_or_else(|| ExitReason::Stopped.describe())?.map_err(|error| error.to_string())?;
        let root = &self.env.workspace.root;
        let reporting = Reporting::request(command, root);
        let spec = JobSpec { view: Some(view.clone()), ..JobSpec::new(reporting.command(), root, confinement) };
        let job = runner.start(spec).await.map_err(|error| error.to_string())?;
        let exit = job.finish(self.env.settings.check_timeout, &self.env.cancel, drop).await;
        // A process that the command left behind would keep the view from being used again.
        job.stop().await;
        if matches!(exit, ExitReason::NotStarted(_) | ExitReason::Stopped) {
            return Err(exit.describe());
        }
        let output = job.output();
        if let Some(why) = keep_going::why_not_started(&output) {
            return Err(why.to_owned());
        }
        let cause = view.judge_failure(&output);
        let run = Run::new(exit, view.translate(output), job.sandbox_denial());
        Ok(Attempt { run: reporting.apply_to(run), cause })
    }

    async fn judge_failure(
        &self,
        attempt: Attempt,
        request: ViewRequest<'_>,
        confinement: &Confinement,
    ) -> Result<Run, String> {
        let Attempt { mut run, cause } = attempt;
        match cause {
            FailureCause::Code => return Ok(run),
            FailureCause::LeftTheView(path) => {
                let name = self.env.workspace.show(&path);
                return Err(format!("in a copy of the workspace, the check reached for the real {name}"));
            }
            FailureCause::View(limit) => return Err(limit.to_owned()),
            FailureCause::CodeOrLocation => {}
        }
        // A copy cannot write to the user's caches, and may have to build from nothing.
        if let Some(denial @ SandboxDenial::Write { .. }) = &run.sandbox_denial {
            return Err(format!("in a copy of the workspace, {}", denial.describe()));
        }
        if run.exit_reason.code().is_none() {
            return Err(format!("in a copy of the workspace, the check {}", run.exit_reason.describe()));
        }
        let Some(reference) = request.reference else { return Ok(run) };
        if fails_only_like(&run, reference.run) {
            return Ok(run);
        }
        let is_control = request.files.is_empty() && request.command == reference.command;
        let control = if is_control { run.clone() } else { self.control(reference, confinement).await? };
        if fails_only_like(&control, reference.run) {
            return Ok(run);
        }
        // The copy itself breaks tests. Of this run's failures, only those that the control lacks are the code's.
        run.findings.failures = run.findings.new_since(&control.findings);
        if run.findings.failures.is_empty() || request.command != reference.command {
            let broken = control.findings.new_since(&reference.run.findings);
            let names: Vec<String> = broken.into_iter().map(|failure| failure.name).collect();
            let what = if names.is_empty() { "the check".to_owned() } else { text::list(&names, 2) };
            return Err(format!("a copy of the workspace makes {what} fail"));
        }
        Ok(run)
    }

    async fn control(&self, reference: Reference<'_>, confinement: &Confinement) -> Result<Run, String> {
        let is_for_reference = |control: &&Control| Arc::ptr_eq(&control.reference_output, &reference.run.output);
        if let Some(control) = self.controls.lock().iter().find(is_for_reference) {
            return Ok(control.run.clone());
        }
        let run = self.attempt(reference.command, &[], confinement).await?.run;
        self.controls.lock().push(Control { reference_output: reference.run.output.clone(), run: run.clone() });
        Ok(run)
    }

    /// The answer holds for the whole repository, with its subfolders and worktrees.
    fn consent_file(&self) -> PathBuf {
        let workspace = &self.env.workspace;
        let repository = workspace.git.as_ref().map_or(workspace.root.as_path(), |git| {
            if git.common.ends_with(".git") { git.common.parent().unwrap_or(&git.top) } else { &git.top }
        });
        self.env.settings.launch.home.workspace(repository).join("sockets-for-previews")
    }

    fn stored_consent(&self) -> Option<bool> {
        Some(text::read(&self.consent_file()).ok()? == YES)
    }

    /// Asks whether unapproved code may have sockets that reach `reachable`, unless the user has answered before.
    async fn ask_for_consent(&self, reachable: &str) -> bool {
        if let Some(answer) = self.stored_consent() {
            return answer;
        }
        if !self.prompter.is_attended() {
            return false;
        }
        let title = "Test diffs with sockets before you approve them?";
        let detail = format!(
            "The tests need sockets, which this system cannot confine. A diff that you have not read could reach \
             {reachable} and the host's sockets. Its writes stay in a private copy. `coder-tui doctor` says more."
        );
        let options = ["No, not in this repository", "Yes, in this repository"];
        let Some(choice) = self.prompter.choose(title, &detail, &options, &self.env.cancel).await else { return false };
        let has_agreed = choice == 1;
        crate::config::write_private(&self.consent_file(), if has_agreed { YES } else { NO }.as_bytes())
            .log_error("cannot save the answer about sockets");
        has_agreed
    }
}

fn has_failed(run: &Run) -> bool {
    !run.exited_with_zero() || !run.findings.failures.is_empty()
}

/// Says whether `run` has no failure that `reference` lacks.
fn fails_only_like(run: &Run, reference: &Run) -> bool {
    let has_no_new_failure = run.findings.new_since(&reference.findings).is_empty();
    // A run that names no failure where the reference names some has stopped for another reason.
    let got_as_far = run.findings.failures.is_empty() == reference.findings.failures.is_empty();
    !has_failed(run) || (has_failed(reference) && has_no_new_failure && got_as_far)
}

//! Decides what one check's result means: a pass, the turn's fault, an old failure, or the machine's fault.

mod blame;

use std::collections::HashMap;
use std::path::Path;

use self::blame::Blame;
use super::findings::Failure;
use super::installed_copy::{self, Doubt};
use super::run::names;
use super::symptom::Symptom;
use super::{Check, CheckResult, CheckStatus, Run, keep_going, same_output};
use crate::exec::{ExitReason, SandboxDenial, ViewFile};
use crate::shell::Stage;
use crate::text::pattern;

/// A check may be refused one thing after another, such as a database and then a cache.
const MAX_RETRIES: usize = 3;
/// When more tests than this fail at once, chance is not the cause.
const MAX_FLAKY_TESTS: usize = 3;

/// Why a check runs in a private view.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    AsItIs,
    KeepGoing,
    OldCode,
    OldTests,
    Probes,
    Tripwire,
}

impl Purpose {
    /// Returns the words that follow the check's command in the transcript.
    pub fn words(self) -> &'static str {
        match self {
            Self::AsItIs => "in a private view",
            Self::KeepGoing => "going on past its failures",
            Self::OldCode => "on the code from before",
            Self::OldTests => "with the tests from before",
            Self::Probes => "to see which hunks it runs",
            Self::Tripwire => "to see whether it loads the changed package",
        }
    }
}

/// Runs checks for the [`Assessor`].
pub trait CheckRunner {
    /// Runs the check in the workspace, or returns why it may not run.
    ///
    /// If it has already run and no file has changed since, that run is returned, unless `afresh` is set.
    async fn run(&mut self, check: &Check, afresh: bool) -> Result<Run, String>;
    /// Runs `command` in a private view of the workspace that holds `files`. The error says why nothing is known.
    async fn run_in_view(
        &mut self,
        check: &Check,
        command: &str,
        files: &[ViewFile],
        purpose: Purpose,
    ) -> Result<Run, String>;
    /// Runs the check with the denied access granted. Returns `None` unless the user agrees.
    async fn retry_with_access(&mut self, check: &Check, denial: &SandboxDenial) -> Option<Run>;
}

/// Assesses the checks of one turn, and remembers the runs that need not be repeated within it.
#[derive(Default)]
pub struct Assessor {
    /// The task and the plan. A test that is named here must pass, however long it has been failing.
    pub task: String,
    /// Each changed file as it was before the turn.
    pub before: Vec<ViewFile>,
    /// False once a command has changed a source file of which no earlier copy is kept.
    pub is_baseline_complete: bool,
    /// Each command's run on the code from before the turn.
    baselines: HashMap<String, Option<Run>>,
    /// The failures that a second run has shown not to be flaky.
    steady_failures: Vec<SteadyFailure>,
}

#[derive(PartialEq)]
struct SteadyFailure {
    command: String,
    failing: Vec<String>,
}

impl Assessor {
    pub async fn assess(&mut self, runner: &mut impl CheckRunner, check: &Check) -> CheckResult {
        let mut result = self.run_and_judge(runner, check).await;
        if matches!(result.status, CheckStatus::Passed | CheckStatus::Preexisting)
            && let Some(run) = &result.run
        {
            let changed: Vec<&Path> = self.before.iter().map(|(path, _)| path.as_path()).collect();
            match installed_copy::doubt(runner, check, run, &changed, &[]).await {
                Some(Doubt::NotLoaded(why)) => {
                    return CheckResult { run: result.run, ..CheckResult::could_not_run(check, why) };
                }
                Some(Doubt::Untried(caveat)) => result.summary += &format!(" (but {caveat})"),
                None => {}
            }
        }
        result
    }

    async fn run_and_judge(&mut self, runner: &mut impl CheckRunner, check: &Check) -> CheckResult {
        let mut run = match runner.run(check, false).await {
            Ok(run) => run,
            Err(reason) => return CheckResult::could_not_run(check, reason),
        };
        for _ in 0..MAX_RETRIES {
            let Some(denial) = &run.sandbox_denial else { break };
            let Some(retried) = runner.retry_with_access(check, denial).await else { break };
            run = retried;
        }
        let failure = SteadyFailure { command: check.command.clone(), failing: run.failing() };
        if may_be_flaky(check, &run)
            && !self.steady_failures.contains(&failure)
            && !self.fails_as_before(runner, check, &run).await
        {
            run = runner.run(check, true).await.unwrap_or(run);
            if !run.exited_with_zero() {
                self.steady_failures.push(failure);
            }
        }
        match &run.exit_reason {
            ExitReason::NotStarted(why) => CheckResult::could_not_run(check, why.clone()),
            ExitReason::Stopped | ExitReason::StayedInWatchMode => CheckResult::could_not_run(check, run.summary()),
            ExitReason::TimedOut(_) if let Some(denial) = run.refused_service() => {
                CheckResult::could_not_run(check, denial.advice(&check.body))
            }
            ExitReason::TimedOut(_) => CheckResult::new(check, CheckStatus::Failed, run),
            _ if found_no_test(check, &run) => CheckResult::new(check, CheckStatus::NoTests, run),
            // Tests often skip themselves when their service seems to be down.
            _ if run.passes(check)
                && let Some(denial) = run.refused_service() =>
            {
                let caveat = format!(" (but {})", denial.advice(&check.body));
                let mut result = CheckResult::new(check, CheckStatus::Passed, run);
                result.summary += &caveat;
                result
            }
            _ if run.passes(check) => CheckResult::new(check, CheckStatus::Passed, run),
            _ => self.assess_failure(runner, check, run).await,
        }
    }

    /// A failure that the old code has too has been seen twice, and needs no second run.
    async fn fails_as_before(&mut self, runner: &mut impl CheckRunner, check: &Check, run: &Run) -> bool {
        if check.is_from_user {
            return false;
        }
        let Some(baseline) = self.baseline(runner, check).await else { return false };
        if run.findings.failures.is_empty() {
            baseline.has_failed() && same_output::is_same(&run.output, &baseline.output)
        } else {
            run.findings.new_since(&baseline.findings).is_empty()
        }
    }

    async fn assess_failure(&mut self, runner: &mut impl CheckRunner, check: &Check, run: Run) -> CheckResult {
        let may_be_environment = self.blame(check, &run).may_be_environment();
        let may_be_old = !check.is_from_user;
        let baseline = if may_be_environment || may_be_old { self.baseline(runner, check).await } else { None };
        if let Some(advice) = self.blame(check, &run).environment_advice(baseline.as_ref()) {
            return CheckResult { run: Some(run), ..CheckResult::could_not_run(check, advice) };
        }
        match baseline {
            Some(baseline) if !check.is_from_user => self.compare(runner, check, run, &baseline).await,
            _ => {
                let mut result = CheckResult::new(check, CheckStatus::Failed, run);
                if may_be_old && !self.before.is_empty() {
                    result.summary += " (whether it failed before the change cannot be told without a private view)";
                }
                result
            }
        }
    }

    /// Sorts a run's failures into old and new. The check is excused only if all are old and none can be hidden.
    async fn compare(&self, runner: &mut impl CheckRunner, check: &Check, run: Run, baseline: &Run) -> CheckResult {
        let mut new = run.findings.new_since(&baseline.findings);
        // A test that could not reach its service may well pass for the user, so no failure is called old.
        if let Some(denial) = run.refused_service().or(baseline.refused_service()) {
            let caveat = format!(" (some may fail only because {})", denial.advice(&check.body));
            let mut result = CheckResult::new(check, CheckStatus::Failed, run);
            result.summary += &caveat;
            if !new.is_empty() {
                result.failing = names(&new);
            }
            return result;
        }
        let blame = self.blame(check, &run);
        let (requested, old): (Vec<Failure>, Vec<Failure>) = run
            .findings
            .failures
            .iter()
            .filter(|failure| !new.contains(failure))
            .cloned()
            .partition(|failure| blame.is_named_in_task(failure));
        new.extend(requested);

        let mut is_excused = self.is_baseline_complete && new.is_empty() && baseline.has_failed();
        if is_excused {
            // The real run stopped at the first failing step, which may have hidden a new failure in a later one.
            let whole = match keep_going::command(check) {
                Some(command) => runner.run_in_view(check, &command, &[], Purpose::KeepGoing).await.ok(),
                None => Some(run.clone()),
            };
            new = whole.iter().flat_map(|whole| whole.findings.new_since(&baseline.findings)).collect();
            is_excused = new.is_empty() && whole.is_some_and(|whole| hides_no_failure(check, &whole, baseline));
        }
        let status = if is_excused { CheckStatus::Preexisting } else { CheckStatus::Failed };
        CheckResult { failing: names(&new), already_failing: names(&old), ..CheckResult::new(check, status, run) }
    }

    /// Runs the check on the code from before the turn, once a turn.
    async fn baseline(&mut self, runner: &mut impl CheckRunner, check: &Check) -> Option<Run> {
        if !self.baselines.contains_key(&check.command) && !self.before.is_empty() {
            let command = keep_going::command(check).unwrap_or_else(|| check.command.clone());
            let run = runner.run_in_view(check, &command, &self.before, Purpose::OldCode).await.ok();
            self.baselines.insert(check.command.clone(), run);
        }
        self.baselines.get(&check.command).cloned().flatten()
    }

    fn blame<'a>(&'a self, check: &'a Check, run: &'a Run) -> Blame<'a> {
        Blame { task: &self.task, before: &self.before, check, run }
    }
}

/// Whether the run is a failure of tests that a second run might not repeat.
fn may_be_flaky(check: &Check, run: &Run) -> bool {
    check.stage == Stage::Test
        && !run.passes(check)
        && run.findings.failures.len() <= MAX_FLAKY_TESTS
        && !fails_to_build(run)
        && run.exit_reason.code().is_some()
        && run.sandbox_denial.is_none()
        && matches!(run.symptom(), None | Some(Symptom::NoNetwork))
}

fn fails_to_build(run: &Run) -> bool {
    let findings = &run.findings;
    !findings.failures.is_empty()
        && !findings.failures.iter().any(|failure| failure.is_test)
        && !run.has_passing_tests()
}

/// Whether nothing can have got worse since the baseline, given that the run names no new failure.
fn hides_no_failure(check: &Check, run: &Run, baseline: &Run) -> bool {
    if !run.has_ended() || !baseline.has_ended() {
        return false;
    }
    let is_test = check.stage == Stage::Test;
    let names_all = !run.findings.failures.is_empty() && !run.findings.is_partial;
    let ran_no_test = is_test && fails_to_build(run);
    if names_all && !ran_no_test {
        return true;
    }
    // The names do not tell all that failed, so the two outputs themselves must agree.
    run.exit_reason == baseline.exit_reason
        && same_output::is_same(&run.output, &baseline.output)
        && (!is_test || same_output::ran_to_end(run))
}

fn found_no_test(check: &Check, run: &Run) -> bool {
    if check.stage != Stage::Test || !run.findings.failures.is_empty() {
        return false;
    }
    if run.exited_with_zero() {
        let proves_nothing = check.can_pass_vacuously() && run.findings.tally.is_none() && run.passes(check);
        return run.findings.ran_no_test() || proves_nothing;
    }
    // Some runners exit with an error when they find no test.
    let says_so = pattern!(r"(?im)no tests? (ran|(files )?found)|deselected in");
    !check.is_from_user && run.findings.ran_no_test() && says_so.is_match(&run.output)
}

#[cfg(test)]
mod tests;

//! Decides what one check's result means: a pass, the turn's fault, an old failure, or the machine's fault.

use std::collections::HashMap;
use std::sync::Arc;

use super::findings::Fault;
use super::symptom::Symptom;
use super::{Check, Findings};
use crate::exec::{ExitReason, SandboxDenial, ViewFile};
use crate::protocol::{CheckReport, RunStatus};
use crate::shell::Stage;
use crate::text::pattern;

#[derive(Clone, Debug)]
pub struct Run {
    pub ending: ExitReason,
    pub output: Arc<String>,
    pub findings: Findings,
    pub sandbox_denial: Option<SandboxDenial>,
}

/// Where checks run.
pub trait CheckRunner {
    /// In the workspace. Unless `afresh`, a run since the last change stands. The error says why it may not run.
    async fn run(&mut self, check: &Check, afresh: bool) -> Result<Run, String>;
    /// In a private view with `files` changed; `None` where there can be none.
    async fn run_in_view(&mut self, check: &Check, command: &str, files: &[ViewFile]) -> Option<Run>;
    /// With the sandbox_denial lifted, if the user agrees.
    async fn run_unconfined(&mut self, check: &Check, sandbox_denial: &SandboxDenial) -> Option<Run>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckStatus {
    Passed,
    /// It found no test to run.
    Empty,
    Failed,
    /// All that fails also failed before the turn.
    Old,
    /// The machine or the permission rules stopped it.
    Stopped,
}

#[derive(Clone, Debug)]
pub struct CheckResult {
    pub check: Check,
    pub status: CheckStatus,
    pub summary: String,
    pub failing: Vec<String>,
    pub already_failing: Vec<String>,
    pub run: Option<Run>,
}

/// Lives for a turn.
#[derive(Default)]
pub struct Assessor {
    /// The task and the plan: a test named here must pass, however long it has been failing.
    pub brief: String,
    /// Each changed file as it was before the turn.
    pub before: Vec<ViewFile>,
    /// False once a command has changed a source file of which no earlier copy is kept.
    pub is_baseline_whole: bool,
    baselines: HashMap<String, Option<Run>>,
    /// Failures that a second run has shown to be steady.
    steady: Vec<(String, Vec<String>)>,
}

fn has_word(text: &str, word: &str) -> bool {
    regex::Regex::new(&format!(r"(?i)(^|\W){}($|\W)", regex::escape(word))).is_ok_and(|word| word.is_match(text))
}

fn names(faults: &[Fault]) -> Vec<String> {
    faults.iter().map(|fault| fault.name.clone()).collect()
}

impl Run {
    pub fn new(ending: ExitReason, output: Arc<String>, sandbox_denial: Option<SandboxDenial>) -> Self {
        Self {
            findings: Findings::read(&output),
            sandbox_denial: sandbox_denial.filter(|_| ending != ExitReason::Exited(0)),
            ending,
            output,
        }
    }

    pub fn passed(&self) -> bool {
        self.ending == ExitReason::Exited(0)
    }

    /// `gofmt -l`, or a recipe that ends in `|| true`, exits with 0 over a failure.
    pub fn passes(&self, check: &Check) -> bool {
        let hides_failure = match check.stage {
            Stage::Format => !self.findings.faults.is_empty(),
            _ if check.masks_its_tests() && !self.some_passed() && !self.findings.ran_no_test() => true,
            _ => self.findings.tally.is_some_and(|(_, failed)| failed > 0) && check.is_indirect(),
        };
        self.passed() && !hides_failure
    }

    pub fn summary(&self) -> String {
        let counted = self.findings.headline().filter(|_| self.ending.code().is_some());
        let explains = self.passed() || !self.findings.faults.is_empty();
        match counted {
            Some(headline) if explains => headline,
            Some(headline) => format!("{}, {headline}", self.ending.describe()),
            None => self.ending.describe(),
        }
    }

    pub fn failing(&self) -> Vec<String> {
        names(&self.findings.faults)
    }

    fn symptom(&self) -> Option<Symptom> {
        Symptom::in_output(&self.output, self.ending.code()).filter(|_| !self.passed())
    }

    /// What the user must do, if the failure looks like the machine's.
    pub fn environment_advice(&self, check: &Check) -> Option<String> {
        let lacks_tool =
            self.symptom().filter(|symptom| matches!(symptom, Symptom::Tool(_))).map(|symptom| symptom.advice());
        self.sandbox_denial.as_ref().map(|sandbox_denial| sandbox_denial.advice(&check.body)).or(lacks_tool)
    }

    pub fn some_passed(&self) -> bool {
        self.findings.tally.is_some_and(|(passed, _)| passed > 0)
    }
}

impl CheckResult {
    pub fn stopped(check: &Check, why: String) -> Self {
        Self {
            check: check.clone(),
            status: CheckStatus::Stopped,
            summary: why,
            failing: Vec::new(),
            already_failing: Vec::new(),
            run: None,
        }
    }

    fn of(check: &Check, status: CheckStatus, run: Run) -> Self {
        let failing = if status == CheckStatus::Failed { run.failing() } else { Vec::new() };
        Self { status, failing, run: Some(run.clone()), ..Self::stopped(check, run.summary()) }
    }

    pub fn report(&self) -> CheckReport {
        let status = match self.status {
            CheckStatus::Passed => RunStatus::Passed,
            CheckStatus::Failed | CheckStatus::Old => RunStatus::Failed,
            CheckStatus::Empty | CheckStatus::Stopped => RunStatus::Skipped,
        };
        let Self { summary, failing, already_failing, .. } = self.clone();
        CheckReport { command: self.check.command.clone(), status, summary, failing, already_failing }
    }
}

impl Assessor {
    pub async fn assess(&mut self, bench: &mut impl CheckRunner, check: &Check) -> CheckResult {
        let mut run = match bench.run(check, false).await {
            Ok(run) => run,
            Err(why) => return CheckResult::stopped(check, why),
        };
        if let Some(sandbox_denial) = run.sandbox_denial.clone() {
            run = bench.run_unconfined(check, &sandbox_denial).await.unwrap_or(run);
        }
        let failure = (check.command.clone(), run.failing());
        let may_be_flaky = check.stage == Stage::Test
            && run.ending.code().is_some()
            && run.sandbox_denial.is_none()
            && !matches!(run.symptom(), Some(Symptom::Tool(_) | Symptom::Script(_) | Symptom::Dependency(_)));
        if !run.passes(check) && may_be_flaky && !self.steady.contains(&failure) {
            run = bench.run(check, true).await.unwrap_or(run);
            self.steady.extend((!run.passed()).then_some(failure));
        }
        let proves_nothing = check.may_pass_idly() && run.findings.tally.is_none() && run.passes(check);
        let found_nothing = check.stage == Stage::Test
            && (run.findings.ran_no_test() || proves_nothing)
            && run.findings.faults.is_empty();
        let said_so = || pattern!(r"(?im)no tests? (ran|(files )?found)|deselected in").is_match(&run.output);
        match &run.ending {
            ExitReason::Stopped | ExitReason::NotStarted(_) => CheckResult::stopped(check, run.summary()),
            ExitReason::TimedOut(_) => CheckResult::of(check, CheckStatus::Failed, run),
            _ if found_nothing && (run.passed() || (!check.is_users && said_so())) => {
                CheckResult::of(check, CheckStatus::Empty, run)
            }
            _ if run.passes(check) => CheckResult::of(check, CheckStatus::Passed, run),
            _ => self.explain_failure(bench, check, run).await,
        }
    }

    async fn explain_failure(&mut self, bench: &mut impl CheckRunner, check: &Check, run: Run) -> CheckResult {
        let symptom = run
            .symptom()
            .filter(|symptom| !matches!(symptom, Symptom::Dependency(name) | Symptom::Script(name) if self.is_own_module(check, name)));
        let is_doubtful = symptom.is_some() || run.sandbox_denial.is_some();
        let baseline = if is_doubtful || (!check.is_users && !run.findings.faults.is_empty()) {
            self.baseline(bench, check).await
        } else {
            None
        };
        let new = baseline.as_ref().map(|baseline| run.findings.beyond(&baseline.findings));

        let tests_work_here = run.some_passed() || baseline.as_ref().is_some_and(Run::some_passed);
        // Where there can be no view, a failure after a change is taken to be new.
        let uncompared = if self.before.is_empty() { &[][..] } else { &run.findings.faults };
        let breaks_more = tests_work_here && new.as_deref().unwrap_or(uncompared).iter().any(|fault| fault.is_test);
        let explains_all = !run.some_passed() || (check.is_users && run.findings.faults.len() <= 1);
        let as_before = |symptom: &Symptom| match (&baseline, symptom) {
            // A script that may not be executed, and that the turn has not touched.
            _ if run.ending.code() == Some(126)
                && !self.before.iter().any(|(path, _)| {
                    has_word(&check.body, &path.file_name().unwrap_or_default().to_string_lossy())
                }) =>
            {
                true
            }
            (Some(baseline), _) => baseline.symptom().as_ref() == Some(symptom),
            (None, Symptom::Dependency(name)) => !self.has_brought_in(name),
            (None, _) => true,
        };
        let stopped_by = match (&run.sandbox_denial, &symptom) {
            (Some(sandbox_denial), _) if !breaks_more => Some(sandbox_denial.advice(&check.body)),
            (None, Some(symptom)) if as_before(symptom) && !breaks_more && explains_all => Some(symptom.advice()),
            _ => None,
        };
        // A failed assertion is the code's doing, whatever else went wrong.
        let asserts = !matches!(symptom, Some(Symptom::Tool(_)))
            && pattern!(r"(?m)^(E +)?AssertionError|^E +assert ").is_match(&run.output);
        if let Some(advice) =
            stopped_by.filter(|_| !asserts || new.as_ref().is_some_and(Vec::is_empty) && !check.is_users).filter(|_| {
                !run.findings.faults.iter().any(|fault| self.is_named(fault)) || symptom != Some(Symptom::Network)
            })
        {
            return CheckResult { run: Some(run), ..CheckResult::stopped(check, advice) };
        }

        let lacks_view = baseline.is_none() && !check.is_users && !uncompared.is_empty();
        let (Some(baseline), Some(mut new), false) = (baseline, new, check.is_users) else {
            let mut outcome = CheckResult::of(check, CheckStatus::Failed, run);
            if lacks_view {
                outcome.summary += " (whether it failed before this turn cannot be told without a private view)";
            }
            return outcome;
        };
        let (named, old): (Vec<Fault>, Vec<Fault>) = run
            .findings
            .faults
            .iter()
            .filter(|fault| !new.contains(fault))
            .cloned()
            .partition(|fault| self.is_named(fault));
        new.extend(named);
        let mut comparable = self.is_baseline_whole
            && !old.is_empty()
            && !run.findings.is_partial
            && baseline.ending.code().is_some()
            && !check.stops_at_first_failure();
        // The real run stopped at the first failing step, and may have hidden a new failure in a later one.
        if let Some(thorough) = check.thorough().filter(|_| comparable && new.is_empty()) {
            let whole = bench
                .run_in_view(check, &thorough, &[])
                .await
                .filter(|whole| whole.ending.code().is_some() && !whole.findings.is_partial);
            comparable = whole.is_some();
            new.extend(whole.iter().flat_map(|whole| whole.findings.beyond(&baseline.findings)));
        }
        let status = if comparable && new.is_empty() { CheckStatus::Old } else { CheckStatus::Failed };
        CheckResult { failing: names(&new), already_failing: names(&old), ..CheckResult::of(check, status, run) }
    }

    async fn baseline(&mut self, bench: &mut impl CheckRunner, check: &Check) -> Option<Run> {
        if !self.baselines.contains_key(&check.command) && !self.before.is_empty() {
            let run = bench.run_in_view(check, &check.thorough().unwrap_or(check.command.clone()), &self.before).await;
            self.baselines.insert(check.command.clone(), run);
        }
        self.baselines.get(&check.command).cloned().flatten()
    }

    fn mentions(&self, word: &str) -> bool {
        word.len() >= 3 && has_word(&self.brief, word)
    }

    fn is_named(&self, fault: &Fault) -> bool {
        let pieces = pattern!(r"::| [›>] | \(|\)|\[.*")
            .split(&fault.name)
            .flat_map(|piece| [piece, piece.rsplit('/').next().unwrap_or(piece)]);
        let own_name = pattern!(r"::| [›>] ").split(&fault.name).last().unwrap_or_default();
        let dotted = pattern!(r"\btest_\w+|\bTest[A-Z_]\w*").find_iter(&fault.name).map(|name| name.as_str());
        let mut telling = pieces.filter(|piece| piece.contains('.')).chain(dotted).chain([own_name]);
        fault.is_test && telling.any(|piece| self.mentions(piece))
    }

    /// Whether a changed file now names this module, and none of them did before.
    fn has_brought_in(&self, name: &str) -> bool {
        self.before.iter().all(|(_, before)| !has_word(&before.text(), name))
            && self.before.iter().any(|(path, _)| crate::text::read(path).is_ok_and(|now| has_word(&now, name)))
    }

    /// A module that the task is about, or that the project itself holds, is the agent's to fix.
    fn is_own_module(&self, check: &Check, name: &str) -> bool {
        let is_changed = self.before.iter().any(|(path, _)| path.with_extension("").iter().any(|part| part == name));
        self.mentions(name)
            || is_changed
            || [name, &format!("{name}.py")].iter().any(|file| check.folder.join(file).exists())
    }
}

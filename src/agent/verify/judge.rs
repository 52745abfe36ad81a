//! Chooses the checks for a change, assesses each, and asks what the tests say of the change.

use super::consent;
use super::report::{self, Conclusion, Findings};
use crate::config::Breadth;
use crate::edit::FileEdit;
use crate::protocol::{Evidence, HunkState};
use crate::runtime::{Generation, Manner, Runtime, gather_evidence, near_tests_if_slow};
use crate::shell::Stage;
use crate::validate::changed_tests::{self, ChangedTests};
use crate::validate::evidence::{self, Tested};
use crate::validate::{self, Assessor, Change, Check, CheckResult, CheckStatus, SelectOptions, Selection};

/// A change that is on disk, and what it was made for.
#[derive(Default)]
pub struct Subject {
    pub changes: Vec<FileEdit>,
    /// The user's request and the plan. A test that is named here must pass, however long it has been failing.
    pub task: String,
    pub planned_checks: Vec<String>,
    /// Whether putting `changes` back gives the whole state from before.
    pub is_baseline_complete: bool,
    /// The changed files that only the user has touched. They need no consent to weaken a test there.
    pub users_files: Vec<String>,
    /// Whether the project's checks are to run even if nothing is known to have changed.
    pub wants_checks_anyway: bool,
}

/// How much is found out before the verdict is given.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only whether the checks pass. A sub-agent's work gets its evidence with the rest of the turn.
    ChecksOnly,
    /// A person is waiting, so the rest of a slow suite and the evidence are left for afterwards.
    Quick,
    Complete,
    /// The same, but outside a turn, where the user may be at work on their files.
    CompleteInView,
    /// Only whether the checks pass, found out unseen and outside a turn.
    Unseen,
}

/// Remembers each result for as long as the files stay the same.
pub struct Judge<'a> {
    runtime: &'a Runtime,
    depth: Depth,
    assessor: Assessor,
    results: Vec<(Generation, Check, Assessed)>,
    changed_tests: Option<(Generation, ChangedTests)>,
    evidence: Option<(Generation, Evidence)>,
}

/// The result for one of the selected checks.
#[derive(Clone)]
pub struct Assessed {
    pub result: CheckResult,
    /// The command of the whole suite, if only the tests near the change have run.
    pub unfinished: Option<String>,
}

impl<'a> Judge<'a> {
    pub fn new(runtime: &'a Runtime, depth: Depth) -> Self {
        Self { runtime, depth, assessor: Assessor::default(), results: Vec::new(), changed_tests: None, evidence: None }
    }

    fn manner(&self) -> Manner {
        match self.depth {
            Depth::ChecksOnly | Depth::Quick | Depth::Complete => Manner::InTurn,
            Depth::CompleteInView => Manner::PreferView,
            Depth::Unseen => Manner::Unseen,
        }
    }

    fn may_gather_evidence(&self) -> bool {
        !matches!(self.depth, Depth::ChecksOnly | Depth::Unseen)
    }

    fn change<'s>(&self, subject: &'s Subject) -> Change<'s>
    where
        'a: 's,
    {
        Change { workspace: &self.runtime.env.workspace, edits: &subject.changes, unwritten: &[], task: &subject.task }
    }

    /// Whether a hunk that no test runs is to be sent back, and to fail the turn.
    pub fn requires_tests(&self) -> bool {
        self.runtime.env.settings.requires_tests && self.may_gather_evidence()
    }

    /// Chooses the checks, and makes the subject what their failures are compared against.
    pub fn select(&mut self, subject: &Subject) -> Selection {
        let Runtime { env, checks, .. } = self.runtime;
        self.compare_with(subject);
        let options = SelectOptions {
            breadth: env.settings.breadth,
            user_checks: checks.required(),
            planned_checks: &subject.planned_checks,
        };
        tokio::task::block_in_place(|| {
            let mut selection = validate::select(&env.workspace, &subject.changes, options);
            if subject.wants_checks_anyway && selection.checks.is_empty() && selection.unavailable.is_empty() {
                selection = Selection { checks: validate::root_checks(&env.workspace), ..Selection::default() };
            }
            selection
        })
    }

    fn compare_with(&mut self, subject: &Subject) {
        self.assessor.task.clone_from(&subject.task);
        self.assessor.before = subject.changes.iter().flat_map(FileEdit::old_files).collect();
        self.assessor.is_baseline_complete = subject.is_baseline_complete;
    }

    pub async fn assess(&mut self, check: &Check, subject: &Subject) -> Assessed {
        let changes = &self.runtime.services.changes;
        let now = changes.sync().await;
        // A check that was not allowed to run is not asked about again.
        let known = self
            .results
            .iter()
            .find(|(then, selected, assessed)| selected == check && (*then == now || assessed.result.run.is_none()));
        if let Some((_, _, assessed)) = known {
            return assessed.clone();
        }
        let assessed = self.assess_near_tests_first(check, subject).await;
        self.results.push((changes.sync().await, check.clone(), assessed.clone()));
        assessed
    }

    /// The tests near the change give a slow suite's first answer. Where they fail, the rest need not be waited for.
    async fn assess_near_tests_first(&mut self, check: &Check, subject: &Subject) -> Assessed {
        let Runtime { env, checks, .. } = self.runtime;
        if env.settings.breadth == Breadth::Targeted
            && self.manner() == Manner::InTurn
            && !env.cancel.is_cancelled()
            && let Some(near) = near_tests_if_slow(checks, check, &self.change(subject)).await
        {
            let result = self.run_and_assess(&near, subject).await;
            if result.status == CheckStatus::Failed {
                return Assessed { result, unfinished: None };
            }
            let has_answered = matches!(result.status, CheckStatus::Passed | CheckStatus::Preexisting);
            if has_answered && self.depth == Depth::Quick && !self.requires_tests() {
                return Assessed { result, unfinished: Some(check.command.clone()) };
            }
        }
        Assessed { result: self.run_and_assess(check, subject).await, unfinished: None }
    }

    async fn run_and_assess(&mut self, check: &Check, subject: &Subject) -> CheckResult {
        let Runtime { env, checks, .. } = self.runtime;
        if !env.cancel.is_cancelled() {
            let result = self.assessor.assess(&mut checks.session(self.manner(), &subject.task), check).await;
            // A failure whose further runs were cut off may yet be flaky or old.
            if result.status == CheckStatus::Passed || !env.cancel.is_cancelled() {
                return result;
            }
        }
        CheckResult::could_not_run(check, "it did not finish".to_owned())
    }

    /// Runs the old tests on the new code. What the user has agreed to is still named, but not counted as silenced.
    pub async fn changed_tests(&mut self, subject: &Subject, results: &[CheckResult]) -> ChangedTests {
        let Runtime { services, env, checks, consent, .. } = self.runtime;
        let now = services.changes.sync().await;
        if let Some((then, found)) = &self.changed_tests
            && *then == now
        {
            return found.clone();
        }
        // A suite with no test left to run is just what deleting or skipping the last one leads to.
        let is_settled =
            |status| matches!(status, CheckStatus::Passed | CheckStatus::Preexisting | CheckStatus::NoTests);
        let mut session = checks.session(self.manner(), "");
        let mut found = changed_tests::find(&mut session, &self.change(subject), &tested(results, is_settled)).await;
        if env.cancel.is_cancelled() {
            return ChangedTests::default();
        }
        found.silenced.retain(|silenced| {
            !subject.users_files.contains(&silenced.files) && !consent::is_agreed(silenced, consent)
        });
        self.changed_tests = Some((now, found.clone()));
        found
    }

    pub async fn evidence(&mut self, subject: &Subject, results: &[CheckResult]) -> Evidence {
        let Runtime { services, checks, .. } = self.runtime;
        let now = services.changes.sync().await;
        if let Some((then, found)) = &self.evidence
            && *then == now
        {
            return found.clone();
        }
        let change = self.change(subject);
        let without_running = |reason| tokio::task::block_in_place(|| evidence::without_running(&change, reason));
        let tests = passing_tests(results);
        let found = if results.iter().any(|result| result.status == CheckStatus::Failed) {
            without_running("a check fails")
        } else if !tests.is_empty() {
            // After a turn, rows for these runs would only push its card out of sight.
            let is_after_turn = self.depth == Depth::CompleteInView && services.prompter.is_attended();
            gather_evidence(checks, if is_after_turn { Manner::Unseen } else { self.manner() }, &change, &tests).await
        } else if results.iter().any(|result| result.status == CheckStatus::CouldNotRun) {
            without_running("the tests could not run")
        } else {
            without_running("no test ran")
        };
        self.evidence = Some((now, found.clone()));
        found
    }

    /// Assesses every check, and puts the verdict, the evidence and the risks into the report.
    pub async fn conclude(&mut self, subject: &Subject) -> Conclusion {
        let selection = self.select(subject);
        self.conclude_with(subject, selection).await
    }

    /// Does the same with checks that the caller has chosen.
    pub async fn conclude_with(&mut self, subject: &Subject, selection: Selection) -> Conclusion {
        self.compare_with(subject);
        let Selection { checks, unavailable, notes } = selection;
        let checked = self.runtime.services.changes.sync().await;
        let mut findings = Findings { notes, checked, ..Findings::default() };
        for check in &checks {
            let Assessed { result, unfinished } = self.assess(check, subject).await;
            findings.results.push(result);
            findings.unfinished_suites.extend(unfinished);
        }
        findings.results.extend(unavailable.into_iter().map(|(check, why)| CheckResult::could_not_run(&check, why)));
        findings.changed_tests = self.changed_tests(subject, &findings.results).await;
        let has_run_old_tests = self.changed_tests.as_ref().is_some_and(|(then, _)| *then == checked);
        let has_run_all = findings.results.iter().all(|result| result.status != CheckStatus::CouldNotRun);
        findings.is_cut_off =
            self.runtime.env.cancel.is_cancelled() && !checks.is_empty() && !(has_run_all && has_run_old_tests);

        let settings = &self.runtime.env.settings;
        let wants_evidence = settings.gathers_evidence && self.may_gather_evidence();
        let needs_runs = !passing_tests(&findings.results).is_empty()
            && findings.results.iter().all(|result| result.status != CheckStatus::Failed);
        if self.requires_tests() || (wants_evidence && !(self.depth == Depth::Quick && needs_runs)) {
            findings.evidence = self.evidence(subject, &findings.results).await;
        } else {
            findings.is_evidence_pending = wants_evidence;
        }
        if self.requires_tests() && !subject.changes.is_empty() {
            findings.missing_tests = missing_tests(&findings.results, &findings.evidence);
        }
        report::conclude(&self.runtime.env, subject, findings)
    }
}

/// Says what `--require-tests` objects to, if anything.
pub fn missing_tests(results: &[CheckResult], evidence: &Evidence) -> Option<String> {
    let untested: Vec<String> = evidence.hunks_in(HunkState::Untested).map(|hunk| hunk.location()).collect();
    if results.iter().any(|result| result.status == CheckStatus::Failed) {
        None
    } else if passing_tests(results).is_empty() {
        Some("no test ran".to_owned())
    } else if untested.is_empty() {
        None
    } else {
        Some(format!("no test runs all that changed in {}", crate::text::list(&untested, 40)))
    }
}

/// Returns the test checks that passed, or fail only as they did before.
fn passing_tests(results: &[CheckResult]) -> Vec<Tested<'_>> {
    let mut tests = tested(results, |status| matches!(status, CheckStatus::Passed | CheckStatus::Preexisting));
    tests.retain(|tested| tested.check.stage == Stage::Test);
    tests
}

fn tested(results: &[CheckResult], is_wanted: impl Fn(CheckStatus) -> bool) -> Vec<Tested<'_>> {
    let wanted = results.iter().filter(|result| is_wanted(result.status));
    wanted.filter_map(|result| Some(Tested { check: &result.check, run: result.run.as_ref()? })).collect()
}

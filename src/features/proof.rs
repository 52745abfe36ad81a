//! Judges a feature before its commit, by the same verdict and evidence as a turn.
//!
//! The change is all that the feature's sessions have done since its first try. The checks are its own test cases, those
//! of the completed features, and the project's.

use std::collections::HashSet;

use anyhow::Result;

use super::changes::Changes;
use super::failure::{Failure, FailureKind};
use super::list::{Feature, FeatureList, Status};
use super::project::Project;
use super::testing::TestRunner;
use super::{RunEvent, cause};
use crate::agent::{Depth, Judgement, Subject};
use crate::edit::{Content, FileEdit};
use crate::protocol::{self, Report, Verdict};
use crate::text;
use crate::validate::{self, CheckResult, CheckStatus, SelectOptions, Selection};
use crate::workspace::{Workspace, kinds};

/// What the checks say of a feature that passes them.
pub struct Proof {
    /// The verdict and the evidence in a line.
    pub headline: String,
    /// What a pass leaves open, such as untested hunks and changed tests.
    pub risks: Vec<String>,
    /// The checks' results and the evidence in full, for the reviewer.
    pub details: String,
}

/// Runs `init.sh` and the checks on the feature's work so far.
pub async fn prove(project: &mut Project<'_>, feature: &Feature) -> Result<Result<Proof, Failure>> {
    let list = project.load_list()?;
    let changes = project.changes(&feature.id)?;
    project.ui().show(RunEvent::Checking { id: feature.id.clone() });
    let runner = TestRunner::open(project.settings(), project.cancel_token()).await?;
    let trial = Trial { project, runner: &runner, feature, guarded: guarded_features(project, &list, feature) };
    let result = trial.run(&changes).await;
    runner.shut_down().await;
    project.ensure_not_stopped()?;
    if let Ok(proof) = &result {
        project.ui().show(RunEvent::Judged { id: feature.id.clone(), headline: proof.headline.clone() });
    }
    Ok(result)
}

/// The completed features whose test cases passed before the work began, and so must still pass.
fn guarded_features<'l>(project: &Project, list: &'l FeatureList, feature: &Feature) -> Vec<&'l Feature> {
    let retested = project.progress().work(&feature.id).and_then(|work| work.retested.as_ref());
    list.with_status(Status::Completed).filter(|other| retested.is_none_or(|ids| ids.contains(&other.id))).collect()
}

/// One run of the checks on one feature.
struct Trial<'a> {
    project: &'a Project<'a>,
    runner: &'a TestRunner<'a>,
    feature: &'a Feature,
    guarded: Vec<&'a Feature>,
}

impl Trial<'_> {
    async fn run(&self, changes: &Changes) -> Result<Proof, Failure> {
        self.runner.run_init_script().await.map_err(|failure| self.blame_init_script(failure))?;
        let edits = changes.edits();
        let judgement = self.judge(edits.clone(), &edits, Depth::Complete).await;
        if let Some(failure) = self.find_failure(&judgement, &edits) {
            return Err(failure);
        }

        // A test that one session wrote and a later one took away is no part of the whole change.
        let mut risks = risks_in(&judgement.report);
        for later_edits in rewrites_of_tests(self.runner.workspace(), changes) {
            let report = self.judge(later_edits, &edits, Depth::ChecksOnly).await.report;
            if report.verdict == Verdict::Failed {
                return Err(Failure::in_code(report.validation));
            }
            let new_risks = report.risks.into_iter().filter(|risk| !judgement.report.risks.contains(risk));
            for risk in new_risks.map(|risk| format!("Compared with an earlier step of this feature: {risk}")) {
                if !risks.contains(&risk) {
                    risks.push(risk);
                }
            }
        }
        Ok(Proof { headline: headline(&judgement.report), risks, details: describe(&judgement.report) })
    }

    /// `changes` are compared with what they replace, and `all_edits` choose the project's checks.
    async fn judge(&self, changes: Vec<FileEdit>, all_edits: &[FileEdit], depth: Depth) -> Judgement {
        let features = std::iter::once(self.feature).chain(self.guarded.iter().copied());
        let cases: Vec<String> = features.flat_map(|feature| feature.tests.clone()).collect();
        let subject = Subject { changes, task: self.feature.prose(), is_baseline_complete: true, ..Subject::default() };
        self.runner.judge(&subject, &cases, self.project_checks(all_edits), depth).await
    }

    fn project_checks(&self, edits: &[FileEdit]) -> Selection {
        let settings = self.project.settings();
        let options = SelectOptions { breadth: settings.breadth, user_checks: &settings.checks, planned_checks: &[] };
        validate::select(self.runner.workspace(), edits, options)
    }

    /// If `init.sh` worked before the first try, a plain failure of it is the developer's doing.
    fn blame_init_script(&self, failure: Failure) -> Failure {
        let worked_before = self.project.progress().work(&self.feature.id).is_none_or(|work| !work.started_unready);
        if worked_before && failure.kind == FailureKind::Code {
            return failure;
        }
        Failure { kind: FailureKind::Environment, ..failure }
    }

    fn find_failure(&self, judgement: &Judgement, edits: &[FileEdit]) -> Option<Failure> {
        let own = self.runner.first_failure(&self.feature.tests, judgement);
        if own.as_ref().is_some_and(|failure| failure.kind != FailureKind::Code) {
            return own;
        }
        if let Some(mut regression) = self.find_regression(judgement, edits) {
            if let Some(own) = own {
                regression.output += &format!("\nIts own test cases do not pass yet either: {}", own.in_full());
            }
            return Some(regression);
        }
        own.or_else(|| self.find_other_failure(judgement))
    }

    /// Describes the completed features that the change breaks, and what in it is the likely cause.
    fn find_regression(&self, judgement: &Judgement, edits: &[FileEdit]) -> Option<Failure> {
        let own_results: Vec<&CheckResult> =
            self.feature.tests.iter().filter_map(|case| self.runner.result_of(case, judgement)).collect();
        // A test case that runs the whole suite also fails for the new feature's own tests.
        let is_own = |result: &CheckResult| {
            let is_new = |name: &String| judgement.report.evidence.new_tests.iter().any(|new| is_same_test(name, new));
            own_results.iter().any(|own| own.check == result.check)
                || (!result.failing.is_empty() && result.failing.iter().all(is_new))
        };
        let mut broken = Vec::new();
        for other in &self.guarded {
            let results = other.tests.iter().filter_map(|case| self.runner.result_of(case, judgement));
            if let Some(failure) = results.filter(|result| !is_own(result)).find_map(Failure::of_test_case) {
                broken.push((*other, failure));
            }
        }
        let (first, failure) = broken.first()?;
        if failure.kind != FailureKind::Code {
            return Some(failure.clone());
        }
        let broke: Vec<String> = broken.iter().map(|(other, _)| other.id.clone()).collect();
        let cause = cause::among_edits(self.runner.workspace(), edits, first, &failure.output);
        let reason = format!("it breaks {}: {}. The likely cause is {cause}.", text::list(&broke, 10), failure.reason);
        Some(Failure { reason, broke, missing: None, ..failure.clone() })
    }

    /// Finds a failure of any other check, a weakened test, or what `--require-tests` objects to.
    fn find_other_failure(&self, judgement: &Judgement) -> Option<Failure> {
        let report = &judgement.report;
        if let Some(failed) = judgement.results.iter().find(|result| result.status == CheckStatus::Failed) {
            Failure::of_test_case(failed).or_else(|| Some(Failure::in_code(report.validation.clone())))
        } else if report.verdict == Verdict::Failed {
            Some(Failure::in_code(report.validation.clone()))
        } else if report.status == protocol::Status::Failed {
            Some(Failure::in_code(report.blockers.join(" ")))
        } else if !report.blockers.is_empty() {
            // One of the user's own checks cannot run.
            Some(Failure::new(FailureKind::Environment, report.blockers.join(" ")))
        } else {
            None
        }
    }
}

/// Whether a runner's name for a failure is of this test. The two may spell the test's module differently.
fn is_same_test(reported: &str, test: &protocol::NewTest) -> bool {
    validate::names_test(reported, test.name.rsplit([':', '.']).next().unwrap_or(&test.name))
}

/// The changes since each of the feature's sessions, where they take something out of a test as that session left it.
fn rewrites_of_tests(workspace: &Workspace, changes: &Changes) -> Vec<Vec<FileEdit>> {
    let mut judged: Vec<FileEdit> = changes.edits();
    let mut rewrites = Vec::new();
    for edits in changes.since_each_session() {
        let is_rewrite = |edit: &FileEdit| {
            let is_judged = judged.iter().any(|other| other.path == edit.path && other.before == edit.before);
            !is_judged && takes_from_tests(workspace, edit)
        };
        if edits.iter().any(is_rewrite) {
            judged.extend(edits.iter().cloned());
            rewrites.push(edits);
        }
    }
    rewrites
}

/// The diff of the tests that one of the feature's sessions wrote and a later one took something out of.
pub fn rewritten_tests(workspace: &Workspace, changes: &Changes) -> String {
    let mut edits = rewrites_of_tests(workspace, changes).concat();
    edits.retain(|edit| takes_from_tests(workspace, edit));
    changes.diff_of(&edits)
}

fn takes_from_tests(workspace: &Workspace, edit: &FileEdit) -> bool {
    (kinds::is_test(&workspace.show(&edit.path)) && loses_lines(&edit.before, &edit.after))
        || !validate::weakenings(workspace, std::slice::from_ref(edit)).is_empty()
}

fn loses_lines(before: &Content, after: &Content) -> bool {
    let after = after.text();
    let kept: HashSet<&str> = after.lines().collect();
    before.text().lines().any(|line| !kept.contains(line))
}

fn risks_in(report: &Report) -> Vec<String> {
    let mut risks = report.risks.clone();
    if report.verdict != Verdict::Passed {
        risks.insert(0, report.validation.clone());
    }
    risks
}

/// The verdict and the evidence in a line. It counts no tests, since the test cases and the suite often run the same ones.
fn headline(report: &Report) -> String {
    Report { checks: Vec::new(), ..report.clone() }.headline()
}

fn describe(report: &Report) -> String {
    let mut lines = vec![format!("Verdict: {}.", headline(report))];
    for check in &report.checks {
        lines.push(format!("{} {}: {}", check.status.symbol(), check.command, check.summary));
    }
    lines.extend(report.evidence.describe_unknown());
    lines.extend(report.evidence.describe_idle_tests());
    lines.join("\n")
}

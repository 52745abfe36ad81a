use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::edit::Content;

const PASS: &str = "2 passed in 0.1s";
const ONE_FAILS: &str = "FAILED test_a.py::test_old\n1 failed, 1 passed in 0.1s";
const TWO_FAIL: &str = "FAILED test_a.py::test_old\nFAILED test_a.py::test_new\n2 failed in 0.1s";
const NO_MODULE: &str = "ModuleNotFoundError: No module named 'heron'";

/// Answers each request with the next run of its kind. The last run in the workspace repeats.
#[derive(Default)]
struct Scripted {
    in_workspace: VecDeque<Run>,
    in_view: VecDeque<Run>,
    unconfined: Option<Run>,
    reruns: usize,
}

impl Scripted {
    fn new(in_workspace: impl Into<VecDeque<Run>>, in_view: impl Into<VecDeque<Run>>) -> Self {
        Self { in_workspace: in_workspace.into(), in_view: in_view.into(), ..Self::default() }
    }
}

impl CheckRunner for Scripted {
    async fn run(&mut self, _: &Check, afresh: bool) -> Result<Run, String> {
        self.reruns += usize::from(afresh);
        if afresh && self.in_workspace.len() > 1 {
            self.in_workspace.pop_front();
        }
        self.in_workspace.front().cloned().ok_or_else(|| "a rule denies it".to_owned())
    }

    async fn run_in_view(&mut self, _: &Check, _: &str, _: &[ViewFile], _: Purpose) -> Result<Run, String> {
        self.in_view.pop_front().ok_or_else(|| "there is no view".to_owned())
    }

    async fn retry_with_access(&mut self, _: &Check, _: &SandboxDenial) -> Option<Run> {
        self.unconfined.take()
    }
}

fn exit(code: i32, output: &str) -> Run {
    Run::new(ExitReason::Exited(code), Arc::new(output.to_owned()), None)
}

fn check(command: &str, steps: &str) -> Check {
    Check::scripted(command, steps)
}

fn pytest() -> Check {
    check("pytest", "")
}

/// An assessor for a turn that changed one file.
fn assessor() -> Assessor {
    Assessor {
        before: vec![("/project/cart.py".into(), Content::Absent)],
        is_baseline_complete: true,
        ..Assessor::default()
    }
}

async fn status(check: &Check, mut runner: Scripted) -> CheckStatus {
    assessor().assess(&mut runner, check).await.status
}

#[tokio::test]
async fn a_pass_is_run_once() {
    let mut runner = Scripted::new([exit(0, PASS)], []);
    assert_eq!(assessor().assess(&mut runner, &pytest()).await.status, CheckStatus::Passed);
    assert_eq!(runner.reruns, 0);
}

#[tokio::test]
async fn a_check_that_may_not_run_is_stopped_with_the_reason() {
    let result = assessor().assess(&mut Scripted::default(), &pytest()).await;
    assert_eq!(result.status, CheckStatus::CouldNotRun);
    assert_eq!(result.summary, "a rule denies it");
}

#[tokio::test]
async fn a_flaky_failure_passes_on_its_second_run() {
    assert_eq!(status(&pytest(), Scripted::new([exit(1, ONE_FAILS), exit(0, PASS)], [])).await, CheckStatus::Passed);
}

#[tokio::test]
async fn a_steady_failure_is_rerun_once_a_turn() {
    let mut runner = Scripted::new([exit(1, ONE_FAILS)], []);
    let mut assessor = assessor();
    assessor.assess(&mut runner, &pytest()).await;
    assessor.assess(&mut runner, &pytest()).await;
    assert_eq!(runner.reruns, 1);
}

#[tokio::test]
async fn a_failure_from_before_the_turn_is_old() {
    let result = assessor().assess(&mut Scripted::new([exit(1, ONE_FAILS)], [exit(1, ONE_FAILS)]), &pytest()).await;
    assert_eq!(result.status, CheckStatus::Preexisting);
    assert_eq!(result.already_failing, ["test_a.py::test_old"]);
}

#[tokio::test]
async fn an_old_failure_is_not_run_again() {
    let mut runner = Scripted::new([exit(1, ONE_FAILS)], [exit(1, ONE_FAILS)]);
    assessor().assess(&mut runner, &pytest()).await;
    assert_eq!(runner.reruns, 0);
}

async fn status_of_own_suite(now: &str, before: &str) -> CheckStatus {
    status(&check("./suite", ""), Scripted::new([exit(1, now)], [exit(1, before)])).await
}

#[tokio::test]
async fn a_suite_that_names_no_test_is_excused_if_it_prints_the_same() {
    let status = status_of_own_suite("BROKEN net (3 ms)\ngood twice\n", "BROKEN net (9 ms)\ngood twice\n").await;
    assert_eq!(status, CheckStatus::Preexisting);
}

#[tokio::test]
async fn a_suite_that_names_no_test_fails_if_it_prints_anything_else() {
    let status =
        status_of_own_suite("BROKEN net\nBROKEN tax\ngood twice\n", "BROKEN net\ngood tax\ngood twice\n").await;
    assert_eq!(status, CheckStatus::Failed);
}

#[tokio::test]
async fn a_suite_that_stops_at_its_old_failure_is_not_excused() {
    assert_eq!(status_of_own_suite("BROKEN net\n", "BROKEN net\n").await, CheckStatus::Failed);
}

#[tokio::test]
async fn an_old_failure_does_not_excuse_a_new_one() {
    let result = assessor().assess(&mut Scripted::new([exit(1, TWO_FAIL)], [exit(1, ONE_FAILS)]), &pytest()).await;
    assert_eq!(result.status, CheckStatus::Failed);
    assert_eq!(result.failing, ["test_a.py::test_new"]);
}

#[tokio::test]
async fn an_old_failure_that_the_task_names_must_be_fixed() {
    let mut assessor = Assessor { task: "Make test_old pass.".to_owned(), ..assessor() };
    let result = assessor.assess(&mut Scripted::new([exit(1, ONE_FAILS)], [exit(1, ONE_FAILS)]), &pytest()).await;
    assert_eq!(result.status, CheckStatus::Failed);
}

#[tokio::test]
async fn the_users_own_check_has_no_old_failures() {
    let check = Check { is_from_user: true, ..pytest() };
    assert_eq!(status(&check, Scripted::new([exit(1, ONE_FAILS)], [exit(1, ONE_FAILS)])).await, CheckStatus::Failed);
}

#[tokio::test]
async fn a_new_failure_behind_an_old_failing_step_is_found() {
    let runner = Scripted::new([exit(1, ONE_FAILS)], [exit(1, ONE_FAILS), exit(1, TWO_FAIL)]);
    assert_eq!(status(&check("make test", "pytest a\npytest b"), runner).await, CheckStatus::Failed);
}

#[tokio::test]
async fn without_a_view_a_failure_is_not_excused() {
    let result = assessor().assess(&mut Scripted::new([exit(1, ONE_FAILS)], []), &pytest()).await;
    assert_eq!(result.status, CheckStatus::Failed);
    assert!(result.summary.contains("cannot be told"));
}

#[tokio::test]
async fn a_dependency_that_was_always_missing_stops_the_check() {
    let runner = Scripted::new([exit(1, NO_MODULE)], [exit(1, NO_MODULE)]);
    assert_eq!(status(&pytest(), runner).await, CheckStatus::CouldNotRun);
}

#[tokio::test]
async fn a_dependency_that_the_turn_introduced_is_its_fault() {
    assert_eq!(status(&pytest(), Scripted::new([exit(1, NO_MODULE)], [exit(0, PASS)])).await, CheckStatus::Failed);
}

#[tokio::test]
async fn a_run_that_finds_no_test_is_empty() {
    assert_eq!(status(&pytest(), Scripted::new([exit(5, "no tests ran in 0.1s")], [])).await, CheckStatus::NoTests);
}

#[tokio::test]
async fn a_recipe_that_discards_a_failure_does_not_pass() {
    let runner = Scripted::new([exit(0, ONE_FAILS)], []);
    assert_eq!(status(&check("make test", "pytest || true"), runner).await, CheckStatus::Failed);
}

#[tokio::test]
async fn a_timeout_is_a_failure() {
    let run = Run::new(ExitReason::TimedOut(Duration::from_secs(1)), Arc::default(), None);
    assert_eq!(status(&pytest(), Scripted::new([run], [])).await, CheckStatus::Failed);
}

#[tokio::test]
async fn a_check_that_the_sandbox_blocked_passes_once_the_user_lifts_the_block() {
    let blocked = Run::new(ExitReason::Exited(1), Arc::default(), Some(SandboxDenial::Network));
    let runner = Scripted { unconfined: Some(exit(0, PASS)), ..Scripted::new([blocked], []) };
    assert_eq!(status(&pytest(), runner).await, CheckStatus::Passed);
}

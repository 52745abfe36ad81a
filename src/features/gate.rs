//! The gate at the end of a run: every feature, the whole suite, and the project's targets.

use anyhow::Result;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::failure::Failure;
use super::list::{Feature, FeatureList, Status, Target};
use super::metrics::{self, COVERAGE_FILES, Coverage};
use super::regression::{self, Broken, Retested};
use super::testing::TestRunner;
use super::{LIST_FILE, NOTES_FILE, cause};
use crate::agent::{Depth, Subject};
use crate::config::Settings;
use crate::protocol::{Report, Verdict};
use crate::shell::Stage;
use crate::workspace::{Workspace, kinds};
use crate::{text, validate};

const MAX_FEATURES_NAMED: usize = 10;

/// What running the project shows, as it is now.
#[derive(Default)]
pub struct Measurements {
    /// Why no test was run, if none was allowed to.
    pub skipped: Option<&'static str>,
    /// The failure of the environment that kept the tests from running.
    pub obstacle: Option<Failure>,
    pub retested: Retested,
    /// The verdict on the completed features' test cases and the whole suite together.
    pub suite: Option<Report>,
    /// The commands of the project's own tests, apart from the features' test cases.
    pub suite_commands: Vec<String>,
    /// The source files that took part in those runs as they are in no commit.
    pub uncommitted: Vec<String>,
    pub coverage: Option<Coverage>,
    /// Why the coverage command failed, if it did.
    pub coverage_failure: Option<String>,
    pub lint_errors: Option<usize>,
}

/// The gate's conclusion, as the report has it.
#[derive(Serialize)]
pub struct Gate {
    /// Whether every feature is completed, the tests pass, and the targets are met.
    pub passed: bool,
    /// The verdict on the completed features' test cases and the whole suite.
    pub verdict: Verdict,
    /// Why the verdict is what it is.
    pub validation: String,
    /// What misses its target, each with what to do next.
    pub misses: Vec<String>,
}

impl Measurements {
    /// Runs `init.sh`, the completed features' test cases, the whole suite, the coverage command and the linters.
    pub async fn take(settings: &Settings, list: &FeatureList, cancel: &CancellationToken) -> Result<Self> {
        let runner = TestRunner::open(settings, cancel).await?;
        let mut measured = Self::default();
        measured.obstacle = measured.run_tests(settings, &runner, list).await.err();
        measured.lint_errors = metrics::count_lint_errors(&runner).await;
        measured.coverage = metrics::coverage(runner.workspace());
        runner.shut_down().await;
        Ok(measured)
    }

    /// Runs only the linters, as the test cases may not run for the given reason.
    pub async fn without_tests(settings: &Settings, reason: &'static str) -> Result<Self> {
        let runner = TestRunner::open(settings, &CancellationToken::new()).await?;
        let lint_errors = metrics::count_lint_errors(&runner).await;
        runner.shut_down().await;
        let coverage = metrics::coverage(&Workspace::of(settings));
        Ok(Self { skipped: Some(reason), lint_errors, coverage, ..Self::default() })
    }

    async fn run_tests(
        &mut self,
        settings: &Settings,
        runner: &TestRunner<'_>,
        list: &FeatureList,
    ) -> Result<(), Failure> {
        let completed: Vec<&Feature> = list.with_status(Status::Completed).collect();
        if completed.is_empty() {
            return Ok(());
        }
        runner.run_init_script().await?;
        self.retested = regression::retest(runner, &completed).await?;

        let mut suite = validate::select_all(runner.workspace(), &settings.checks);
        suite.checks.retain(|check| check.stage == Stage::Test || check.is_from_user);
        suite.unavailable.retain(|(check, _)| check.stage == Stage::Test);
        self.suite_commands = suite.checks.iter().map(|check| check.command.clone()).collect();
        self.uncommitted = uncommitted_code(runner.workspace());
        let cases: Vec<String> = completed.iter().flat_map(|feature| feature.tests.clone()).collect();
        self.suite = Some(runner.judge(&Subject::default(), &cases, suite, Depth::ChecksOnly).await.report);

        if let Some(command) = list.targets().coverage_command {
            self.coverage_failure = match runner.run(&command).await {
                Ok(run) if run.exited_with_zero() => None,
                Ok(run) => Some(format!("`{command}` failed: {}", run.summary())),
                Err(why) => Some(format!("`{command}` may not run: {why}")),
            };
        }
        Ok(())
    }
}

impl Gate {
    /// `regression_rate` is `None` if it is not known. `stuck` describes the features that are blocked or have regressed.
    pub fn new(list: &FeatureList, measured: &Measurements, regression_rate: Option<f64>, stuck: Vec<String>) -> Self {
        let (verdict, validation) = match (&measured.suite, &measured.obstacle, measured.skipped) {
            (Some(suite), ..) if suite.verdict == Verdict::Passed => {
                (Verdict::Passed, describe_pass(suite, &measured.suite_commands))
            }
            (Some(suite), ..) => (suite.verdict, suite.validation.clone()),
            (None, Some(failure), _) => (Verdict::NotRun, format!("The environment is not ready: {}.", failure.reason)),
            (None, None, reason) => (Verdict::NotRun, reason.unwrap_or("No feature is completed yet.").to_owned()),
        };
        let mut misses: Vec<String> = measured.retested.broken.iter().map(describe_broken).collect();
        let has_built_any = list.with_status(Status::Completed).next().is_some();
        // A broken feature fails the suite too, and mending it comes first.
        if has_built_any && verdict != Verdict::Passed && misses.is_empty() {
            misses.push(describe_suite(verdict, &validation));
        }
        misses.extend(stuck);
        misses.extend(describe_unbuilt(list));
        let targets = list.targets();
        if has_built_any {
            misses.extend(targets.coverage.and_then(|target| miss_of_coverage(&target, measured)));
            misses.extend(targets.regressions.and_then(|target| miss_of_regressions(&target, regression_rate)));
        }
        Self { passed: misses.is_empty(), verdict, validation, misses }
    }
}

fn uncommitted_code(workspace: &Workspace) -> Vec<String> {
    let edits = cause::edits_since(workspace, "HEAD");
    edits.iter().filter(|edit| kinds::is_source(&edit.path)).map(|edit| workspace.show(edit.final_path())).collect()
}

/// Gives the suite's own count. A sum over all checks would count twice the tests that a test case runs too.
fn describe_pass(report: &Report, suite_commands: &[String]) -> String {
    let of_suite = report.checks.iter().filter(|check| suite_commands.contains(&check.command));
    let suites: Vec<String> = of_suite.map(|check| format!("`{}` ({})", check.command, check.summary)).collect();
    if suites.is_empty() {
        return "Every completed feature's test cases pass. No other suite was found.".to_owned();
    }
    format!("Every completed feature's test cases pass. The whole suite: {}.", suites.join(", "))
}

fn describe_broken(Broken { feature, failure }: &Broken) -> String {
    format!("{} is marked as completed, but {}. Run `coder-tui features run` to mend it.", feature.id, failure.reason)
}

fn describe_suite(verdict: Verdict, validation: &str) -> String {
    if verdict == Verdict::NotRun {
        return format!("The completed features are not shown to work. {validation}");
    }
    format!("The whole suite does not pass: {validation} Mend that, or add a feature whose test case it is.")
}

fn describe_unbuilt(list: &FeatureList) -> Option<String> {
    let is_unbuilt =
        |feature: &&Feature| !matches!(feature.status, Status::Completed | Status::Blocked | Status::Regression);
    let ids: Vec<&str> = list.features().iter().filter(is_unbuilt).map(|feature| feature.id.as_str()).collect();
    if ids.is_empty() {
        return None;
    }
    let next = if list.next_feature().is_some() {
        "Run `coder-tui features run` to go on"
    } else {
        "They wait for a blocked feature"
    };
    Some(format!("Not built yet: {}. {next}.", text::list(&ids, MAX_FEATURES_NAMED)))
}

fn miss_of_coverage(target: &Target, measured: &Measurements) -> Option<String> {
    let least = match target {
        Target::Percent(percent) => *percent,
        Target::Unreadable(value) => return Some(describe_unreadable("coverage", value)),
    };
    match measured.coverage {
        Some(Coverage { percent, is_current: true }) if percent >= least - f64::EPSILON * 100.0 => None,
        Some(Coverage { percent, is_current: true }) => Some(format!(
            "Coverage is {percent:.1}%, and the target is {least}%. Add a feature for the missing tests; {NOTES_FILE} \
             names the code that each commit left untested."
        )),
        _ => {
            let next = measured.coverage_failure.clone().unwrap_or_else(|| {
                format!("Give {LIST_FILE} a `- Coverage command:` that writes one of {}", COVERAGE_FILES.join(", "))
            });
            Some(format!("The coverage of the code as it is now is unknown, and the target is {least}%. {next}."))
        }
    }
}

fn miss_of_regressions(target: &Target, rate: Option<f64>) -> Option<String> {
    match (target, rate.map(|rate| 100.0 * rate)) {
        (Target::Unreadable(value), _) => Some(describe_unreadable("regression", value)),
        (Target::Percent(most), Some(percent)) if percent <= most + f64::EPSILON * 100.0 => None,
        (Target::Percent(most), Some(percent)) => Some(format!(
            "{percent:.0}% of the features have regressed, and the target is at most {most}%. Read the causes in \
             {NOTES_FILE} and mark those features as core; raise the target if you accept what happened."
        )),
        (Target::Percent(most), None) => Some(format!(
            "The share of regressions is unknown, and the target is at most {most}%. Commit .ai/history.json where the \
             features were built."
        )),
    }
}

fn describe_unreadable(name: &str, value: &str) -> String {
    format!("The {name} target “{value}” cannot be read. Write it in {LIST_FILE} as a percentage, such as 80%.")
}

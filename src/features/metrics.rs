//! Measures the project's code for the report: its lint errors and its test coverage.

use std::path::Path;
use std::time::SystemTime;

use super::testing::TestRunner;
use crate::logging::LogError;
use crate::shell::Stage;
use crate::text::{self, pattern};
use crate::validate;
use crate::workspace::{Workspace, kinds};

/// Where coverage tools leave their reports, in the Cobertura or the LCOV format.
pub const COVERAGE_FILES: [&str; 4] = ["coverage.xml", "cobertura.xml", "coverage/lcov.info", "lcov.info"];
const MAX_COVERAGE_FILE_BYTES: u64 = 64 << 20;
const MAX_LISTED_FILES: usize = 300_000;

/// The share of the project's lines that its tests run.
#[derive(Clone, Copy)]
pub struct Coverage {
    pub percent: f64,
    /// Whether the report is newer than all of the source code.
    pub is_current: bool,
}

/// Runs the project's linters and counts their errors. Returns `None` if no linter gave a result.
pub async fn count_lint_errors(runner: &TestRunner<'_>) -> Option<usize> {
    let mut total = None;
    for check in validate::root_checks(runner.workspace()) {
        if check.stage != Stage::Lint {
            continue;
        }
        let Some(run) = runner.run(&check.command).await.log_error("cannot run a linter") else { continue };
        let errors = run.findings.failures.len();
        // A linter that fails without naming an error has not counted anything.
        if run.exited_with_zero() || errors > 0 {
            total = Some(total.unwrap_or(0) + errors);
        }
    }
    total
}

/// Reads the line coverage from the report that the project's own coverage tool last wrote, if there is one.
pub fn coverage(workspace: &Workspace) -> Option<Coverage> {
    let paths = COVERAGE_FILES.iter().map(|name| workspace.root.join(name));
    let (written, path) = paths.filter_map(|path| Some((modified(&path)?, path))).max()?;
    let bytes = text::read_bytes(&path, MAX_COVERAGE_FILE_BYTES).log_error("cannot read a coverage report")?;
    let report = text::decode(&bytes);
    let fraction = cobertura_coverage(&report).or_else(|| lcov_coverage(&report))?;

    let files = workspace.files(MAX_LISTED_FILES);
    let mut sources = files.iter().map(|name| workspace.root.join(name)).filter(|path| kinds::is_source(path));
    let is_current = sources.all(|path| modified(&path).is_none_or(|time| time <= written));
    Some(Coverage { percent: 100.0 * fraction, is_current })
}

fn cobertura_coverage(report: &str) -> Option<f64> {
    pattern!(r#"line-rate="([\d.]+)""#).captures(report)?[1].parse().ok()
}

fn lcov_coverage(report: &str) -> Option<f64> {
    let sum =
        |label: &str| -> f64 { report.lines().filter_map(|line| line.strip_prefix(label)?.parse::<f64>().ok()).sum() };
    let lines_hit = sum("LH:");
    let lines_found = sum("LF:");
    if lines_found > 0.0 { Some(lines_hit / lines_found) } else { None }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

//! Measures the project's code for the report: its lint errors and its test coverage.

use std::path::Path;

use super::testing::TestRunner;
use crate::config::Settings;
use crate::logging::LogError;
use crate::shell::Stage;
use crate::text::{self, pattern};
use crate::validate;
use crate::workspace::Workspace;

const COBERTURA_FILES: [&str; 2] = ["coverage.xml", "cobertura.xml"];
const LCOV_FILES: [&str; 2] = ["coverage/lcov.info", "lcov.info"];
const MAX_COVERAGE_FILE_BYTES: u64 = 64 << 20;

/// Runs the project's linters and counts their errors. Returns `None` if no linter gave a result.
pub async fn count_lint_errors(settings: &Settings) -> Option<usize> {
    let runner = TestRunner::new(settings);
    let mut total = None;
    for check in validate::root_checks(&Workspace::of(settings)) {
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
    runner.shut_down().await;
    total
}

/// Reads the line coverage from the report that the project's own coverage tool last wrote, if there is one.
pub fn coverage_percent(root: &Path) -> Option<f64> {
    let fraction = cobertura_coverage(root).or_else(|| lcov_coverage(root))?;
    Some(100.0 * fraction)
}

fn cobertura_coverage(root: &Path) -> Option<f64> {
    for name in COBERTURA_FILES {
        if let Some(xml) = read_report(&root.join(name))
            && let Some(found) = pattern!(r#"line-rate="([\d.]+)""#).captures(&xml)
            && let Ok(fraction) = found[1].parse()
        {
            return Some(fraction);
        }
    }
    None
}

fn lcov_coverage(root: &Path) -> Option<f64> {
    let lcov = LCOV_FILES.iter().find_map(|name| read_report(&root.join(name)))?;
    let sum =
        |label: &str| -> f64 { lcov.lines().filter_map(|line| line.strip_prefix(label)?.parse::<f64>().ok()).sum() };
    let lines_hit = sum("LH:");
    let lines_found = sum("LF:");
    if lines_found > 0.0 { Some(lines_hit / lines_found) } else { None }
}

fn read_report(path: &Path) -> Option<String> {
    if !path.exists() {
        return None;
    }
    let bytes = text::read_bytes(path, MAX_COVERAGE_FILE_BYTES).log_error("cannot read a coverage report")?;
    Some(text::decode(&bytes).into_owned())
}

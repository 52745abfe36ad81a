//! What a check's run means for the verdict.

use super::{Check, Run};
use crate::protocol::{CheckReport, RunStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckStatus {
    Passed,
    /// The check found no test to run.
    NoTests,
    /// The check fails, and the turn may be the cause.
    Failed,
    /// Everything that fails also failed before the turn.
    Preexisting,
    /// The machine or the permission rules kept the check from running.
    CouldNotRun,
}

/// A check with its assessed result.
#[derive(Clone, Debug)]
pub struct CheckResult {
    pub check: Check,
    pub status: CheckStatus,
    /// A few words on the result, or the reason why the check could not run.
    pub summary: String,
    /// The failures that the turn must fix.
    pub failing: Vec<String>,
    /// The failures that were there before the turn.
    pub already_failing: Vec<String>,
    /// `None` if the check never started.
    pub run: Option<Run>,
}

impl CheckResult {
    /// Makes the result of a check that could not run.
    pub fn could_not_run(check: &Check, reason: String) -> Self {
        Self {
            check: check.clone(),
            status: CheckStatus::CouldNotRun,
            summary: reason,
            failing: Vec::new(),
            already_failing: Vec::new(),
            run: None,
        }
    }

    pub(super) fn new(check: &Check, status: CheckStatus, run: Run) -> Self {
        Self {
            check: check.clone(),
            status,
            summary: run.summary(),
            failing: if status == CheckStatus::Failed { run.failing() } else { Vec::new() },
            already_failing: Vec::new(),
            run: Some(run),
        }
    }

    /// Returns the result as the turn's report shows it.
    pub fn report(&self) -> CheckReport {
        CheckReport {
            command: self.check.command.clone(),
            status: match self.status {
                CheckStatus::Passed => RunStatus::Passed,
                CheckStatus::Failed | CheckStatus::Preexisting => RunStatus::Failed,
                CheckStatus::NoTests | CheckStatus::CouldNotRun => RunStatus::Skipped,
            },
            summary: self.summary.clone(),
            tests_passed: self.run.as_ref().and_then(|run| run.findings.tally).map(|tally| tally.passed),
            failing: self.failing.clone(),
            already_failing: self.already_failing.clone(),
        }
    }
}

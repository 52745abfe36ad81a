//! One finished run of a command, with what its output says.

use std::sync::Arc;

use super::findings::Failure;
use super::symptom::Symptom;
use super::{Check, Findings};
use crate::exec::{ExitReason, SandboxDenial};
use crate::shell::Stage;

/// A command that has ended.
#[derive(Clone, Debug)]
pub struct Run {
    pub exit_reason: ExitReason,
    pub output: Arc<String>,
    pub findings: Findings,
    /// What the sandbox refused, if the command failed or may have skipped something for that reason.
    pub sandbox_denial: Option<SandboxDenial>,
}

impl Run {
    pub fn new(ending: ExitReason, output: Arc<String>, sandbox_denial: Option<SandboxDenial>) -> Self {
        let sandbox_denial = sandbox_denial.filter(|denial| ending != ExitReason::Exited(0) || denial.is_certain());
        Self { findings: Findings::read(&output), sandbox_denial, exit_reason: ending, output }
    }

    /// Whether the command exited with 0.
    pub fn exited_with_zero(&self) -> bool {
        self.exit_reason == ExitReason::Exited(0)
    }

    /// Whether the command ended by itself, rather than being stopped or never started.
    pub fn has_ended(&self) -> bool {
        self.exit_reason.code().is_some()
    }

    /// Whether anything failed. A recipe that is told to keep going exits with 0 even then.
    pub fn has_failed(&self) -> bool {
        !self.exited_with_zero() || self.findings.failed_count() > 0 || self.findings.has_failed_step()
    }

    /// Whether both runs ended in the same way, with the same totals.
    pub fn has_same_result(&self, other: &Self) -> bool {
        self.exit_reason == other.exit_reason && self.findings.tally == other.findings.tally
    }

    /// Whether this run counts as a pass of `check`.
    ///
    /// The exit code is not enough: `gofmt -l`, or a recipe that ends in `|| true`, exits with 0 after a failure.
    pub fn passes(&self, check: &Check) -> bool {
        if !self.exited_with_zero() {
            return false;
        }
        if check.stage == Stage::Format {
            return self.findings.failures.is_empty();
        }
        if check.discards_exit_code() && !self.has_passing_tests() && !self.findings.ran_no_test() {
            return false;
        }
        self.findings.failed_count() == 0 || !check.is_indirect()
    }

    /// Returns a few words on the result: the totals, and how the command ended unless they explain that.
    pub fn summary(&self) -> String {
        match self.findings.headline() {
            Some(headline) if self.exit_reason.code().is_some() => {
                if self.exited_with_zero() || !self.findings.failures.is_empty() {
                    headline
                } else {
                    format!("{}, {headline}", self.exit_reason.describe())
                }
            }
            _ => self.exit_reason.describe(),
        }
    }

    /// Returns the names of the failing tests and diagnostics.
    pub fn failing(&self) -> Vec<String> {
        names(&self.findings.failures)
    }

    /// Returns what the user must do, if the sandbox or a missing program caused the failure.
    pub fn environment_advice(&self, check: &Check) -> Option<String> {
        match (&self.sandbox_denial, self.symptom()) {
            (Some(denial), _) => Some(denial.advice(&check.body)),
            (None, Some(symptom @ Symptom::MissingProgram(_))) => Some(symptom.advice()),
            _ => None,
        }
    }

    /// Returns the denial if the run was refused one of the user's services, and so differs from a run in their shell.
    pub fn refused_service(&self) -> Option<&SandboxDenial> {
        self.sandbox_denial.as_ref().filter(|denial| denial.is_certain())
    }

    /// Whether a runner counted at least one test that passed.
    pub fn has_passing_tests(&self) -> bool {
        self.findings.passed_count() > 0
    }

    /// Returns what a failed run says it could not find.
    pub fn symptom(&self) -> Option<Symptom> {
        if self.exited_with_zero() { None } else { Symptom::in_output(&self.output, self.exit_reason.code()) }
    }
}

pub(super) fn names(failures: &[Failure]) -> Vec<String> {
    failures.iter().map(|failure| failure.name.clone()).collect()
}

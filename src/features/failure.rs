//! Why an attempt at a feature failed, and who could put that right.

use crate::context::compress::{self, FAILURE_BUDGET};
use crate::protocol::{Report, Status, Verdict};
use crate::shell;
use crate::text::pattern;
use crate::validate::{Check, CheckResult, CheckStatus, Run, Symptom};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// The code is wrong. This is the only kind that goes back to the developer.
    Code,
    /// `init.sh` fails or a tool is missing. That would stop every feature, so it is mended or the run stops.
    Environment,
    /// The sandbox or a permission rule refuses something that the feature needs.
    Permission,
    /// The feature cannot be built as it is described.
    Requirement,
}

impl FailureKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Environment => "environment",
            Self::Permission => "permission",
            Self::Requirement => "requirement",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// A short explanation, for the user and the feature list.
    pub reason: String,
    /// The command that failed, if one did.
    pub command: Option<String>,
    pub output: String,
    /// A program or dependency that the command could not find, and that `init.sh` might provide.
    pub missing: Option<Symptom>,
    /// The ids of the completed features that the attempt broke.
    pub broke: Vec<String>,
}

impl Failure {
    pub fn new(kind: FailureKind, reason: String) -> Self {
        Self { kind, reason, command: None, output: String::new(), missing: None, broke: Vec::new() }
    }

    pub fn in_code(reason: String) -> Self {
        Self::new(FailureKind::Code, reason)
    }

    /// The failure of a command that was not allowed to run.
    pub fn refused(command: &str, why: &str) -> Self {
        Self::new(FailureKind::Permission, format!("`{command}` may not run: {why}"))
    }

    /// The failure that the developer's session ended in, if any.
    pub fn from_report(report: &Report) -> Option<Self> {
        let (kind, reason) = if report.verdict == Verdict::Failed {
            (FailureKind::Code, report.validation.clone())
        } else if report.blockers.is_empty() {
            return None;
        } else if report.status == Status::Failed {
            (FailureKind::Code, report.blockers.join(" "))
        } else if report.refused.is_empty() {
            (FailureKind::Requirement, report.blockers.join(" "))
        } else {
            (FailureKind::Permission, format!("{} {}", report.blockers.join(" "), report.refused.join(" ")))
        };
        let output = report.commands_run.iter().rev().find_map(|run| run.output.clone()).unwrap_or_default();
        Some(Self { output, ..Self::new(kind, reason) })
    }

    /// The failure of a test case, if it did not pass. One that finds no test to run has not passed.
    pub fn of_test_case(result: &CheckResult) -> Option<Self> {
        let Some(run) = &result.run else { return Some(Self::refused(&result.check.command, &result.summary)) };
        if run.passes(&result.check) && !run.findings.ran_no_test() {
            return None;
        }
        if result.status == CheckStatus::CouldNotRun || lacks_its_own_program(&result.check.command, run) {
            return Some(Self::of_run(&result.check, run));
        }
        Some(Self::of_code(&result.check, run))
    }

    /// The failure of a run that may be the machine's fault.
    pub fn of_run(check: &Check, run: &Run) -> Self {
        let command = &check.command;
        let mut failure = Self::of_code(check, run);
        failure.missing = match run.symptom() {
            // Writing a program of the project, such as `./app`, is the developer's job.
            Some(Symptom::MissingProgram(name)) if name.starts_with("./") && !is_known_tool(&name) => None,
            Some(symptom @ (Symptom::MissingProgram(_) | Symptom::MissingDependency(_))) => Some(symptom),
            _ => None,
        };
        if let Some(denial) = &run.sandbox_denial {
            failure.kind = FailureKind::Permission;
            failure.reason = format!("`{command}` cannot run: {}", denial.advice(&check.body));
        } else if let Some(Symptom::MissingProgram(name)) = &failure.missing
            && (is_known_tool(name) || lacks_its_own_program(command, run))
        {
            failure.kind = FailureKind::Environment;
            failure.reason = format!("`{command}` needs `{name}`, which is not installed");
        }
        failure
    }

    fn of_code(check: &Check, run: &Run) -> Self {
        let mut reason = format!("`{}` failed: {}", check.command, run.summary());
        if !run.failing().is_empty() {
            reason += &format!(" ({})", crate::text::list(&run.failing(), 3));
        }
        let output = compress::compress(&run.output, FAILURE_BUDGET, "");
        Self { command: Some(check.command.clone()), output, ..Self::in_code(reason) }
    }

    /// The name of what is `missing`.
    pub fn missing_name(&self) -> Option<&str> {
        match &self.missing {
            Some(Symptom::MissingProgram(name) | Symptom::MissingDependency(name)) => Some(name),
            _ => None,
        }
    }

    /// Whether two features failed for one reason, so that a third would most likely fail too.
    pub fn has_same_cause(&self, other: &Self) -> bool {
        let were_both_refused = self.kind == FailureKind::Permission && other.kind == FailureKind::Permission;
        let lack_the_same = self.missing.is_some() && self.missing == other.missing;
        let fail_alike = self.command == other.command && !self.output.is_empty() && self.output == other.output;
        were_both_refused || lack_the_same || (fail_alike && self.broke.is_empty())
    }

    /// The reason, followed by the output.
    pub fn in_full(&self) -> String {
        format!("{}\n{}", self.reason, self.output).trim_end().to_owned()
    }
}

/// Whether a program is a test runner or build tool, and so nothing that the project itself will write.
fn is_known_tool(name: &str) -> bool {
    shell::stage(&[name]).is_some() || shell::stage(&[name, "test"]).is_some()
}

/// Whether the program with which the command starts is looked for on `PATH`, and is not there.
fn lacks_its_own_program(command: &str, run: &Run) -> bool {
    let Some(found) = pattern!(r"^(?:cd \S+ && )?([\w.+-]+)(?:\s|$)").captures(command.trim()) else { return false };
    run.exit_reason.code() == Some(127) && run.symptom() == Some(Symptom::MissingProgram(found[1].to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::ExitReason;

    fn failure_of(command: &str, exit_code: i32, output: &str) -> Failure {
        let run = Run::new(ExitReason::Exited(exit_code), output.to_owned().into(), None);
        Failure::of_run(&Check::scripted(command, ""), &run)
    }

    #[test]
    fn a_missing_test_runner_is_the_environments_fault() {
        let failure = failure_of("python3 -m pytest", 1, "/usr/bin/python3: No module named pytest\n");
        assert_eq!(failure.kind, FailureKind::Environment);
    }

    #[test]
    fn a_missing_module_may_be_the_one_to_write() {
        let failure = failure_of("python3 -m todo add", 1, "/usr/bin/python3: No module named todo\n");
        assert_eq!((failure.kind, failure.missing_name()), (FailureKind::Code, Some("todo")));
    }

    #[test]
    fn a_missing_shell_function_is_the_codes_fault() {
        assert_eq!(failure_of(". ./cart.sh; total 2 3", 127, "sh: 1: total: not found\n").kind, FailureKind::Code);
    }

    #[test]
    fn two_test_cases_that_print_the_same_have_not_the_same_cause() {
        let [one, other] = ["check a", "check b"].map(|command| failure_of(command, 1, "AssertionError\n"));
        assert!(!one.has_same_cause(&other) && one.has_same_cause(&one));
    }
}

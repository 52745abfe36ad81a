//! Why an attempt at a feature failed, and whether another attempt could help.

use crate::protocol::{Report, Status, Verdict};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// The code is wrong. This is the only kind that goes back to the developer.
    Code,
    /// The machine or the permission rules are in the way, as when a tool is missing.
    Environment,
    /// The feature cannot be built as it is described.
    Requirement,
}

impl FailureKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Environment => "environment",
            Self::Requirement => "requirement",
        }
    }
}

pub struct Failure {
    pub kind: FailureKind,
    /// A short explanation, for the user and the feature list.
    pub reason: String,
    /// The output of the command that failed, if one did.
    pub output: String,
}

impl Failure {
    pub fn in_code(reason: String) -> Self {
        Self { kind: FailureKind::Code, reason, output: String::new() }
    }

    pub fn in_environment(reason: String) -> Self {
        Self { kind: FailureKind::Environment, reason, output: String::new() }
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
            (FailureKind::Environment, format!("{} {}", report.blockers.join(" "), report.refused.join(" ")))
        };
        let output = report.commands_run.iter().rev().find_map(|run| run.output.clone()).unwrap_or_default();
        Some(Self { kind, reason, output })
    }

    /// The reason, followed by the output.
    pub fn in_full(&self) -> String {
        format!("{}\n{}", self.reason, self.output)
    }
}

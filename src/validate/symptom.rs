//! Recognises a check that failed because this machine lacks something.

use crate::lang::{self, LineKind, OutputLine};
use crate::text::{self, pattern};

/// Only the end of a long output is searched.
const MAX_SEARCHED_BYTES: usize = 256 << 10;

/// Something that a failed check says it could not find.
#[derive(Clone, Debug, PartialEq)]
pub enum Symptom {
    MissingProgram(String),
    /// A script, make target or package script that the check names.
    MissingScript(String),
    MissingDependency(String),
    NoNetwork,
}

impl Symptom {
    pub fn in_output(output: &str, exit_code: Option<i32>) -> Option<Self> {
        let output = text::tail(output, MAX_SEARCHED_BYTES);
        let known: Vec<OutputLine> = output.lines().flat_map(lang::read_line).collect();
        let named = |kind| known.iter().find(|line| line.kind == kind).map(OutputLine::name);
        let offline = pattern!(
            r"(?i)network is unreachable|could not resolve host|temporary failure in name resolution|connection refused|ECONNREFUSED"
        );
        if let Some(name) = named(LineKind::MissingProgram) {
            Some(Self::MissingProgram(name))
        } else if matches!(exit_code, Some(126 | 127)) {
            // The shell's codes for a program that is not executable or not found.
            Some(Self::MissingProgram("the check's program".to_owned()))
        } else if let Some(name) = named(LineKind::MissingDependency) {
            Some(Self::MissingDependency(name))
        } else if let Some(name) = named(LineKind::MissingScript) {
            Some(Self::MissingScript(name))
        } else if offline.is_match(output) {
            Some(Self::NoNetwork)
        } else {
            None
        }
    }

    /// Says what is missing and what the user can do about it.
    pub fn advice(&self) -> String {
        match self {
            Self::MissingProgram(name) => {
                format!("`{name}` was not found or is not executable; install it, or name another check with --check")
            }
            Self::MissingScript(name) => format!("the project has no `{name}`; name another check with --check"),
            Self::MissingDependency(name) => {
                format!("the dependency `{name}` is missing; install the project's dependencies")
            }
            Self::NoNetwork => "a service or the network cannot be reached; \
                start it, and open a local port with --allow host:localhost:PORT"
                .to_owned(),
        }
    }
}

//! Reads the lines for which a language has a pattern.

use std::collections::BTreeMap;

use super::counts::Counts;
use super::{Failure, Findings, Line, Tally};
use crate::lang::{self, LineKind, OutputLine};

#[derive(Clone, Copy, PartialEq, Eq)]
enum ProgramResult {
    Passed,
    Skipped,
    /// With whether its own output named a failing test.
    Failed {
        is_explained: bool,
    },
}

#[derive(Default)]
pub struct KnownLineReader {
    in_list_of_failures: bool,
    /// The results of whole test programs, as CTest and Meson report them.
    programs: BTreeMap<String, ProgramResult>,
    /// The failed program whose output follows.
    current_program: Option<String>,
}

impl KnownLineReader {
    /// Returns whether the line was understood.
    pub fn read(&mut self, line: Line, findings: &mut Findings) -> bool {
        let mut is_understood = false;
        for known in lang::read_line(line.text) {
            match known.kind {
                LineKind::StoppedEarly => findings.stopped_early = true,
                LineKind::MissingProgram | LineKind::MissingDependency | LineKind::MissingScript => {}
                _ if is_understood => {}
                _ => is_understood = self.read_result(&known, line, findings),
            }
        }
        is_understood
    }

    /// Counts the programs in place of their tests, whose totals are shown only for the programs that fail.
    pub fn finish(self, findings: &mut Findings) {
        if self.programs.is_empty() {
            return;
        }
        let mut tally = Tally::default();
        for result in self.programs.into_values() {
            match result {
                ProgramResult::Passed => tally.passed += 1,
                ProgramResult::Skipped => tally.skipped += 1,
                ProgramResult::Failed { is_explained } => {
                    tally.failed += 1;
                    // The program's name alone would not show a second failure within it.
                    findings.is_partial |= !is_explained;
                }
            }
        }
        findings.tally = Some(tally);
    }

    fn read_result(&mut self, known: &OutputLine, line: Line, findings: &mut Findings) -> bool {
        match known.kind {
            LineKind::Totals => findings.count(totals(known, line)),
            LineKind::FailedTest => self.add_failed_test(known, line, findings),
            LineKind::ListedTest if self.in_list_of_failures => self.add_failed_test(known, line, findings),
            LineKind::FailuresHeading => self.in_list_of_failures = true,
            LineKind::OtherHeading => self.in_list_of_failures = false,
            LineKind::TestProgram => self.add_program(known, line, findings),
            LineKind::FailedStep => findings.failed_steps.push(known.name()),
            LineKind::Diagnostic => {
                let group = |name| known.group(name).unwrap_or_default();
                let message = Line { text: group("message"), ..line };
                findings.add(Failure::diagnostic(group("file"), known.group("line"), message));
            }
            _ => return false,
        }
        true
    }

    fn add_failed_test(&mut self, known: &OutputLine, line: Line, findings: &mut Findings) {
        if let Some(program) = &self.current_program {
            self.programs.insert(program.clone(), ProgramResult::Failed { is_explained: true });
        }
        findings.add(Failure::test(&known.name(), line.index));
    }

    fn add_program(&mut self, known: &OutputLine, line: Line, findings: &mut Findings) {
        let name = known.name();
        self.current_program = None;
        let result = if known.group("passed").is_some() {
            ProgramResult::Passed
        } else if known.group("skipped").is_some() {
            ProgramResult::Skipped
        } else {
            findings.add(Failure::test(&name, line.index));
            self.current_program = Some(name.clone());
            ProgramResult::Failed { is_explained: false }
        };
        // Meson lists a failed program once more at the end.
        self.programs.entry(name).or_insert(result);
    }
}

fn totals(known: &OutputLine, line: Line) -> Tally {
    let [passed, failed, skipped] = ["passed", "failed", "skipped"].map(|name| known.group(name)?.parse().ok());
    if passed.or(failed).or(skipped).is_none() {
        return Counts::read(line.text).tally();
    }
    Tally { passed: passed.unwrap_or(0), failed: failed.unwrap_or(0), skipped: skipped.unwrap_or(0) }
}

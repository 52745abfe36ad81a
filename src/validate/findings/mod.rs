//! Reads failing tests, test counts and diagnostics out of a command's output.
//!
//! Every line is offered to every reader, because a wrapper such as `make` may print the output of several tools.
//! What one line says by itself is a pattern in [`crate::lang`]. The readers here are for what takes several lines.

mod counts;
mod diagnostics;
mod failed_tests;
mod junit;
mod known_lines;
mod totals;

use std::collections::HashMap;

use self::diagnostics::DiagnosticReader;
use self::failed_tests::FailedTestReader;
use self::known_lines::KnownLineReader;
use self::totals::TotalsReader;
use crate::text::{self, pattern};

/// A run with more failures than this is not compared with another one by one.
const MAX_FAILURES: usize = 5000;
/// A longer line is data that a test printed, not a tool's report.
const MAX_LINE_BYTES: usize = 2000;
const MAX_NAME_CHARS: usize = 240;

/// Starts the line that a replayed recipe prints for each step that fails.
pub const FAILED_STEP_PREFIX: &str = "failed step: ";

/// A failing test or a diagnostic.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// A test's name, or `file:line: message`.
    pub name: String,
    /// Identifies the failure across runs, so it has no line numbers.
    key: String,
    pub is_test: bool,
    /// The index of the output line that names it.
    pub line: usize,
}

/// The numbers of tests that the runners reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl Failure {
    fn test(name: &str, line: usize) -> Self {
        // A runner's report and its console join the parts of a name in different ways.
        let end = name.find(['[', ' ']).unwrap_or(name.len());
        let key = pattern!(r"\.py::|::|[/\\]").replace_all(name[..end].trim_end_matches(".py"), ".") + &name[end..];
        Self { name: name.to_owned(), key: key.into_owned(), is_test: true, line }
    }

    fn diagnostic(file: &str, line_number: Option<&str>, message: Line) -> Self {
        let text = message.text.split_whitespace().collect::<Vec<_>>().join(" ");
        let name = match line_number {
            Some(number) => format!("{file}:{number}: {text}"),
            None => format!("{file}: {text}"),
        };
        let key = format!("{file} {}", pattern!(r"line \d+").replace_all(&text, ""));
        Self { name, key, is_test: false, line: message.index }
    }
}

impl Tally {
    fn add(&mut self, more: Self) {
        self.passed = self.passed.saturating_add(more.passed);
        self.failed = self.failed.saturating_add(more.failed);
        self.skipped = self.skipped.saturating_add(more.skipped);
    }
}

/// What a command's output says about its tests and diagnostics.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub failures: Vec<Failure>,
    /// `None` if no runner reported a count.
    pub tally: Option<Tally>,
    /// Whether failures may be missing from the list: the run stopped early, or counted more than it named.
    pub is_partial: bool,
    /// Whether the output shows that the run ended before all its tests had run.
    pub stopped_early: bool,
    /// What failed the run without failing a test, such as a step of a recipe or a coverage threshold.
    failed_steps: Vec<String>,
}

/// One line of the output, with its index.
#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a str,
    index: usize,
}

impl<'a> Line<'a> {
    /// Returns the first group of `pattern` that matched.
    fn capture(self, pattern: &regex::Regex) -> Option<&'a str> {
        Some(pattern.captures(self.text)?.iter().skip(1).flatten().next()?.as_str())
    }

    fn indent(self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    /// A quick filter that spares most lines of a long log the readers' many patterns.
    fn may_be_report(self) -> bool {
        if self.text.ends_with(" PASSED") || self.text.ends_with("... ok") {
            return false;
        }
        let keywords = pattern!(
            r"(?i)fail|error|warn|pass|ok\b|-->|reformat|no test|^\s*(ran|running|diff in|test|# |[●✖▶ℹ?/])|:\d+|skip|stopping|bail|cover|^make: |^\S+\.\w+$"
        );
        keywords.is_match(self.text) || pattern!(r"^[A-Z]+\d+ |^[a-z-]+: ").is_match(self.text)
    }
}

impl Findings {
    pub fn read(output: &str) -> Self {
        let mut findings = Self::default();
        let mut known = KnownLineReader::default();
        let mut tests = FailedTestReader::default();
        let mut totals = TotalsReader::default();
        let mut diagnostics = DiagnosticReader::default();
        for (index, text) in output.lines().enumerate().filter(|(_, text)| text.len() < MAX_LINE_BYTES) {
            let line = Line { text, index };
            tests.note_heading(line, &findings);
            totals.note_hints(line);
            if known.read(line, &mut findings) {
                continue;
            }
            if line.may_be_report() && !tests.read(line, &mut findings) && !totals.read(line, &mut findings) {
                diagnostics.read(line, &mut findings);
            }
        }
        known.finish(&mut findings);
        totals.finish(&mut findings);
        tests.finish(&mut findings);
        let has_unnamed_failures = findings.failed_count() > findings.failed_tests().count() as u64;
        findings.is_partial |= has_unnamed_failures || findings.stopped_early || findings.is_full();
        findings
    }

    /// Replaces the counts and failing tests with those of the runner's own report, which is in JUnit XML.
    pub fn apply_report(&mut self, report: &str) {
        junit::apply(report, self);
    }

    /// Returns the failures that `baseline` does not account for. Two alike need two in the baseline.
    pub fn new_since(&self, baseline: &Self) -> Vec<Failure> {
        let mut unmatched: HashMap<&str, usize> = HashMap::new();
        for failure in &baseline.failures {
            *unmatched.entry(&failure.key).or_default() += 1;
        }
        let mut new = Vec::new();
        for failure in &self.failures {
            match unmatched.get_mut(failure.key.as_str()) {
                Some(count) if *count > 0 => *count -= 1,
                _ => new.push(failure.clone()),
            }
        }
        if new.is_empty() {
            for step in self.failed_steps.iter().filter(|step| !baseline.failed_steps.contains(step)) {
                new.push(Failure { name: step.clone(), key: step.clone(), is_test: false, line: 0 });
            }
        }
        new
    }

    /// Whether a runner said that it ran no test. Output without any count does not say so.
    pub fn ran_no_test(&self) -> bool {
        self.tally.is_some_and(|tally| tally.passed == 0 && tally.failed == 0)
    }

    pub fn has_failed_step(&self) -> bool {
        !self.failed_steps.is_empty()
    }

    pub fn passed_count(&self) -> u64 {
        self.tally.map_or(0, |tally| tally.passed)
    }

    pub fn failed_count(&self) -> u64 {
        self.tally.map_or(0, |tally| tally.failed)
    }

    pub fn skipped_count(&self) -> u64 {
        self.tally.map_or(0, |tally| tally.skipped)
    }

    /// Returns a few words such as `12 passed, 1 failed` or `3 problems`, or `None` if nothing was counted.
    pub fn headline(&self) -> Option<String> {
        let problems = self.failures.iter().filter(|failure| !failure.is_test).count();
        match (self.passed_count(), self.failed_count()) {
            (0, 0) if problems > 0 => Some(text::count(problems, "problem")),
            (0, 0) if self.skipped_count() > 0 => Some(format!("{} skipped, and no test ran", self.skipped_count())),
            (0, 0) => self.tally.map(|_| "no test ran".to_owned()),
            (passed, 0) => Some(format!("{passed} passed")),
            (0, failed) => Some(format!("{failed} failed")),
            (passed, failed) => Some(format!("{passed} passed, {failed} failed")),
        }
    }

    fn failed_tests(&self) -> impl Iterator<Item = &Failure> {
        self.failures.iter().filter(|failure| failure.is_test)
    }

    fn is_full(&self) -> bool {
        self.failures.len() >= MAX_FAILURES
    }

    /// Adds a failure, unless the output has already named it.
    fn add(&mut self, mut failure: Failure) {
        failure.name = text::fit(&failure.name, MAX_NAME_CHARS);
        let is_same = |other: &Failure| other.name == failure.name && other.key == failure.key;
        if !self.is_full() && !self.failures.iter().any(is_same) {
            self.failures.push(failure);
        }
    }

    fn count(&mut self, more: Tally) {
        self.tally.get_or_insert_default().add(more);
    }
}

#[cfg(test)]
mod tests;

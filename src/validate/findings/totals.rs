//! Reads how many tests passed and failed, and whether the run reached its end.

use super::{FAILED_STEP_PREFIX, Findings, Line, Tally};
use crate::text::pattern;

#[derive(Default)]
pub struct TotalsReader {
    /// From unittest's `Ran 3 tests`. A later line says how many of them failed.
    unittest_total: u64,
    /// Whether any test passed, of those that `go test -v` has listed for the current package.
    go_test_passed: Option<bool>,
    /// The index of the first failure that has not been assigned to its Go package.
    go_package_start: usize,
    /// Pytest's mark for each test, which is counted if the run is too quiet to print totals.
    progress_marks: String,
}

impl TotalsReader {
    pub fn note_progress_marks(&mut self, line: Line) {
        if line.text.ends_with("%]") {
            self.progress_marks.extend(line.capture(pattern!(r"^(?:\S+\.py )?([.sxXFE]+) +\[ *\d+%\]$")));
        }
    }

    /// Returns whether the line was understood.
    pub fn read(&mut self, line: Line, findings: &mut Findings) -> bool {
        if let Some(tally) = totals(line).or_else(|| self.unittest(line)).or_else(|| self.go(line, findings)) {
            findings.count(tally);
        } else if let Some(result) = line.capture(pattern!(r"^--- (PASS|SKIP): ")) {
            *self.go_test_passed.get_or_insert_default() |= result == "PASS";
        } else if let Some(step) = failed_step(line) {
            findings.failed_steps.push(step.to_owned());
        } else {
            let stopped_early = pattern!(
                r"^!+ (stopping after|Interrupted)|^Bail out!|^panic: |\(signal: \d+|^Test Suites: .* \d+ of \d+ total"
            );
            findings.stopped_early |= stopped_early.is_match(line.text);
            return false;
        }
        true
    }

    pub fn finish(self, findings: &mut Findings) {
        if findings.tally.is_none() && !self.progress_marks.is_empty() {
            findings.count(Tally {
                passed: self.progress_marks.matches('.').count() as u64,
                failed: self.progress_marks.matches(['F', 'E']).count() as u64,
            });
        }
    }

    fn unittest(&mut self, line: Line) -> Option<Tally> {
        if let Some(total) = line.capture(pattern!(r"^Ran (\d+) tests? in ")) {
            self.unittest_total = total.parse().unwrap_or(0);
            return Some(Tally::default());
        }
        if self.unittest_total == 0 || !pattern!(r"^(OK|FAILED)( \(.*\))?$").is_match(line.text) {
            return None;
        }
        let failed = sum(line, pattern!(r"(?:\(|, )(?:failures|errors|unexpected successes)=(\d+)"));
        let skipped = sum(line, pattern!(r"(?:skipped|expected failures)=(\d+)"));
        let total = std::mem::take(&mut self.unittest_total);
        Some(Tally { passed: total.saturating_sub(failed).saturating_sub(skipped), failed })
    }

    /// Reads the result of a Go package. Go prints no totals, so a package that passes counts as one test.
    fn go(&mut self, line: Line, findings: &mut Findings) -> Option<Tally> {
        let (_, [result, package, remark]) = pattern!(r"^(ok|FAIL) *\t(\S+)\s+(.*)").captures(line.text)?.extract();
        let failures = &mut findings.failures[self.go_package_start..];
        for failure in failures.iter_mut() {
            failure.key += package;
        }
        let failed_tests = failures.iter().filter(|failure| failure.is_test).count() as u64;
        self.go_package_start = findings.failures.len();
        // `[build failed]` or `[setup failed]`.
        findings.is_partial |= remark.contains("failed]");
        let ran_tests = self.go_test_passed.take() != Some(false) && !remark.contains("no tests to run");
        if result == "ok" {
            Some(Tally { passed: u64::from(ran_tests), failed: 0 })
        } else {
            Some(Tally { passed: 0, failed: failed_tests.max(1) })
        }
    }
}

/// Reads a line that holds a runner's totals, or says that there was nothing to run.
fn totals(line: Line) -> Option<Tally> {
    let has_totals = pattern!(
        r"(?x) ^test\ result:\                                                      # cargo test
          | ^=*\ ?(\d+\ [a-z]+(\ [a-z]+)?(,\ )?)+\ in\ [\d.]+s | ^=*\ ?no\ tests\ ran  # pytest
          | ^\s*Tests:?\ +(\d+\ [a-z]|no\ tests) | ^No\ tests?\ (files\ )?found       # jest, vitest
          | ^\s+\d+\ (passing|failing)\b                                             # mocha
          | ^(\#|ℹ)\ (pass|fail)\ +\d+$                                              # node --test
          | ^\?\s+\S+\s+\[no\ test\ files\] | ^\t\S+\t+coverage:\ 0\.0%               # go test
          | ^make:\ (Nothing\ to\ be\ done\ for\ .\S*(test|check)|.\S*(test|check)\S*\ is\ up\ to\ date)"
    );
    if !has_totals.is_match(line.text) {
        return None;
    }
    Some(Tally {
        passed: sum(line, pattern!(r"(\d+) (?:passed|passing|xpassed)\b|^. pass +(\d+)")),
        failed: sum(line, pattern!(r"(\d+) (?:failed|failing|errors?)\b|^. fail +(\d+)")),
    })
}

/// Reads a line that fails a run without failing a test.
fn failed_step(line: Line<'_>) -> Option<&str> {
    let step = pattern!(
        r"(?x) ^make(?:\[\d+\])?:\ \[(.*)\]\ Error\ \d+\ \(ignored\)
          | (Unhandled\ (?:Rejection|Errors?) | coverage\ threshold | Jest:\ Coverage\ for\ \w+ | Required\ test\ coverage.*not\ reached)"
    );
    line.capture(step).or_else(|| line.text.strip_prefix(FAILED_STEP_PREFIX))
}

/// Adds up the numbers that the groups of `pattern` capture anywhere in the line.
fn sum(line: Line, pattern: &regex::Regex) -> u64 {
    let mut sum: u64 = 0;
    for groups in pattern.captures_iter(line.text) {
        for number in groups.iter().skip(1).flatten() {
            sum = sum.saturating_add(number.as_str().parse().unwrap_or(0));
        }
    }
    sum
}

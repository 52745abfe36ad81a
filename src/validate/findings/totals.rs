//! Counts the tests of the runners whose totals take more than one line to read, and of unknown runners.

use super::counts::Counts;
use super::{Findings, Line, Tally};
use crate::text::pattern;

/// A longer line holds more than counts.
const MAX_BARE_LINE_BYTES: usize = 120;

#[derive(Default)]
pub struct TotalsReader {
    /// From unittest's `Ran 3 tests`. A later line says how many of them failed.
    unittest_total: u64,
    /// The tests that `go test -v` has listed for the current package.
    go_listed: Option<Tally>,
    /// The index of the first failure that has not been assigned to its Go package.
    go_package_start: usize,
    /// The tests that were reported one by one, in TAP or as pytest's marks. They count if no totals follow.
    one_by_one: Option<Tally>,
    /// The sum of the lines that look like an unknown runner's totals. It counts if nothing else does.
    guessed: Tally,
    has_guessed_passes: bool,
}

impl TotalsReader {
    /// Notes what a line would say about the counts, should the run turn out to have no known totals.
    pub fn note_hints(&mut self, line: Line) {
        if line.text.ends_with("%]") {
            if let Some(marks) = line.capture(pattern!(r"^(?:\S+\.py )?([.sxXFE]+) +\[ *\d+%\]$")) {
                let count = |wanted: &[char]| marks.matches(wanted).count() as u64;
                let tally = Tally { passed: count(&['.']), failed: count(&['F', 'E']), skipped: count(&['s', 'x']) };
                self.one_by_one.get_or_insert_default().add(tally);
            }
        } else if pattern!(r"^(not )?ok [0-9]+( |$)").is_match(line.text) {
            let tally = self.one_by_one.get_or_insert_default();
            if pattern!(r"(?i)[^\\]# *(skip|todo)").is_match(line.text) {
                tally.skipped += 1;
            } else if line.text.starts_with("ok") {
                tally.passed += 1;
            } else {
                tally.failed += 1;
            }
        } else if line.text.len() < MAX_BARE_LINE_BYTES
            && pattern!(r"(?i)(pass|fail).*[0-9]|[0-9].*(pass|fail)").is_match(line.text)
            && let Some(counts) = Counts::read_if_bare(line.text)
        {
            self.has_guessed_passes |= counts.tell_passes();
            self.guessed.add(counts.tally());
        }
    }

    /// Returns whether the line was understood.
    pub fn read(&mut self, line: Line, findings: &mut Findings) -> bool {
        if let Some(result) = line.capture(pattern!(r"^--- (PASS|SKIP): ")) {
            let tally = Tally { passed: u64::from(result == "PASS"), failed: 0, skipped: u64::from(result == "SKIP") };
            self.go_listed.get_or_insert_default().add(tally);
            return true;
        }
        let Some(tally) = self.unittest(line).or_else(|| self.go(line, findings)) else { return false };
        findings.count(tally);
        true
    }

    pub fn finish(self, findings: &mut Findings) {
        let guessed = if self.has_guessed_passes { Some(self.guessed) } else { None };
        findings.tally = findings.tally.or(self.one_by_one).or(guessed);
    }

    fn unittest(&mut self, line: Line) -> Option<Tally> {
        if let Some(total) = line.capture(pattern!(r"^Ran (\d+) tests? in ")) {
            self.unittest_total = total.parse().unwrap_or(0);
            return Some(Tally::default());
        }
        if self.unittest_total == 0 || !pattern!(r"^(OK|FAILED)( \(.*\))?$").is_match(line.text) {
            return None;
        }
        let words = line.text.replace("expected failures", "skipped").replace("unexpected successes", "failed");
        let Tally { failed, skipped, .. } = Counts::read(&words).tally();
        let total = std::mem::take(&mut self.unittest_total);
        Some(Tally { passed: total.saturating_sub(failed).saturating_sub(skipped), failed, skipped })
    }

    /// Reads the result of a Go package. Unless its tests were listed, a package that passes counts as one test.
    fn go(&mut self, line: Line, findings: &mut Findings) -> Option<Tally> {
        let (_, [result, package, remark]) = pattern!(r"^(ok|FAIL) *\t(\S+)\s+(.*)").captures(line.text)?.extract();
        let failures = &mut findings.failures[self.go_package_start..];
        for failure in failures.iter_mut() {
            failure.key += package;
        }
        let failed_tests = failures.iter().filter(|failure| failure.is_test).count() as u64;
        self.go_package_start = findings.failures.len();
        // `[build failed]` or `[setup failed]`.
        findings.stopped_early |= remark.contains("failed]");
        let unlisted =
            Tally { passed: u64::from(result == "ok" && !remark.contains("no tests to run")), ..Tally::default() };
        let failed = if result == "ok" { 0 } else { failed_tests.max(1) };
        Some(Tally { failed, ..self.go_listed.take().unwrap_or(unlisted) })
    }
}

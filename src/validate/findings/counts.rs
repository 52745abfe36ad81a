//! Reads numbers of tests by the words that stand beside them, so that no runner needs a reader of its own.

use super::Tally;
use crate::text::pattern;

/// The numbers on one or more lines, such as `3 runs, 1 failures` or `Tests: 3, Failed: 1`.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    passed: Option<u64>,
    failed: Option<u64>,
    skipped: Option<u64>,
    total: Option<u64>,
}

impl Counts {
    pub fn read(line: &str) -> Self {
        let mut counts = Self::default();
        for phrase in line.split([',', ';', '|']) {
            let mut has_count = false;
            for groups in pattern!(r"\b(\d+) +(?:(?:[Tt]ests?|specs?) +([a-z]+)|([A-Za-z]+))").captures_iter(phrase) {
                // `3 tests passed`, or else `3 tests`.
                has_count |= match groups.get(2) {
                    Some(word) => counts.add(word.as_str(), &groups[1]) || counts.add("tests", &groups[1]),
                    None => counts.add(&groups[3], &groups[1]),
                };
            }
            if !has_count {
                for groups in pattern!(r"([A-Za-z]+) *[:= ] *(\d+)\b").captures_iter(phrase) {
                    counts.add(&groups[1], &groups[2]);
                }
            }
        }
        counts
    }

    /// Reads a line of an unknown runner, if it holds counts and hardly anything else.
    pub fn read_if_bare(line: &str) -> Option<Self> {
        let is_other_word = |word: &regex::Match| Self::default().slot(word.as_str()).is_none();
        let other_words = pattern!(r"[A-Za-z]{3,}").find_iter(line).filter(is_other_word).count();
        let counts = Self::read(line);
        // `Found 1 error` is a compiler's, and `running 3 tests` comes before any result.
        let is_result = counts.passed.is_some()
            || (counts.failed.is_some() && (counts.total.is_some() || pattern!(r"(?i)fail").is_match(line)));
        (is_result && other_words <= 2).then_some(counts)
    }

    /// Whether the counts say how many tests passed, directly or by a total.
    pub fn tell_passes(self) -> bool {
        self.passed.is_some() || self.total.is_some()
    }

    pub fn tally(self) -> Tally {
        let failed = self.failed.unwrap_or(0);
        let skipped = self.skipped.unwrap_or(0);
        let rest = self.total.unwrap_or(0).saturating_sub(failed).saturating_sub(skipped);
        Tally { passed: self.passed.unwrap_or(rest), failed, skipped }
    }

    /// Returns whether the word is one for tests.
    fn add(&mut self, word: &str, number: &str) -> bool {
        let Some(count) = self.slot(word) else { return false };
        *count = Some(count.unwrap_or(0).saturating_add(number.parse().unwrap_or(0)));
        true
    }

    fn slot(&mut self, word: &str) -> Option<&mut Option<u64>> {
        Some(match word.to_ascii_lowercase().as_str() {
            "passed" | "passing" | "pass" | "passes" | "xpassed" => &mut self.passed,
            "failed" | "failing" | "fail" | "failure" | "failures" | "error" | "errors" | "cancelled" => {
                &mut self.failed
            }
            "skipped" | "skip" | "skips" | "ignored" | "pending" | "pendings" | "omissions" | "todo" | "incomplete"
            | "xfailed" => &mut self.skipped,
            "total" | "test" | "tests" | "run" | "runs" | "example" | "examples" | "spec" | "specs" => &mut self.total,
            _ => return None,
        })
    }
}

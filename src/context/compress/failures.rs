//! What a log says about its failures, and which of them are alike. One fault often fails many tests in the same way,
//! and the budget is better spent on one whole account of it than on many copies of its message.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::template;
use super::traceback::{self, Traceback};
use crate::text::pattern;
use crate::validate::Findings;

/// Fewer failures than this are not folded, however alike they are.
const MIN_ALIKE: usize = 6;
/// This many tests are named of those that fail with the same message.
const MAX_NAMES_OF_ALIKE: usize = 3;

/// The failures of a log, with those that are alike folded into one.
#[derive(Default)]
pub struct Failures {
    /// The lines that name a failing test or a compiler's diagnostic.
    pub named: Vec<usize>,
    pub tracebacks: Vec<Traceback>,
    /// For a line that stands for others like it, how many those are.
    pub repeats: HashMap<usize, usize>,
    /// The lines that are stood for, as the end of each range by its start.
    folded: BTreeMap<usize, usize>,
}

impl Failures {
    /// `lines` are those of `log`.
    pub fn read(log: &str, lines: &[&str]) -> Self {
        let mut failures = Self::default();
        failures.add_tracebacks(traceback::find(lines));
        failures.add_named(Findings::read(log), lines);
        failures
    }

    /// Whether another line already says what this one does.
    pub fn is_folded(&self, line: usize) -> bool {
        self.folded.range(..=line).next_back().is_some_and(|(_, end)| line < *end)
    }

    /// Returns how many more tracebacks this one stands for.
    pub fn repeats_of(&self, traceback: &Traceback) -> usize {
        self.repeats.get(&last_essential(traceback)).copied().unwrap_or(0)
    }

    fn add_tracebacks(&mut self, tracebacks: Vec<Traceback>) {
        let mut counts: HashMap<Vec<u8>, usize> = HashMap::new();
        for traceback in &tracebacks {
            *counts.entry(traceback.cause.clone()).or_default() += 1;
        }
        let mut seen = HashSet::new();
        for traceback in tracebacks {
            let count = counts[&traceback.cause];
            if count < MIN_ALIKE {
                self.tracebacks.push(traceback);
            } else if seen.insert(traceback.cause.clone()) {
                self.repeats.insert(last_essential(&traceback), count - 1);
                self.tracebacks.push(traceback);
            } else {
                self.fold(traceback.span);
            }
        }
    }

    fn add_named(&mut self, findings: Findings, lines: &[&str]) {
        let mut by_message: HashMap<Vec<u8>, Vec<usize>> = HashMap::new();
        for failure in &findings.failures {
            let message = pattern!(r"[-:] ([\w.]*(Error|Exception)\b.*|assert .*)$").captures(lines[failure.line]);
            // Each diagnostic has to be mended at its own place, so those are never alike.
            if let Some(message) = message
                && failure.is_test
            {
                by_message.entry(template::normalize(&message[1])).or_default().push(failure.line);
            }
        }
        let mut unnamed = HashSet::new();
        for alike in by_message.values().filter(|alike| alike.len() >= MIN_ALIKE) {
            let (shown, rest) = alike.split_at(MAX_NAMES_OF_ALIKE);
            self.repeats.insert(shown[MAX_NAMES_OF_ALIKE - 1], rest.len());
            for line in rest {
                self.fold(*line..line + 1);
                unnamed.insert(*line);
            }
        }
        self.named =
            findings.failures.iter().map(|failure| failure.line).filter(|line| !unnamed.contains(line)).collect();
    }

    fn fold(&mut self, lines: Range<usize>) {
        if !self.is_folded(lines.start) {
            self.folded.insert(lines.start, lines.end);
        }
    }
}

fn last_essential(traceback: &Traceback) -> usize {
    traceback.essentials.iter().copied().max().unwrap_or(traceback.span.start)
}

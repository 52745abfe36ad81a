//! Warns a model that repeats itself, and stops one that goes on.

use std::collections::{BTreeSet, HashMap};

/// How many repeats bring a warning, and how many end the turn.
#[derive(Clone, Copy)]
struct Limits {
    warn_at: u32,
    stop_at: u32,
}

const FAILED_CALL_LIMITS: Limits = Limits { warn_at: 3, stop_at: 6 };
const FRUITLESS_EDIT_LIMITS: Limits = Limits { warn_at: 5, stop_at: 8 };

/// What to do about a model that makes no progress. Each variant says what was repeated.
#[derive(Debug, PartialEq)]
pub enum Stall {
    Warn(String),
    Stop(String),
}

/// Counts the calls and edits of a turn that lead nowhere.
#[derive(Default)]
pub struct StallDetector {
    /// How often each call has failed since a file last changed.
    failed_calls: HashMap<String, u32>,
    edited_since_check: BTreeSet<String>,
    /// How often each file's edit was followed by a failing check.
    fruitless_edits: HashMap<String, u32>,
    pending: Option<Stall>,
}

impl StallDetector {
    pub fn call_failed(&mut self, tool: &str, input: &str) {
        let times = increment(&mut self.failed_calls, format!("{tool} {input}"));
        self.apply(FAILED_CALL_LIMITS, times, format!("the same {tool} call has failed {times} times"));
    }

    pub fn edited(&mut self, files: impl IntoIterator<Item = String>) {
        for file in files {
            self.failed_calls.clear();
            self.edited_since_check.insert(file);
        }
    }

    pub fn check_failed(&mut self) {
        for file in std::mem::take(&mut self.edited_since_check) {
            let times = increment(&mut self.fruitless_edits, file.clone());
            let description = format!("{file} was edited {times} times, and a check failed after each");
            self.apply(FRUITLESS_EDIT_LIMITS, times, description);
        }
    }

    /// Records that the tests pass, so the edits so far were not in vain.
    pub fn progressed(&mut self) {
        self.fruitless_edits.clear();
    }

    /// Returns the stall that was noticed since the last call, if any.
    pub fn take(&mut self) -> Option<Stall> {
        self.pending.take()
    }

    fn apply(&mut self, limits: Limits, times: u32, description: String) {
        if matches!(self.pending, Some(Stall::Stop(_))) {
            return;
        }
        if times >= limits.stop_at {
            self.pending = Some(Stall::Stop(description));
        } else if times == limits.warn_at {
            self.pending = Some(Stall::Warn(description));
        }
    }
}

fn increment(counts: &mut HashMap<String, u32>, key: String) -> u32 {
    let count = counts.entry(key).or_default();
    *count += 1;
    *count
}

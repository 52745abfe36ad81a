//! Warns a model that repeats itself, and stops one that goes on.

use std::collections::{BTreeSet, HashMap};

const SAME_CALL: (u32, u32) = (3, 6);
const SAME_FILE: (u32, u32) = (5, 8);

#[derive(Debug, PartialEq)]
pub enum Stall {
    Warn(String),
    Stop(String),
}

#[derive(Default)]
pub struct StallWatch {
    /// Since files last changed.
    failed_calls: HashMap<String, u32>,
    edited_since_check: BTreeSet<String>,
    fruitless_edits: HashMap<String, u32>,
    pending: Option<Stall>,
}

impl StallWatch {
    pub fn call_failed(&mut self, tool: &str, input: &str) {
        let times = self.failed_calls.entry(format!("{tool} {input}")).or_default();
        *times += 1;
        let times = *times;
        self.judge(times, SAME_CALL, format!("the same {tool} call has failed {times} times"));
    }

    pub fn edited(&mut self, files: impl IntoIterator<Item = String>) {
        for file in files {
            self.failed_calls.clear();
            self.edited_since_check.insert(file);
        }
    }

    pub fn check_failed(&mut self) {
        for file in std::mem::take(&mut self.edited_since_check) {
            let times = self.fruitless_edits.entry(file.clone()).or_default();
            *times += 1;
            let times = *times;
            self.judge(times, SAME_FILE, format!("{file} was edited {times} times, and a check failed after each"));
        }
    }

    /// Tests pass, so the edits so far were not in vain.
    pub fn progressed(&mut self) {
        self.fruitless_edits.clear();
    }

    fn judge(&mut self, times: u32, (warn_at, stop_at): (u32, u32), what: String) {
        match self.pending {
            Some(Stall::Stop(_)) => {}
            _ if times >= stop_at => self.pending = Some(Stall::Stop(what)),
            _ if times == warn_at => self.pending = Some(Stall::Warn(what)),
            _ => {}
        }
    }

    pub fn take(&mut self) -> Option<Stall> {
        self.pending.take()
    }
}

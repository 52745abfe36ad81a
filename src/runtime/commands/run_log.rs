//! Takes note of how commands ended: for reuse, for the loop detector, and for a compaction.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::ShellCommand;
use crate::runtime::checks::{Place, RunCache};
use crate::runtime::{EventSink, Generation};
use crate::shell::Stage;
use crate::store::Fact;
use crate::text;
use crate::validate::Run;
use crate::validate::repair::StallDetector;

/// Each check's latest result in a few words. It lasts for the conversation, so that a compaction can keep it.
#[derive(Clone, Default)]
pub struct LatestChecks(Arc<Mutex<BTreeMap<String, String>>>);

impl LatestChecks {
    pub fn set(&self, command: String, summary: String) {
        self.0.lock().insert(command, summary);
    }

    pub fn describe(&self) -> Vec<String> {
        self.0.lock().iter().map(|(command, summary)| format!("`{command}`: {summary}")).collect()
    }
}

/// Passes one agent's runs on to those who keep track of them.
#[derive(Clone)]
pub struct RunLog {
    events: EventSink,
    stall: Arc<Mutex<StallDetector>>,
    latest_checks: LatestChecks,
    cache: RunCache,
}

impl RunLog {
    pub(super) fn new(
        events: EventSink,
        stall: Arc<Mutex<StallDetector>>,
        latest_checks: LatestChecks,
        cache: RunCache,
    ) -> Self {
        Self { events, stall, latest_checks, cache }
    }

    /// Adds a run that began on the files of `started`, and whose result holds for those of `checked`.
    pub(super) fn add(&self, command: &ShellCommand, run: &Run, started: Generation, checked: Generation) {
        if !run.has_ended() {
            return;
        }
        let key = command.identity();
        let earlier = self.cache.latest(&self.cache.tree(started, &[]), &key, Some(Place::Workspace));
        self.cache.add(self.cache.tree(checked, &[]), key, run.clone(), Place::Workspace);
        self.note_check_result(command, run, earlier.as_ref());
    }

    /// `earlier` is the command's run before this one on the same files. Does nothing for a command that is no check.
    pub(super) fn note_check_result(&self, command: &ShellCommand, run: &Run, earlier: Option<&Run>) {
        let Some(stage) = command.stage() else { return };
        if let Some(earlier) = earlier
            && has_passed(run)
            && !has_passed(earlier)
            && earlier.sandbox_denial.is_none()
        {
            self.events.add_fact(Fact::Risk(format!(
                "Flaky: `{}` failed{}, then passed on a rerun with nothing changed.",
                command.text,
                failing_in_brackets(earlier)
            )));
        }
        self.cache.note_check();
        self.latest_checks.set(command.text.clone(), run.summary() + &failing_in_brackets(run));
        if !has_passed(run) {
            self.stall.lock().check_failed();
        } else if stage == Stage::Test {
            self.stall.lock().progressed();
        }
    }
}

fn has_passed(run: &Run) -> bool {
    run.exited_with_zero() && run.findings.failures.is_empty()
}

fn failing_in_brackets(run: &Run) -> String {
    let names = run.failing();
    if names.is_empty() { String::new() } else { format!(" ({})", text::list(&names, 5)) }
}

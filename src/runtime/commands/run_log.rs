//! Remembers how commands ended, so that a check is not run twice on the same files.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::ShellCommand;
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

/// Each command's latest run in this turn.
#[derive(Clone)]
pub struct RunLog {
    events: EventSink,
    stall: Arc<Mutex<StallDetector>>,
    latest_checks: LatestChecks,
    /// The key is the command's identity.
    runs: Arc<Mutex<HashMap<String, PastRun>>>,
}

struct PastRun {
    run: Run,
    /// The state of the files for which the result holds.
    generation: Generation,
}

impl RunLog {
    pub(super) fn new(events: EventSink, stall: Arc<Mutex<StallDetector>>, latest_checks: LatestChecks) -> Self {
        Self { events, stall, latest_checks, runs: Arc::default() }
    }

    /// Returns the command's result if it has run on these very files. A run that could hide its exit code, such as
    /// `pytest || true`, has another identity than the plain command, and so is not found.
    pub fn result_for(&self, command: &ShellCommand, generation: Generation) -> Option<Run> {
        let runs = self.runs.lock();
        let past = runs.get(&command.identity())?;
        if past.generation == generation { Some(past.run.clone()) } else { None }
    }

    /// Lets a command's latest result stand for a later state of the files.
    pub fn extend_to(&self, command: &ShellCommand, generation: Generation) {
        if let Some(past) = self.runs.lock().get_mut(&command.identity()) {
            past.generation = generation;
        }
    }

    /// Adds a run that began on the files of `started`, and whose result holds for those of `checked`.
    pub(super) fn add(&self, command: &ShellCommand, run: &Run, started: Generation, checked: Generation) {
        if run.exit_reason.code().is_none() {
            return;
        }
        let earlier = self.result_for(command, started);
        self.runs.lock().insert(command.identity(), PastRun { run: run.clone(), generation: checked });
        let Some(stage) = command.stage() else { return };

        if let Some(earlier) = earlier
            && run.exited_with_zero()
            && !earlier.exited_with_zero()
            && earlier.sandbox_denial.is_none()
        {
            self.events.add_fact(Fact::Risk(format!(
                "Flaky: `{}` failed{}, then passed on a rerun with nothing changed.",
                command.text,
                failing_in_brackets(&earlier)
            )));
        }
        self.latest_checks.set(command.text.clone(), run.summary() + &failing_in_brackets(run));
        if !run.exited_with_zero() || !run.findings.failures.is_empty() {
            self.stall.lock().check_failed();
        } else if stage == Stage::Test {
            self.stall.lock().progressed();
        }
    }
}

fn failing_in_brackets(run: &Run) -> String {
    let names = run.failing();
    if names.is_empty() { String::new() } else { format!(" ({})", text::list(&names, 5)) }
}

//! What the hub knows of one task while it is on the list.

use std::collections::BTreeMap;

use super::remote::Remote;
use super::task::Task;
use crate::logging::LogError;
use crate::protocol::{Event, Prompt, PromptId, Report, TaskState, TaskSummary, Usage};
use crate::store::{Record, Shown};
use crate::text;

const MAX_DETAIL_COLUMNS: usize = 200;

pub struct Row {
    name: String,
    remote: Remote,
    /// A feature run has none, as it keeps its own state.
    task: Option<Task>,
    phase: Phase,
    live: Live,
    /// Why the last work could not be done.
    error: Option<String>,
    /// Messages that wait for the session to listen.
    queued: Vec<String>,
    /// What never reached the model. It goes with the next message.
    unsent: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Working,
    /// An attempt that has ended waits for the others.
    Waiting,
    Merging,
    Idle,
}

/// What the events of the running session have told.
#[derive(Default)]
struct Live {
    activity: String,
    usage: Usage,
    report: Option<Box<Report>>,
    prompts: BTreeMap<PromptId, Prompt>,
    /// The conversation so far, for when the user opens the task.
    events: Vec<Event>,
}

impl Row {
    pub fn of_task(task: Task, phase: Phase) -> Self {
        Self { task: Some(task.clone()), phase, ..Self::of_run(task.name(), task.remote().clone()) }
    }

    pub fn of_run(name: String, remote: Remote) -> Self {
        let live = Live { activity: "starting".to_owned(), ..Live::default() };
        Self { name, remote, task: None, phase: Phase::Working, live, error: None, queued: Vec::new(), unsent: None }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    pub fn task(&self) -> Option<&Task> {
        self.task.as_ref()
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn prompts(&self) -> &BTreeMap<PromptId, Prompt> {
        &self.live.prompts
    }

    pub fn set_phase(&mut self, phase: Phase) {
        self.phase = phase;
    }

    /// Takes note that the session has ended. A task's conversation is in its journal, so it need not stay in memory.
    pub fn end_work(&mut self, phase: Phase, error: Option<String>) {
        self.phase = phase;
        self.error = error;
        self.live.prompts.clear();
        if self.task.is_some() {
            self.live = Live::default();
        }
    }

    pub fn observe(&mut self, event: &Event) {
        let live = &mut self.live;
        match event {
            Event::Requesting => "thinking".clone_into(&mut live.activity),
            Event::CallStarted(call) => live.activity.clone_from(&call.title),
            Event::Progress(label) if !label.is_empty() => live.activity.clone_from(label),
            Event::Retrying { .. } => "waiting to retry".clone_into(&mut live.activity),
            Event::Usage { total, .. } => live.usage = *total,
            Event::TurnFinished(report) => live.report = Some(report.clone()),
            Event::Prompt(id, prompt) => _ = live.prompts.insert(*id, prompt.clone()),
            Event::PromptClosed(id) => _ = live.prompts.remove(id),
            Event::Unsent(text) => self.unsent = Some(text.clone()),
            _ => {}
        }
        if !matches!(event, Event::Prompt(..)) && Shown::from_event(event).is_some() {
            live.events.push(event.clone());
        }
        self.deliver_messages();
    }

    pub fn queue_message(&mut self, text: String) {
        self.queued.extend(self.unsent.take());
        self.queued.push(text);
        self.deliver_messages();
    }

    fn deliver_messages(&mut self) {
        if !self.queued.is_empty() && self.remote.steer(&self.queued.join("\n\n")) {
            self.queued.clear();
        }
    }

    /// Returns the messages for which the session must be opened again, if there are any.
    pub fn take_messages(&mut self) -> Option<String> {
        if self.queued.is_empty() { None } else { Some(std::mem::take(&mut self.queued).join("\n\n")) }
    }

    /// Returns the events that show the conversation from its start.
    pub fn conversation(&self) -> Vec<Event> {
        let Some(task) = self.task.as_ref().filter(|_| self.phase != Phase::Working) else {
            return self.live.events.clone();
        };
        let journal = task.session().and_then(|session| session.read_journal().log_error("cannot read a task"));
        let mut events = Vec::new();
        for record in journal.map(|journal| journal.records).unwrap_or_default() {
            if let Record::Shown(shown) = record {
                events.extend(shown.into_event());
            }
        }
        events.push(Event::Resumed);
        events
    }

    pub fn summary(&self) -> TaskSummary {
        let Some(task) = &self.task else {
            let report = self.live.report.as_deref();
            return self.summarise(self.live.usage, report, report.is_some_and(|report| report.stop_reason.is_none()));
        };
        task.read(|record| {
            let mut usage = record.usage;
            usage.add(record.rivals_usage);
            self.summarise(usage, record.report.as_ref(), record.is_done)
        })
    }

    fn summarise(&self, usage: Usage, report: Option<&Report>, is_done: bool) -> TaskSummary {
        let (state, detail) = match (self.phase, self.live.prompts.values().next()) {
            (Phase::Working, Some(prompt)) => (TaskState::NeedsAnswer, subject_of(prompt).to_owned()),
            (Phase::Working, None) => (TaskState::Running, self.live.activity.clone()),
            (Phase::Waiting, _) => (TaskState::Waiting, "for the other attempts".to_owned()),
            (Phase::Merging, _) => (TaskState::Merging, String::new()),
            (Phase::Idle, _) if is_done && self.error.is_none() => (TaskState::Done, self.describe_result(report)),
            (Phase::Idle, _) => (TaskState::Stopped, self.describe_result(report)),
        };
        let verdict = if self.phase == Phase::Idle { report.map(|report| report.verdict) } else { None };
        TaskSummary { name: self.name.clone(), state, detail: text::fit(&detail, MAX_DETAIL_COLUMNS), usage, verdict }
    }

    fn describe_result(&self, report: Option<&Report>) -> String {
        if let Some(error) = &self.error {
            return error.clone();
        }
        let Some(report) = report else { return "cut off before its verdict".to_owned() };
        let mut parts = vec![report.headline()];
        let changed_tests = report.evidence.changed_tests.len();
        if changed_tests > 0 {
            parts.push(format!("{} changed to pass", text::count(changed_tests, "test")));
        }
        if self.task.is_some() {
            parts.push(format!("{} changed", text::count(report.files_changed.len(), "file")));
        }
        parts.extend(report.blockers.first().cloned());
        parts.join("; ")
    }
}

fn subject_of(prompt: &Prompt) -> &str {
    match prompt {
        Prompt::Permission { subject, .. } => subject,
        Prompt::Question { question, .. } => question,
        Prompt::Review { call, .. } => &call.title,
        Prompt::Choose { title, .. } | Prompt::Checklist { title, .. } => title,
    }
}

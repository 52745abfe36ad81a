//! The list of tasks, and what the front end is shown of it: the rows, and the task that the user has opened.

use std::collections::HashMap;

use anyhow::{Context, Result};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::row::Row;
use super::task::Task;
use crate::protocol::{CallId, Event, Prompt, PromptId, TaskEvent, TaskSummary};
use crate::runtime::{EventSink, Prompter, Services, output_file};
use crate::text;

pub struct TaskList {
    events: EventSink,
    prompter: Prompter,
    rows: Vec<Row>,
    published: Vec<TaskSummary>,
    opened: Option<String>,
    /// The open task's prompts that are on the screen. Dropping a guard takes its prompt away, unanswered.
    prompts: HashMap<PromptId, DropGuard>,
}

impl TaskList {
    pub fn new(services: &Services) -> Self {
        Self {
            events: services.events.clone(),
            prompter: services.prompter.clone(),
            rows: Vec::new(),
            published: Vec::new(),
            opened: None,
            prompts: HashMap::new(),
        }
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn names(&self) -> Vec<String> {
        self.rows.iter().map(|row| row.name().to_owned()).collect()
    }

    pub fn row(&mut self, name: &str) -> Result<&mut Row> {
        self.rows.iter_mut().find(|row| row.name() == name).with_context(|| format!("the task {name} is gone"))
    }

    pub fn opened(&self) -> Option<&str> {
        self.opened.as_deref()
    }

    pub fn add(&mut self, row: Row) {
        self.rows.push(row);
    }

    pub fn remove(&mut self, name: &str) {
        self.rows.retain(|row| row.name() != name);
        if self.opened() == Some(name) {
            self.close();
        }
    }

    pub fn open(&mut self, name: &str) -> Result<()> {
        let conversation = self.row(name)?.conversation();
        self.prompts.clear();
        self.opened = Some(name.to_owned());
        self.send(TaskEvent::Opened(name.to_owned()));
        for event in conversation {
            self.send(TaskEvent::Shown(Box::new(event)));
        }
        Ok(())
    }

    pub fn close(&mut self) {
        if self.opened.take().is_some() {
            self.send(TaskEvent::Closed);
        }
    }

    /// Stops the open task if one of its prompts is on the screen, and returns whether it did.
    pub fn stop_if_asking(&self) -> bool {
        let Some(row) = self.opened_row().filter(|_| !self.prompts.is_empty()) else { return false };
        row.remote().stop();
        true
    }

    /// Opens the whole output of one of the open task's commands.
    pub fn show_output(&self, call: CallId) {
        self.events.send(Event::ShowText { title: "Full output".to_owned(), text: self.output(call) });
    }

    /// Sends the same for a row that the user expands.
    pub fn send_output(&self, call: CallId) {
        self.send(TaskEvent::Shown(Box::new(Event::StoredOutput { id: call, text: self.output(call) })));
    }

    fn output(&self, call: CallId) -> String {
        let session = self.opened_row().and_then(Row::task).and_then(Task::session);
        // Only a command has a file.
        session.and_then(|session| text::read(&output_file(&session.folder, call)).ok()).unwrap_or_default()
    }

    fn opened_row(&self) -> Option<&Row> {
        self.rows.iter().find(|row| Some(row.name()) == self.opened())
    }

    /// Takes in an event of a task's session.
    pub fn observe(&mut self, name: &str, event: Event) {
        let Ok(row) = self.row(name) else { return };
        row.observe(&event);
        if self.opened() == Some(name) {
            self.send(TaskEvent::Shown(Box::new(event)));
        }
    }

    /// Brings the front end up to date. A task's prompts are shown only while it is open, so they never take the keys.
    pub fn publish(&mut self) {
        let summaries: Vec<TaskSummary> = self.rows.iter().map(Row::summary).collect();
        if summaries != self.published {
            self.published.clone_from(&summaries);
            self.send(TaskEvent::List(summaries));
        }
        let Some(row) = self.rows.iter().find(|row| Some(row.name()) == self.opened.as_deref()) else {
            return self.prompts.clear();
        };
        self.prompts.retain(|id, _| row.prompts().contains_key(id));
        for (&id, prompt) in row.prompts() {
            if self.prompts.contains_key(&id) {
                continue;
            }
            let cancel = CancellationToken::new();
            self.prompts.insert(id, cancel.clone().drop_guard());
            let prompter = self.prompter.clone();
            let remote = row.remote().clone();
            let prompt = named(prompt.clone(), row.name());
            tokio::spawn(async move {
                if let Some(answer) = prompter.ask(prompt, &cancel).await {
                    remote.answer(id, answer);
                }
            });
        }
    }

    fn send(&self, event: TaskEvent) {
        self.events.send(Event::Task(event));
    }
}

/// The main conversation may ask something at the same time, so a task's prompt says whose it is.
fn named(mut prompt: Prompt, name: &str) -> Prompt {
    match &mut prompt {
        Prompt::Permission { title, .. }
        | Prompt::Question { question: title, .. }
        | Prompt::Choose { title, .. }
        | Prompt::Checklist { title, .. } => *title = format!("{name}: {title}"),
        Prompt::Review { .. } => {}
    }
    prompt
}

//! Questions to the user that wait for an answer.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::EventSink;
use crate::logging::LogError;
use crate::protocol::{Answer, Event, Prompt, PromptId};
use crate::store::Record;
use crate::text::redact::Redactor;

/// Opens prompts, and routes each answer to the task that waits for it.
#[derive(Clone)]
pub struct Prompter {
    events: EventSink,
    redactor: Redactor,
    is_attended: bool,
    open: Arc<Mutex<OpenPrompts>>,
}

#[derive(Default)]
struct OpenPrompts {
    last_id: PromptId,
    waiting: HashMap<PromptId, mpsc::UnboundedSender<Answer>>,
}

/// A prompt that is on the screen until this is dropped.
pub struct OpenPrompt<'a> {
    prompter: &'a Prompter,
    id: PromptId,
    answers: mpsc::UnboundedReceiver<Answer>,
}

impl Prompter {
    pub fn new(events: EventSink, redactor: Redactor, is_attended: bool) -> Self {
        Self { events, redactor, is_attended, open: Arc::default() }
    }

    /// Whether a person is there to answer. Nobody is in `exec`, so callers refuse what they would have asked about.
    pub fn is_attended(&self) -> bool {
        self.is_attended
    }

    /// Shows a prompt that can be answered several times, as a review is.
    pub fn open(&self, prompt: Prompt) -> OpenPrompt<'_> {
        let (sender, answers) = mpsc::unbounded_channel();
        let id = {
            let mut open = self.open.lock();
            open.last_id += 1;
            let id = open.last_id;
            open.waiting.insert(id, sender);
            id
        };
        let opened = OpenPrompt { prompter: self, id, answers };
        opened.show(prompt);
        opened
    }

    /// Waits for one answer. Returns `None` if the user interrupts.
    pub async fn ask(&self, prompt: Prompt, cancel: &CancellationToken) -> Option<Answer> {
        cancel.run_until_cancelled(self.open(prompt).next_answer()).await.flatten()
    }

    /// Returns the index of the option that the user picks, if they pick one.
    pub async fn choose(
        &self,
        title: &str,
        detail: &str,
        options: &[impl AsRef<str>],
        cancel: &CancellationToken,
    ) -> Option<usize> {
        let labels = options.iter().map(|option| option.as_ref().to_owned()).collect();
        let prompt =
            Prompt::Choose { title: title.to_owned(), detail: detail.to_owned(), diffs: Vec::new(), options: labels };
        match self.ask(prompt, cancel).await? {
            Answer::Chose(index) if index < options.len() => Some(index),
            _ => None,
        }
    }

    /// Takes the front end's answer. One that comes after its prompt has closed is only journalled.
    pub fn answer(&self, id: PromptId, answer: Answer) {
        let answer =
            self.redactor.masked(answer).log_error("cannot mask an answer").unwrap_or(Answer::Reject { comment: None });
        self.events.record(Record::Answered(id, serde_json::json!(answer)));
        if let Some(waiting) = self.open.lock().waiting.get(&id) {
            _ = waiting.send(answer);
        }
    }
}

impl OpenPrompt<'_> {
    pub fn id(&self) -> PromptId {
        self.id
    }

    /// Replaces what the prompt shows.
    pub fn show(&self, prompt: Prompt) {
        if !self.prompter.events.show(Event::Prompt(self.id, prompt)) {
            // Nobody can agree to what they were not shown.
            self.prompter.answer(self.id, Answer::Reject { comment: None });
        }
    }

    pub async fn next_answer(&mut self) -> Option<Answer> {
        self.answers.recv().await
    }
}

impl Drop for OpenPrompt<'_> {
    fn drop(&mut self) {
        self.prompter.open.lock().waiting.remove(&self.id);
        self.prompter.events.show(Event::PromptClosed(self.id));
    }
}

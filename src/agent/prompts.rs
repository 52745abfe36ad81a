//! Questions to the user that wait for an answer.

use std::sync::atomic::Ordering;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::desk::Desk;
use crate::protocol::{Answer, Event, Prompt, PromptId};
use crate::store::Entry;

/// Closes when dropped.
pub struct OpenPrompt<'a> {
    desk: &'a Desk,
    pub id: PromptId,
    answers: mpsc::UnboundedReceiver<Answer>,
}

impl Desk {
    pub fn open(&self, prompt: Prompt) -> OpenPrompt<'_> {
        let (id, (sender, answers)) = (self.last_prompt.fetch_add(1, Ordering::Relaxed) + 1, mpsc::unbounded_channel());
        self.prompts.lock().insert(id, sender);
        self.show(Event::Prompt(id, prompt));
        OpenPrompt { desk: self, id, answers }
    }

    /// `None` if the user interrupts.
    pub async fn ask(&self, prompt: Prompt, cancel: &CancellationToken) -> Option<Answer> {
        cancel.run_until_cancelled(self.open(prompt).next()).await.flatten()
    }

    pub async fn choose(
        &self,
        title: &str,
        detail: &str,
        options: &[&str],
        cancel: &CancellationToken,
    ) -> Option<usize> {
        let options = options.iter().map(|option| (*option).to_owned()).collect();
        match self.ask(Prompt::Choose { title: title.to_owned(), detail: detail.to_owned(), options }, cancel).await? {
            Answer::Chose(index) => Some(index),
            _ => None,
        }
    }

    pub fn answer(&self, id: PromptId, answer: Answer) {
        let waiting = self.prompts.lock().get(&id).cloned();
        if let (Some(waiting), Entry::Answered(_, answer)) = (waiting, self.record(Entry::Answered(id, answer))) {
            waiting.send(answer).ok();
        }
    }
}

impl OpenPrompt<'_> {
    pub async fn next(&mut self) -> Option<Answer> {
        self.answers.recv().await
    }
}

impl Drop for OpenPrompt<'_> {
    fn drop(&mut self) {
        self.desk.prompts.lock().remove(&self.id);
        self.desk.show(Event::PromptClosed(self.id));
    }
}

//! Shows a reply as it arrives, with its secrets masked even where one is split between two pieces.

use std::time::Instant;

use super::patch_preview::PatchPreview;
use crate::llm::Progress;
use crate::protocol::{Event, Level};
use crate::runtime::TurnEnv;
use crate::store::Record;
use crate::text::redact::TextStream;

/// Turns the progress of one request into events.
pub struct ReplyStream<'a> {
    env: &'a TurnEnv,
    text: TextStream,
    reasoning: TextStream,
    /// Reads the call that the model is writing.
    call: Option<PatchPreview>,
    started: Instant,
    is_reasoning: bool,
}

impl<'a> ReplyStream<'a> {
    pub fn new(env: &'a TurnEnv) -> Self {
        Self {
            env,
            text: TextStream::new(env.redactor.clone()),
            reasoning: TextStream::new(env.redactor.clone()),
            call: None,
            started: Instant::now(),
            is_reasoning: false,
        }
    }

    pub fn show(&mut self, progress: Progress) {
        if !matches!(progress, Progress::Reasoning(_)) {
            self.end_reasoning();
        }
        let event = match progress {
            Progress::Searched(what) => Event::Notice(Level::Info, format!("The provider searched the web: {what}")),
            Progress::Text(piece) => Event::TextDelta(self.text.push(&piece)),
            Progress::Reasoning(piece) => {
                self.is_reasoning = true;
                Event::ReasoningDelta(self.reasoning.push(&piece))
            }
            Progress::Omitted { server, omission } => {
                return self.env.events.record(Record::Omitted { server, omission });
            }
            Progress::Drafting(tool) => {
                self.end_text();
                self.call = Some(PatchPreview::new(&tool, self.env.redactor.clone()));
                Event::Drafting(tool)
            }
            Progress::CallInput(piece) => return self.show_edit(&piece),
            Progress::Retrying { attempt, wait, reason } => {
                *self = Self::new(self.env);
                Event::Retrying { attempt, wait_ms: wait.as_millis() as u64, reason }
            }
        };
        let is_held_back = matches!(&event, Event::TextDelta(piece) | Event::ReasoningDelta(piece) if piece.is_empty());
        if !is_held_back {
            self.env.events.show(event);
        }
    }

    /// Shows the last word, which was held back in case it began a secret.
    fn end_text(&mut self) {
        let rest = self.text.finish();
        if !rest.is_empty() {
            self.env.events.show(Event::TextDelta(rest));
        }
    }

    fn show_edit(&mut self, piece: &str) {
        let Some(call) = &mut self.call else { return };
        for line in call.push(piece) {
            self.env.events.show(Event::PatchLine(line));
        }
    }

    /// Shows what happens to the request, but none of the model's words.
    pub fn show_quietly(&mut self, progress: Progress) {
        if !matches!(
            progress,
            Progress::Text(_) | Progress::Reasoning(_) | Progress::Drafting(_) | Progress::CallInput(_)
        ) {
            self.show(progress);
        }
    }

    pub fn end_reasoning(&mut self) {
        if std::mem::take(&mut self.is_reasoning) {
            self.env.events.show(Event::ReasoningDelta(self.reasoning.finish()));
            self.env.events.show(Event::Reasoned { millis: self.started.elapsed().as_millis() as u64 });
        }
    }
}

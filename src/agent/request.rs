//! Requests to the model: streaming them to the screen, and counting what they cost.

use std::time::Instant;

use super::desk::Desk;
use super::session::Session;
use super::turn::Halt;
use crate::config::Effort;
use crate::llm::{self, Failure, Item, Progress, Reply, Request};
use crate::protocol::{Event, Usage};
use crate::redact::TextStream;
use crate::store::Fact;

/// Allowed for when judging whether the next request fits under `--max-cost`.
const USUAL_OUTPUT_TOKENS: u64 = 500;

/// Passes a reply on as it arrives, with its secrets masked.
struct Relay<'a> {
    desk: &'a Desk,
    text: TextStream,
    reasoning: TextStream,
    started: Instant,
    is_reasoning: bool,
}

impl<'a> Relay<'a> {
    fn new(desk: &'a Desk) -> Self {
        let stream = || TextStream::new(desk.redactor.clone());
        Self { desk, text: stream(), reasoning: stream(), started: Instant::now(), is_reasoning: false }
    }

    fn pass(&mut self, progress: Progress) {
        if !matches!(progress, Progress::Reasoning(_)) {
            self.end_reasoning();
        }
        let event = match progress {
            Progress::Text(piece) => Event::TextDelta(self.text.push(&piece)),
            Progress::Reasoning(piece) => {
                self.is_reasoning = true;
                Event::ReasoningDelta(self.reasoning.push(&piece))
            }
            Progress::Drafting(tool) => Event::Drafting(tool),
            Progress::Retrying { attempt, of, wait, reason } => {
                *self = Self::new(self.desk);
                Event::Retrying { attempt, of, wait_ms: wait.as_millis() as u64, reason }
            }
        };
        if !matches!(&event, Event::TextDelta(piece) | Event::ReasoningDelta(piece) if piece.is_empty()) {
            self.desk.show(event);
        }
    }

    fn end_reasoning(&mut self) {
        if std::mem::take(&mut self.is_reasoning) {
            self.desk.show(Event::ReasoningDelta(self.reasoning.finish()));
            self.desk.show(Event::Reasoned { millis: self.started.elapsed().as_millis() as u64 });
        }
    }
}

impl Session {
    /// One step of the loop. The reply joins the history.
    pub async fn ask_model(&mut self) -> Result<Reply, Halt> {
        let reply = loop {
            match self.request_step().await? {
                Err(Failure::ContextFull) => self.recover_from_overflow().await?,
                reply => break reply?,
            }
        };
        reply.items.iter().for_each(|item| self.remember(item.clone()));
        if reply.usage.input_tokens > 0 {
            self.talk.history.measured(reply.usage.input_tokens + reply.usage.output_tokens);
        }
        if !reply.text.trim().is_empty() {
            self.desk.show(Event::Message(reply.text.clone()));
        }
        self.spend(reply.usage);
        Ok(reply)
    }

    async fn request_step(&self) -> Result<Result<Reply, Failure>, Halt> {
        self.afford(self.context_tokens(), self.talk.history.cached_tokens().min(self.usage.cached_tokens))?;
        self.desk.show(Event::Requesting);
        let (cache_key, instructions) = (self.desk.session_id(), self.system_prompt());
        let request = Request {
            instructions: &instructions,
            history: self.talk.history.items(),
            tools: &self.tools,
            cache_key: &cache_key,
            effort: None,
        };
        let mut relay = Relay::new(&self.desk);
        let reply =
            self.cancel.run_until_cancelled(self.client.complete(&request, |progress| relay.pass(progress))).await;
        relay.end_reasoning();
        self.cancelled()?;
        reply.ok_or(Halt::Interrupted)
    }

    /// A request beside the loop: no tools, and nothing joins the history.
    pub async fn ask_aside(&mut self, instructions: &str, input: String) -> Result<Result<String, Failure>, Halt> {
        self.afford(input.len() as u64 / 4, 0)?;
        let (cache_key, history) = (self.desk.session_id(), [Item::Note(self.desk.redactor.mask(&input).into_owned())]);
        let request =
            Request { instructions, history: &history, tools: &[], cache_key: &cache_key, effort: Some(Effort::Low) };
        let mut relay = Relay::new(&self.desk);
        let show_retries = |progress: Progress| {
            matches!(progress, Progress::Retrying { .. }).then(|| relay.pass(progress)).unwrap_or_default()
        };
        let reply = self.cancel.run_until_cancelled(self.client.complete(&request, show_retries)).await;
        self.cancelled()?;
        Ok(reply.ok_or(Halt::Interrupted)?.map(|reply| {
            self.spend(reply.usage);
            reply.text
        }))
    }

    fn afford(&self, input_tokens: u64, cached_tokens: u64) -> Result<(), Halt> {
        let settings = self.desk.settings();
        let Some(limit) = settings.max_cost else { return Ok(()) };
        let next = Usage { input_tokens, cached_tokens, output_tokens: USUAL_OUTPUT_TOKENS, cost_usd: None };
        let (spent, next) = (self.usage.cost_usd.unwrap_or(0.0), llm::cost(&settings.model, &next).unwrap_or(0.0));
        match spent + next > limit {
            true => Err(Halt::Limit(format!(
                "The next request (about ${next:.3}) would pass the cost limit of ${limit} (--max-cost); ${spent:.3} is spent."
            ))),
            false => Ok(()),
        }
    }

    fn spend(&mut self, usage: Usage) {
        self.usage.add(usage);
        self.desk.note(Fact::Usage(usage));
        self.show_usage();
    }

    pub fn show_usage(&self) {
        let context_percent = 100 * self.context_tokens() / self.desk.settings().context_window;
        self.desk.show(Event::Usage { total: self.usage, context_percent });
    }
}

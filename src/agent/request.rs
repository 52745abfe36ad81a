//! Requests to the model: streaming them to the screen, and counting what they cost.

use std::time::Instant;

use super::converse::Halt;
use super::desk::Desk;
use super::session::Session;
use crate::config::Effort;
use crate::llm::{self, Failure, Item, Progress, Reply, Request};
use crate::protocol::{Event, Level, Usage};
use crate::text::redact::TextStream;

/// Allowed for when judging whether the next request fits under `--max-cost`.
const USUAL_OUTPUT_TOKENS: u64 = 500;

/// Passes a reply on as it arrives, with its secrets masked.
struct Relay<'a> {
    desk: &'a Desk,
    text: TextStream,
    reasoning: TextStream,
    started: Instant,
    is_reasoning: bool,
    /// The words are not for the user.
    is_quiet: bool,
}

impl<'a> Relay<'a> {
    fn new(desk: &'a Desk, is_quiet: bool) -> Self {
        let stream = || TextStream::new(desk.redactor.clone());
        Self { desk, text: stream(), reasoning: stream(), started: Instant::now(), is_reasoning: false, is_quiet }
    }

    fn pass(&mut self, progress: Progress) {
        if !matches!(progress, Progress::Reasoning(_)) {
            self.end_reasoning();
        }
        let event = match progress {
            Progress::Searched(what) => Event::Notice(Level::Info, format!("The provider searched the web: {what}")),
            Progress::Text(_) | Progress::Reasoning(_) | Progress::Drafting(_) if self.is_quiet => return,
            Progress::Text(piece) => Event::TextDelta(self.text.push(&piece)),
            Progress::Reasoning(piece) => {
                self.is_reasoning = true;
                Event::ReasoningDelta(self.reasoning.push(&piece))
            }
            Progress::Drafting(tool) => Event::Drafting(tool),
            Progress::Retrying { attempt, of, wait, reason } => {
                *self = Self::new(self.desk, self.is_quiet);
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
                Err(Failure::Final(why))
                    if why.to_lowercase().contains("image")
                        && self.talk.history.items().iter().any(|item| matches!(item, Item::Image { .. })) =>
                {
                    self.desk.notify(Level::Warning, format!("Going on without the images. {why}"));
                    let without = |item: &Item| {
                        if matches!(item, Item::Image { .. }) {
                            crate::context::note("The provider refused this image.")
                        } else {
                            item.clone()
                        }
                    };
                    self.replace_history(self.talk.history.items().iter().map(without).collect());
                }
                reply => break reply?,
            }
        };
        for item in &reply.items {
            self.remember(item.clone());
        }
        if reply.usage.input_tokens > 0 {
            self.talk.history.measured(reply.usage.input_tokens + reply.usage.output_tokens);
        }
        if !reply.text.trim().is_empty() {
            self.turn.last_answer.clone_from(&reply.text);
            self.show_own(Event::Message(reply.text.clone()));
        }
        self.desk.spend(reply.usage);
        self.show_usage();
        Ok(reply)
    }

    async fn request_step(&self) -> Result<Result<Reply, Failure>, Halt> {
        let cached = self.talk.history.cached_tokens().min(self.desk.usage.lock().cached_tokens);
        self.afford(self.context_tokens(), cached)?;
        self.show_own(Event::Requesting);
        let (cache_key, instructions) = (self.desk.session_id(), self.system_prompt());
        let request = Request {
            instructions: &instructions,
            history: self.talk.history.items(),
            tools: &self.tools,
            cache_key: &cache_key,
            effort: None,
        };
        let mut relay = Relay::new(&self.desk, self.role.is_sub_agent);
        let reply =
            self.cancel.run_until_cancelled(self.client.complete(&request, |progress| relay.pass(progress))).await;
        relay.end_reasoning();
        self.cancelled()?;
        reply.ok_or(Halt::Interrupted)
    }

    /// A request beside the loop: no tools, and nothing joins the history.
    pub fn aside(
        &self,
        instructions: &'static str,
        input: String,
    ) -> Result<impl Future<Output = Result<String, Failure>> + use<>, Halt> {
        self.afford(input.len() as u64 / 4, 0)?;
        let (desk, client) = (self.desk.clone(), self.client.clone());
        Ok(async move {
            let (cache_key, history) = (desk.session_id(), [Item::Note(desk.redactor.mask(&input).into_owned())]);
            let request = Request {
                instructions,
                history: &history,
                tools: &[],
                cache_key: &cache_key,
                effort: Some(Effort::Low),
            };
            let mut relay = Relay::new(&desk, true);
            let reply = client.complete(&request, |progress| relay.pass(progress)).await?;
            desk.spend(reply.usage);
            Ok(reply.text)
        })
    }

    pub async fn ask_aside(&self, instructions: &'static str, input: String) -> Result<Result<String, Failure>, Halt> {
        let reply = self.cancel.run_until_cancelled(self.aside(instructions, input)?).await;
        self.cancelled()?;
        reply.ok_or(Halt::Interrupted)
    }

    fn afford(&self, input_tokens: u64, cached_tokens: u64) -> Result<(), Halt> {
        let Some(limit) = self.desk.settings().max_cost else { return Ok(()) };
        let (endpoint, next) = (
            &self.client.endpoint,
            Usage { input_tokens, cached_tokens, output_tokens: USUAL_OUTPUT_TOKENS, cost_usd: None },
        );
        let unpriced = || {
            Halt::Blocked(format!(
                "--max-cost cannot be kept, as the price of {} is unknown; give its provider `prices` in the config.",
                endpoint.model
            ))
        };
        if self.desk.usage.lock().is_unpriced() {
            return Err(Halt::Blocked(
                "--max-cost cannot be kept, as this session has used a model of unknown price.".to_owned(),
            ));
        }
        let (spent, next) =
            (self.desk.usage.lock().cost_usd.unwrap_or(0.0), llm::cost(endpoint, &next, 0).ok_or_else(unpriced)?);
        match spent + next > limit {
            true => Err(Halt::Limit(format!(
                "The next request (about ${next:.3}) would pass the cost limit of ${limit} (--max-cost); ${spent:.3} is spent."
            ))),
            false => Ok(()),
        }
    }

    pub fn show_usage(&self) {
        let context_percent = 100 * self.context_tokens() / self.client.endpoint.context_window;
        let total = *self.desk.usage.lock();
        self.show_own(Event::Usage { total, context_percent });
    }

    /// For what belongs to the main conversation, and so is not shown of a sub-agent.
    pub fn show_own(&self, event: Event) {
        if !self.role.is_sub_agent {
            self.desk.show(event);
        }
    }
}

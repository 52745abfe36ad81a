//! Sends requests to the model, streams its replies to the screen, and keeps to the cost limit.

mod patch_preview;
mod stream;

use std::time::Duration;

use self::stream::ReplyStream;
use super::{Stop, TurnEnv};
use crate::config::{Effort, Endpoint};
use crate::context::BYTES_PER_TOKEN;
use crate::llm::{self, Client, Ending, Failure, Item, Origin, Progress, Reply, Request, ToolSpec};
use crate::protocol::{Event, Level, StopReason, Usage};

/// The size assumed for a reply when judging whether the next request fits under `--max-cost`.
const USUAL_OUTPUT_TOKENS: u64 = 500;
const MAX_SIDE_RETRY_SPAN: Duration = Duration::from_secs(30);

/// An agent's connection to its model for one turn.
#[derive(Clone)]
pub struct ModelClient {
    env: TurnEnv,
    client: Client,
}

/// Why a request has no reply.
#[derive(Debug)]
pub enum RequestError {
    /// The provider refused or failed. The caller may be able to mend the request.
    Provider(Failure),
    Stopped(Stop),
}

impl From<Stop> for RequestError {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl From<RequestError> for Stop {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Provider(failure) => failure.into(),
            RequestError::Stopped(stop) => stop,
        }
    }
}

impl ModelClient {
    pub fn new(env: TurnEnv, client: Client) -> Self {
        Self { env, client }
    }

    pub fn endpoint(&self) -> &Endpoint {
        self.client.endpoint()
    }

    /// Returns a client for a sub-agent, which may have a `model` of its own.
    pub fn client_for(&self, model: Option<&str>) -> Client {
        let mut endpoint = self.endpoint().clone();
        if let Some(model) = model {
            endpoint.set_model(model);
        }
        self.client.switched(endpoint, self.env.settings.stream_idle_timeout)
    }

    /// Returns the size of the context window, which is less than the configured one if the server has said so.
    pub fn context_window(&self) -> u64 {
        self.client.context_window()
    }

    /// Asks for the next step of the conversation. The caller checks the cost first, and counts the reply's usage.
    ///
    /// `said` gets the answer's text as it streams, so that it is not lost if the request is stopped.
    pub async fn next_step(
        &self,
        instructions: &str,
        history: &[Item],
        tools: &[ToolSpec],
        said: &mut String,
    ) -> Result<Reply, RequestError> {
        self.env.events.show(Event::Requesting);
        let cache_key = self.env.events.session_id();
        let retry_span = self.env.settings.retry_span;
        let request = Request { instructions, history, tools, cache_key: &cache_key, effort: None, retry_span };
        let mut stream = ReplyStream::new(&self.env);
        // The future is large, and unboxed it would be part of every future that may ask the model.
        let reply = Box::pin(self.client.complete(&request, |progress| {
            match &progress {
                Progress::Text(piece) => said.push_str(piece),
                Progress::Retrying { .. } => said.clear(),
                _ => {}
            }
            stream.show(progress);
        }));
        let reply = self.until_cancelled(reply).await;
        stream.end_reasoning();
        reply
    }

    /// Asks a question beside the conversation: it has no tools, and its answer is neither shown nor kept.
    /// The work can go on without the answer, so a fault is waited out only briefly.
    pub async fn side_request(&self, instructions: &str, input: &str) -> Result<String, RequestError> {
        self.ask_aside(instructions, input, self.env.settings.retry_span.min(MAX_SIDE_RETRY_SPAN)).await
    }

    /// Like [`Self::side_request`], for an answer that the work cannot go on without.
    pub async fn essential_side_request(&self, instructions: &str, input: &str) -> Result<String, RequestError> {
        self.ask_aside(instructions, input, self.env.settings.retry_span).await
    }

    /// An answer that was broken off is returned as an empty one.
    async fn ask_aside(&self, instructions: &str, input: &str, retry_span: Duration) -> Result<String, RequestError> {
        self.ensure_affordable(input.len() as u64 / BYTES_PER_TOKEN, 0)?;
        let cache_key = self.env.events.session_id();
        let history = [Item::Program(Origin::Note, self.env.redactor.mask(input).into_owned())];
        let effort = Some(Effort::Low);
        let request =
            Request { instructions, history: &history, tools: &[], cache_key: &cache_key, effort, retry_span };
        let mut stream = ReplyStream::new(&self.env);
        let reply = Box::pin(self.client.complete(&request, |progress| stream.show_quietly(progress)));
        let reply = self.until_cancelled(reply).await?;
        self.env.events.add_usage(reply.usage);
        for remark in &reply.remarks {
            self.env.events.notify(Level::Warning, remark);
        }
        Ok(if matches!(reply.ending, Ending::Finished | Ending::OutputLimit) { reply.text } else { String::new() })
    }

    async fn until_cancelled(
        &self,
        request: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<Reply, RequestError> {
        let reply = self.env.cancel.run_until_cancelled(request).await;
        self.env.ensure_not_cancelled()?;
        match reply.ok_or_else(Stop::interrupted)? {
            Ok(reply) => {
                tracing::info!(usage = ?reply.usage, calls = reply.calls.len(), "the model replied");
                Ok(reply)
            }
            Err(failure) => {
                tracing::warn!("a request failed: {}", self.env.redactor.mask(&failure.to_string()));
                Err(RequestError::Provider(failure))
            }
        }
    }

    /// Stops before a request of this size would pass `--max-cost`.
    pub fn ensure_affordable(&self, input_tokens: u64, cached_tokens: u64) -> Result<(), Stop> {
        let Some(limit) = self.env.settings.max_cost else { return Ok(()) };
        if self.endpoint().login_file.is_some() {
            return Err(Stop::blocked("--max-cost cannot be kept, as a ChatGPT plan has no price for a token."));
        }
        let total = self.env.events.total_usage();
        if total.is_unpriced() {
            return Err(Stop::blocked("--max-cost cannot be kept, as this session has used a model of unknown price."));
        }
        let usage = Usage { input_tokens, cached_tokens, output_tokens: USUAL_OUTPUT_TOKENS, cost_usd: None };
        let Some(cost) = llm::cost(self.endpoint(), &usage, 0) else {
            return Err(Stop::blocked(format!(
                "--max-cost cannot be kept, as the price of {} is unknown; run `coder-tui models --refresh`, or give it `prices` in the config.",
                self.endpoint().model
            )));
        };
        let spent = total.cost_usd.unwrap_or(0.0);
        let reserved = match &self.env.settings.shared_budget {
            Some(budget) => budget.reserve(&self.env.events.session_id(), spent + cost, limit),
            None if spent + cost > limit => Err(0.0),
            None => Ok(()),
        };
        if let Err(spent_by_others) = reserved {
            let spent = spent + spent_by_others;
            let message = format!(
                "The next request (about ${cost:.3}) would pass the cost limit of ${limit} (--max-cost); ${spent:.3} is spent."
            );
            return Err(Stop::new(StopReason::CostLimit, message));
        }
        Ok(())
    }
}

//! Talks to the model provider.
//!
//! [`Client`] sends a [`Request`] and streams back a [`Reply`]. Each of `responses`, `chat` and `anthropic` builds the
//! request body and reads the event stream of one API. When an attempt fails, `remedy` decides what to do about it.

mod anthropic;
mod chat;
pub mod chatgpt;
mod client;
mod draft;
mod fault;
mod item;
mod known;
pub mod models;
mod optional;
mod pricing;
mod remedy;
mod responses;
mod retry;
mod schema;
mod sse;
#[cfg(test)]
mod stream_tests;

use std::time::Duration;

use serde_json::Value;

pub use client::Client;
pub use item::{Call, Item, Origin, ResultKind};
pub use optional::Omission;
pub use pricing::cost;
pub use schema::{flatten_schema, strict_schema};

use self::fault::Fault;
use crate::config::{Api, Effort};
use crate::protocol::Usage;

/// The name of the web search tool, which the provider runs on its own servers.
pub const HOSTED_SEARCH: &str = "web_search";

/// A tool as it is described to the model.
#[derive(Clone)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    pub parameters: Value,
    /// Whether `parameters` came from [`strict_schema`]. An MCP server's schema did not.
    pub is_strict: bool,
    /// A Lark grammar, for a tool that takes plain text instead of JSON.
    pub grammar: Option<&'static str>,
}

/// One request to the model, in a form that is the same for every API.
pub struct Request<'a> {
    /// The system prompt.
    pub instructions: &'a str,
    pub history: &'a [Item],
    pub tools: &'a [ToolSpec],
    /// Requests with the same key are routed to the same prompt cache.
    pub cache_key: &'a str,
    /// Overrides the configured reasoning effort.
    pub effort: Option<Effort>,
    /// For how long a passing fault is waited out.
    pub retry_span: Duration,
}

/// The model's answer to one request.
#[derive(Debug, Default)]
pub struct Reply {
    /// The items to append to the history, so that the next request includes this reply.
    pub items: Vec<Item>,
    pub text: String,
    /// Only a finished reply has calls.
    pub calls: Vec<Call>,
    pub usage: Usage,
    /// The number of input tokens that the provider wrote to its cache, which costs extra.
    cache_writes: u64,
    pub ending: Ending,
    /// Sentences that tell the user how the request had to be adapted. Each comes once in a session.
    pub remarks: Vec<String>,
}

impl Reply {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.text.trim().is_empty()
    }
}

/// Why a reply ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    /// The model had said what it meant to.
    #[default]
    Finished,
    OutputLimit,
    /// The server gave the reply up, for this reason. Another try may succeed.
    BrokenOff(String),
    /// The provider's content filter stopped it, for this reason.
    Filtered(String),
}

/// Why a request has no reply, after all that the client can do about it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// A shorter conversation may succeed. It holds the provider's words.
    #[error("The provider refused the request ({0}).")]
    TooLarge(String),
    /// The message tells the user what happened, and what to do.
    #[error("{0}")]
    Final(String),
}

/// Something that happened while a request was in progress.
#[derive(Debug, PartialEq)]
pub enum Progress {
    /// The next piece of the answer.
    Text(String),
    /// The next piece of the model's reasoning.
    Reasoning(String),
    /// The model has started to write a call to this tool.
    Drafting(String),
    /// The next piece of that call's input.
    CallInput(String),
    /// The provider has searched the web for this query, or opened this URL.
    Searched(String),
    /// The request failed, and will be sent again after `wait`.
    Retrying { attempt: u32, wait: Duration, reason: String },
    /// The server that is named took the request only without this, so it stays out of later requests too.
    Omitted { server: String, omission: Omission },
}

/// Returns the text of a JSON string, or an empty string for any other value.
fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Reads the event stream of `api` to the end of the reply.
async fn read_reply(
    api: Api,
    events: impl futures::Stream<Item = Result<Value, Fault>>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Fault> {
    match api {
        Api::Responses => responses::read_reply(events, progress).await,
        Api::Chat => chat::read_reply(events, progress).await,
        Api::Anthropic => anthropic::read_reply(events, progress).await,
    }
}

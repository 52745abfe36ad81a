//! Talks to the model provider.
//!
//! [`Client`] sends a [`Request`] and streams back a [`Reply`]. Each of `responses`, `chat` and `anthropic` builds the
//! request body and reads the event stream of one API.

mod anthropic;
mod chat;
mod client;
mod error;
mod item;
mod pricing;
mod responses;
mod schema;
mod sse;
#[cfg(test)]
mod stream_tests;

use std::time::Duration;

use serde_json::Value;

pub use client::Client;
pub use error::Failure;
pub use item::{Call, Item, Origin, ResultKind};
pub use pricing::cost;
pub use schema::strict_schema;

use self::error::ErrorContext;
use crate::config::{Api, Effort};
use crate::protocol::Usage;

/// The name of the web search tool, which the provider runs on its own servers.
pub const HOSTED_SEARCH: &str = "web_search";
/// The value of [`Reply::incomplete`] for a reply that reached the output limit, whichever API sent it.
pub const OUTPUT_LIMIT_REASON: &str = "max_output_tokens";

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
}

/// The model's answer to one request.
#[derive(Debug, Default)]
pub struct Reply {
    /// The items to append to the history, so that the next request includes this reply.
    pub items: Vec<Item>,
    pub text: String,
    pub calls: Vec<Call>,
    pub usage: Usage,
    /// The number of input tokens that the provider wrote to its cache, which costs extra.
    cache_writes: u64,
    /// Why the provider ended the reply early. Such a reply has no calls.
    pub incomplete: Option<String>,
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
    /// The provider has searched the web for this query, or opened this URL.
    Searched(String),
    /// The request failed, and will be sent again after `wait`.
    Retrying { attempt: u32, of: u32, wait: Duration, reason: String },
}

/// Returns the text of a JSON string, or an empty string for any other value.
fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Returns the token count at a JSON `pointer` in a provider's usage object, or 0 if there is none.
fn token_count(usage: &Value, pointer: &str) -> u64 {
    usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0)
}

/// Reads the event stream of `api` to the end of the reply.
async fn read_reply(
    api: Api,
    events: impl futures::Stream<Item = Result<Value, Failure>>,
    context: ErrorContext<'_>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Failure> {
    match api {
        Api::Responses => responses::read_reply(events, context, progress).await,
        Api::Chat => chat::read_reply(events, context, progress).await,
        Api::Anthropic => anthropic::read_reply(events, context, progress).await,
    }
}

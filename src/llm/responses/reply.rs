//! Reads the event stream of the Responses API.

use std::collections::HashSet;

use futures::{Stream, StreamExt};
use serde::Deserialize;
use serde_json::Value;

use super::{call_in, text_in};
use crate::llm::fault::{ApiError, Fault};
use crate::llm::pricing::CacheCounts;
use crate::llm::{Ending, Item, Progress, Reply, sse, string};
use crate::protocol::Usage;

/// The events that matter. An output item stays JSON, as it is sent back exactly as it came.
#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "response.output_item.added")]
    ItemAdded(ItemEvent),
    #[serde(rename = "response.output_item.done")]
    ItemDone(ItemEvent),
    #[serde(rename = "response.output_text.delta", alias = "response.refusal.delta")]
    Text { delta: Option<String> },
    #[serde(rename = "response.reasoning_summary_text.delta", alias = "response.reasoning_text.delta")]
    Reasoning { delta: Option<String> },
    #[serde(rename = "response.custom_tool_call_input.delta", alias = "response.function_call_arguments.delta")]
    CallInput {
        #[serde(default)]
        delta: Value,
    },
    #[serde(rename = "response.reasoning_summary_part.added")]
    ReasoningPart {},
    #[serde(rename = "response.completed")]
    Completed { response: Option<Response> },
    #[serde(rename = "response.incomplete")]
    Incomplete { response: Option<Response> },
    #[serde(rename = "response.failed")]
    Failed { response: Option<Response> },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ItemEvent {
    output_index: Option<u64>,
    item: Value,
}

#[derive(Default, Deserialize)]
struct Response {
    status: Option<String>,
    output: Option<Vec<Value>>,
    error: Option<Value>,
    incomplete_details: Option<IncompleteDetails>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct IncompleteDetails {
    reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    input_tokens_details: Option<CacheCounts>,
    output_tokens: Option<u64>,
}

pub async fn read_reply(
    events: impl Stream<Item = Result<Value, Fault>>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Fault> {
    let mut events = std::pin::pin!(events);
    let mut output = PartialOutput::default();
    let mut has_failed = false;
    while let Some(event) = events.next().await.transpose()? {
        if event.get("type").is_none() {
            continue;
        }
        match sse::parse(event)? {
            Event::ItemAdded(event) => output.start_item(&event, progress),
            Event::ItemDone(event) => output.finish_item(event, progress),
            Event::Text { delta } => progress(Progress::Text(delta.unwrap_or_default())),
            Event::CallInput { delta } => progress(Progress::CallInput(string(&delta))),
            Event::Reasoning { delta } => {
                output.has_reasoning = true;
                progress(Progress::Reasoning(delta.unwrap_or_default()));
            }
            Event::ReasoningPart {} if output.has_reasoning => progress(Progress::Reasoning("\n\n".to_owned())),
            Event::Completed { response } => return output.complete(response.unwrap_or_default()),
            Event::Incomplete { response } => {
                let response = Response { status: Some("incomplete".to_owned()), ..response.unwrap_or_default() };
                return Ok(build_reply(output.into_items(), response));
            }
            Event::Failed { response } => match response.and_then(|response| response.error) {
                Some(error) => return Err(ApiError::parse(&error).into()),
                // Azure gives the reason in the next event.
                None => has_failed = true,
            },
            Event::ReasoningPart {} | Event::Other => {}
        }
    }
    Err(if has_failed { ApiError::default().into() } else { Fault::connection_closed() })
}

/// The output items of a reply that is being streamed.
#[derive(Default)]
struct PartialOutput {
    /// The `output_index` of each item that has started but not finished.
    open: Vec<Option<u64>>,
    finished: Vec<ItemEvent>,
    has_message: bool,
    has_reasoning: bool,
}

impl PartialOutput {
    fn start_item(&mut self, event: &ItemEvent, progress: &mut impl FnMut(Progress)) {
        self.open.push(event.output_index);
        if let Some(call) = call_in(&event.item) {
            progress(Progress::Drafting(call.name));
        } else if event.item["type"] == "message" {
            if self.has_message {
                progress(Progress::Text("\n\n".to_owned()));
            }
            self.has_message = true;
        }
    }

    fn finish_item(&mut self, event: ItemEvent, progress: &mut impl FnMut(Progress)) {
        if let Some(position) = self.open.iter().position(|index| *index == event.output_index) {
            self.open.remove(position);
        }
        let item = &event.item;
        if item["type"] == "web_search_call"
            && let Some(target) = item["action"]["query"].as_str().or(item["action"]["url"].as_str())
        {
            progress(Progress::Searched(target.to_owned()));
        }
        self.finished.push(event);
    }

    fn complete(self, mut response: Response) -> Result<Reply, Fault> {
        if response.status.as_deref() == Some("failed") {
            return Err(ApiError::parse(&response.error.unwrap_or_default()).into());
        }
        if !self.open.is_empty() {
            return Err(Fault::BrokenStream("the reply ended inside an item".to_owned()));
        }
        // Some servers send the items only in the last event.
        let items =
            if self.finished.is_empty() { response.output.take().unwrap_or_default() } else { self.into_items() };
        Ok(build_reply(items, response))
    }

    /// Returns the finished items in the order of their indexes, and those with equal indexes as they arrived.
    fn into_items(mut self) -> Vec<Value> {
        self.finished.sort_by_key(|finished| finished.output_index);
        self.finished.into_iter().map(|finished| finished.item).collect()
    }
}

fn ending_of(response: &Response, items: &[Value]) -> Ending {
    let status = response.status.as_deref().unwrap_or("completed");
    if !matches!(status, "incomplete" | "cancelled") && items.iter().all(|item| item["status"] != "incomplete") {
        return Ending::Finished;
    }
    match response.incomplete_details.as_ref().and_then(|details| details.reason.as_deref()) {
        Some("max_output_tokens") => Ending::OutputLimit,
        Some(reason @ "content_filter") => Ending::Filtered(reason.to_owned()),
        reason => Ending::BrokenOff(reason.unwrap_or("no reason given").to_owned()),
    }
}

fn build_reply(mut items: Vec<Value>, response: Response) -> Reply {
    let ending = ending_of(&response, &items);
    items.retain(|item| item.is_object() && (ending == Ending::Finished || call_in(item).is_none()));
    // A call that the server repeated must run only once.
    let mut call_ids = HashSet::new();
    items.retain(|item| call_in(item).is_none_or(|call| call_ids.insert(call.id)));
    // The server accepts a reasoning item back only with its encrypted content, and only before the item it led to.
    items.retain(|item| item["type"] != "reasoning" || !string(&item["encrypted_content"]).is_empty());
    while items.last().is_some_and(|item| item["type"] == "reasoning") {
        items.pop();
    }

    let messages: Vec<String> = items.iter().filter(|item| item["type"] == "message").map(text_in).collect();
    let counts = response.usage.unwrap_or_default();
    let cache = counts.input_tokens_details.unwrap_or_default();
    Reply {
        text: messages.join("\n\n"),
        calls: items.iter().filter_map(call_in).collect(),
        items: items.into_iter().map(Item::Responses).collect(),
        usage: Usage {
            input_tokens: counts.input_tokens.unwrap_or(0),
            cached_tokens: cache.cached_tokens.unwrap_or(0),
            output_tokens: counts.output_tokens.unwrap_or(0),
            cost_usd: None,
        },
        cache_writes: cache.cache_write_tokens.unwrap_or(0),
        ending,
        remarks: Vec::new(),
    }
}

//! Reads the event stream of the Messages API.

use std::collections::BTreeMap;

use futures::{Stream, StreamExt};
use serde::Deserialize;
use serde_json::Value;

use super::{is_thinking, tool_call};
use crate::llm::fault::{ApiError, Fault};
use crate::llm::{Ending, Item, Progress, Reply, sse, string};
use crate::protocol::Usage;

/// The events that matter. A content block stays JSON, as it is sent back exactly as it came.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    MessageStart {
        message: Message,
    },
    ContentBlockStart {
        index: u64,
        content_block: serde_json::Map<String, Value>,
    },
    ContentBlockDelta {
        index: u64,
        delta: Delta,
    },
    ContentBlockStop {},
    MessageDelta {
        delta: Stop,
        usage: Option<Counts>,
    },
    MessageStop {},
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Message {
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
}

#[derive(Default, Deserialize)]
struct Stop {
    stop_reason: Option<String>,
    stop_details: Option<StopDetails>,
}

#[derive(Deserialize)]
struct StopDetails {
    explanation: Option<String>,
}

#[derive(Default, Deserialize)]
struct Counts {
    /// It leaves out the tokens that were read from or written to the cache.
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Counts {
    /// The counts are running totals, so a later one replaces an earlier one.
    fn update(&mut self, later: Option<Self>) {
        let Some(later) = later else { return };
        self.input_tokens = later.input_tokens.or(self.input_tokens);
        self.cache_read_input_tokens = later.cache_read_input_tokens.or(self.cache_read_input_tokens);
        self.cache_creation_input_tokens = later.cache_creation_input_tokens.or(self.cache_creation_input_tokens);
        self.output_tokens = later.output_tokens.or(self.output_tokens);
    }
}

/// A content block that is being streamed.
struct PartialBlock {
    content: Value,
    /// A tool call's arguments, which arrive as pieces of JSON text.
    input_json: String,
}

impl PartialBlock {
    fn apply_delta(&mut self, delta: Delta, progress: &mut impl FnMut(Progress)) {
        if let Some(piece) = delta.partial_json {
            self.input_json += &piece;
            progress(Progress::CallInput(piece));
        }
        if let Some(signature) = delta.signature {
            self.append("signature", &signature);
        }
        if let Some(thinking) = delta.thinking {
            self.append("thinking", &thinking);
            progress(Progress::Reasoning(thinking));
        }
        if let Some(text) = delta.text {
            self.append("text", &text);
            progress(Progress::Text(text));
        }
    }

    fn append(&mut self, field: &str, piece: &str) {
        match &mut self.content[field] {
            Value::String(text) => *text += piece,
            other => *other = piece.into(),
        }
    }

    fn is_tool_use(&self) -> bool {
        self.content["type"] == "tool_use"
    }

    fn is_blank_text(&self) -> bool {
        self.content["type"] == "text" && string(&self.content["text"]).trim().is_empty()
    }
}

pub async fn read_reply(
    events: impl Stream<Item = Result<Value, Fault>>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Fault> {
    let mut events = std::pin::pin!(events);
    let mut blocks = BTreeMap::<u64, PartialBlock>::new();
    let mut open_blocks = 0;
    let mut counts = Counts::default();
    let mut stop = Stop::default();
    while let Some(event) = events.next().await.transpose()? {
        if event.get("type").is_none() {
            continue;
        }
        match sse::parse(event)? {
            Event::MessageStart { message } => counts.update(message.usage),
            Event::ContentBlockStart { index, content_block } => {
                let content = Value::from(content_block);
                if let Some(tool) = content["name"].as_str() {
                    progress(Progress::Drafting(tool.to_owned()));
                }
                blocks.insert(index, PartialBlock { content, input_json: String::new() });
                open_blocks += 1;
            }
            Event::ContentBlockDelta { index, delta } => {
                if let Some(block) = blocks.get_mut(&index) {
                    block.apply_delta(delta, progress);
                }
            }
            Event::ContentBlockStop {} => open_blocks -= 1,
            Event::MessageDelta { delta, usage } => {
                counts.update(usage);
                if delta.stop_reason.is_some() {
                    stop = delta;
                }
            }
            Event::MessageStop {} => {
                let ending = ending_of(stop)?;
                if open_blocks > 0 && ending == Ending::Finished {
                    return Err(Fault::BrokenStream("the reply ended inside a block".to_owned()));
                }
                return Ok(build_reply(blocks.into_values().collect(), ending, &counts));
            }
            Event::Other => {}
        }
    }
    Err(Fault::connection_closed())
}

fn ending_of(stop: Stop) -> Result<Ending, Fault> {
    let Some(reason) = stop.stop_reason else { return Ok(Ending::Finished) };
    Ok(match reason.as_str() {
        "end_turn" | "tool_use" | "stop_sequence" => Ending::Finished,
        "max_tokens" => Ending::OutputLimit,
        "refusal" => Ending::Filtered(stop.stop_details.and_then(|details| details.explanation).unwrap_or(reason)),
        "model_context_window_exceeded" => return Err(ApiError { codes: vec![reason], ..ApiError::default() }.into()),
        _ => Ending::BrokenOff(reason),
    })
}

fn build_reply(mut blocks: Vec<PartialBlock>, ending: Ending, counts: &Counts) -> Reply {
    if ending != Ending::Finished {
        blocks.retain(|block| !block.is_tool_use());
    }
    // The server refuses a history with a blank text block, or with a message that ends in thinking.
    blocks.retain(|block| !block.is_blank_text());
    while blocks.last().is_some_and(|block| is_thinking(&block.content)) {
        blocks.pop();
    }

    let mut calls = Vec::new();
    for block in blocks.iter_mut().filter(|block| block.is_tool_use()) {
        // Some gateways put all the arguments in the block's start.
        let has_all_at_start =
            block.input_json.is_empty() && block.content["input"].as_object().is_some_and(|input| !input.is_empty());
        let input =
            if has_all_at_start { block.content["input"].to_string() } else { std::mem::take(&mut block.input_json) };
        let call = tool_call(&block.content, input);
        block.content["input"] = call.arguments();
        calls.push(call);
    }
    let is_empty = blocks.is_empty();
    let item = Item::Anthropic(blocks.into_iter().map(|block| block.content).collect());
    let text = item.words();
    let items = if is_empty { Vec::new() } else { vec![item] };

    let cached_tokens = counts.cache_read_input_tokens.unwrap_or(0);
    let cache_writes = counts.cache_creation_input_tokens.unwrap_or(0);
    let usage = Usage {
        input_tokens: counts.input_tokens.unwrap_or(0).saturating_add(cached_tokens).saturating_add(cache_writes),
        cached_tokens,
        output_tokens: counts.output_tokens.unwrap_or(0),
        cost_usd: None,
    };
    Reply { items, text, calls, usage, cache_writes, ending, remarks: Vec::new() }
}

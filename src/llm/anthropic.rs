//! Builds requests for Anthropic's Messages API, with thinking and prompt caching, and reads its event stream.

use std::collections::BTreeMap;

use futures::{Stream, StreamExt};
use serde_json::{Value, json};

use super::error::{self, ErrorContext, Failure};
use super::schema::relaxed_schema;
use super::{Call, Item, OUTPUT_LIMIT_REASON, Progress, Reply, Request, ResultKind, ToolSpec, string, token_count};
use crate::config::Effort;
use crate::protocol::Usage;
use crate::text::redact::MASK;

/// The value of the `anthropic-version` header.
pub const VERSION: &str = "2026-10-21";
const MAX_OUTPUT_TOKENS: u32 = 32_000;

pub fn request_body(request: &Request, model: &str, effort: Effort) -> String {
    let mut body = json!({
        "model": model,
        "stream": true,
        "max_tokens": MAX_OUTPUT_TOKENS,
        "system": request.instructions,
        "cache_control": {"type": "ephemeral"},
    });
    if effort != Effort::None {
        let effort = if effort == Effort::Xhigh { Effort::High } else { effort };
        body["thinking"] = json!({"type": "adaptive"});
        body["output_config"] = json!({"effort": effort});
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool_definition).collect();
    }
    body["messages"] = request.history.chunk_by(|a, b| a.is_from_model() == b.is_from_model()).map(message).collect();
    body.to_string()
}

fn tool_definition(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": relaxed_schema(tool)})
}

/// Joins consecutive items from the same side of the conversation into one message.
fn message(items: &[Item]) -> Value {
    let role = if items[0].is_from_model() { "assistant" } else { "user" };
    let content: Value = items.iter().flat_map(content_blocks).collect();
    json!({"role": role, "content": content})
}

fn content_blocks(item: &Item) -> Vec<Value> {
    match item {
        // A thinking block in which a secret was masked does not match its signature, so the server would refuse it.
        Item::Anthropic(blocks) => {
            blocks.iter().filter(|block| !string(&block["thinking"]).contains(MASK)).cloned().collect()
        }
        Item::Image { media_type, base64, .. } => {
            vec![json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": base64}})]
        }
        Item::Result { call_id, output, kind, .. } => vec![json!({
            "type": "tool_result",
            "tool_use_id": sanitize_id(call_id),
            "content": output,
            "is_error": *kind == ResultKind::Error,
        })],
        _ => {
            let mut blocks = Vec::new();
            let text = item.words();
            if !text.trim().is_empty() {
                blocks.push(json!({"type": "text", "text": text}));
            }
            for call in item.calls() {
                let id = sanitize_id(&call.id);
                blocks.push(json!({"type": "tool_use", "id": id, "name": call.name, "input": call.arguments()}));
            }
            blocks
        }
    }
}

/// Replaces the characters that Anthropic refuses in a call id, which another provider may have made.
fn sanitize_id(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Returns the tool calls among the content blocks of a message.
pub fn calls_in(blocks: &[Value]) -> Vec<Call> {
    let tool_uses = blocks.iter().filter(|block| block["type"] == "tool_use");
    tool_uses.map(|block| tool_call(block, block["input"].to_string())).collect()
}

fn tool_call(block: &Value, input: String) -> Call {
    Call { id: string(&block["id"]), name: string(&block["name"]), input, freeform: false }
}

/// A content block that is being streamed.
struct PartialBlock {
    content: Value,
    /// A tool call's arguments, which arrive as pieces of JSON text.
    input_json: String,
}

impl PartialBlock {
    fn apply_delta(&mut self, delta: &Value, progress: &mut impl FnMut(Progress)) {
        self.input_json += &string(&delta["partial_json"]);
        for field in ["text", "thinking", "signature"] {
            let Some(piece) = delta[field].as_str() else { continue };
            self.content[field] = (string(&self.content[field]) + piece).into();
            match field {
                "text" => progress(Progress::Text(piece.to_owned())),
                "thinking" => progress(Progress::Reasoning(piece.to_owned())),
                _ => {}
            }
        }
    }

    fn is_tool_use(&self) -> bool {
        self.content["type"] == "tool_use"
    }

    fn is_thinking(&self) -> bool {
        string(&self.content["type"]).ends_with("thinking")
    }

    fn is_blank_text(&self) -> bool {
        self.content["text"].as_str().is_some_and(|text| text.trim().is_empty())
    }
}

pub async fn read_reply(
    events: impl Stream<Item = Result<Value, Failure>>,
    context: ErrorContext<'_>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Failure> {
    let mut events = std::pin::pin!(events);
    let mut blocks = BTreeMap::<u64, PartialBlock>::new();
    let mut open_blocks = 0;
    let mut usage = json!({});
    let mut stop_reason = String::new();
    while let Some(mut event) = events.next().await.transpose()? {
        update_usage(&mut usage, &event["message"]["usage"]);
        update_usage(&mut usage, &event["usage"]);
        let index = event["index"].as_u64().unwrap_or(0);
        match string(&event["type"]).as_str() {
            "content_block_start" if event["content_block"].is_object() => {
                let content = event["content_block"].take();
                if let Some(tool) = content["name"].as_str() {
                    progress(Progress::Drafting(tool.to_owned()));
                }
                blocks.insert(index, PartialBlock { content, input_json: String::new() });
                open_blocks += 1;
            }
            "content_block_delta" => {
                if let Some(block) = blocks.get_mut(&index) {
                    block.apply_delta(&event["delta"], progress);
                }
            }
            "content_block_stop" => open_blocks -= 1,
            "message_delta" => stop_reason = string(&event["delta"]["stop_reason"]),
            "message_stop" if stop_reason == "model_context_window_exceeded" => return Err(Failure::ContextFull),
            "message_stop" if open_blocks == 0 || stop_reason == "max_tokens" => {
                return Ok(build_reply(blocks.into_values().collect(), &stop_reason, &usage));
            }
            "error" => return Err(error::classify(&event["error"], None, context)),
            _ => {}
        }
    }
    Err(error::connection_closed())
}

/// Copies the token counts of one event. They are running totals, so a later count replaces an earlier one.
fn update_usage(usage: &mut Value, counts: &Value) {
    for (name, count) in counts.as_object().into_iter().flatten() {
        if count.is_u64() {
            usage[name] = count.clone();
        }
    }
}

fn build_reply(mut blocks: Vec<PartialBlock>, stop_reason: &str, usage: &Value) -> Reply {
    let incomplete = match stop_reason {
        "max_tokens" | "pause_turn" => Some(OUTPUT_LIMIT_REASON.to_owned()),
        "refusal" => Some(stop_reason.to_owned()),
        _ => None,
    };
    if incomplete.is_some() {
        blocks.retain(|block| !block.is_tool_use());
    }
    // The server refuses a history with a blank text block, or with a message that ends in thinking.
    blocks.retain(|block| !block.is_blank_text());
    while blocks.last().is_some_and(PartialBlock::is_thinking) {
        blocks.pop();
    }

    let mut calls = Vec::new();
    for block in blocks.iter_mut().filter(|block| block.is_tool_use()) {
        let call = tool_call(&block.content, std::mem::take(&mut block.input_json));
        block.content["input"] = call.arguments();
        calls.push(call);
    }
    let is_empty = blocks.is_empty();
    let item = Item::Anthropic(blocks.into_iter().map(|block| block.content).collect());
    let text = item.words();
    let items = if is_empty { Vec::new() } else { vec![item] };

    // Anthropic's `input_tokens` leaves out the tokens that were read from or written to the cache.
    let cached_tokens = token_count(usage, "/cache_read_input_tokens");
    let cache_writes = token_count(usage, "/cache_creation_input_tokens");
    let usage = Usage {
        input_tokens: token_count(usage, "/input_tokens") + cached_tokens + cache_writes,
        cached_tokens,
        output_tokens: token_count(usage, "/output_tokens"),
        cost_usd: None,
    };
    Reply { items, text, calls, usage, cache_writes, incomplete }
}

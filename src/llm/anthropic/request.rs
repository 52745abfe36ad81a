//! Builds a request to the Messages API, with thinking and prompt caching.

use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use crate::config::Effort;
use crate::llm::draft::{Draft, with_their_images};
use crate::llm::optional::Feature;
use crate::llm::schema::relaxed_schema;
use crate::llm::{Item, ResultKind, ToolSpec, string};
use crate::text::redact::MASK;

pub const VERSION_HEADER: &str = "anthropic-version";
pub const VERSION: &str = "2026-10-21";
/// For a gateway that does not know the current version. Requests are valid in both.
const FIRST_VERSION: &str = "2023-06-01";
const BETA_HEADER: &str = "anthropic-beta";
const BLOCK_BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
const MAX_OUTPUT_TOKENS: u32 = 32_000;
/// The limit for a model that refuses the usual one.
const MAX_SHORT_OUTPUT_TOKENS: u32 = 8192;

pub fn request_body(draft: &mut Draft) -> Value {
    let max_tokens = if draft.options.add(Feature::LongReplies) { MAX_OUTPUT_TOKENS } else { MAX_SHORT_OUTPUT_TOKENS };
    let mut body = json!({
        "model": draft.endpoint.model,
        "stream": true,
        "max_tokens": max_tokens,
        "system": draft.request.instructions,
    });
    if draft.options.add(Feature::Caching) {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    if draft.effort != Effort::None {
        if let Some(thinking) = thinking(draft, max_tokens) {
            body["thinking"] = thinking;
        }
        if draft.endpoint.model_info().takes_effort() && draft.options.add(Feature::Effort(draft.effort)) {
            body["output_config"] = json!({"effort": draft.effort});
        }
    }
    if !draft.tools.is_empty() {
        body["tools"] = draft.tools.iter().copied().map(tool_definition).collect();
    }
    body["messages"] = draft.history.chunk_by(|a, b| a.is_from_model() == b.is_from_model()).map(message).collect();
    body
}

/// Returns the user's own headers, and those that the body needs.
pub fn headers(draft: &mut Draft) -> HeaderMap {
    let mut headers = draft.endpoint.headers.clone();
    let version = if draft.options.add(Feature::CurrentApiVersion) { VERSION } else { FIRST_VERSION };
    headers.entry(VERSION_HEADER).or_insert(HeaderValue::from_static(version));
    if draft.options.has(Feature::BlockBinding) {
        // Some gateways read only one line of a header, so the user's own betas share it.
        let betas = match headers.get(BETA_HEADER).and_then(|value| value.to_str().ok()) {
            Some(own) => format!("{own},{BLOCK_BINDING_BETA}"),
            None => BLOCK_BINDING_BETA.to_owned(),
        };
        if let Ok(value) = betas.parse() {
            headers.insert(BETA_HEADER, value);
        }
    }
    headers
}

/// A model that takes an effort decides for itself how long to think. An older one is given a budget.
fn thinking(draft: &mut Draft, max_tokens: u32) -> Option<Value> {
    let options = &mut draft.options;
    if draft.endpoint.model_info().takes_effort() && options.add(Feature::AdaptiveThinking) {
        let mut thinking = json!({"type": "adaptive"});
        if options.add(Feature::ThinkingDisplay) {
            thinking["display"] = json!("summarized");
        }
        // A thought is signed together with all that came before it, which a compaction or a new tool changes.
        if options.add(Feature::BlockBinding) {
            thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
        }
        return Some(thinking);
    }
    let budget = match draft.effort {
        Effort::None | Effort::Low => max_tokens / 8,
        Effort::Medium => max_tokens / 4,
        Effort::High | Effort::Xhigh | Effort::Max => max_tokens / 2,
    };
    if options.add(Feature::BudgetedThinking) {
        Some(json!({"type": "enabled", "budget_tokens": budget}))
    } else {
        None
    }
}

fn tool_definition(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": relaxed_schema(tool)})
}

/// Joins consecutive items from the same side of the conversation into one message.
fn message(items: &[Item]) -> Value {
    let role = if items[0].is_from_model() { "assistant" } else { "user" };
    let content: Value = with_their_images(items).flat_map(content_blocks).collect();
    json!({"role": role, "content": content})
}

/// Converts one group of [`with_their_images`].
fn content_blocks(group: &[Item]) -> Vec<Value> {
    let images = group.iter().filter_map(image_block);
    match &group[0] {
        // A thinking block in which a secret was masked does not match its signature, so the server would refuse it.
        Item::Anthropic(blocks) => {
            blocks.iter().filter(|block| !string(&block["thinking"]).contains(MASK)).cloned().collect()
        }
        Item::Image { .. } => images.collect(),
        Item::Result { call_id, output, kind, .. } => {
            // The server takes nothing but text in an error.
            let is_error = *kind == ResultKind::Error && group.len() == 1;
            let content =
                if group.len() == 1 { json!(output) } else { text_block(output).into_iter().chain(images).collect() };
            vec![
                json!({"type": "tool_result", "tool_use_id": sanitize_id(call_id), "content": content, "is_error": is_error}),
            ]
        }
        item => {
            let mut blocks = Vec::from_iter(text_block(&item.words()));
            for call in item.calls() {
                let id = sanitize_id(&call.id);
                blocks.push(json!({"type": "tool_use", "id": id, "name": call.name, "input": call.arguments()}));
            }
            blocks
        }
    }
}

/// The server refuses a blank text block.
fn text_block(text: &str) -> Option<Value> {
    if text.trim().is_empty() { None } else { Some(json!({"type": "text", "text": text})) }
}

fn image_block(item: &Item) -> Option<Value> {
    let Item::Image { media_type, base64 } = item else { return None };
    Some(json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": base64}}))
}

/// Replaces the characters that Anthropic refuses in a call id, which another provider may have made.
fn sanitize_id(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

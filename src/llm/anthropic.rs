//! Anthropic's Messages API, with thinking and prompt caching.

use std::collections::BTreeMap;

use futures::{Stream, StreamExt};
use serde_json::{Value, json};

use super::error::{self, Failure};
use super::schema::relaxed;
use super::{Call, Item, Progress, Reply, Request, string};
use crate::config::Effort;
use crate::protocol::Usage;

pub const VERSION: &str = "2026-10-21";
const MAX_OUTPUT_TOKENS: u32 = 32_000;

pub fn body(request: &Request, model: &str, effort: Effort) -> String {
    let mut body = json!({"model": model, "stream": true, "max_tokens": MAX_OUTPUT_TOKENS, "system": request.instructions, "cache_control": {"type": "ephemeral"}});
    if effort != Effort::None {
        body["thinking"] = json!({"type": "adaptive"});
        body["output_config"] = json!({"effort": if effort == Effort::Xhigh { Effort::High } else { effort }});
    }
    if !request.tools.is_empty() {
        body["tools"] = request
            .tools
            .iter()
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": relaxed(tool)}))
            .collect();
    }
    let message = |run: &[Item]| json!({"role": if run[0].is_from_model() { "assistant" } else { "user" }, "content": run.iter().flat_map(blocks).collect::<Value>()});
    body["messages"] = request.history.chunk_by(|a, b| a.is_from_model() == b.is_from_model()).map(message).collect();
    body.to_string()
}

fn blocks(item: &Item) -> Vec<Value> {
    // Another provider's ids may hold characters that this one refuses.
    let plain = |id: &str| id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    match item {
        // A thought that has been masked no longer matches its signature, and would be refused.
        Item::Anthropic(blocks) => blocks
            .iter()
            .filter(|block| !string(&block["thinking"]).contains(crate::text::redact::MASK))
            .cloned()
            .collect(),
        Item::Image { media_type, base64 } => {
            vec![json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": base64}})]
        }
        Item::Result { call_id, output, .. } => vec![
            json!({"type": "tool_result", "tool_use_id": plain(call_id), "content": output, "is_error": output.starts_with("Error: ")}),
        ],
        _ => {
            let calls = item.calls().into_iter().map(
                |call| json!({"type": "tool_use", "id": plain(&call.id), "name": call.name, "input": call.arguments()}),
            );
            Some(item.words())
                .filter(|text| !text.trim().is_empty())
                .map(|text| json!({"type": "text", "text": text}))
                .into_iter()
                .chain(calls)
                .collect()
        }
    }
}

pub fn calls_in(blocks: &[Value]) -> Vec<Call> {
    let uses = blocks.iter().filter(|block| block["type"] == "tool_use");
    uses.map(|block| Call {
        id: string(&block["id"]),
        name: string(&block["name"]),
        input: block["input"].to_string(),
        freeform: false,
    })
    .collect()
}

pub async fn read(
    events: impl Stream<Item = Result<Value, Failure>>,
    subject: error::Subject<'_>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Failure> {
    let (mut events, mut blocks) = (std::pin::pin!(events), BTreeMap::<u64, (Value, String)>::new());
    let (mut usage, mut stop, mut open) = (serde_json::Map::new(), String::new(), 0);
    while let Some(mut event) = events.next().await.transpose()? {
        let index = event["index"].as_u64().unwrap_or(0);
        let counts = [&event["message"]["usage"], &event["usage"]].into_iter().filter_map(Value::as_object).flatten();
        usage.extend(counts.filter(|(_, count)| count.is_u64()).map(|(name, count)| (name.clone(), count.clone())));
        match (string(&event["type"]).as_str(), blocks.get_mut(&index)) {
            ("content_block_start", _) if event["content_block"].is_object() => {
                if let Some(name) = event["content_block"]["name"].as_str() {
                    progress(Progress::Drafting(name.to_owned()));
                }
                blocks.insert(index, (event["content_block"].take(), String::new()));
                open += 1;
            }
            ("content_block_delta", Some((block, json))) => {
                *json += &string(&event["delta"]["partial_json"]);
                for (field, piece) in ["text", "thinking", "signature"]
                    .into_iter()
                    .filter_map(|field| Some((field, event["delta"][field].as_str()?)))
                {
                    block[field] = (string(&block[field]) + piece).into();
                    match field {
                        "text" => progress(Progress::Text(piece.to_owned())),
                        "thinking" => progress(Progress::Reasoning(piece.to_owned())),
                        _ => {}
                    }
                }
            }
            ("content_block_stop", _) => open -= 1,
            ("message_delta", _) => stop = string(&event["delta"]["stop_reason"]),
            ("message_stop", _) if stop == "model_context_window_exceeded" => return Err(Failure::ContextFull),
            ("message_stop", _) if open == 0 || stop == "max_tokens" => {
                return Ok(reply(blocks.into_values().collect(), &stop, &usage.into()));
            }
            ("error", _) => return Err(error::classify(&event["error"], None, subject)),
            _ => {}
        }
    }
    Err(error::transient("the connection closed in mid-reply"))
}

fn reply(mut blocks: Vec<(Value, String)>, stop: &str, usage: &Value) -> Reply {
    let incomplete = match stop {
        "max_tokens" | "pause_turn" => Some("max_output_tokens".to_owned()),
        _ => (stop == "refusal").then(|| stop.to_owned()),
    };
    blocks.retain(|(block, _)| {
        !(block["type"] == "tool_use" && incomplete.is_some())
            && block["text"].as_str().is_none_or(|text| !text.trim().is_empty())
    });
    while blocks.pop_if(|(block, _)| string(&block["type"]).ends_with("thinking")).is_some() {}
    let mut calls = Vec::new();
    for (block, json) in blocks.iter_mut().filter(|(block, _)| block["type"] == "tool_use") {
        let call = Call {
            id: string(&block["id"]),
            name: string(&block["name"]),
            input: std::mem::take(json),
            freeform: false,
        };
        block["input"] = call.arguments();
        calls.push(call);
    }
    let (item, tokens) = (Item::Anthropic(blocks.iter().map(|(block, _)| block.clone()).collect()), |name: &str| {
        usage[name].as_u64().unwrap_or(0)
    });
    let (cached_tokens, cache_writes) = (tokens("cache_read_input_tokens"), tokens("cache_creation_input_tokens"));
    let usage = Usage {
        input_tokens: tokens("input_tokens") + cached_tokens + cache_writes,
        cached_tokens,
        output_tokens: tokens("output_tokens"),
        cost_usd: None,
    };
    Reply {
        text: item.words(),
        items: (!blocks.is_empty()).then_some(item).into_iter().collect(),
        calls,
        usage,
        cache_writes,
        incomplete,
    }
}

//! Builds requests for OpenAI's Responses API and reads its event stream.

use std::collections::HashSet;

use futures::{Stream, StreamExt};
use serde_json::{Value, json};

use super::error::{self, ErrorContext, Failure};
use super::{Call, HOSTED_SEARCH, Item, Progress, Reply, Request, ToolSpec, string, token_count};
use crate::config::Effort;
use crate::protocol::Usage;

pub fn request_body(request: &Request, model: &str, effort: Effort) -> String {
    let mut body = json!({
        "model": model,
        "stream": true,
        "store": false,
        "instructions": request.instructions,
        "include": ["reasoning.encrypted_content"],
        "reasoning": {"effort": effort, "summary": "auto"},
        "prompt_cache_key": request.cache_key,
    });
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool_definition).collect();
        body["tool_choice"] = json!("auto");
        body["parallel_tool_calls"] = json!(true);
    }
    body["input"] = request.history.iter().flat_map(input_items).collect();
    body.to_string()
}

fn tool_definition(tool: &ToolSpec) -> Value {
    if tool.name == HOSTED_SEARCH {
        return json!({"type": tool.name});
    }
    match tool.grammar {
        Some(grammar) => json!({
            "type": "custom",
            "name": tool.name,
            "description": tool.description,
            "format": {"type": "grammar", "syntax": "lark", "definition": grammar},
        }),
        None => json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "strict": tool.is_strict,
            "parameters": tool.parameters,
        }),
    }
}

fn input_items(item: &Item) -> Vec<Value> {
    match item {
        Item::Responses(item) => vec![item.clone()],
        Item::Image { media_type, base64, .. } => {
            let url = format!("data:{media_type};base64,{base64}");
            vec![json!({"role": "user", "content": [{"type": "input_image", "image_url": url, "detail": "auto"}]})]
        }
        Item::Result { call_id, freeform, output, .. } => {
            let kind = if *freeform { "custom_tool_call_output" } else { "function_call_output" };
            vec![json!({"type": kind, "call_id": call_id, "output": output})]
        }
        _ if item.is_from_model() => convert_foreign_reply(item),
        _ => vec![json!({"role": "user", "content": item.words()})],
    }
}

/// Converts a reply that came through another API, before the user switched providers.
fn convert_foreign_reply(item: &Item) -> Vec<Value> {
    let mut items = Vec::new();
    let text = item.words();
    if !text.is_empty() {
        items.push(json!({"role": "assistant", "content": text}));
    }
    for call in item.calls() {
        items.push(json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.input}));
    }
    items
}

/// Returns the text of a message item, including any refusal.
pub fn text_in(item: &Value) -> String {
    let parts = item["content"].as_array().into_iter().flatten();
    parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect()
}

/// Returns the call that an output item makes, if it is a tool call.
pub fn call_in(item: &Value) -> Option<Call> {
    let (field, freeform) = match item["type"].as_str()? {
        "function_call" => ("arguments", false),
        "custom_tool_call" => ("input", true),
        _ => return None,
    };
    Some(Call { id: string(&item["call_id"]), name: string(&item["name"]), input: string(&item[field]), freeform })
}

pub async fn read_reply(
    events: impl Stream<Item = Result<Value, Failure>>,
    context: ErrorContext<'_>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Failure> {
    let mut events = std::pin::pin!(events);
    let mut output = PartialOutput::default();
    while let Some(mut event) = events.next().await.transpose()? {
        match string(&event["type"]).trim_start_matches("response.") {
            "output_item.added" => output.start_item(&event, progress),
            "output_item.done" => output.finish_item(&mut event, progress),
            "output_text.delta" | "refusal.delta" => progress(Progress::Text(string(&event["delta"]))),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                output.has_reasoning = true;
                progress(Progress::Reasoning(string(&event["delta"])));
            }
            "reasoning_summary_part.added" if output.has_reasoning => progress(Progress::Reasoning("\n\n".to_owned())),
            "completed" if !output.open.is_empty() => return Err(error::transient("the reply ended inside an item")),
            "completed" if event["response"]["status"] == "failed" => {
                return Err(error::classify(&event["response"]["error"], None, context));
            }
            // Some servers send the items only in the last event.
            "completed" if output.finished.is_empty() => {
                let items = event["response"]["output"].as_array().cloned().unwrap_or_default();
                return Ok(build_reply(items, &event));
            }
            "completed" | "incomplete" => return Ok(build_reply(output.into_items(), &event)),
            "failed" => return Err(error::classify(&event["response"]["error"], None, context)),
            kind if kind == "error" || event["error"].is_object() => {
                return Err(error::classify(event.get("error").unwrap_or(&event), None, context));
            }
            _ => {}
        }
    }
    Err(error::connection_closed())
}

/// The output items of a reply that is being streamed.
#[derive(Default)]
struct PartialOutput {
    /// The `output_index` of each item that has started but not finished.
    open: Vec<Value>,
    finished: Vec<FinishedItem>,
    has_message: bool,
    has_reasoning: bool,
}

struct FinishedItem {
    output_index: u64,
    item: Value,
}

impl PartialOutput {
    fn start_item(&mut self, event: &Value, progress: &mut impl FnMut(Progress)) {
        self.open.push(event["output_index"].clone());
        if let Some(call) = call_in(&event["item"]) {
            progress(Progress::Drafting(call.name));
        } else if event["item"]["type"] == "message" {
            if self.has_message {
                progress(Progress::Text("\n\n".to_owned()));
            }
            self.has_message = true;
        }
    }

    fn finish_item(&mut self, event: &mut Value, progress: &mut impl FnMut(Progress)) {
        if let Some(position) = self.open.iter().position(|index| *index == event["output_index"]) {
            self.open.remove(position);
        }
        let item = event["item"].take();
        if item["type"] == "web_search_call"
            && let Some(target) = item["action"]["query"].as_str().or(item["action"]["url"].as_str())
        {
            progress(Progress::Searched(target.to_owned()));
        }
        self.finished.push(FinishedItem { output_index: event["output_index"].as_u64().unwrap_or(0), item });
    }

    /// Returns the finished items in the order of their indexes, and those with equal indexes as they arrived.
    fn into_items(mut self) -> Vec<Value> {
        self.finished.sort_by_key(|finished| finished.output_index);
        self.finished.into_iter().map(|finished| finished.item).collect()
    }
}

fn build_reply(mut items: Vec<Value>, last_event: &Value) -> Reply {
    let response = &last_event["response"];
    let is_incomplete = last_event["type"] == "response.incomplete"
        || response["status"] == "incomplete"
        || items.iter().any(|item| item["status"] == "incomplete");
    let mut incomplete = None;
    if is_incomplete {
        incomplete = Some(response["incomplete_details"]["reason"].as_str().unwrap_or("unknown").to_owned());
        items.retain(|item| call_in(item).is_none());
    }
    // A call that the server repeated must run only once.
    let mut call_ids = HashSet::new();
    items.retain(|item| call_in(item).is_none_or(|call| call_ids.insert(call.id)));
    // The server accepts a reasoning item back only with its encrypted content, and only before the item it led to.
    items.retain(|item| item["type"] != "reasoning" || !string(&item["encrypted_content"]).is_empty());
    while items.last().is_some_and(|item| item["type"] == "reasoning") {
        items.pop();
    }

    let messages: Vec<String> = items.iter().filter(|item| item["type"] == "message").map(text_in).collect();
    let usage = &response["usage"];
    Reply {
        text: messages.join("\n\n"),
        calls: items.iter().filter_map(call_in).collect(),
        items: items.into_iter().map(Item::Responses).collect(),
        usage: Usage {
            input_tokens: token_count(usage, "/input_tokens"),
            cached_tokens: token_count(usage, "/input_tokens_details/cached_tokens"),
            output_tokens: token_count(usage, "/output_tokens"),
            cost_usd: None,
        },
        cache_writes: 0,
        incomplete,
    }
}

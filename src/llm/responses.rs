//! OpenAI's Responses API: the request body and the event stream.

use std::collections::BTreeMap;

use futures::{Stream, StreamExt};
use serde_json::{Value, json};

use super::error::{self, Failure};
use super::{Call, Item, Progress, Reply, Request, ToolSpec, string};
use crate::config::Effort;
use crate::protocol::Usage;

pub fn body(request: &Request, model: &str, effort: Effort) -> String {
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
        body["tools"] = request.tools.iter().map(tool).collect();
        body["tool_choice"] = json!("auto");
        body["parallel_tool_calls"] = json!(true);
    }
    body["input"] = request.history.iter().flat_map(input_items).collect();
    body.to_string()
}

fn tool(spec: &ToolSpec) -> Value {
    let (name, description) = (&spec.name, &spec.description);
    match spec.grammar {
        _ if name == super::HOSTED_SEARCH => json!({"type": name}),
        Some(grammar) => json!({
            "type": "custom", "name": name, "description": description,
            "format": {"type": "grammar", "syntax": "lark", "definition": grammar},
        }),
        None => {
            json!({"type": "function", "name": name, "description": description, "strict": spec.is_strict, "parameters": spec.parameters})
        }
    }
}

fn input_items(item: &Item) -> Vec<Value> {
    vec![match item {
        Item::User(text) | Item::Note(text) | Item::Standing(text) => json!({"role": "user", "content": text}),
        Item::Image { media_type, base64 } => {
            json!({"role": "user", "content": [{"type": "input_image", "image_url": format!("data:{media_type};base64,{base64}"), "detail": "auto"}]})
        }
        Item::Responses(item) => item.clone(),
        Item::Result { call_id, freeform, output } => {
            json!({"type": if *freeform { "custom_tool_call_output" } else { "function_call_output" }, "call_id": call_id, "output": output})
        }
        Item::Chat(_) | Item::Anthropic(_) => {
            let calls = item.calls().into_iter().map(
                |call| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.input}),
            );
            return Some(item.words())
                .filter(|text| !text.is_empty())
                .map(|text| json!({"role": "assistant", "content": text}))
                .into_iter()
                .chain(calls)
                .collect();
        }
    }]
}

pub fn text_in(item: &Value) -> String {
    let parts = item["content"].as_array().into_iter().flatten();
    parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect()
}

pub fn call_in(item: &Value) -> Option<Call> {
    let (field, freeform) = match item["type"].as_str()? {
        "function_call" => ("arguments", false),
        "custom_tool_call" => ("input", true),
        _ => return None,
    };
    Some(Call { id: string(&item["call_id"]), name: string(&item["name"]), input: string(&item[field]), freeform })
}

pub async fn read(
    events: impl Stream<Item = Result<Value, Failure>>,
    subject: error::Subject<'_>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Failure> {
    let mut events = std::pin::pin!(events);
    let (mut open, mut done) = (Vec::<Value>::new(), BTreeMap::<(u64, usize), Value>::new());
    let (mut has_text, mut has_reasoning) = (false, false);
    while let Some(event) = events.next().await {
        let mut event = event?;
        match string(&event["type"]).trim_start_matches("response.") {
            "output_item.added" => {
                open.push(event["output_index"].clone());
                if let Some(call) = call_in(&event["item"]) {
                    progress(Progress::Drafting(call.name));
                } else if event["item"]["type"] == "message" && std::mem::replace(&mut has_text, true) {
                    progress(Progress::Text("\n\n".to_owned()));
                }
            }
            "output_item.done" => {
                if let Some(at) = open.iter().position(|index| *index == event["output_index"]) {
                    open.remove(at);
                }
                let searched = ["query", "url"]
                    .into_iter()
                    .find_map(|field| event["item"]["action"][field].as_str())
                    .filter(|_| event["item"]["type"] == "web_search_call");
                if let Some(what) = searched {
                    progress(Progress::Searched(what.to_owned()));
                }
                done.insert((event["output_index"].as_u64().unwrap_or(0), done.len()), event["item"].take());
            }
            "output_text.delta" | "refusal.delta" => progress(Progress::Text(string(&event["delta"]))),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                has_reasoning = true;
                progress(Progress::Reasoning(string(&event["delta"])));
            }
            "reasoning_summary_part.added" if has_reasoning => progress(Progress::Reasoning("\n\n".to_owned())),
            "completed" if !open.is_empty() => return Err(error::transient("the reply ended inside an item")),
            "completed" if event["response"]["status"] == "failed" => {
                return Err(error::classify(&event["response"]["error"], None, subject));
            }
            "completed" if done.is_empty() => {
                return Ok(reply(event["response"]["output"].as_array().cloned().unwrap_or_default(), &event));
            }
            "completed" | "incomplete" => return Ok(reply(done.into_values().collect(), &event)),
            "failed" => return Err(error::classify(&event["response"]["error"], None, subject)),
            kind if kind == "error" || event["error"].is_object() => {
                return Err(error::classify(event.get("error").unwrap_or(&event), None, subject));
            }
            _ => {}
        }
    }
    Err(error::transient("the connection closed in mid-reply"))
}

fn reply(mut items: Vec<Value>, end: &Value) -> Reply {
    let response = &end["response"];
    let cut = end["type"] == "response.incomplete"
        || response["status"] == "incomplete"
        || items.iter().any(|item| item["status"] == "incomplete");
    let incomplete = cut.then(|| response["incomplete_details"]["reason"].as_str().unwrap_or("unknown").to_owned());
    // The server takes reasoning back only with its encrypted content, and only before the item that it led to.
    items.retain(|item| {
        item["type"] != "reasoning" || item["encrypted_content"].as_str().is_some_and(|sealed| !sealed.is_empty())
    });
    items.retain(|item| !cut || call_in(item).is_none());
    let mut ids = std::collections::HashSet::new();
    items.retain(|item| call_in(item).is_none_or(|call| ids.insert(call.id)));
    while items.pop_if(|item| item["type"] == "reasoning").is_some() {}

    let messages: Vec<String> = items.iter().filter(|item| item["type"] == "message").map(text_in).collect();
    let tokens = |pointer: &str| response["usage"].pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    Reply {
        text: messages.join("\n\n"),
        calls: items.iter().filter_map(call_in).collect(),
        items: items.into_iter().map(Item::Responses).collect(),
        usage: Usage {
            input_tokens: tokens("/input_tokens"),
            cached_tokens: tokens("/input_tokens_details/cached_tokens"),
            output_tokens: tokens("/output_tokens"),
            cost_usd: None,
        },
        cache_writes: 0,
        incomplete,
    }
}

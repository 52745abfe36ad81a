//! OpenAI's Responses API: the request body and the event stream.

use std::collections::BTreeMap;

use futures::{Stream, StreamExt};
use serde_json::{Value, json};

use super::error::{self, Failure};
use super::{Call, Item, Progress, Reply, Request, ToolSpec};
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
    body["input"] = request.history.iter().map(input_item).collect();
    body.to_string()
}

fn tool(spec: &ToolSpec) -> Value {
    let (name, description) = (spec.name, spec.description);
    match spec.grammar {
        Some(grammar) => json!({
            "type": "custom", "name": name, "description": description,
            "format": {"type": "grammar", "syntax": "lark", "definition": grammar},
        }),
        None => {
            json!({"type": "function", "name": name, "description": description, "strict": true, "parameters": spec.parameters})
        }
    }
}

fn input_item(item: &Item) -> Value {
    match item {
        Item::User(text) | Item::Note(text) | Item::Standing(text) => json!({"role": "user", "content": text}),
        Item::Responses(item) => item.clone(),
        Item::Result { call_id, freeform, output } => {
            let kind = if *freeform { "custom_tool_call_output" } else { "function_call_output" };
            json!({"type": kind, "call_id": call_id, "output": output})
        }
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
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
    model: &str,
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
                done.insert((event["output_index"].as_u64().unwrap_or(0), done.len()), event["item"].take());
            }
            "output_text.delta" | "refusal.delta" => progress(Progress::Text(string(&event["delta"]))),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                has_reasoning = true;
                progress(Progress::Reasoning(string(&event["delta"])));
            }
            "reasoning_summary_part.added" if has_reasoning => progress(Progress::Reasoning("\n\n".to_owned())),
            "completed" if !open.is_empty() => return Err(error::transient("the reply ended inside an item")),
            "completed" | "incomplete" => return Ok(reply(done.into_values().collect(), &event)),
            "failed" => return Err(error::classify(&event["response"]["error"], None, model)),
            "error" => return Err(error::classify(event.get("error").unwrap_or(&event), None, model)),
            _ => {}
        }
    }
    Err(error::transient("the connection closed in mid-reply"))
}

fn reply(mut items: Vec<Value>, end: &Value) -> Reply {
    let response = &end["response"];
    let cut = end["type"] == "response.incomplete" || items.iter().any(|item| item["status"] == "incomplete");
    let incomplete = cut.then(|| response["incomplete_details"]["reason"].as_str().unwrap_or("unknown").to_owned());
    // The server takes reasoning back only with its encrypted content, and only before the item that it led to.
    items.retain(|item| {
        item["type"] != "reasoning" || item["encrypted_content"].as_str().is_some_and(|sealed| !sealed.is_empty())
    });
    items.retain(|item| !cut || call_in(item).is_none());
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
        incomplete,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    async fn read_bytes(bytes: &[u8]) -> (Result<Reply, Failure>, Vec<Progress>) {
        let chunks = futures::stream::iter(bytes.chunks(7).map(Ok));
        let mut seen = Vec::new();
        let events = crate::llm::sse::events(chunks, Duration::from_secs(5));
        (read(events, "m", &mut |progress| seen.push(progress)).await, seen)
    }

    #[tokio::test]
    async fn a_bom_a_bad_byte_and_a_missing_last_blank_line_lose_nothing() {
        let stream = b"\xef\xbb\xbf: hi\r\n\r\ndata: {\"type\":\"response.output_text.delta\",\"delta\":\"a\xffb\"}\n\ndata: {\"type\":\"response.completed\"}";
        let (reply, seen) = read_bytes(stream).await;
        assert!(reply.is_ok());
        assert_eq!(seen, [Progress::Text("a\u{fffd}b".to_owned())]);
    }

    #[tokio::test]
    async fn an_unclosed_item_counts_as_cut() {
        let stream = b"data: {\"type\":\"response.output_item.added\",\"output_index\":0,\"item\":{}}\n\ndata: {\"type\":\"response.completed\"}\n\n";
        assert!(matches!(read_bytes(stream).await.0, Err(Failure::Transient { .. })));
    }

    #[tokio::test]
    async fn a_flat_rate_limit_inside_the_stream_gives_its_wait() {
        let stream = b"data: {\"type\":\"error\",\"code\":\"rate_limit_exceeded\",\"message\":\"Please try again in 1.5s.\"}\n\n";
        let Err(Failure::Transient { wait, .. }) = read_bytes(stream).await.0 else { panic!("not transient") };
        assert_eq!(wait, Some(Duration::from_millis(1500)));
    }

    #[tokio::test]
    #[ignore = "needs the recorded streams in ../shared"]
    async fn recorded_streams_read_as_the_official_sdk_reads_them() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/recorded");
        let all: BTreeMap<String, Value> =
            serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let recorded: Vec<_> = all.iter().filter(|(name, _)| name.starts_with("responses-")).collect();
        assert!(recorded.len() >= 8);
        for (name, expected) in recorded {
            let (reply, seen) = read_bytes(&std::fs::read(folder.join(name)).unwrap()).await;
            if expected["stop"] == "failed" {
                assert!(matches!(reply, Err(Failure::Final(advice)) if advice.contains("quota")), "{name}");
                continue;
            }
            let reply = reply.unwrap();
            let reasoning: String = seen
                .iter()
                .filter_map(|p| if let Progress::Reasoning(text) = p { Some(text.as_str()) } else { None })
                .collect();
            let runnable =
                expected["tool_calls"].as_array().unwrap().iter().filter(|call| call["status"] == "completed");
            let calls: Vec<_> = runnable
                .map(|call| json!([call["id"], call["name"], call["arguments"], call["kind"] == "custom"]))
                .collect();
            assert_eq!(
                reply.calls.iter().map(|c| json!([c.id, c.name, c.input, c.freeform])).collect::<Vec<_>>(),
                calls,
                "{name}"
            );
            assert_eq!(
                json!([reply.text, reasoning, reply.incomplete]),
                json!([expected["text"], expected["reasoning"], expected["incomplete_reason"]]),
                "{name}"
            );
            assert_eq!(
                json!([reply.usage.input_tokens, reply.usage.output_tokens]),
                json!([expected["usage"]["input_tokens"], expected["usage"]["output_tokens"]]),
                "{name}"
            );
            let sealed =
                reply.items.iter().filter(|item| matches!(item, Item::Responses(item) if item["type"] == "reasoning"));
            assert_eq!(sealed.count(), expected["encrypted_content_sha256"].as_array().unwrap().len(), "{name}");
        }
    }
}

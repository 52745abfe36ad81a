//! Builds requests for the Chat Completions API and reads its event stream.
//!
//! Many servers offer this API, each with small differences, so the reader is lenient.

use futures::{Stream, StreamExt};
use serde_json::{Value, json};

use super::error::{self, ErrorContext, Failure};
use super::schema::relaxed_schema;
use super::{Call, Item, OUTPUT_LIMIT_REASON, Progress, Reply, Request, ToolSpec, string, token_count};
use crate::config::Effort;
use crate::protocol::Usage;

/// The length of the id that is made up for a call that came without one.
const GENERATED_ID_LENGTH: usize = 9;

pub fn request_body(request: &Request, model: &str, effort: Effort) -> String {
    let mut body = json!({"model": model, "stream": true, "stream_options": {"include_usage": true}});
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool_definition).collect();
    }
    if model.starts_with("gpt-5.5") {
        // On this API, GPT-5.5 accepts tools only when reasoning is off.
        body["reasoning_effort"] = json!(Effort::None);
    } else if effort != Effort::Medium && request.effort.is_none() {
        // A local server may refuse this field, so it is sent only if the user has changed the default.
        body["reasoning_effort"] = json!(effort);
    }

    // Many chat templates require the roles to alternate, so consecutive items of one role become one message.
    let have_same_role =
        |a: &Item, b: &Item| (a.is_from_user() && b.is_from_user()) || (a.is_from_model() && b.is_from_model());
    let mut messages = vec![json!({"role": "system", "content": request.instructions})];
    messages.extend(request.history.chunk_by(have_same_role).map(message));
    body["messages"] = messages.into();
    body.to_string()
}

fn tool_definition(tool: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": relaxed_schema(tool)},
    })
}

/// Builds one message from a tool result, or from consecutive items of one role.
fn message(items: &[Item]) -> Value {
    match &items[0] {
        Item::Chat(message) if items.len() == 1 => message.clone(),
        Item::Result { call_id, output, .. } => json!({"role": "tool", "tool_call_id": call_id, "content": output}),
        first if first.is_from_model() => {
            let text: String = items.iter().map(Item::words).collect();
            let calls = items.iter().flat_map(Item::calls).map(|call| tool_call(&call)).collect();
            assistant_message(&text, calls)
        }
        _ if items.iter().any(|item| matches!(item, Item::Image { .. })) => {
            let parts: Value = items.iter().map(content_part).collect();
            json!({"role": "user", "content": parts})
        }
        _ => {
            let texts: Vec<String> = items.iter().map(Item::words).collect();
            json!({"role": "user", "content": texts.join("\n\n")})
        }
    }
}

fn content_part(item: &Item) -> Value {
    match item {
        Item::Image { media_type, base64, .. } => {
            json!({"type": "image_url", "image_url": {"url": format!("data:{media_type};base64,{base64}")}})
        }
        _ => json!({"type": "text", "text": item.words()}),
    }
}

fn tool_call(call: &Call) -> Value {
    let arguments = call.arguments().to_string();
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
}

fn assistant_message(text: &str, calls: Vec<Value>) -> Value {
    if calls.is_empty() {
        json!({"role": "assistant", "content": text})
    } else {
        json!({"role": "assistant", "content": text, "tool_calls": calls})
    }
}

/// Returns the tool calls of an assistant message.
pub fn calls_in(message: &Value) -> Vec<Call> {
    let call = |call: &Value| Call {
        id: string(&call["id"]),
        name: string(&call["function"]["name"]),
        input: string(&call["function"]["arguments"]),
        freeform: false,
    };
    message["tool_calls"].as_array().into_iter().flatten().map(call).collect()
}

pub async fn read_reply(
    events: impl Stream<Item = Result<Value, Failure>>,
    context: ErrorContext<'_>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Failure> {
    let mut events = std::pin::pin!(events);
    let mut reply = PartialReply::default();
    while let Some(event) = events.next().await.transpose()? {
        if !event["error"].is_null() {
            let status = event["error"]["code"].as_u64().and_then(|code| code.try_into().ok());
            return Err(error::classify(&event["error"], status, context));
        }
        reply.apply_event(&event, progress);
    }
    reply.finish()
}

/// A reply that is being streamed.
#[derive(Default)]
struct PartialReply {
    text: String,
    /// Servers that send `reasoning_content` expect it back with the tool calls that it led to.
    reasoning_content: String,
    calls: Vec<PartialCall>,
    finish_reason: Option<String>,
    usage: Usage,
}

/// A tool call that is being streamed.
struct PartialCall {
    index: Option<u64>,
    call: Call,
    /// Gemini refuses a call that is sent back without this field.
    extra_content: Value,
}

impl PartialReply {
    fn apply_event(&mut self, event: &Value, progress: &mut impl FnMut(Progress)) {
        let choice = &event["choices"][0];
        let delta = &choice["delta"];
        if let Some(reasoning) = non_empty(&delta["reasoning_content"]).or(non_empty(&delta["reasoning"])) {
            progress(Progress::Reasoning(reasoning.to_owned()));
        }
        if let Some(text) = non_empty(&delta["content"]).or(non_empty(&delta["refusal"])) {
            self.text += text;
            progress(Progress::Text(text.to_owned()));
        }
        self.reasoning_content += &string(&delta["reasoning_content"]);
        for fragment in delta["tool_calls"].as_array().into_iter().flatten() {
            self.apply_call_fragment(fragment, progress);
        }
        if let Some(reason) = non_empty(&choice["finish_reason"]) {
            self.finish_reason = Some(reason.to_owned());
        }
        let usage = &event["usage"];
        if usage.is_object() {
            self.usage = Usage {
                input_tokens: token_count(usage, "/prompt_tokens"),
                cached_tokens: token_count(usage, "/prompt_tokens_details/cached_tokens"),
                output_tokens: token_count(usage, "/completion_tokens"),
                cost_usd: None,
            };
        }
    }

    fn apply_call_fragment(&mut self, fragment: &Value, progress: &mut impl FnMut(Progress)) {
        let partial = self.call_for(fragment);
        let function = &fragment["function"];
        if partial.call.name.is_empty() {
            partial.call.name = string(&function["name"]);
            progress(Progress::Drafting(partial.call.name.clone()));
        }
        // Some servers send the arguments as an object instead of as JSON text.
        let arguments = &function["arguments"];
        let piece = if arguments.is_object() { arguments.to_string() } else { string(arguments) };
        partial.call.input += &piece;
        if !fragment["extra_content"].is_null() {
            partial.extra_content = fragment["extra_content"].clone();
        }
    }

    /// Finds the call that `fragment` continues, or starts a new one. Some servers give every call the same index, so
    /// the id decides if there is one. A fragment with neither an id nor an index continues the latest call.
    fn call_for(&mut self, fragment: &Value) -> &mut PartialCall {
        let id = string(&fragment["id"]);
        let index = fragment["index"].as_u64();
        let existing = if id.is_empty() {
            self.calls.iter().rposition(|partial| index.is_none() || partial.index == index)
        } else {
            self.calls.iter().rposition(|partial| partial.call.id == id)
        };
        let position = existing.unwrap_or(self.calls.len());
        if existing.is_none() {
            self.calls.push(PartialCall { index, call: Call { id, ..Call::default() }, extra_content: Value::Null });
        }
        &mut self.calls[position]
    }

    fn finish(mut self) -> Result<Reply, Failure> {
        let incomplete = match self.finish_reason.as_deref() {
            None | Some("error") => return Err(error::connection_closed()),
            Some("length") => Some(OUTPUT_LIMIT_REASON.to_owned()),
            Some("content_filter") => Some("content_filter".to_owned()),
            Some(_) => None,
        };
        if incomplete.is_some() {
            self.calls.clear();
        }
        self.calls.retain(|partial| !partial.call.name.is_empty());
        for partial in self.calls.iter_mut().filter(|partial| partial.call.id.is_empty()) {
            partial.call.id = std::iter::repeat_with(fastrand::alphanumeric).take(GENERATED_ID_LENGTH).collect();
        }

        let mut message = assistant_message(&self.text, self.calls.iter().map(PartialCall::to_json).collect());
        if !self.reasoning_content.is_empty() && !self.calls.is_empty() {
            message["reasoning_content"] = self.reasoning_content.into();
        }
        let is_empty = self.text.is_empty() && self.calls.is_empty();
        Ok(Reply {
            items: if is_empty { Vec::new() } else { vec![Item::Chat(message)] },
            text: self.text,
            calls: self.calls.into_iter().map(|partial| partial.call).collect(),
            usage: self.usage,
            cache_writes: 0,
            incomplete,
        })
    }
}

impl PartialCall {
    fn to_json(&self) -> Value {
        let mut json = tool_call(&self.call);
        if !self.extra_content.is_null() {
            json["extra_content"] = self.extra_content.clone();
        }
        json
    }
}

/// Returns the text of a JSON string that is not empty.
fn non_empty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

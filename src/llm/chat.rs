//! Chat Completions, as the many servers that offer it really speak it.

use futures::{Stream, StreamExt};
use serde_json::{Value, json};

use super::error::{self, Failure};
use super::schema::relaxed;
use super::{Call, Item, Progress, Reply, Request, string};
use crate::config::Effort;
use crate::protocol::Usage;

pub fn body(request: &Request, model: &str, effort: Effort) -> String {
    let mut messages = vec![json!({"role": "system", "content": request.instructions})];
    // Many chat templates insist that roles alternate.
    for run in request
        .history
        .chunk_by(|a, b| (a.is_from_user() && b.is_from_user()) || (a.is_from_model() && b.is_from_model()))
    {
        messages.push(match &run[0] {
            Item::Chat(message) if run.len() == 1 => message.clone(),
            Item::Result { call_id, output, .. } => json!({"role": "tool", "tool_call_id": call_id, "content": output}),
            first if first.is_from_model() => assistant(
                run.iter().map(Item::words).collect(),
                run.iter().flat_map(Item::calls).map(|call| tool_call(&call)).collect(),
            ),
            _ if run.iter().any(|item| matches!(item, Item::Image { .. })) => {
                json!({"role": "user", "content": run.iter().map(part).collect::<Value>()})
            }
            _ => json!({"role": "user", "content": run.iter().map(Item::words).collect::<Vec<_>>().join("\n\n")}),
        });
    }
    let mut body = json!({"model": model, "stream": true, "stream_options": {"include_usage": true}});
    if !request.tools.is_empty() {
        let function = |tool: &super::ToolSpec| json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": relaxed(tool)}});
        body["tools"] = request.tools.iter().map(function).collect();
    }
    // GPT-5.5 takes tools here only without reasoning, and a local server may refuse the field itself.
    if model.starts_with("gpt-5.5") || (effort != Effort::Medium && request.effort.is_none()) {
        body["reasoning_effort"] = json!(if model.starts_with("gpt-5.5") { Effort::None } else { effort });
    }
    body["messages"] = messages.into();
    body.to_string()
}

fn part(item: &Item) -> Value {
    match item {
        Item::Image { media_type, base64 } => {
            json!({"type": "image_url", "image_url": {"url": format!("data:{media_type};base64,{base64}")}})
        }
        _ => json!({"type": "text", "text": item.words()}),
    }
}

fn tool_call(call: &Call) -> Value {
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments().to_string()}})
}

fn assistant(text: String, calls: Vec<Value>) -> Value {
    if calls.is_empty() {
        json!({"role": "assistant", "content": text})
    } else {
        json!({"role": "assistant", "content": text, "tool_calls": calls})
    }
}

pub fn calls_in(message: &Value) -> Vec<Call> {
    let call = |call: &Value| Call {
        id: string(&call["id"]),
        name: string(&call["function"]["name"]),
        input: string(&call["function"]["arguments"]),
        freeform: false,
    };
    message["tool_calls"].as_array().into_iter().flatten().map(call).collect()
}

#[derive(Default)]
struct Draft {
    index: Option<u64>,
    call: Call,
    /// Gemini refuses a call that comes back without this.
    extra: Value,
}

fn merge(drafts: &mut Vec<Draft>, fragment: &Value, progress: &mut impl FnMut(Progress)) {
    let (id, index, function) = (string(&fragment["id"]), fragment["index"].as_u64(), &fragment["function"]);
    let known = drafts
        .iter()
        .rposition(|draft| if id.is_empty() { index.is_none() || draft.index == index } else { draft.call.id == id });
    let at = known.unwrap_or_else(|| {
        drafts.push(Draft { index, call: Call { id, ..Call::default() }, extra: Value::Null });
        drafts.len() - 1
    });
    let draft = &mut drafts[at];
    if draft.call.name.is_empty() {
        draft.call.name = string(&function["name"]);
        progress(Progress::Drafting(draft.call.name.clone()));
    }
    draft.call.input += &if function["arguments"].is_object() {
        function["arguments"].to_string()
    } else {
        string(&function["arguments"])
    };
    if !fragment["extra_content"].is_null() {
        draft.extra = fragment["extra_content"].clone();
    }
}

pub async fn read(
    events: impl Stream<Item = Result<Value, Failure>>,
    subject: error::Subject<'_>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Failure> {
    let (mut events, mut reply, mut drafts) = (std::pin::pin!(events), Reply::default(), Vec::new());
    let (mut finish, mut reasoning_to_replay) = (None, String::new());
    while let Some(event) = events.next().await.transpose()? {
        if !event["error"].is_null() {
            return Err(error::classify(
                &event["error"],
                event["error"]["code"].as_u64().and_then(|code| code.try_into().ok()),
                subject,
            ));
        }
        let (choice, tokens) = (&event["choices"][0], |pointer: &str| {
            event["usage"].pointer(pointer).and_then(Value::as_u64).unwrap_or(0)
        });
        let piece = |fields: [&str; 2]| {
            fields.iter().map(|field| string(&choice["delta"][field])).find(|piece| !piece.is_empty())
        };
        if let Some(thought) = piece(["reasoning_content", "reasoning"]) {
            progress(Progress::Reasoning(thought));
        }
        if let Some(words) = piece(["content", "refusal"]) {
            reply.text += &words;
            progress(Progress::Text(words));
        }
        reasoning_to_replay += &string(&choice["delta"]["reasoning_content"]);
        for fragment in choice["delta"]["tool_calls"].as_array().into_iter().flatten() {
            merge(&mut drafts, fragment, progress);
        }
        finish = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()).map(str::to_owned).or(finish);
        if event["usage"].is_object() {
            reply.usage = Usage {
                input_tokens: tokens("/prompt_tokens"),
                cached_tokens: tokens("/prompt_tokens_details/cached_tokens"),
                output_tokens: tokens("/completion_tokens"),
                cost_usd: None,
            };
        }
    }
    reply.incomplete = match finish.as_deref() {
        None | Some("error") => return Err(error::transient("the connection closed in mid-reply")),
        Some("length") => Some("max_output_tokens".to_owned()),
        Some(reason) => (reason == "content_filter").then(|| reason.to_owned()),
    };
    drafts.retain(|draft| !draft.call.name.is_empty() && reply.incomplete.is_none());
    for draft in drafts.iter_mut().filter(|draft| draft.call.id.is_empty()) {
        draft.call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
    }
    let replayed = |draft: &Draft| {
        let mut call = tool_call(&draft.call);
        if !draft.extra.is_null() {
            call["extra_content"] = draft.extra.clone();
        }
        call
    };
    let mut message = assistant(reply.text.clone(), drafts.iter().map(replayed).collect());
    if !reasoning_to_replay.is_empty() && !drafts.is_empty() {
        message["reasoning_content"] = reasoning_to_replay.into();
    }
    reply.items.extend((!reply.text.is_empty() || !drafts.is_empty()).then_some(Item::Chat(message)));
    Ok(Reply { calls: drafts.into_iter().map(|draft| draft.call).collect(), ..reply })
}

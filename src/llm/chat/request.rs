//! Builds the body of a request to the Chat Completions API.

use serde_json::{Value, json};

use super::{REASONING_FIELDS, assistant_message, tool_call};
use crate::config::Effort;
use crate::llm::draft::Draft;
use crate::llm::optional::Feature;
use crate::llm::schema::relaxed_schema;
use crate::llm::{Item, ToolSpec};

pub fn request_body(draft: &mut Draft) -> Value {
    let mut body = json!({"model": draft.endpoint.model, "stream": true});
    if draft.options.add(Feature::StreamedUsage) {
        body["stream_options"] = json!({"include_usage": true});
    }
    if !draft.tools.is_empty() {
        body["tools"] = draft.tools.iter().copied().map(tool_definition).collect();
    }
    if let Some(effort) = effort_to_send(draft)
        && draft.options.add(Feature::Effort(effort))
    {
        body["reasoning_effort"] = json!(effort);
    }

    // Many chat templates require the roles to alternate, so consecutive items of one role become one message.
    let have_same_role =
        |a: &Item, b: &Item| (a.is_from_user() && b.is_from_user()) || (a.is_from_model() && b.is_from_model());
    let mut messages = vec![json!({"role": "system", "content": draft.request.instructions})];
    messages.extend(draft.history.chunk_by(have_same_role).map(message));
    adjust_reasoning(&mut messages, draft);
    // Claude caches only what it is asked to, also behind a server of this API.
    if draft.endpoint.model.contains("claude") && draft.options.add(Feature::Caching) {
        mark_for_cache(messages.first_mut());
        mark_for_cache(messages.last_mut());
    }
    body["messages"] = messages.into();
    body
}

fn effort_to_send(draft: &mut Draft) -> Option<Effort> {
    let model = &draft.endpoint.model;
    if model.starts_with("gpt-5.5") && !draft.tools.is_empty() {
        if draft.effort != Effort::None {
            draft.options.remarks.push(format!(
                "{model} takes tools on the chat API only with effort `none`, so its reasoning is off; use --api responses."
            ));
        }
        return Some(Effort::None);
    }
    // A local server may not know the field, so it is sent only if the user has changed the default.
    let is_chosen = draft.effort != Effort::default() && draft.request.effort.is_none();
    if is_chosen { Some(draft.effort) } else { None }
}

/// DeepSeek wants `reasoning_content` on every assistant message, even on one that came without. Other servers send
/// reasoning, and then refuse to take it back.
fn adjust_reasoning(messages: &mut [Value], draft: &mut Draft) {
    let is_needed_on_all = draft.endpoint.model.starts_with("deepseek-")
        || messages.iter().any(|message| message.get("reasoning_content").is_some());
    let has_any = messages.iter().any(|message| REASONING_FIELDS.iter().any(|field| message.get(field).is_some()));
    if !is_needed_on_all && !has_any {
        return;
    }
    let is_accepted = draft.options.add(Feature::ReasoningFields);
    for message in messages.iter_mut().filter(|message| message["role"] == "assistant").filter_map(Value::as_object_mut)
    {
        if !is_accepted {
            message.retain(|field, _| !REASONING_FIELDS.contains(&field.as_str()));
        } else if is_needed_on_all {
            message.entry("reasoning_content").or_insert(json!(""));
        }
    }
}

/// Asks for everything up to the end of `message` to be cached.
fn mark_for_cache(message: Option<&mut Value>) {
    let Some(content) = message.and_then(|message| message.get_mut("content")) else { return };
    if content.as_str().is_some_and(|text| !text.is_empty()) {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
    if let Some(part) = content.as_array_mut().and_then(|parts| parts.last_mut()) {
        part["cache_control"] = json!({"type": "ephemeral"});
    }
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
    match item.image_url() {
        Some(url) => json!({"type": "image_url", "image_url": {"url": url}}),
        None => json!({"type": "text", "text": item.words()}),
    }
}

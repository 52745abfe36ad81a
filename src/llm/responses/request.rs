//! Builds the body of a request to the Responses API.

use serde_json::{Value, json};

use crate::llm::draft::{Draft, with_their_images};
use crate::llm::optional::Feature;
use crate::llm::{Call, HOSTED_SEARCH, Item, ToolSpec};
use crate::text::pattern;

/// The forms that this request uses, of those that not every server takes.
#[derive(Clone, Copy)]
struct Dialect {
    has_freeform_tools: bool,
    has_strict_schemas: bool,
    has_images_in_results: bool,
}

pub fn request_body(draft: &mut Draft) -> Value {
    let options = &mut draft.options;
    let mut body = json!({
        "model": draft.endpoint.model,
        "stream": true,
        "store": false,
        "instructions": draft.request.instructions,
    });
    if options.add(Feature::EncryptedReasoning) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if draft.endpoint.model_info().takes_effort() && options.add(Feature::Reasoning) {
        if options.add(Feature::Effort(draft.effort)) {
            body["reasoning"]["effort"] = json!(draft.effort);
        }
        if options.add(Feature::ReasoningSummary) {
            body["reasoning"]["summary"] = json!("auto");
        }
    }
    if options.add(Feature::Caching) {
        body["prompt_cache_key"] = json!(draft.request.cache_key);
    }

    // Other servers drop what they do not know without a word, so only OpenAI's own models are sent the newer forms.
    let is_openai_model = pattern!(r"^(openai/)?gpt-[5-9]").is_match(&draft.endpoint.model);
    let dialect = Dialect {
        has_freeform_tools: is_openai_model && options.add(Feature::FreeformTools),
        has_strict_schemas: options.add(Feature::StrictSchemas),
        has_images_in_results: is_openai_model && options.has(Feature::Images) && options.add(Feature::ImagesInResults),
    };
    draft.tools.retain(|tool| tool.name != HOSTED_SEARCH || options.add(Feature::HostedSearch));
    let mut tools: Vec<Value> = draft.tools.iter().map(|tool| tool_definition(tool, dialect)).collect();
    let mut input = Vec::new();
    if !tools.is_empty() {
        body["tool_choice"] = json!("auto");
        if options.add(Feature::ParallelCalls) {
            body["parallel_tool_calls"] = json!(true);
        }
        // A ChatGPT plan takes only the provider's own tools at the top of the request.
        if draft.endpoint.login_file.is_some() {
            let ours: Vec<Value> = tools.extract_if(.., |tool| tool["type"] != HOSTED_SEARCH).collect();
            input.push(json!({"type": "additional_tools", "role": "developer", "tools": ours}));
        }
    }
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    for group in with_their_images(&draft.history) {
        input.extend(input_items(group, dialect));
    }
    body["input"] = input.into();
    body
}

fn tool_definition(tool: &ToolSpec, dialect: Dialect) -> Value {
    if tool.name == HOSTED_SEARCH {
        return json!({"type": tool.name});
    }
    match tool.grammar {
        Some(grammar) if dialect.has_freeform_tools => json!({
            "type": "custom",
            "name": tool.name,
            "description": tool.description,
            "format": {"type": "grammar", "syntax": "lark", "definition": grammar},
        }),
        _ => json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "strict": tool.is_strict && dialect.has_strict_schemas,
            "parameters": tool.parameters,
        }),
    }
}

/// Converts one group of [`with_their_images`].
fn input_items(group: &[Item], dialect: Dialect) -> Vec<Value> {
    let mut images: Vec<Value> = group.iter().filter_map(image_part).collect();
    let mut items = Vec::new();
    match &group[0] {
        Item::Image { .. } => {}
        Item::Result { call_id, freeform, output, .. } => {
            let is_custom = *freeform && dialect.has_freeform_tools;
            let kind = if is_custom { "custom_tool_call_output" } else { "function_call_output" };
            let mut result = json!({"type": kind, "call_id": call_id, "output": output});
            if dialect.has_images_in_results && !images.is_empty() {
                images.insert(0, json!({"type": "input_text", "text": output}));
                result["output"] = std::mem::take(&mut images).into();
            }
            items.push(result);
        }
        Item::Responses(item) => match super::call_in(item) {
            Some(call) if call.freeform && !dialect.has_freeform_tools => items.push(function_call(&call)),
            _ => items.push(item.clone()),
        },
        // This reply came through another API, before the user switched providers.
        item if item.is_from_model() => {
            let text = item.words();
            if !text.is_empty() {
                items.push(json!({"role": "assistant", "content": text}));
            }
            items.extend(item.calls().iter().map(function_call));
        }
        item => items.push(json!({"role": "user", "content": item.words()})),
    }
    if !images.is_empty() {
        items.push(json!({"role": "user", "content": images}));
    }
    items
}

fn image_part(item: &Item) -> Option<Value> {
    Some(json!({"type": "input_image", "image_url": item.image_url()?, "detail": "auto"}))
}

fn function_call(call: &Call) -> Value {
    json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments().to_string()})
}

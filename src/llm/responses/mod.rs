//! OpenAI's Responses API.

mod reply;
mod request;

use serde_json::Value;

pub use self::reply::read_reply;
pub use self::request::request_body;
use super::{Call, string};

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

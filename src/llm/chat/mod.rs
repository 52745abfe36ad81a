//! The Chat Completions API, which many servers offer, each with small differences.

mod reply;
mod request;

use serde_json::{Value, json};

pub use self::reply::read_reply;
pub use self::request::request_body;
use super::{Call, string};

/// The fields of an assistant message in which servers send its reasoning, and expect it back.
pub const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_details"];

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

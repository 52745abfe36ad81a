//! Anthropic's Messages API.

mod reply;
mod request;

use serde_json::Value;

pub use self::reply::read_reply;
pub use self::request::{VERSION, VERSION_HEADER, headers, request_body};
use super::{Call, string};

/// Whether a content block holds thinking, readable or not.
pub fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

/// Returns the tool calls among the content blocks of a message.
pub fn calls_in(blocks: &[Value]) -> Vec<Call> {
    let tool_uses = blocks.iter().filter(|block| block["type"] == "tool_use");
    tool_uses.map(|block| tool_call(block, block["input"].to_string())).collect()
}

fn tool_call(block: &Value, input: String) -> Call {
    Call { id: string(&block["id"]), name: string(&block["name"]), input, freeform: false }
}

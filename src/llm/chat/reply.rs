//! Reads the event stream of the Chat Completions API. Servers leave out or null almost any field, so all are optional.

use futures::{Stream, StreamExt};
use serde::Deserialize;
use serde_json::Value;

use super::{assistant_message, tool_call};
use crate::llm::fault::{ApiError, Fault};
use crate::llm::pricing::CacheCounts;
use crate::llm::{Call, Ending, Item, Progress, Reply, sse, string};
use crate::protocol::Usage;
use crate::text::pattern;

/// The length of the id that is made up for a call that came without one.
const GENERATED_ID_LENGTH: usize = 9;

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    /// A string, or from Mistral a list of parts.
    content: Value,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Value,
    /// OpenRouter's form of reasoning, which carries the model's signatures.
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallFragment>>,
}

#[derive(Deserialize)]
struct CallFragment {
    index: Option<i64>,
    id: Option<String>,
    function: Option<FunctionFragment>,
    /// Gemini refuses a call that is sent back without this field.
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FunctionFragment {
    name: Option<String>,
    /// A piece of JSON text, or from some servers the whole object.
    arguments: Value,
}

#[derive(Default, Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheCounts>,
    completion_tokens: Option<u64>,
}

pub async fn read_reply(
    events: impl Stream<Item = Result<Value, Fault>>,
    progress: &mut impl FnMut(Progress),
) -> Result<Reply, Fault> {
    let mut events = std::pin::pin!(events);
    let mut reply = PartialReply::default();
    while let Some(event) = events.next().await.transpose()? {
        let chunk: Chunk = sse::parse(event)?;
        reply.counts = chunk.usage.or(reply.counts);
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { continue };
        if let Some(error) = choice.error {
            return Err(ApiError::parse(&error).into());
        }
        reply.apply_delta(choice.delta.unwrap_or_default(), progress);
        reply.finish_reason = choice.finish_reason.filter(|reason| !reason.is_empty()).or(reply.finish_reason);
    }
    reply.finish()
}

/// A reply that is being streamed. Its reasoning is kept under the field that it came in.
#[derive(Default)]
struct PartialReply {
    text: String,
    reasoning_content: String,
    reasoning: String,
    reasoning_details: Vec<Value>,
    calls: Vec<PartialCall>,
    finish_reason: Option<String>,
    counts: Option<Counts>,
}

/// A tool call that is being streamed.
struct PartialCall {
    index: Option<i64>,
    call: Call,
    extra_content: Option<Value>,
}

impl PartialReply {
    fn apply_delta(&mut self, delta: Delta, progress: &mut impl FnMut(Progress)) {
        let reasoning_content = delta.reasoning_content.unwrap_or_default();
        let reasoning = string(&delta.reasoning);
        self.reasoning_content += &reasoning_content;
        self.reasoning += &reasoning;
        let mut thought = if reasoning_content.is_empty() { reasoning } else { reasoning_content };
        let mut text = string(&delta.content) + &delta.refusal.unwrap_or_default();
        for part in delta.content.as_array().into_iter().flatten() {
            text += &string(&part["text"]);
            thought += &string(&part["thinking"][0]["text"]);
        }
        if !thought.is_empty() {
            progress(Progress::Reasoning(thought));
        }
        if !text.is_empty() {
            self.text += &text;
            progress(Progress::Text(text));
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            self.add_reasoning_detail(detail);
        }
        for fragment in delta.tool_calls.into_iter().flatten() {
            self.apply_call_fragment(fragment, progress);
        }
    }

    /// Joins the pieces of one text, as its signature holds only for the whole.
    fn add_reasoning_detail(&mut self, detail: Value) {
        let is_continued = |last: &Value| {
            last["type"] == detail["type"] && last["index"] == detail["index"] && string(&last["signature"]).is_empty()
        };
        let is_text = detail["type"] == "reasoning.text" || detail["type"] == "reasoning.summary";
        match (self.reasoning_details.last_mut(), detail.as_object()) {
            (Some(last), Some(fields)) if is_text && is_continued(last) => {
                for (field, value) in fields {
                    if field == "text" || field == "summary" {
                        last[field] = (string(&last[field]) + &string(value)).into();
                    } else if !value.is_null() {
                        last[field] = value.clone();
                    }
                }
            }
            _ => self.reasoning_details.push(detail),
        }
    }

    fn apply_call_fragment(&mut self, fragment: CallFragment, progress: &mut impl FnMut(Progress)) {
        let partial = self.call_for(fragment.id.unwrap_or_default(), fragment.index);
        let FunctionFragment { name, arguments } = fragment.function.unwrap_or_default();
        if partial.call.name.is_empty() {
            partial.call.name = name.unwrap_or_default();
            progress(Progress::Drafting(partial.call.name.clone()));
        }
        let piece = if arguments.is_object() { arguments.to_string() } else { string(&arguments) };
        partial.call.input += &piece;
        progress(Progress::CallInput(piece));
        if fragment.extra_content.is_some() {
            partial.extra_content = fragment.extra_content;
        }
    }

    /// Finds the call that a fragment continues, or starts a new one. Some servers give every call the same index, so
    /// the id decides if there is one. A fragment with neither an id nor an index continues the latest call.
    fn call_for(&mut self, id: String, index: Option<i64>) -> &mut PartialCall {
        let existing = if id.is_empty() {
            self.calls.iter().rposition(|partial| index.is_none() || partial.index == index)
        } else {
            self.calls.iter().rposition(|partial| partial.call.id == id)
        };
        let position = existing.unwrap_or(self.calls.len());
        if existing.is_none() {
            self.calls.push(PartialCall { index, call: Call { id, ..Call::default() }, extra_content: None });
        }
        &mut self.calls[position]
    }

    fn finish(mut self) -> Result<Reply, Fault> {
        let ending = match self.finish_reason.as_deref() {
            None | Some("error") => return Err(Fault::connection_closed()),
            Some(reason) => ending_of(reason),
        };
        self.calls.retain(|partial| ending == Ending::Finished && !partial.call.name.is_empty());
        for partial in self.calls.iter_mut().filter(|partial| partial.call.id.is_empty()) {
            partial.call.id = std::iter::repeat_with(fastrand::alphanumeric).take(GENERATED_ID_LENGTH).collect();
        }

        let mut message = assistant_message(&self.text, self.calls.iter().map(PartialCall::to_json).collect());
        if !self.reasoning_content.is_empty() {
            message["reasoning_content"] = self.reasoning_content.into();
        }
        if !self.reasoning_details.is_empty() {
            message["reasoning_details"] = self.reasoning_details.into();
        } else if !self.reasoning.is_empty() && message.get("reasoning_content").is_none() {
            message["reasoning"] = self.reasoning.into();
        }
        let is_empty = self.text.trim().is_empty() && self.calls.is_empty();
        let counts = self.counts.unwrap_or_default();
        let cache = counts.prompt_tokens_details.unwrap_or_default();
        Ok(Reply {
            items: if is_empty { Vec::new() } else { vec![Item::Chat(message)] },
            text: self.text,
            calls: self.calls.into_iter().map(|partial| partial.call).collect(),
            usage: Usage {
                input_tokens: counts.prompt_tokens.unwrap_or(0),
                cached_tokens: cache.cached_tokens.unwrap_or(0),
                output_tokens: counts.completion_tokens.unwrap_or(0),
                cost_usd: None,
            },
            cache_writes: cache.cache_write_tokens.unwrap_or(0),
            ending,
            remarks: Vec::new(),
        })
    }
}

/// Servers invent their own reasons, and mostly for failures. So a reply is finished only if its reason says so.
fn ending_of(reason: &str) -> Ending {
    let is_normal =
        pattern!(r"(?i)^(stop\w*|end(_\w+)?|eos\w*|tool_\w+|function_calls?|completed?|finish(ed)?|normal)$");
    match reason {
        "length" | "max_tokens" | "model_length" => Ending::OutputLimit,
        "content_filter" | "refusal" => Ending::Filtered(reason.to_owned()),
        _ if is_normal.is_match(reason) => Ending::Finished,
        _ => Ending::BrokenOff(reason.to_owned()),
    }
}

impl PartialCall {
    fn to_json(&self) -> Value {
        let mut json = tool_call(&self.call);
        if let Some(extra_content) = &self.extra_content {
            json["extra_content"] = extra_content.clone();
        }
        json
    }
}

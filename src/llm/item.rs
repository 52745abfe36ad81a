//! The conversation in a form that any provider can be sent.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{anthropic, chat, responses, string};
use crate::protocol::Mode;

/// One entry of the model's history. A provider's own items are sent back to it as they came.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    /// The user's own words.
    User(String),
    /// Text from the program. It is sent inside the tool result that it follows, and otherwise in the user's role.
    Program(Origin, String),
    Image {
        media_type: String,
        base64: String,
    },
    /// An output item of the Responses API.
    Responses(Value),
    /// An assistant message of Chat Completions.
    Chat(Value),
    /// The content blocks of an Anthropic message.
    Anthropic(Vec<Value>),
    /// What a tool answered to the call with this id.
    Result {
        call_id: String,
        freeform: bool,
        output: String,
        kind: ResultKind,
    },
}

/// Where the text of an [`Item::Program`] came from, which decides how long it is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// A remark on the work in hand, or something that the user attached. A compaction summarises it.
    Note,
    /// The news that the session has entered this mode.
    ModeChange(Mode),
    /// The repository's facts, an instructions file or a skill. It holds for the whole conversation.
    Instructions,
    /// The index of the project's memory. It holds for the whole conversation.
    Memory,
}

/// What a tool's result is. Only the tool sets this, so no text that it passes on can pose as another kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResultKind {
    #[default]
    Output,
    /// The tool could not do what was asked.
    Error,
    /// A skill's instructions, which a compaction keeps word for word.
    Instructions,
}

/// A tool call as the model made it.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// The arguments as JSON, or a freeform tool's text.
    pub input: String,
    pub freeform: bool,
}

impl Call {
    /// Returns the arguments as an object, whatever the model sent, as servers refuse a history with anything else.
    pub fn arguments(&self) -> Value {
        if self.freeform {
            json!({"input": self.input})
        } else {
            serde_json::from_str(&self.input).ok().filter(Value::is_object).unwrap_or(json!({}))
        }
    }
}

impl Item {
    /// Returns an answer of the model's that is only text. Every API's requests can carry it.
    pub fn answer(text: &str) -> Self {
        Self::Chat(json!({"role": "assistant", "content": text}))
    }

    pub fn calls(&self) -> Vec<Call> {
        match self {
            Self::Responses(item) => responses::call_in(item).into_iter().collect(),
            Self::Chat(message) => chat::calls_in(message),
            Self::Anthropic(blocks) => anthropic::calls_in(blocks),
            _ => Vec::new(),
        }
    }

    pub fn is_from_model(&self) -> bool {
        matches!(self, Self::Responses(_) | Self::Chat(_) | Self::Anthropic(_))
    }

    pub(super) fn is_from_user(&self) -> bool {
        !self.is_from_model() && !matches!(self, Self::Result { .. })
    }

    pub fn is_reasoning(&self) -> bool {
        matches!(self, Self::Responses(item) if item["type"] == "reasoning")
    }

    pub(super) fn has_reasoning(&self) -> bool {
        match self {
            Self::Chat(message) => chat::REASONING_FIELDS.iter().any(|field| message.get(field).is_some()),
            Self::Anthropic(blocks) => blocks.iter().any(anthropic::is_thinking),
            _ => self.is_reasoning(),
        }
    }

    /// Returns what is left of a reply's item without its reasoning, if anything is.
    pub(super) fn without_reasoning(&self) -> Option<Self> {
        let mut item = self.clone();
        match &mut item {
            // The server ties an item with an id to the reasoning that led to it, and a search cannot do without one.
            Self::Responses(Value::Object(fields)) => {
                if fields.get("type").is_some_and(|kind| kind == "reasoning" || kind == "web_search_call") {
                    return None;
                }
                fields.shift_remove("id");
            }
            Self::Chat(Value::Object(fields)) => {
                fields.retain(|field, _| !chat::REASONING_FIELDS.contains(&field.as_str()));
            }
            Self::Anthropic(blocks) => blocks.retain(|block| !anthropic::is_thinking(block)),
            _ => {}
        }
        Some(item)
    }

    pub fn is_image(&self) -> bool {
        matches!(self, Self::Image { .. })
    }

    /// Returns an image as a `data:` address.
    pub(super) fn image_url(&self) -> Option<String> {
        let Self::Image { media_type, base64 } = self else { return None };
        Some(format!("data:{media_type};base64,{base64}"))
    }

    /// Returns its text, without reasoning or calls.
    pub fn words(&self) -> String {
        match self {
            Self::User(text) | Self::Program(_, text) | Self::Result { output: text, .. } => text.clone(),
            Self::Image { .. } => "[an image]".to_owned(),
            Self::Responses(item) if item["type"] == "message" => responses::text_in(item),
            Self::Responses(_) => String::new(),
            Self::Chat(message) => string(&message["content"]),
            Self::Anthropic(blocks) => {
                blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n\n")
            }
        }
    }

    /// Returns its words and calls as plain text, for counting tokens and for summaries.
    pub fn readable(&self) -> String {
        self.calls().iter().fold(self.words(), |text, call| format!("{text}\n{}({})", call.name, call.input))
    }
}

//! The conversation in a form that any provider can be sent.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{anthropic, chat, responses, string};

/// Stored in journals: add variants, never change them. A provider's own items are replayed to it as they came.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    User(String),
    /// The program's own words to the model.
    Note(String),
    /// Facts and instructions that hold for the whole conversation.
    Standing(String),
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
    Result {
        call_id: String,
        freeform: bool,
        output: String,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// JSON, or a freeform tool's text.
    pub input: String,
    pub freeform: bool,
}

impl Call {
    /// Always an object, as servers refuse a history that holds anything else.
    pub fn arguments(&self) -> Value {
        if self.freeform {
            json!({"input": self.input})
        } else {
            serde_json::from_str(&self.input).ok().filter(Value::is_object).unwrap_or(json!({}))
        }
    }
}

impl Item {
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

    pub(super) fn words(&self) -> String {
        match self {
            Self::User(text) | Self::Note(text) | Self::Standing(text) | Self::Result { output: text, .. } => {
                text.clone()
            }
            Self::Image { .. } => "[an image]".to_owned(),
            Self::Responses(item) if item["type"] == "message" => responses::text_in(item),
            Self::Responses(_) => String::new(),
            Self::Chat(message) => string(&message["content"]),
            Self::Anthropic(blocks) => {
                blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n\n")
            }
        }
    }

    /// Its words and calls, for counting and for summaries.
    pub fn readable(&self) -> String {
        self.calls().iter().fold(self.words(), |text, call| format!("{text}\n{}({})", call.name, call.input))
    }
}

//! The stored form of an item of the model's history.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::llm::{Item, Origin, ResultKind};
use crate::protocol::Mode;

/// An [`Item`] as journals and archives hold it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredItem {
    User(String),
    Note(String),
    ModeChange {
        mode: Mode,
        text: String,
    },
    #[serde(rename = "standing")]
    Instructions(String),
    Memory(String),
    Image {
        media_type: String,
        base64: String,
    },
    Responses(Value),
    Chat(Value),
    Anthropic(Vec<Value>),
    Result {
        call_id: String,
        freeform: bool,
        output: String,
        /// Releases 0.1.x did not store this.
        kind: Option<StoredResultKind>,
    },
}

/// A [`ResultKind`] as journals and archives hold it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredResultKind {
    Output,
    Error,
    Instructions,
}

impl From<Item> for StoredItem {
    fn from(item: Item) -> Self {
        match item {
            Item::User(text) => Self::User(text),
            Item::Program(Origin::Note, text) => Self::Note(text),
            Item::Program(Origin::ModeChange(mode), text) => Self::ModeChange { mode, text },
            Item::Program(Origin::Instructions, text) => Self::Instructions(text),
            Item::Program(Origin::Memory, text) => Self::Memory(text),
            Item::Image { media_type, base64 } => Self::Image { media_type, base64 },
            Item::Responses(value) => Self::Responses(value),
            Item::Chat(value) => Self::Chat(value),
            Item::Anthropic(blocks) => Self::Anthropic(blocks),
            Item::Result { call_id, freeform, output, kind } => {
                let kind = match kind {
                    ResultKind::Output => StoredResultKind::Output,
                    ResultKind::Error => StoredResultKind::Error,
                    ResultKind::Instructions => StoredResultKind::Instructions,
                };
                Self::Result { call_id, freeform, output, kind: Some(kind) }
            }
        }
    }
}

impl From<StoredItem> for Item {
    fn from(item: StoredItem) -> Self {
        match item {
            StoredItem::User(text) => Self::User(text),
            StoredItem::Note(text) => Self::Program(Origin::Note, text),
            StoredItem::ModeChange { mode, text } => Self::Program(Origin::ModeChange(mode), text),
            StoredItem::Instructions(text) => Self::Program(Origin::Instructions, text),
            StoredItem::Memory(text) => Self::Program(Origin::Memory, text),
            StoredItem::Image { media_type, base64 } => Self::Image { media_type, base64 },
            StoredItem::Responses(value) => Self::Responses(value),
            StoredItem::Chat(value) => Self::Chat(value),
            StoredItem::Anthropic(blocks) => Self::Anthropic(blocks),
            StoredItem::Result { call_id, freeform, output, kind } => {
                let kind = match kind {
                    None | Some(StoredResultKind::Output) => ResultKind::Output,
                    Some(StoredResultKind::Error) => ResultKind::Error,
                    Some(StoredResultKind::Instructions) => ResultKind::Instructions,
                };
                Self::Result { call_id, freeform, output, kind }
            }
        }
    }
}

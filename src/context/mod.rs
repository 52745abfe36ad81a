//! What the model is told, and how it is kept small.

pub mod compaction;
pub mod compress;
pub mod embed;
mod history;
pub mod output;
pub mod paging;
pub mod retrieval;

pub use history::{BYTES_PER_TOKEN, History, count_tokens, item_tokens};

use crate::llm::{Item, Origin};

pub const SYSTEM_PROMPT: &str = include_str!("../../assets/system-prompt.md");

/// Wraps the program's own words to the model, so that it can tell them from the user's.
pub fn note(origin: Origin, text: &str) -> Item {
    Item::Program(origin, format!("<note>\n{text}\n</note>"))
}

//! What the model is told, and how it is kept small.

pub mod compaction;
pub mod compress;
pub mod embed;
mod history;
pub mod output;
pub mod paging;
pub mod retrieval;

pub use history::{History, count_tokens, item_tokens};

pub const SYSTEM_PROMPT: &str = include_str!("../../assets/system-prompt.md");

/// The program's own words to the model.
pub fn note(text: &str) -> crate::llm::Item {
    crate::llm::Item::Note(format!("<note>\n{text}\n</note>"))
}

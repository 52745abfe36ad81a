//! The items that the model is sent, and how many tokens they are.

use std::collections::HashSet;

use crate::llm::{Item, ResultKind};

const CUT_OFF: &str =
    "No result: the session ended while this call was open. It may or may not have run, so check before you repeat it.";
/// The tokenizer's time is quadratic in the length of a word, so text is counted in pieces of this size.
const PIECE_BYTES: usize = 2000;
const TOKENS_PER_IMAGE: u64 = 1500;
/// What a provider adds around each item.
const TOKENS_PER_ITEM: u64 = 8;
/// A rough ratio for English and code, used where an exact count would change nothing.
pub const BYTES_PER_TOKEN: u64 = 4;

/// The model's history, with the provider's latest count of it.
#[derive(Clone, Default)]
pub struct History {
    items: Vec<Item>,
    measured: Option<Measurement>,
}

/// The provider's count of the last request and its reply.
#[derive(Clone, Copy)]
struct Measurement {
    tokens: u64,
    items: usize,
}

/// Counts with GPT-5's own tokenizer, which takes a moment to load.
pub fn count_tokens(text: &str) -> u64 {
    let mut rest = text;
    let mut tokens = 0;
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        tokens += tiktoken_rs::o200k_base_singleton().encode_ordinary(piece).len() as u64;
        rest = after;
    }
    tokens
}

pub fn item_tokens(item: &Item) -> u64 {
    let overhead = if matches!(item, Item::Image { .. }) { TOKENS_PER_IMAGE } else { TOKENS_PER_ITEM };
    count_tokens(&item.readable()) + overhead
}

impl History {
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn push(&mut self, item: Item) {
        self.items.push(item);
    }

    pub fn truncate(&mut self, length: usize) {
        self.items.truncate(length);
        self.measured = None;
    }

    pub fn replace(&mut self, items: Vec<Item>) {
        *self = Self { items, measured: None };
    }

    /// Takes note of the provider's count for the items so far.
    pub fn set_measured_tokens(&mut self, tokens: u64) {
        self.measured = Some(Measurement { tokens, items: self.items.len() });
    }

    /// Returns the tokens that the provider has seen before, and so may have cached.
    pub fn measured_tokens(&self) -> u64 {
        self.measured.map_or(0, |measured| measured.tokens)
    }

    /// Returns the size of the next request. `fixed` stands for the system prompt and the tools until the provider has
    /// counted them. Newer items are only estimated, unless they might take the total to `limit`.
    pub fn tokens(&self, fixed: u64, limit: u64) -> u64 {
        let known = self.measured.unwrap_or(Measurement { tokens: fixed, items: 0 });
        let newer = &self.items[known.items..];
        let bytes: u64 = newer.iter().map(|item| item.readable().len() as u64).sum();
        if known.tokens + bytes < limit {
            known.tokens + bytes / BYTES_PER_TOKEN
        } else {
            known.tokens + newer.iter().map(item_tokens).sum::<u64>()
        }
    }

    /// Returns the items made valid again, if a crash or a lost record has left a call or a result without the other.
    pub fn repaired(&self) -> Option<Vec<Item>> {
        let calls: HashSet<String> = self.items.iter().flat_map(Item::calls).map(|call| call.id).collect();
        let results: HashSet<&str> = self.items.iter().filter_map(answered_call).collect();
        let mut repaired = Vec::new();
        for run in self.items.chunk_by(|a, b| a.is_from_model() == b.is_from_model()) {
            // Providers refuse reasoning that nothing follows.
            let end = run.iter().rposition(|item| !item.is_reasoning()).map_or(0, |last| last + 1);
            let run = &run[..end];
            repaired.extend(run.iter().filter(|item| answered_call(item).is_none_or(|id| calls.contains(id))).cloned());
            for call in run.iter().flat_map(Item::calls).filter(|call| !results.contains(call.id.as_str())) {
                repaired.push(Item::Result {
                    call_id: call.id,
                    freeform: call.freeform,
                    output: CUT_OFF.to_owned(),
                    kind: ResultKind::Output,
                });
            }
        }
        if repaired == self.items { None } else { Some(repaired) }
    }
}

fn answered_call(item: &Item) -> Option<&str> {
    match item {
        Item::Result { call_id, .. } => Some(call_id),
        _ => None,
    }
}

//! The items that the model is sent, and how many tokens they are.

use std::collections::HashSet;

use crate::llm::Item;

const CUT_OFF: &str =
    "No result: the session ended while this call was open. It may or may not have run, so check before you repeat it.";

#[derive(Default)]
pub struct History {
    items: Vec<Item>,
    /// The provider's count of the last request and its reply, and how many items that was.
    measured: Option<(u64, usize)>,
}

/// By GPT-5's own tokenizer, which takes a moment to load.
pub fn count_tokens(text: &str) -> u64 {
    // Its time is quadratic in the length of a word.
    let (mut rest, mut tokens) = (text, 0);
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(2000));
        tokens += tiktoken_rs::o200k_base_singleton().encode_ordinary(piece).len() as u64;
        rest = after;
    }
    tokens
}

pub fn item_tokens(item: &Item) -> u64 {
    count_tokens(&item.readable()) + if matches!(item, Item::Image { .. }) { 1500 } else { 8 }
}

impl History {
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn push(&mut self, item: Item) {
        self.items.push(item);
    }

    pub fn truncate(&mut self, items: usize) {
        self.items.truncate(items);
        self.measured = None;
    }

    pub fn replace(&mut self, items: Vec<Item>) {
        *self = Self { items, measured: None };
    }

    pub fn measured(&mut self, tokens: u64) {
        self.measured = Some((tokens, self.items.len()));
    }

    /// Those that the provider has seen before.
    pub fn cached_tokens(&self) -> u64 {
        self.measured.map_or(0, |(tokens, _)| tokens)
    }

    /// `fixed` stands for the instructions and tools until the provider has counted them.
    /// What came since is counted exactly only if it might reach `limit`.
    pub fn tokens(&self, fixed: u64, limit: u64) -> u64 {
        let (tokens, items) = self.measured.unwrap_or((fixed, 0));
        let bytes: u64 = self.items[items..].iter().map(|item| item.readable().len() as u64).sum();
        tokens + if tokens + bytes < limit { bytes / 4 } else { self.items[items..].iter().map(item_tokens).sum() }
    }

    /// The items made valid again, if a crash or a lost record has left a call or a result alone.
    pub fn mended(&self) -> Option<Vec<Item>> {
        let result_id =
            |item: &Item| if let Item::Result { call_id, .. } = item { Some(call_id.clone()) } else { None };
        let (calls, results): (HashSet<_>, HashSet<_>) = (
            self.items.iter().flat_map(Item::calls).map(|call| call.id).collect(),
            self.items.iter().filter_map(result_id).collect(),
        );
        let mut mended = Vec::new();
        for run in self.items.chunk_by(|a, b| a.is_from_model() == b.is_from_model()) {
            let sound = &run[..run.iter().rposition(|item| !item.is_reasoning()).map_or(0, |last| last + 1)];
            mended.extend(sound.iter().filter(|item| result_id(item).is_none_or(|id| calls.contains(&id))).cloned());
            let open = sound.iter().flat_map(Item::calls).filter(|call| !results.contains(&call.id));
            mended.extend(open.map(|call| Item::Result {
                call_id: call.id,
                freeform: call.freeform,
                output: CUT_OFF.to_owned(),
            }));
        }
        (mended != self.items).then_some(mended)
    }
}

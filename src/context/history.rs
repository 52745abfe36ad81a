//! The items that the model is sent, and how many tokens they are.

use crate::llm::Item;

#[derive(Default)]
pub struct History {
    items: Vec<Item>,
    /// The provider's count of the last request, and how many items that held.
    measured: Option<(u64, usize)>,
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

    pub fn measured(&mut self, input_tokens: u64) {
        self.measured = (input_tokens > 0).then_some((input_tokens, self.items.len()));
    }

    /// Those that the provider has seen before.
    pub fn cached_tokens(&self) -> u64 {
        self.measured.map_or(0, |(tokens, _)| tokens)
    }

    pub fn tokens(&self) -> u64 {
        let (tokens, items) = self.measured.unwrap_or((2000, 0));
        tokens
            + self.items[items..]
                .iter()
                .map(|item| serde_json::to_string(item).map_or(0, |json| json.len() as u64 / 4))
                .sum::<u64>()
    }
}

//! Decides what a compaction keeps word for word, and what it has summarised.

use super::history::item_tokens;
use super::note;
use crate::llm::Item;
use crate::text;

pub const SUMMARY_PROMPT: &str = include_str!("../../assets/summary-prompt.md");

/// Compaction starts at this share of the window.
pub const THRESHOLD: u64 = 80;
/// Percent of the window. The other 5 are the reserve for the reply; a region lends what it does not use.
pub const SYSTEM: u64 = 15;
pub const MEMORY: u64 = 10;
pub const HISTORY: u64 = 55;
pub const TOOL_RESULTS: u64 = 15;

pub struct Cut {
    standing: Vec<Item>,
    /// The user's messages of earlier turns, and of this one.
    answered: Vec<Item>,
    current: Vec<Item>,
    latest: Vec<Item>,
    pub summarised: Vec<Item>,
}

impl Cut {
    /// `open_messages` is how many of the last user messages belong to the running turn. `None` if nothing would go.
    pub fn of(items: &[Item], window: u64, open_messages: usize) -> Option<Self> {
        // A call and its result are never parted: an exchange starts with the model's reply or the user's message.
        let starts: Vec<usize> = (1..items.len())
            .filter(|at| {
                matches!(items[*at], Item::User(_)) || (items[*at].is_from_model() && !items[at - 1].is_from_model())
            })
            .collect();
        let (allowance, mut from, mut used) = (window * TOOL_RESULTS / 100, items.len(), 0);
        for start in starts.into_iter().rev() {
            used += items[start..from].iter().map(item_tokens).sum::<u64>();
            if used > allowance && from < items.len() {
                break;
            }
            from = start;
        }
        // Asked for in a short conversation, it leaves only the last exchange.
        if !items[..from].iter().any(Item::is_from_model) {
            from = (from + 1..items.len())
                .rev()
                .find(|at| items[*at].is_from_model() && !items[at - 1].is_from_model())
                .unwrap_or(from);
        }
        // The model's own items cannot be shortened, so a huge last reply is summarised too.
        if items[from..].iter().filter(|item| item.is_from_model()).map(item_tokens).sum::<u64>()
            > window * (HISTORY - TOOL_RESULTS) / 100
        {
            from = items.len();
        }
        let (old, is_user) = (&items[..from], |item: &&Item| matches!(item, Item::User(_)));
        let mut answered: Vec<Item> = old.iter().filter(is_user).cloned().collect();
        let still_open = open_messages.saturating_sub(items[from..].iter().filter(is_user).count());
        let current = answered.split_off(answered.len().saturating_sub(still_open));
        let (standing, summarised): (Vec<Item>, _) =
            old.iter().map(loaded_skill_as_standing).partition(|item| matches!(item, Item::Standing(_)));
        let lent = (window * (SYSTEM + MEMORY) / 100).saturating_sub(standing.iter().map(item_tokens).sum());
        let (latest, answered) = (shrunk(&items[from..], allowance + lent), shrunk(&answered, window * HISTORY / 100));
        let frees_room = summarised.iter().any(|item| !is_user(&item)) || latest != items[from..];
        frees_room.then_some(Self { standing, answered, current, latest, summarised })
    }

    /// What is to be summarised, as text of about `tokens` at most.
    pub fn transcript(&self, tokens: u64) -> String {
        let entry = |item: &Item| {
            let speaker = match item {
                Item::User(_) => "user",
                Item::Result { .. } => "tool",
                _ if item.is_from_model() => "agent",
                _ => "program",
            };
            Some(item.readable())
                .filter(|text| !text.is_empty())
                .map(|text| format!("<{speaker}>\n{text}\n</{speaker}>\n"))
        };
        let whole: String = shrunk(&self.summarised, tokens).iter().filter_map(entry).collect();
        text::tail(&whole, 4 * tokens as usize).to_owned()
    }

    /// `facts` are the program's own: the plan, the changed files and the checks' results.
    pub fn rebuild(self, summary: &str, facts: &str) -> Vec<Item> {
        let earlier = if self.answered.is_empty() {
            ""
        } else {
            "The user's messages above are from earlier turns and are done, but standing instructions in them still hold. "
        };
        let account = note(&format!(
            "{earlier}The conversation was compacted to save room. Your own summary of it:\n<summary>\n{}\n</summary>\n{facts}",
            summary.trim()
        ));
        [self.standing, self.answered, vec![account], self.current, self.latest].concat()
    }
}

fn loaded_skill_as_standing(item: &Item) -> Item {
    match item {
        Item::Result { output, .. } if output.starts_with("<instructions from=\"the skill ") => {
            Item::Standing(output.clone())
        }
        _ => item.clone(),
    }
}

/// The longest texts lose their middles until all fit in `tokens`. The model's own items must stay as they came.
fn shrunk(items: &[Item], tokens: u64) -> Vec<Item> {
    let sizes: Vec<u64> = items.iter().map(item_tokens).collect();
    let mut cap = sizes.iter().copied().max().unwrap_or(0);
    while cap > 100 && sizes.iter().map(|size| cap.min(*size)).sum::<u64>() > tokens {
        cap = cap * 9 / 10;
    }
    let shrink = |(item, size): (&Item, &u64)| {
        let mut item = item.clone();
        if let (Item::Result { output: text, .. } | Item::User(text) | Item::Note(text), true) =
            (&mut item, *size > cap)
        {
            let kept = text.len() * cap as usize / *size as usize;
            let (head, tail) = (&text[..text.floor_char_boundary(kept * 2 / 3)], text::tail(text, kept / 3));
            *text = format!("{head}\n[… cut to fit the context window; read it in smaller parts …]\n{tail}");
        }
        item
    };
    items.iter().zip(&sizes).map(shrink).collect()
}

//! Decides which items a compaction keeps word for word, and which it replaces with a summary.

use super::history::{BYTES_PER_TOKEN, item_tokens};
use super::note;
use crate::llm::{Item, Origin, ResultKind};
use crate::protocol::Mode;
use crate::text;

pub const SUMMARY_PROMPT: &str = include_str!("../../assets/summary-prompt.md");

/// Compaction starts when this much of the window is full.
pub const THRESHOLD_PERCENT: u64 = 80;

// The window's regions. The remaining 5% are kept for the reply, and a region lends what it does not use.
pub const SYSTEM_PERCENT: u64 = 15;
pub const MEMORY_PERCENT: u64 = 10;
pub const CONVERSATION_PERCENT: u64 = 55;
pub const TOOL_RESULTS_PERCENT: u64 = 15;

/// No item is shortened to fewer tokens than this.
const MIN_ITEM_TOKENS: u64 = 100;

/// A history, divided into what a compaction keeps and what it summarises.
pub struct CompactionPlan {
    /// Instructions, memory and loaded skills.
    lasting: Vec<Item>,
    /// The user's messages of earlier turns.
    answered_messages: Vec<Item>,
    /// The user's messages of the running turn.
    open_messages: Vec<Item>,
    /// The latest exchanges.
    recent: Vec<Item>,
    summarised: Vec<Item>,
}

impl CompactionPlan {
    /// `open_count` is how many of the last user messages belong to the running turn. Returns `None` if a compaction
    /// would free no room.
    pub fn new(items: &[Item], window: u64, open_count: usize) -> Option<Self> {
        let (old, recent) = items.split_at(start_of_recent(items, window));

        let mut answered_messages: Vec<Item> = old.iter().filter(|item| is_user_message(item)).cloned().collect();
        let open_among_old = open_count.saturating_sub(recent.iter().filter(|item| is_user_message(item)).count());
        let open_messages = answered_messages.split_off(answered_messages.len().saturating_sub(open_among_old));

        let last_mode_change = items.iter().rposition(|item| matches!(item, Item::Program(Origin::ModeChange(_), _)));
        let mut lasting = Vec::new();
        let mut summarised = Vec::new();
        for (index, item) in old.iter().enumerate() {
            match item {
                Item::Program(Origin::Instructions | Origin::Memory, _) => lasting.push(item.clone()),
                Item::Program(Origin::ModeChange(Mode::Plan), _) if Some(index) == last_mode_change => {
                    lasting.push(item.clone());
                }
                Item::Result { kind: ResultKind::Instructions, output, .. } => {
                    lasting.push(Item::Program(Origin::Instructions, output.clone()));
                }
                _ => summarised.push(item.clone()),
            }
        }

        let lasting_budget = window * (SYSTEM_PERCENT + MEMORY_PERCENT) / 100;
        let lent = lasting_budget.saturating_sub(lasting.iter().map(item_tokens).sum());
        let shortened_recent = shorten(recent, window * TOOL_RESULTS_PERCENT / 100 + lent);
        if summarised.iter().all(is_user_message) && shortened_recent == recent {
            return None;
        }
        let answered_messages = shorten(&answered_messages, window * CONVERSATION_PERCENT / 100);
        Some(Self { lasting, answered_messages, open_messages, recent: shortened_recent, summarised })
    }

    /// Returns what is to be summarised, as a text of about `max_tokens` at most.
    pub fn transcript(&self, max_tokens: u64) -> String {
        let mut transcript = String::new();
        for item in shorten(&self.summarised, max_tokens) {
            let speaker = match item {
                Item::User(_) => "user",
                Item::Result { .. } => "tool",
                _ if item.is_from_model() => "agent",
                _ => "program",
            };
            let words = item.readable();
            if !words.is_empty() {
                transcript += &format!("<{speaker}>\n{words}\n</{speaker}>\n");
            }
        }
        text::tail(&transcript, (BYTES_PER_TOKEN * max_tokens) as usize).to_owned()
    }

    /// Returns the new history. `facts` are what the program knows for itself: the plan, the changed files and the
    /// checks' results.
    pub fn rebuild(self, summary: &str, facts: &str) -> Vec<Item> {
        let preface = if self.answered_messages.is_empty() {
            ""
        } else {
            "The user's messages above are from earlier turns and are done, but standing instructions in them still hold. "
        };
        let account = format!(
            "{preface}The conversation was compacted to save room. Your own summary of it:\n<summary>\n{}\n</summary>\n{facts}",
            summary.trim()
        );
        let account = vec![note(Origin::Note, &account)];
        [self.lasting, self.answered_messages, account, self.open_messages, self.recent].concat()
    }
}

fn is_user_message(item: &Item) -> bool {
    matches!(item, Item::User(_))
}

/// Returns the index from which the items are kept. It is always the start of a reply or of a user's message, so that
/// a call is never parted from its result.
fn start_of_recent(items: &[Item], window: u64) -> usize {
    let starts_reply = |index: &usize| items[*index].is_from_model() && !items[index - 1].is_from_model();
    let boundaries = (1..items.len()).filter(|index| is_user_message(&items[*index]) || starts_reply(index));

    let mut start = items.len();
    let mut tokens = 0;
    for boundary in boundaries.rev() {
        tokens += items[boundary..start].iter().map(item_tokens).sum::<u64>();
        if tokens > window * TOOL_RESULTS_PERCENT / 100 && start < items.len() {
            break;
        }
        start = boundary;
    }
    // When the user asks to compact a short conversation, only its last exchange is kept.
    if !items[..start].iter().any(Item::is_from_model) {
        start = (start + 1..items.len()).rev().find(starts_reply).unwrap_or(start);
    }
    // The model's own items cannot be shortened, so a huge last reply is summarised too.
    let reply_tokens: u64 = items[start..].iter().filter(|item| item.is_from_model()).map(item_tokens).sum();
    if reply_tokens > window * (CONVERSATION_PERCENT - TOOL_RESULTS_PERCENT) / 100 { items.len() } else { start }
}

/// Cuts the middle out of the longest texts until all fit in `max_tokens`. The model's own items and the lasting
/// instructions stay as they are.
fn shorten(items: &[Item], max_tokens: u64) -> Vec<Item> {
    let sizes: Vec<u64> = items.iter().map(item_tokens).collect();
    let mut cap = sizes.iter().copied().max().unwrap_or(0);
    while cap > MIN_ITEM_TOKENS && sizes.iter().map(|size| cap.min(*size)).sum::<u64>() > max_tokens {
        cap = cap * 9 / 10;
    }
    let mut items = items.to_vec();
    for (item, size) in items.iter_mut().zip(sizes) {
        if size > cap
            && let Item::Result { output: text, .. } | Item::User(text) | Item::Program(Origin::Note, text) = item
        {
            let kept_bytes = text.len() * cap as usize / size as usize;
            let head = &text[..text.floor_char_boundary(kept_bytes * 2 / 3)];
            let tail = text::tail(text, kept_bytes / 3);
            *text = format!("{head}\n[… cut to fit the context window; read it in smaller parts …]\n{tail}");
        }
    }
    items
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const WINDOW: u64 = 2000;
    const SKILL: &str = "<instructions from=\"the skill release\">\nTag it.\n</instructions>";

    fn user(text: &str) -> Item {
        Item::User(text.to_owned())
    }

    fn exchange(id: &str, output: &str, kind: ResultKind) -> Vec<Item> {
        let call = json!({"type": "function_call", "call_id": id, "name": "tool", "arguments": "{}"});
        let result = Item::Result { call_id: id.to_owned(), freeform: false, output: output.to_owned(), kind };
        vec![Item::Responses(call), result]
    }

    /// Adds enough exchanges that all of `start` falls into the summarised part.
    fn with_filler(start: Vec<Item>) -> Vec<Item> {
        let filler = (0..6).flat_map(|n| exchange(&format!("filler-{n}"), &"word ".repeat(150), ResultKind::Output));
        start.into_iter().chain(filler).collect()
    }

    fn compact(items: &[Item], open_count: usize) -> Vec<Item> {
        CompactionPlan::new(items, WINDOW, open_count).unwrap().rebuild("A summary.", "")
    }

    fn position(items: &[Item], words: &str) -> Option<usize> {
        items.iter().position(|item| item.readable().contains(words))
    }

    #[test]
    fn instructions_and_memory_are_kept_word_for_word() {
        let lasting = [
            Item::Program(Origin::Instructions, "Never touch vendor.".to_owned()),
            Item::Program(Origin::Memory, "Prices are rounded once.".to_owned()),
        ];
        let compacted = compact(&with_filler([&lasting[..], &[user("Go.")]].concat()), 1);
        assert_eq!(compacted[..2], lasting);
    }

    #[test]
    fn a_loaded_skill_is_kept_as_instructions() {
        let items = with_filler([vec![user("Go.")], exchange("a", SKILL, ResultKind::Instructions)].concat());
        assert_eq!(compact(&items, 1)[0], Item::Program(Origin::Instructions, SKILL.to_owned()));
    }

    #[test]
    fn output_that_looks_like_a_skill_is_summarised() {
        let items = with_filler([vec![user("Go.")], exchange("a", SKILL, ResultKind::Output)].concat());
        assert_eq!(position(&compact(&items, 1), "Tag it."), None);
    }

    #[test]
    fn finished_tasks_come_before_the_summary_and_the_open_one_after_it() {
        let items = with_filler([with_filler(vec![user("Task A.")]), vec![user("Task B.")]].concat());
        let compacted = compact(&items, 1);
        let order = ["Task A.", "A summary.", "Task B."].map(|words| position(&compacted, words).unwrap());
        assert!(order.is_sorted(), "{order:?}");
    }

    #[test]
    fn a_call_is_never_parted_from_its_result() {
        let mut history = crate::context::History::default();
        history.replace(compact(&with_filler(vec![user("Go.")]), 1));
        assert!(history.items().iter().any(Item::is_from_model));
        assert_eq!(history.repaired(), None);
    }

    #[test]
    fn a_huge_last_result_loses_its_middle() {
        let output = format!("first {} last", "word ".repeat(5000));
        let compacted = compact(&[vec![user("Go.")], exchange("a", &output, ResultKind::Output)].concat(), 1);
        let kept = compacted.last().unwrap();
        assert!(item_tokens(kept) < WINDOW / 2);
        assert!(kept.readable().starts_with("first") && kept.readable().ends_with("last"));
    }

    #[test]
    fn plan_mode_outlasts_a_compaction() {
        let entered = note(Origin::ModeChange(Mode::Plan), "Only read.");
        assert_eq!(compact(&with_filler(vec![user("Go."), entered.clone()]), 1)[0], entered);
    }

    #[test]
    fn plan_mode_that_has_ended_is_summarised() {
        let entered = note(Origin::ModeChange(Mode::Plan), "Only read.");
        let left = note(Origin::ModeChange(Mode::Auto), "Go on.");
        assert_eq!(position(&compact(&with_filler(vec![user("Go."), entered, left]), 1), "Only read."), None);
    }

    #[test]
    fn a_lone_message_has_nothing_to_compact() {
        assert!(CompactionPlan::new(&[user("Go.")], WINDOW, 1).is_none());
    }
}

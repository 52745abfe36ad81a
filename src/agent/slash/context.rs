//! `/context` shows what fills the model's context window.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::agent::compaction::ContextWindow;
use crate::agent::conversation::Conversation;
use crate::context::compaction::{CONVERSATION_PERCENT, MEMORY_PERCENT, SYSTEM_PERCENT, TOOL_RESULTS_PERCENT};
use crate::context::{History, count_tokens, item_tokens};
use crate::llm::{Item, Origin};
use crate::protocol::Event;
use crate::runtime::EventSink;

/// A copy of the latest context, which can be shown while a turn has the conversation.
#[derive(Clone, Default)]
pub struct ContextView(Arc<Mutex<Option<Arc<Snapshot>>>>);

struct Snapshot {
    history: History,
    window: ContextWindow,
    last_summary: Option<String>,
}

#[derive(Default)]
struct TokenCounts {
    system: u64,
    memory: u64,
    conversation: u64,
    tool_results: u64,
}

impl ContextView {
    pub fn update(&self, conversation: &Conversation, window: &ContextWindow) {
        *self.0.lock() = Some(Arc::new(Snapshot {
            history: conversation.history().clone(),
            window: window.clone(),
            last_summary: conversation.last_summary().map(str::to_owned),
        }));
    }

    /// It counts tokens, which blocks for a while.
    pub fn show(&self, events: &EventSink) {
        let Some(snapshot) = self.0.lock().clone() else { return };
        events.show(Event::ShowText { title: "Context".to_owned(), text: describe(&snapshot) });
    }
}

fn describe(Snapshot { history, window, last_summary }: &Snapshot) -> String {
    let counts = count(history.items(), window);
    let regions = [
        ("System prompt, tools, instructions", counts.system, SYSTEM_PERCENT),
        ("Memory", counts.memory, MEMORY_PERCENT),
        ("Conversation", counts.conversation, CONVERSATION_PERCENT),
        ("Tool results", counts.tool_results, TOOL_RESULTS_PERCENT),
    ];
    let mut text = format!("{:36} {:>8} {:>8}\n", "", "tokens", "budget");
    for (name, tokens, percent) in regions {
        text += &format!("{name:36} {tokens:>8} {:>8}\n", window.size() * percent / 100);
    }
    text += &format!(
        "\nIn all {} of {}, by the provider's last count where there is one. A region lends what it does not use; compaction starts at {}.",
        window.used(history),
        window.size(),
        window.threshold()
    );
    if let Some(summary) = last_summary {
        text += &format!("\n\nThe summary of the last compaction:\n{}\n", summary.trim());
    }
    text
}

fn count(items: &[Item], window: &ContextWindow) -> TokenCounts {
    let mut counts = TokenCounts { system: count_tokens(window.fixed_text()), ..TokenCounts::default() };
    for item in items {
        let region = match item {
            Item::Program(Origin::Instructions, _) => &mut counts.system,
            Item::Program(Origin::Memory, _) => &mut counts.memory,
            Item::Result { .. } => &mut counts.tool_results,
            _ => &mut counts.conversation,
        };
        *region += item_tokens(item);
    }
    counts
}

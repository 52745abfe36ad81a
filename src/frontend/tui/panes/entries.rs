//! Builds the conversation's entries from the agent's events.

use ratatui::text::Line;

use super::entry::{Call, CallResult, Draft, Edit, Entry};
use super::item::Item;
use crate::protocol::{CallId, CallKind, Event, Level, PatchLine};

#[derive(Default)]
pub struct Entries {
    items: Vec<Item>,
    width: u16,
    /// The index of the first entry of the model's current reply.
    reply_start: usize,
    /// Whether the user's next message is the one that starts a turn.
    is_turn_starting: bool,
    /// Whether the next command is one that the user typed after `!`.
    is_users_command_next: bool,
}

impl Entries {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn get(&self, index: usize) -> &Entry {
        self.items[index].entry()
    }

    pub fn item(&self, index: usize) -> &Item {
        &self.items[index]
    }

    pub fn item_mut(&mut self, index: usize) -> &mut Item {
        &mut self.items[index]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.items.iter().map(Item::entry)
    }

    pub fn push(&mut self, entry: Entry) {
        self.items.push(Item::new(entry));
    }

    pub fn expect_users_command(&mut self) {
        self.is_users_command_next = true;
    }

    pub fn width(&self) -> u16 {
        self.width
    }

    pub fn set_width(&mut self, width: u16) {
        self.width = width;
    }

    /// Whether a blank row stands before an entry.
    pub fn has_gap(&self, index: usize) -> bool {
        index > 0 && !(self.get(index).is_step() && self.get(index - 1).is_step())
    }

    /// The rows of an entry, with the blank row that may stand before it.
    pub fn rows(&mut self, index: usize) -> &[Line<'static>] {
        let has_gap = self.has_gap(index);
        self.items[index].rows(self.width, has_gap)
    }

    pub fn position_of_call(&self, id: CallId) -> Option<usize> {
        self.items.iter().rposition(|item| matches!(item.entry(), Entry::Call(call) if call.id() == id))
    }

    fn change_call(&mut self, id: CallId, change: impl FnOnce(&mut Call)) {
        if let Some(index) = self.position_of_call(id)
            && let Entry::Call(call) = self.items[index].entry_mut()
        {
            change(call);
        }
    }

    /// The latest entry of the current reply that matches.
    fn latest_in_reply(&mut self, matches: impl Fn(&Entry) -> bool) -> Option<&mut Item> {
        self.items.iter_mut().skip(self.reply_start).rfind(|item| matches(item.entry()))
    }

    fn streaming_reasoning(&mut self) -> Option<&mut Item> {
        self.latest_in_reply(|entry| matches!(entry, Entry::Reasoning { millis: None, .. }))
    }

    fn streaming_answer(&mut self) -> Option<&mut Item> {
        self.latest_in_reply(|entry| matches!(entry, Entry::Answer { is_finished: false, .. }))
    }

    pub fn receive(&mut self, event: Event) {
        if ends_drafting(&event) {
            self.remove_from_reply(|entry| matches!(entry, Entry::Draft(_)));
        }
        match event {
            Event::TurnStarted => {
                self.is_turn_starting = true;
                self.is_users_command_next = false;
            }
            Event::UserMessage(text) => {
                let starts_turn = std::mem::take(&mut self.is_turn_starting);
                self.push(Entry::User { text, starts_turn });
                // A replay has no requests, and would otherwise search all earlier turns for each event.
                self.reply_start = self.len();
            }
            Event::Requesting => self.reply_start = self.len(),
            Event::ReasoningDelta(delta) => match self.streaming_reasoning() {
                Some(item) => item.append(&delta),
                None => self.push(Entry::Reasoning { text: delta, millis: None }),
            },
            Event::Reasoned { millis: elapsed } => {
                if let Some(Entry::Reasoning { millis, .. }) = self.streaming_reasoning().map(Item::entry_mut) {
                    *millis = Some(elapsed);
                }
            }
            Event::TextDelta(delta) => match self.streaming_answer() {
                Some(item) => item.append(&delta),
                None => self.push(Entry::Answer { text: delta, is_finished: false }),
            },
            Event::Message(text) => match self.streaming_answer() {
                Some(item) => *item.entry_mut() = Entry::Answer { text, is_finished: true },
                None => self.push(Entry::Answer { text, is_finished: true }),
            },
            Event::Retrying { attempt, wait_ms, reason } => {
                self.remove_from_reply(|entry| {
                    matches!(entry, Entry::Reasoning { .. } | Entry::Answer { is_finished: false, .. })
                });
                let seconds = wait_ms as f64 / 1000.0;
                self.push(Entry::Notice(Level::Warning, format!("{reason}; retry {attempt} in {seconds:.1} s.")));
            }
            Event::PatchLine(PatchLine::File(path)) => self.push(Entry::Draft(Draft::new(path))),
            Event::PatchLine(PatchLine::Line(sign, text)) => {
                let latest = self.latest_in_reply(|entry| matches!(entry, Entry::Draft(_)));
                if let Some(Entry::Draft(draft)) = latest.map(Item::entry_mut) {
                    draft.push(sign, text);
                }
            }
            Event::CallStarted(info) => {
                let is_users = info.kind == CallKind::Command && std::mem::take(&mut self.is_users_command_next);
                self.push(Entry::Call(Call::new(info, is_users)));
            }
            Event::Output { id, tail } => self.change_call(id, |call| call.set_tail(&tail)),
            Event::StoredOutput { id, text } => self.change_call(id, |call| call.set_stored(&text)),
            Event::CallFinished { id, ok, summary, millis, .. } => {
                self.change_call(id, |call| call.finish(CallResult { ok, summary, millis }));
            }
            Event::Applied { files, .. } => self.push(Entry::Applied(Edit::new(files))),
            Event::Notice(level, text) => self.push(Entry::Notice(level, text)),
            Event::Compacted { before, after, summary } => self.push(Entry::Compacted { before, after, summary }),
            Event::TurnFinished(report) | Event::Checked(report) => self.push(Entry::Report(report)),
            Event::Rechecked(report) => {
                self.remove_latest_card();
                self.push(Entry::Report(report));
            }
            Event::Rewound(turn) => self.truncate_before_turn(turn),
            _ => {}
        }
    }

    fn remove_from_reply(&mut self, matches: impl Fn(&Entry) -> bool) {
        let start = self.reply_start.min(self.len());
        self.items.extract_if(start.., |item| matches(item.entry())).for_each(drop);
    }

    /// A card stays if the conversation has gone on since.
    fn remove_latest_card(&mut self) {
        let is_aside = |entry: &Entry| match entry {
            Entry::Call(call) => call.kind() == CallKind::Check,
            _ => matches!(entry, Entry::Notice(..)),
        };
        if let Some(index) = self.items.iter().rposition(|item| !is_aside(item.entry()))
            && matches!(self.get(index), Entry::Report(_))
        {
            self.items.remove(index);
        }
    }

    fn truncate_before_turn(&mut self, turn: usize) {
        let starts_turn = |index: &usize| matches!(self.get(*index), Entry::User { starts_turn: true, .. });
        let end = if turn == 0 { 0 } else { (0..self.len()).filter(starts_turn).nth(turn).unwrap_or(self.len()) };
        self.items.truncate(end);
        self.reply_start = end;
    }
}

/// Whether the event shows that the model's reply is over, so that its calls take the place of their drafts.
fn ends_drafting(event: &Event) -> bool {
    matches!(
        event,
        Event::CallStarted(_)
            | Event::Applied { .. }
            | Event::Prompt(..)
            | Event::Requesting
            | Event::Retrying { .. }
            | Event::TurnFinished(_)
    )
}

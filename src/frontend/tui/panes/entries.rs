//! Builds the conversation's entries from the agent's events, and keeps the rows of those that have been in sight.

use ratatui::text::Line;

use super::entry::{AppliedFile, Call, CallResult, Entry};
use crate::protocol::{CallInfo, CallKind, Event, Level};

#[derive(Default)]
pub struct Entries {
    items: Vec<Item>,
    width: u16,
    /// The index of the first entry of the model's current reply.
    reply_start: usize,
    /// Whether the user's next message is the one that starts a turn.
    is_turn_starting: bool,
}

struct Item {
    entry: Entry,
    /// The entry's rows at the current width, once they have been needed.
    rows: Option<Vec<Line<'static>>>,
}

impl Entries {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn get(&self, index: usize) -> &Entry {
        &self.items[index].entry
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.items.iter().map(|item| &item.entry)
    }

    pub fn push(&mut self, entry: Entry) {
        self.items.push(Item { entry, rows: None });
    }

    pub fn width(&self) -> u16 {
        self.width
    }

    pub fn set_width(&mut self, width: u16) {
        self.width = width;
        for item in &mut self.items {
            item.rows = None;
        }
    }

    /// The rows of an entry, with the blank row that may stand before it.
    pub fn rows(&mut self, index: usize) -> &[Line<'static>] {
        let has_gap = index > 0 && !(self.get(index).is_step() && self.get(index - 1).is_step());
        let Item { entry, rows } = &mut self.items[index];
        rows.get_or_insert_with(|| {
            let mut rows = entry.rows(self.width);
            if has_gap {
                rows.insert(0, Line::default());
            }
            rows
        })
    }

    /// The latest entry from `start` on that matches. Its rows are dropped, as the caller is about to change it.
    fn latest_mut(&mut self, start: usize, matches: impl Fn(&Entry) -> bool) -> Option<&mut Entry> {
        let item = self.items.iter_mut().skip(start).rfind(|item| matches(&item.entry))?;
        item.rows = None;
        Some(&mut item.entry)
    }

    fn streaming_reasoning(&mut self) -> Option<&mut Entry> {
        self.latest_mut(self.reply_start, |entry| matches!(entry, Entry::Reasoning { millis: None, .. }))
    }

    fn streaming_answer(&mut self) -> Option<&mut Entry> {
        self.latest_mut(self.reply_start, |entry| matches!(entry, Entry::Answer { is_finished: false, .. }))
    }

    pub fn receive(&mut self, event: Event) {
        match event {
            Event::TurnStarted => self.is_turn_starting = true,
            Event::UserMessage(text) => {
                let starts_turn = std::mem::take(&mut self.is_turn_starting);
                self.push(Entry::User { text, starts_turn });
            }
            Event::Requesting => self.reply_start = self.len(),
            Event::ReasoningDelta(delta) => match self.streaming_reasoning() {
                Some(Entry::Reasoning { text, .. }) => *text += &delta,
                _ => self.push(Entry::Reasoning { text: delta, millis: None }),
            },
            Event::Reasoned { millis: elapsed } => {
                if let Some(Entry::Reasoning { millis, .. }) = self.streaming_reasoning() {
                    *millis = Some(elapsed);
                }
            }
            Event::TextDelta(delta) => match self.streaming_answer() {
                Some(Entry::Answer { text, .. }) => *text += &delta,
                _ => self.push(Entry::Answer { text: delta, is_finished: false }),
            },
            Event::Message(text) => match self.streaming_answer() {
                Some(entry) => *entry = Entry::Answer { text, is_finished: true },
                None => self.push(Entry::Answer { text, is_finished: true }),
            },
            Event::Retrying { attempt, wait_ms, reason } => {
                self.discard_partial_reply();
                let seconds = wait_ms as f64 / 1000.0;
                self.push(Entry::Notice(Level::Warning, format!("{reason}; retry {attempt} in {seconds:.1} s.")));
            }
            Event::CallStarted(CallInfo { id, kind, title, .. }) => {
                self.push(Entry::Call(Call { id, kind, title, result: None }));
            }
            Event::CallFinished { id, ok, summary, millis, .. } => {
                let is_that_call = |entry: &Entry| matches!(entry, Entry::Call(call) if call.id == id);
                if let Some(Entry::Call(call)) = self.latest_mut(0, is_that_call) {
                    call.result = Some(CallResult { ok, summary, millis });
                }
            }
            Event::Applied { files, .. } => self.push(Entry::Applied(files.iter().map(AppliedFile::of).collect())),
            Event::Notice(level, text) => self.push(Entry::Notice(level, text)),
            Event::Compacted { before, after, .. } => self.push(Entry::Notice(
                Level::Info,
                format!("Compacted the conversation from {before} to {after} tokens; /context shows the summary."),
            )),
            Event::TurnFinished(report) => self.push(Entry::Report(report)),
            Event::Rechecked(report) => {
                self.remove_latest_card();
                self.push(Entry::Report(report));
            }
            Event::Rewound(turn) => self.truncate_before_turn(turn),
            _ => {}
        }
    }

    /// Removes what had streamed of a reply that is being requested again.
    fn discard_partial_reply(&mut self) {
        let mut reply = self.items.split_off(self.reply_start.min(self.len()));
        reply.retain(|item| !matches!(item.entry, Entry::Reasoning { .. } | Entry::Answer { is_finished: false, .. }));
        self.items.append(&mut reply);
    }

    /// A card stays if the conversation has gone on since.
    fn remove_latest_card(&mut self) {
        let is_aside =
            |entry: &Entry| matches!(entry, Entry::Call(Call { kind: CallKind::Check, .. }) | Entry::Notice(..));
        let Some(index) = self.items.iter().rposition(|item| !is_aside(&item.entry)) else { return };
        if !matches!(self.get(index), Entry::Report(_)) {
            return;
        }
        self.items.remove(index);
        // The gap above an entry depends on the one before it.
        if let Some(next) = self.items.get_mut(index) {
            next.rows = None;
        }
    }

    fn truncate_before_turn(&mut self, turn: usize) {
        let starts_turn = |index: &usize| matches!(self.get(*index), Entry::User { starts_turn: true, .. });
        let end = if turn == 0 { 0 } else { (0..self.len()).filter(starts_turn).nth(turn).unwrap_or(self.len()) };
        self.items.truncate(end);
        self.reply_start = end;
    }
}

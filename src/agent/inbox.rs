//! What arrives for the model while it is at work.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::Foreground;

/// Holds messages until the agent's next step. A sub-agent has an inbox of its own, which stays empty.
#[derive(Clone, Default)]
pub struct Inbox {
    waiting: Arc<Mutex<Waiting>>,
    /// It is told whether a message waits, so that a long check can give way.
    foreground: Foreground,
}

#[derive(Default)]
struct Waiting {
    user_messages: Vec<String>,
    notes: Vec<String>,
}

impl Inbox {
    pub fn new(foreground: Foreground) -> Self {
        Self { waiting: Arc::default(), foreground }
    }

    pub fn push_user_message(&self, text: String) {
        let mut waiting = self.waiting.lock();
        waiting.user_messages.push(text);
        self.foreground.set_has_queued_message(true);
    }

    /// Adds the program's own words. Unlike a message, they neither prolong a turn nor start one.
    pub fn push_note(&self, text: String) {
        self.waiting.lock().notes.push(text);
    }

    pub fn has_user_messages(&self) -> bool {
        !self.waiting.lock().user_messages.is_empty()
    }

    pub fn take_user_messages(&self) -> Vec<String> {
        let mut waiting = self.waiting.lock();
        self.foreground.set_has_queued_message(false);
        std::mem::take(&mut waiting.user_messages)
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.waiting.lock().notes)
    }
}

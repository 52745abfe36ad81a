//! What arrives for the model while it is at work.

use std::sync::Arc;

use parking_lot::Mutex;

/// Holds messages until the agent's next step. A sub-agent has an inbox of its own, which stays empty.
#[derive(Clone, Default)]
pub struct Inbox(Arc<Mutex<Waiting>>);

#[derive(Default)]
struct Waiting {
    user_messages: Vec<String>,
    notes: Vec<String>,
}

impl Inbox {
    pub fn push_user_message(&self, text: String) {
        self.0.lock().user_messages.push(text);
    }

    /// Adds the program's own words. Unlike a message, they neither prolong a turn nor start one.
    pub fn push_note(&self, text: String) {
        self.0.lock().notes.push(text);
    }

    pub fn has_user_messages(&self) -> bool {
        !self.0.lock().user_messages.is_empty()
    }

    pub fn take_user_messages(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().user_messages)
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().notes)
    }
}

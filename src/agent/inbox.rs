//! What arrives for the model while it is at work.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::Foreground;

/// Holds messages until the agent's next step. A sub-agent has an inbox of its own, which stays empty.
#[derive(Clone, Default)]
pub struct Inbox {
    waiting: Arc<Mutex<Vec<String>>>,
    /// It is told whether a message waits, so that a long check can give way.
    foreground: Foreground,
}

impl Inbox {
    pub fn new(foreground: Foreground) -> Self {
        Self { waiting: Arc::default(), foreground }
    }

    pub fn push_user_message(&self, text: String) {
        let mut waiting = self.waiting.lock();
        waiting.push(text);
        self.foreground.set_has_queued_message(true);
    }

    pub fn has_user_messages(&self) -> bool {
        !self.waiting.lock().is_empty()
    }

    pub fn take_user_messages(&self) -> Vec<String> {
        let mut waiting = self.waiting.lock();
        self.foreground.set_has_queued_message(false);
        std::mem::take(&mut *waiting)
    }
}

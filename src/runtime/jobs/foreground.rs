//! Tells whoever waits for a command that the user would rather go on.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};

/// A queued message waits this long for a check, so that a quick one still gives its result.
const MAX_MESSAGE_WAIT: Duration = Duration::from_secs(2);

/// The two ways in which the user ends a wait without interrupting the turn. Clones share them.
#[derive(Clone, Default)]
pub struct Foreground {
    released: Arc<Notify>,
    has_queued_message: watch::Sender<bool>,
}

impl Foreground {
    /// Ends the waits that are going on now. Later ones are not affected.
    pub fn release(&self) {
        self.released.notify_waiters();
    }

    pub fn set_has_queued_message(&self, has_one: bool) {
        self.has_queued_message.send_replace(has_one);
    }

    /// Completes on a [`Self::release`]. A wait for a check also ends when it holds up a message; other work may be
    /// changing files, so the model does not go on beside it unless the user says so.
    pub async fn until_released(&self, is_check: bool) {
        tokio::select! {
            () = self.released.notified() => {}
            () = self.until_message_is_held_up(), if is_check => {}
        }
    }

    async fn until_message_is_held_up(&self) {
        let mut has_message = self.has_queued_message.subscribe();
        loop {
            // Neither wait can fail, because `self` holds the sender.
            _ = has_message.wait_for(|has_one| *has_one).await;
            if tokio::time::timeout(MAX_MESSAGE_WAIT, has_message.wait_for(|has_one| !has_one)).await.is_err() {
                return;
            }
        }
    }
}

//! What the user has said and agreed to in the running turn.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::validate::Weakening;

/// The user's own word in this turn. Sub-agents share it, and no model can add to it.
#[derive(Clone, Default)]
pub struct Consent(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    messages: String,
    applies_edits_unasked: bool,
    /// Each is a file and the name of a test in it.
    approved_weakenings: HashSet<(PathBuf, String)>,
}

impl Consent {
    pub fn add_user_message(&self, text: &str) {
        self.0.lock().messages += &format!("{text}\n");
    }

    /// Returns the turn's messages from the user, one after the other.
    pub fn user_messages(&self) -> String {
        self.0.lock().messages.clone()
    }

    pub fn apply_further_edits_unasked(&self) {
        self.0.lock().applies_edits_unasked = true;
    }

    pub fn applies_edits_unasked(&self) -> bool {
        self.0.lock().applies_edits_unasked
    }

    /// Takes note that the user saw these marked in a review, and applied them.
    pub fn approve_weakenings(&self, weakenings: Vec<Weakening>) {
        self.0.lock().approved_weakenings.extend(weakenings.into_iter().map(|found| (found.path, found.test)));
    }

    pub fn has_approved(&self, weakening: &Weakening) -> bool {
        self.0.lock().approved_weakenings.contains(&(weakening.path.clone(), weakening.test.clone()))
    }
}

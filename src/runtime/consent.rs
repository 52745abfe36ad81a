//! What the user has said and agreed to in the running turn.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::exec::Confinement;

/// The user's own word in this turn. Sub-agents share it, and no model can add to it.
#[derive(Clone, Default)]
pub struct Consent(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    messages: String,
    /// The messages of earlier turns. They may ask for a test's removal, but allow nothing else.
    earlier_messages: String,
    applies_edits_unasked: bool,
    /// The names of tests.
    approved_weakenings: HashSet<String>,
    /// What each check's command was let do, so that the user is asked about it once in a turn.
    approved_checks: HashMap<String, Confinement>,
}

impl Consent {
    /// Takes over what was agreed about tests in an earlier turn, for checks that also cover that turn's changes.
    pub fn adopt_weakenings(&self, earlier: &Self) {
        let messages = earlier.all_user_messages();
        self.0.lock().earlier_messages += &messages;
        self.approve_weakenings(earlier.approved_weakenings());
    }

    /// Returns the user's messages of this turn, and of the turns whose changes are checked with it.
    pub fn all_user_messages(&self) -> String {
        let state = self.0.lock();
        format!("{}{}", state.earlier_messages, state.messages)
    }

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

    /// Takes note that the user saw these tests marked as weakened in a review, and applied it.
    pub fn approve_weakenings(&self, tests: impl IntoIterator<Item = String>) {
        self.0.lock().approved_weakenings.extend(tests);
    }

    pub fn approved_weakenings(&self) -> Vec<String> {
        self.0.lock().approved_weakenings.iter().cloned().collect()
    }

    pub fn has_approved_weakening(&self, test: &str) -> bool {
        self.0.lock().approved_weakenings.contains(test)
    }

    pub(super) fn approve_check(&self, command: &str, confinement: &Confinement) {
        self.0.lock().approved_checks.insert(command.to_owned(), confinement.clone());
    }

    pub(super) fn approved_check(&self, command: &str) -> Option<Confinement> {
        self.0.lock().approved_checks.get(command).cloned()
    }
}

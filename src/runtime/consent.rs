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
    applies_edits_unasked: bool,
    /// The names of tests.
    approved_weakenings: HashSet<String>,
    /// What each check's command was let do, so that the user is asked about it once in a turn.
    approved_checks: HashMap<String, Confinement>,
}

impl Consent {
    /// Starts the next turn's consent. Checks that are left over from this turn still need its approved weakenings.
    pub fn keeping_weakenings(&self) -> Self {
        let next = Self::default();
        next.approve_weakenings(self.0.lock().approved_weakenings.clone());
        next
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

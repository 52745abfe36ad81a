//! Tells a deliberate key from the first letter of a sentence.
//!
//! A letter answers only if it stands alone, with silence before and after it. A letter that merely moves the
//! selection acts at once. Both kinds are remembered for a while, so that if typing follows they can be taken back and
//! handed to the composer.

use std::time::{Duration, Instant};

use crate::frontend::tui::keys::Action;
use crate::frontend::tui::rhythm::{MAX_TYPING_GAP, PASTE_GAP, Rhythm};

/// The least silence before a letter that answers.
const SILENCE_BEFORE: Duration = Duration::from_millis(400);
/// The least silence after a letter that answers.
const SILENCE_AFTER: Duration = Duration::from_millis(750);
/// The same, for an answer that would do more harm by mistake.
const LONG_SILENCE_AFTER: Duration = Duration::from_millis(1500);
/// No word begins with more letters than this that are all bound to keys of a dialog.
const MAX_REMEMBERED: usize = 8;

/// How much care an answer needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stakes {
    Ordinary,
    /// It goes beyond this prompt, or it allows something on the must-confirm list.
    High,
    /// It does both, so it takes a second key that typing cannot produce.
    Highest,
}

/// An answer that has been asked for, but not yet given.
#[derive(Clone, Copy)]
pub struct Pending {
    pub action: Action,
    /// When silence will give it. `None` waits for the second key.
    pub due: Option<Instant>,
    /// Whether there was silence before its key.
    pub stands_alone: bool,
}

/// Letters that turned out to be typing.
pub struct Typing<S> {
    pub text: String,
    /// The dialog's state before the first of them.
    pub state_before: S,
}

struct Letter<S> {
    char: char,
    at: Instant,
    state_before: S,
    is_answer: bool,
    follows_silence: bool,
}

/// The letters that a dialog has taken on trial. `S` is the state that taking them back restores.
pub struct Gate<S> {
    letters: Vec<Letter<S>>,
    pending: Option<Pending>,
}

impl<S> Gate<S> {
    pub fn new() -> Self {
        Self { letters: Vec::new(), pending: None }
    }

    pub fn pending(&self) -> Option<Pending> {
        self.pending
    }

    /// Remembers a letter that is about to move the selection or change a tick.
    pub fn remember_move(&mut self, char: char, state_before: S, rhythm: &Rhythm) {
        if self.letters.len() >= MAX_REMEMBERED {
            self.letters.remove(0);
        }
        let follows_silence = rhythm.silence_before() >= rhythm.pause(SILENCE_BEFORE);
        self.letters.push(Letter { char, at: rhythm.last_key(), state_before, is_answer: false, follows_silence });
    }

    /// Holds back the answer of a key that types `char`. If it follows other text closely, it needs the second key.
    pub fn hold(&mut self, char: char, action: Action, stakes: Stakes, state_before: S, rhythm: &Rhythm) {
        let at = rhythm.last_key();
        // Enter begins no sentence, so it only has to be told from a line break in a paste. Nor does a space that
        // ticks a hunk, so an answer may follow it at once.
        let is_enter = char == '\n';
        let follows_tick = self.letters.last().is_some_and(|last| last.char == ' ' && last.follows_silence);
        let needed = if is_enter || follows_tick { PASTE_GAP } else { rhythm.pause(SILENCE_BEFORE) };
        let stands_alone = rhythm.silence_before() >= needed;
        let due = match stakes {
            _ if !stands_alone => None,
            Stakes::Highest => None,
            _ if is_enter => Some(at + PASTE_GAP),
            Stakes::Ordinary => Some(at + rhythm.pause(SILENCE_AFTER)),
            Stakes::High => Some(at + rhythm.pause(LONG_SILENCE_AFTER)),
        };
        self.letters.push(Letter { char, at, state_before, is_answer: true, follows_silence: stands_alone });
        self.pending = Some(Pending { action, due, stands_alone });
    }

    /// Holds back an answer whose key types nothing, until the second key.
    pub fn await_second_key(&mut self, action: Action) {
        self.clear();
        self.pending = Some(Pending { action, due: None, stands_alone: true });
    }

    /// Returns the pending answer if the silence after it has lasted long enough.
    pub fn take_due(&mut self, now: Instant) -> Option<Action> {
        let pending = self.pending.take_if(|pending| pending.due.is_some_and(|due| due <= now))?;
        self.clear();
        Some(pending.action)
    }

    pub fn clear(&mut self) {
        self.letters.clear();
        self.pending = None;
    }

    /// Gives up the pending answer, and returns the letters that belong to the text that the last key goes on with.
    /// Earlier letters that were pressed at a slower pace were deliberate, and stand.
    pub fn take_typing(&mut self, rhythm: &Rhythm) -> Option<Typing<S>> {
        let was_pending = self.pending.take().is_some();
        let mut letters = std::mem::take(&mut self.letters);
        let last_gap = rhythm.last_key().saturating_duration_since(letters.last()?.at);
        if last_gap > MAX_TYPING_GAP && !was_pending {
            return None;
        }
        let max_gap = rhythm.pause(SILENCE_AFTER).max(2 * last_gap.min(MAX_TYPING_GAP));
        let mut first = letters.len() - 1;
        while first > 0 && letters[first].at - letters[first - 1].at <= max_gap {
            first -= 1;
        }
        // No sentence begins with a space, so that was meant as a tick.
        while letters.get(first)?.char == ' ' && !letters[first].is_answer {
            first += 1;
        }
        let text = letters[first..].iter().map(|letter| letter.char).collect();
        Some(Typing { text, state_before: letters.swap_remove(first).state_before })
    }
}

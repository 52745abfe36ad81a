//! The timing of the user's keys, from which a dialog tells a deliberate key from typing.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Keys that are closer together than this were pasted, as no hand is so quick.
pub const PASTE_GAP: Duration = Duration::from_millis(10);
/// A longer gap between two letters is a pause for thought, and says nothing about the user's speed.
pub const MAX_TYPING_GAP: Duration = Duration::from_secs(4);
const MAX_SAMPLES: usize = 15;
const MIN_SAMPLES: usize = 3;
/// A silence is a pause once it is this many times the usual gap between the user's letters.
const GAPS_PER_PAUSE: u32 = 3;

/// When the last keys came, and how fast this user types.
pub struct Rhythm {
    last_key: Instant,
    /// When text last came, whichever layer took it.
    last_text: Option<Instant>,
    /// The time between the last key and the text before it.
    silence_before: Duration,
    /// When a text field last took a key or a paste.
    typed_at: Option<Instant>,
    /// The latest gaps between letters that went to the composer.
    samples: VecDeque<Duration>,
}

impl Rhythm {
    pub fn new() -> Self {
        Self {
            last_key: Instant::now(),
            last_text: None,
            silence_before: Duration::MAX,
            typed_at: None,
            samples: VecDeque::new(),
        }
    }

    /// Notes a key that typing does not produce, such as an arrow.
    pub fn record_key(&mut self, now: Instant) {
        self.last_key = now;
        self.silence_before = self.last_text.map_or(Duration::MAX, |last| now - last);
    }

    /// Notes a letter, Enter, Tab or a paste.
    pub fn record_text(&mut self, now: Instant) {
        self.record_key(now);
        self.last_text = Some(now);
    }

    /// Notes that the user has turned away from their text, so that the next letter does not go on with it.
    pub fn end_text(&mut self) {
        self.last_text = None;
    }

    /// Notes that the last key or paste went to a text field.
    pub fn mark_typed(&mut self) {
        self.typed_at = Some(self.last_key);
    }

    /// Notes that the last key went on with a text, so that its gap shows how fast the user types.
    pub fn learn_speed(&mut self) {
        if (PASTE_GAP..=MAX_TYPING_GAP).contains(&self.silence_before) {
            self.samples.push_front(self.silence_before);
            self.samples.truncate(MAX_SAMPLES);
        }
    }

    pub fn last_key(&self) -> Instant {
        self.last_key
    }

    pub fn silence_before(&self) -> Duration {
        self.silence_before
    }

    pub fn typed_at(&self) -> Option<Instant> {
        self.typed_at
    }

    /// The silence that shows that this user is not typing. It is `minimum`, or longer for a slow typist.
    pub fn pause(&self, minimum: Duration) -> Duration {
        if self.samples.len() < MIN_SAMPLES {
            return minimum;
        }
        let mut gaps = Vec::from(self.samples.clone());
        gaps.sort();
        minimum.max(GAPS_PER_PAUSE * gaps[gaps.len() / 2])
    }
}

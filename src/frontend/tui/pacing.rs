//! Decides when to draw: a key at once, and streaming text no more often than the eye can follow.

use std::time::{Duration, Instant};

/// The least time between two frames, unless a key is pressed.
const FRAME: Duration = Duration::from_millis(16);
/// A rapid run of keys is drawn once it pauses for this long, or at the next frame.
const KEY_PAUSE: Duration = Duration::from_millis(1);

/// Tracks whether the screen has changed, and when it may next be drawn.
pub struct Pacing {
    has_changed: bool,
    last_frame: Instant,
    earliest_frame: Instant,
    last_input: Instant,
}

impl Pacing {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { has_changed: true, last_frame: now, earliest_frame: now, last_input: now }
    }

    pub fn mark_changed(&mut self) {
        self.has_changed = true;
    }

    pub fn mark_drawn(&mut self) {
        self.has_changed = false;
        self.last_frame = Instant::now();
        self.earliest_frame = self.last_frame + FRAME;
    }

    /// Brings the next frame forward, so that the user sees the effect of a key without delay.
    pub fn mark_input(&mut self) {
        let now = Instant::now();
        let is_rapid = now - self.last_input < 2 * KEY_PAUSE;
        self.last_input = now;
        self.earliest_frame = if is_rapid { (now + KEY_PAUSE).min(self.last_frame + FRAME) } else { now };
    }

    /// When to draw next, or `None` if nothing has changed.
    pub fn next_frame(&self) -> Option<Instant> {
        if self.has_changed { Some(self.earliest_frame) } else { None }
    }

    pub fn is_frame_due(&self) -> bool {
        self.next_frame().is_some_and(|due| due <= Instant::now())
    }
}

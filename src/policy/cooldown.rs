//! Pauses a tool that is denied again and again, so that the model cannot wear the user down.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// This many denials in a row pause a tool.
const MAX_DENIALS: u32 = 3;
const PAUSE: Duration = Duration::from_secs(30);

/// Counts each tool's denials in a row. Those of one reply count once, as the model could not learn from the first.
#[derive(Default)]
pub struct Cooldown {
    streaks: HashMap<String, Streak>,
    /// Numbers the model's replies.
    reply: u64,
}

struct Streak {
    denials: u32,
    last_denial: Instant,
    last_reply: u64,
}

impl Cooldown {
    pub fn begin_reply(&mut self) {
        self.reply += 1;
    }

    /// Notes how a call of `tool` was answered. The count starts again after an approval or a pause.
    pub fn record(&mut self, tool: &str, denied: bool, now: Instant) {
        let is_counted = denied && self.streaks.get(tool).is_some_and(|streak| streak.last_reply == self.reply);
        if is_counted || self.remaining(tool, now).is_some() {
            return;
        }
        let earlier_denials = self.streaks.remove(tool).map_or(0, |streak| streak.denials % MAX_DENIALS);
        if denied {
            self.streaks.insert(
                tool.to_owned(),
                Streak { denials: earlier_denials + 1, last_denial: now, last_reply: self.reply },
            );
        }
    }

    /// How much longer `tool` is paused, if it is.
    pub fn remaining(&self, tool: &str, now: Instant) -> Option<Duration> {
        let streak = self.streaks.get(tool)?;
        let elapsed = now - streak.last_denial;
        if streak.denials == MAX_DENIALS && elapsed < PAUSE { Some(PAUSE - elapsed) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(denials: &[bool], now: Instant) -> Cooldown {
        let mut cooldown = Cooldown::default();
        for denied in denials {
            cooldown.begin_reply();
            cooldown.record("shell", *denied, now);
        }
        cooldown
    }

    #[test]
    fn three_denials_in_a_row_pause_only_that_tool_for_thirty_seconds() {
        let now = Instant::now();
        let cooldown = after(&[true, true, true], now);
        assert_eq!(cooldown.remaining("shell", now), Some(PAUSE));
        assert_eq!(cooldown.remaining("read_file", now), None);
        assert_eq!(cooldown.remaining("shell", now + PAUSE), None);
    }

    #[test]
    fn a_read_during_the_pause_does_not_end_it() {
        let now = Instant::now();
        assert_eq!(after(&[true, true, true, false], now).remaining("shell", now), Some(PAUSE));
    }

    #[test]
    fn an_approval_starts_the_count_again() {
        let now = Instant::now();
        assert_eq!(after(&[true, true, false, true, true], now).remaining("shell", now), None);
    }
}

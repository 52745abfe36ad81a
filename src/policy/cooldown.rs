//! Pauses a tool that is denied again and again, so that the model cannot wear the user down.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// This many denials in a row pause a tool.
const MAX_DENIALS: u32 = 3;
const PAUSE: Duration = Duration::from_secs(30);

/// Counts each tool's denials in a row.
#[derive(Default)]
pub struct Cooldown {
    streaks: HashMap<String, Streak>,
}

struct Streak {
    denials: u32,
    last_denial: Instant,
}

impl Cooldown {
    /// Notes how a call of `tool` was answered. The count starts again after an approval or a pause.
    pub fn record(&mut self, tool: &str, denied: bool, now: Instant) {
        let earlier_denials = self.streaks.remove(tool).map_or(0, |streak| streak.denials % MAX_DENIALS);
        if denied {
            self.streaks.insert(tool.to_owned(), Streak { denials: earlier_denials + 1, last_denial: now });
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
    fn an_approval_starts_the_count_again() {
        let now = Instant::now();
        assert_eq!(after(&[true, true, false, true, true], now).remaining("shell", now), None);
    }
}

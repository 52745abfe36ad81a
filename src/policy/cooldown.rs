//! A tool that is denied again and again rests, so that the model cannot wear the user down.

use std::collections::HashMap;
use std::time::{Duration, Instant};

const DENIALS: u32 = 3;
const REST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Cooldown {
    tools: HashMap<String, (u32, Instant)>,
}

impl Cooldown {
    pub fn record(&mut self, tool: &str, denied: bool, now: Instant) {
        let running = self.tools.remove(tool).map_or(0, |(denials, _)| denials % DENIALS);
        self.tools.extend(denied.then(|| (tool.to_owned(), (running + 1, now))));
    }

    pub fn remaining(&self, tool: &str, now: Instant) -> Option<Duration> {
        let (_, last) = self.tools.get(tool).filter(|(denials, _)| *denials == DENIALS)?;
        REST.checked_sub(now - *last).filter(|rest| !rest.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_denials_running_rest_that_tool_for_thirty_seconds() {
        let (mut cooldown, now) = (Cooldown::default(), Instant::now());
        for denied in [true, true, false, true, true] {
            cooldown.record("shell", denied, now);
        }
        assert_eq!(cooldown.remaining("shell", now), None);
        cooldown.record("shell", true, now);
        assert_eq!(cooldown.remaining("shell", now), Some(REST));
        assert_eq!(cooldown.remaining("read_file", now), None);
        assert_eq!(cooldown.remaining("shell", now + REST), None);
    }
}

//! Stops a turn that has run out of steps or goes in circles, and warns the model shortly before.

use std::time::Instant;

use crate::protocol::StopReason;
use crate::runtime::{Runtime, Stop, TurnEnv};
use crate::text;
use crate::validate::repair::Stall;

/// The model is told to finish when this share of the time or the cost limit is used.
const WARNING_SHARE: f64 = 0.8;
/// It is also told when this many steps are left, unless the limit is so low that this would be most of them.
const WARNING_STEPS: u32 = 5;
const WRAP_UP: &str =
    "The time, step or cost limit is near. Wrap up: finish the edit in hand, validate it, and say what is left.";

/// Counts one agent's steps in a turn. A step is one reply from the model.
pub struct Limits {
    max_steps: u32,
    steps: u32,
    has_warned: bool,
}

impl Limits {
    pub fn new(max_steps: u32) -> Self {
        Self { max_steps, steps: 0, has_warned: false }
    }

    pub fn steps(&self) -> u32 {
        self.steps
    }

    pub fn count_step(&mut self) {
        self.steps += 1;
    }

    /// Decides whether there may be another step, and returns what the model should be told before it.
    pub fn check(&mut self, runtime: &Runtime) -> Result<Vec<String>, Stop> {
        // Work that cannot be recorded could be neither resumed nor accounted for.
        if let Some(error) = runtime.env.events.journal_error() {
            return Err(Stop::blocked(format!("{error} Free some space, or set CODER_TUI_HOME to a writable folder.")));
        }
        let mut warnings = Vec::new();
        match runtime.stall.lock().take() {
            Some(Stall::Stop(what)) => {
                return Err(Stop::new(StopReason::Loop, format!("The model was stopped in a loop: {what}.")));
            }
            Some(Stall::Warn(what)) => warnings.push(format!(
                "Stop and rethink: {what}. Change your approach, or put the reason in the plan's blockers and end."
            )),
            None => {}
        }
        if self.steps >= self.max_steps {
            let limit = text::count(self.max_steps as usize, "step");
            return Err(Stop::new(StopReason::StepLimit, format!("The limit of {limit} (--max-steps) ran out.")));
        }
        if !self.has_warned
            && (self.has_few_steps_left() || is_short_of_time(&runtime.env) || is_short_of_money(&runtime.env))
        {
            self.has_warned = true;
            warnings.push(WRAP_UP.to_owned());
        }
        Ok(warnings)
    }

    fn has_few_steps_left(&self) -> bool {
        self.max_steps >= 4 * WARNING_STEPS && self.steps + WARNING_STEPS >= self.max_steps
    }
}

fn is_short_of_time(env: &TurnEnv) -> bool {
    let (Some(deadline), Some(limit)) = (env.deadline, env.settings.turn_timeout) else { return false };
    deadline.saturating_duration_since(Instant::now()).div_duration_f64(limit) < 1.0 - WARNING_SHARE
}

fn is_short_of_money(env: &TurnEnv) -> bool {
    let (Some(limit), Some(spent)) = (env.settings.max_cost, env.events.total_usage().cost_usd) else { return false };
    spent / limit > WARNING_SHARE
}

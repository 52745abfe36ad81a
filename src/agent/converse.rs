//! The tool loop: ask the model, run its calls, and mind the limits.

use std::time::Instant;

use super::session::Session;
use crate::llm::{Failure, Item};
use crate::protocol::{Level, Mode};
use crate::text;
use crate::validate::repair::Stall;

const PLAN_MODE: &str =
    "Plan mode: only read. Put the work in the plan, and end your turn; the user decides when to carry it out.";
const PLAN_MODE_OVER: &str = "Plan mode is over; you may edit and run commands.";
const MAX_CUT_REPLIES: u32 = 2;
const MAX_UNPARSED_CALLS: u32 = 2;
/// The share of the time or cost limit at which the model is told to finish.
const NEARLY: f64 = 0.8;

/// Why the loop ended before the model was done.
#[derive(Clone, Debug, PartialEq)]
pub enum Halt {
    Interrupted,
    /// By the provider, or by something else that the user must put right.
    Blocked(String),
    Limit(String),
}

impl Session {
    /// Asks the model and runs its calls, until it answers without any.
    pub async fn converse(&mut self) -> Result<(), Halt> {
        let (mut cut_replies, mut unparsed_calls) = (0, 0);
        loop {
            self.cancelled()?;
            self.bring_up_to_date();
            self.mind_the_limits()?;
            self.make_room().await?;
            let reply = self.ask_model().await?;
            if self.turn.steps == 0
                && reply.calls.is_empty()
                && reply.text.trim().is_empty()
                && reply.incomplete.is_none()
            {
                return Err(Halt::Blocked("The model's reply was empty; try again.".to_owned()));
            }
            self.turn.steps += 1;
            match reply.incomplete {
                Some(why) if why != "max_output_tokens" || cut_replies == MAX_CUT_REPLIES => {
                    return Err(Halt::Blocked(format!(
                        "The provider cut the reply short ({why}); rephrase the task, or split it."
                    )));
                }
                Some(_) => {
                    cut_replies += 1;
                    self.desk.notify(Level::Warning, "The reply hit the output limit, so nothing in it was run.");
                    self.tell("Your reply hit the output limit, and none of its calls ran. Go on in smaller steps.");
                }
                None if reply.calls.is_empty() && ends_in_unparsed_call(&reply.text) => {
                    if unparsed_calls == MAX_UNPARSED_CALLS {
                        let advice = "turn on tool calling in the server, or choose a model that supports it";
                        return Err(Halt::Blocked(format!("The model's tool calls arrive as plain text; {advice}.")));
                    }
                    unparsed_calls += 1;
                    self.desk.notify(Level::Warning, "The server did not recognise that tool call, so it was not run.");
                    self.tell(
                        "Your tool call arrived as text and did not run. Send it again, in exactly the format given.",
                    );
                }
                None if reply.calls.is_empty() && (self.role.is_sub_agent || !self.desk.is_steered()) => return Ok(()),
                None => self.run_calls(reply.calls).await,
            }
        }
    }

    pub fn cancelled(&self) -> Result<(), Halt> {
        match self.turn.deadline {
            _ if !self.cancel.is_cancelled() => Ok(()),
            Some(deadline) if Instant::now() >= deadline => {
                Err(Halt::Limit("The time limit (timeout_limits.total_s) ran out.".to_owned()))
            }
            _ => Err(Halt::Interrupted),
        }
    }

    /// Tells the model what has happened beside it since its last step.
    fn bring_up_to_date(&mut self) {
        let mut changed = std::mem::take(&mut self.talk.changed_meanwhile);
        changed.extend(self.talk.seen.take_changed().iter().map(|path| self.desk.workspace.show(path)));
        if !changed.is_empty() {
            self.tell(&format!(
                "Changed on disk since you read them: {}. Read them again before you rely on them.",
                text::list(&changed, 20)
            ));
        }
        let mode = self.desk.mode();
        match (self.talk.told_mode.replace(mode) == Some(Mode::Plan), mode == Mode::Plan) {
            (false, true) => self.tell(PLAN_MODE),
            (true, false) => self.tell(PLAN_MODE_OVER),
            _ => {}
        }
        if !self.role.is_sub_agent {
            let news = std::mem::take(&mut *self.desk.news.lock());
            for news in news.iter() {
                self.tell(news);
            }
            for text in self.desk.take_steering().iter() {
                self.hear(text);
            }
        }
    }

    fn mind_the_limits(&mut self) -> Result<(), Halt> {
        let settings = self.desk.settings();
        let max_steps = self
            .role
            .profile
            .as_ref()
            .and_then(|profile| profile.max_steps)
            .map_or(settings.max_steps, |own| settings.max_steps.min(own.get()));
        // Work that cannot be recorded could be neither resumed nor accounted for.
        if let Some(fault) = &self.desk.journal.lock().fault {
            return Err(Halt::Blocked(format!("{fault} Free some space, or set CODER_TUI_HOME to a writable folder.")));
        }
        match self.turn.stall.take() {
            Some(Stall::Stop(what)) => return Err(Halt::Limit(format!("The model was stopped in a loop: {what}."))),
            Some(Stall::Warn(what)) => self.tell(&format!(
                "Stop and rethink: {what}. Change your approach, or put the reason in the plan's blockers and end."
            )),
            None => {}
        }
        if self.turn.steps >= max_steps {
            return Err(Halt::Limit(format!(
                "The limit of {} (--max-steps) ran out.",
                text::count(max_steps as usize, "step")
            )));
        }
        let time_left = self
            .turn
            .deadline
            .zip(settings.total_timeout)
            .map(|(deadline, limit)| deadline.saturating_duration_since(Instant::now()).div_duration_f64(limit));
        let cost_share = settings.max_cost.zip(self.desk.usage.lock().cost_usd).map(|(limit, spent)| spent / limit);
        let few_steps_left = max_steps >= 20 && self.turn.steps + 5 >= max_steps;
        let is_near = few_steps_left
            || time_left.is_some_and(|left| left < 1.0 - NEARLY)
            || cost_share.is_some_and(|share| share > NEARLY);
        if is_near && !std::mem::replace(&mut self.turn.was_told_to_wrap_up, true) {
            self.tell("The time, step or cost limit is near. Wrap up: finish the edit in hand, validate it, and say what is left.");
        }
        Ok(())
    }
}

/// A local server passes a call on as text when it is not set up for tools, or the model strays from its template.
fn ends_in_unparsed_call(reply: &str) -> bool {
    text::pattern!(r"(?s)(^|\n)\s*<(tool_call>|function=).*</(tool_call|function)>\s*$").is_match(reply)
}

pub fn mode_told_in(item: &Item) -> Option<Mode> {
    [(PLAN_MODE, Mode::Plan), (PLAN_MODE_OVER, Mode::Default)]
        .into_iter()
        .find(|(note, _)| *item == crate::context::note(note))
        .map(|(_, mode)| mode)
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Blocked(failure.to_string())
    }
}

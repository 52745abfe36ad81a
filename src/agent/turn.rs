//! A turn: the tool loop, then the checks, then the report.

use std::time::{Duration, Instant};

use super::session::{Session, Turn, TurnMark};
use crate::config::Endpoint;
use crate::llm::{Failure, Item};
use crate::protocol::{Event, Level, Mode, StepStatus, Verdict};
use crate::repair::Stall;
use crate::store::{Entry, Fact, Setup};
use crate::text;

const PLAN_MODE: &str =
    "Plan mode: only read. Put the work in the plan, and end your turn; the user decides when to carry it out.";
const PLAN_MODE_OVER: &str = "Plan mode is over; you may edit and run commands.";
const MOST_CUT_REPLIES: u32 = 2;
/// The share of the time or cost limit at which the model is told to finish.
const NEARLY: f64 = 0.8;

/// Why the loop ended before the model was done.
#[derive(Clone, Debug, PartialEq)]
pub enum Halt {
    Interrupted,
    Provider(String),
    Limit(String),
}

impl Session {
    pub async fn take_turn(&mut self, text: String) {
        self.take_turn_by(text, None).await;
    }

    /// With `agent`, that sub-agent does the work.
    pub async fn take_turn_by(&mut self, text: String, agent: Option<String>) {
        let desk = self.desk.clone();
        let limit = desk.settings().total_timeout;
        self.turn = Turn { deadline: limit.map(|limit| Instant::now() + limit), ..Turn::default() };
        // A new request is the user's own doing, not the model wearing them down.
        self.cooldown = Default::default();
        self.talk.plan.blockers.clear();
        self.talk.plan.risks.clear();
        let Some((ledger_turn, checkpoint)) = self.begin_checkpoint(&text).await else {
            return desk.show(Event::Unsent(text));
        };
        desk.begin_turn();
        let timer = limit.map(|limit| tokio::spawn(cancel_after(limit, self.cancel.clone())));
        self.prepare_sandbox(ledger_turn > 0);
        self.brief();
        self.choose_tools().await;
        let items = self.talk.history.items().len();
        self.talk.marks.push(TurnMark { text: text.clone(), items: Some(items), ledger_turn });
        let (flags, Endpoint { base_url, model, .. }) = (&desk.settings().launch.flags, self.client.endpoint.clone());
        desk.record(Entry::Setup(Setup {
            provider: flags.provider.clone(),
            agent: flags.agent.clone(),
            base_url,
            model,
        }));
        desk.record(Entry::Turn { text: text.clone(), checkpoint });
        self.hear(&text);

        let halt =
            if let Some(agent) = agent { self.hand_over(&agent, text.clone()).await } else { self.converse().await }
                .err();
        if matches!(halt, Some(Halt::Provider(_)))
            && self.turn.steps == 0
            && desk.is_attended()
            && self.talk.marks.last().is_some_and(|mark| mark.items.is_some())
        {
            self.forget_from(items);
            desk.show(Event::Unsent(text));
        }
        let (halt, verdict) = self.verify(halt).await;
        timer.iter().for_each(tokio::task::JoinHandle::abort);
        match halt.or_else(|| self.cancelled().err()) {
            Some(Halt::Interrupted) => {
                self.tell("The user interrupted this turn.");
                desk.note(Fact::Blocker("Interrupted.".to_owned()));
            }
            Some(Halt::Provider(why)) => desk.note(Fact::ProviderFailed(why)),
            Some(Halt::Limit(why)) => desk.note(Fact::Stopped(why)),
            None => {}
        }
        let verdict = self.run_end_hooks().await.unwrap_or(verdict);
        match verdict.filter(|(verdict, _)| *verdict == Verdict::Passed).and_then(|_| self.reflection()) {
            Some(reflection) if desk.is_attended() => drop(tokio::spawn(reflection)),
            Some(reflection) => _ = self.cancel.run_until_cancelled(reflection).await,
            None => {}
        }
        let report = desk.report();
        self.learn_from(&report);
        desk.show(Event::TurnFinished(Box::new(report)));
        if desk.is_attended() && desk.mode() == Mode::Plan && !self.talk.plan.steps.is_empty() {
            desk.notify(Level::Info, "Leave plan mode (Shift+Tab) to carry out the plan.");
        }
        desk.refresh_state();
    }

    /// Asks the model and runs its calls, until it answers without any.
    pub async fn converse(&mut self) -> Result<(), Halt> {
        let mut cut_replies = 0;
        loop {
            self.cancelled()?;
            self.bring_up_to_date();
            self.mind_the_limits()?;
            self.make_room().await?;
            let reply = self.ask_model().await?;
            self.turn.steps += 1;
            match reply.incomplete {
                Some(why) if why != "max_output_tokens" || cut_replies == MOST_CUT_REPLIES => {
                    return Err(Halt::Provider(format!(
                        "The provider cut the reply short ({why}); rephrase the task, or split it."
                    )));
                }
                Some(_) => {
                    cut_replies += 1;
                    self.desk.notify(Level::Warning, "The reply hit the output limit, so nothing in it was run.");
                    self.tell("Your reply hit the output limit, and none of its calls ran. Go on in smaller steps.");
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
            news.iter().for_each(|news| self.tell(news));
            self.desk.take_steering().iter().for_each(|text| self.hear(text));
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
            return Err(Halt::Provider(format!(
                "{fault} Free some space, or set CODER_TUI_HOME to a writable folder."
            )));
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

    /// Has the sandbox ready by the time that the model wants it.
    fn prepare_sandbox(&self, afresh: bool) {
        let (desk, rules) = (self.desk.clone(), self.desk.rules.lock().clone());
        tokio::spawn(async move {
            if afresh {
                desk.runner.refresh(&rules).await;
            }
            desk.runner.strength().await
        });
    }

    pub fn has_plan_to_carry_out(&self) -> bool {
        let is_open =
            self.talk.plan.steps.is_empty() || self.talk.plan.steps.iter().any(|step| step.status != StepStatus::Done);
        self.talk.told_mode == Some(Mode::Plan) && is_open
    }

    pub async fn offer_to_carry_out(&mut self) {
        if self.desk.choose("Carry out the plan?", "", &["Yes", "Not now"], &self.cancel).await == Some(0) {
            self.take_turn("Carry out the plan.".to_owned()).await;
        }
    }
}

pub fn mode_told_in(item: &Item) -> Option<Mode> {
    [(PLAN_MODE, Mode::Plan), (PLAN_MODE_OVER, Mode::Default)]
        .into_iter()
        .find(|(note, _)| *item == crate::context::note(note))
        .map(|(_, mode)| mode)
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Provider(failure.to_string())
    }
}

async fn cancel_after(limit: Duration, cancel: tokio_util::sync::CancellationToken) {
    tokio::time::sleep(limit).await;
    cancel.cancel();
}

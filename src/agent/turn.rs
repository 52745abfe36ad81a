//! A turn: the tool loop, then the checks, then the report.

use std::time::{Duration, Instant};

use tokio_util::task::AbortOnDropHandle;

use super::converse::Halt;
use super::session::{Session, Turn, TurnMark};
use crate::config::Endpoint;
use crate::protocol::{Event, Level, Mode, StepStatus, Verdict};
use crate::store::{Entry, Fact, Setup};

impl Session {
    /// With `agent`, that sub-agent does the work.
    pub async fn take_turn(&mut self, text: String, agent: Option<String>) {
        let limit = self.desk.settings().total_timeout;
        self.turn = Turn { deadline: limit.map(|limit| Instant::now() + limit), ..Turn::default() };
        let timer = limit.map(|limit| AbortOnDropHandle::new(tokio::spawn(cancel_after(limit, self.cancel.clone()))));
        let Some(items_before) = self.begin_turn(&text).await else {
            return self.desk.show(Event::Unsent(text));
        };
        let ending = match agent {
            Some(agent) => self.hand_over(&agent, text.clone()).await,
            None => self.converse().await,
        };
        let was_compacted = self.talk.marks.last().is_none_or(|mark| mark.items.is_none());
        // A message that never got through goes back to the composer.
        if matches!(ending, Err(Halt::Blocked(_))) && self.turn.steps == 0 && self.desk.is_attended() && !was_compacted
        {
            self.forget_from(items_before);
            self.desk.show(Event::Unsent(text));
        }
        let (halt, mut verdict) = self.verify(ending.err(), true).await;
        drop(timer);
        self.note_halt(halt);
        if self.run_end_hooks().await {
            verdict = self.verify(None, false).await.1;
        }
        self.finish_turn(verdict.is_some_and(|(verdict, _)| verdict == Verdict::Passed)).await;
    }

    /// Returns the length of the history before the user's message, or `None` if interrupted.
    async fn begin_turn(&mut self, text: &str) -> Option<usize> {
        let (desk, settings) = (self.desk.clone(), self.desk.settings());
        // A new request is the user's own doing, not the model wearing them down.
        self.cooldown = Default::default();
        self.talk.plan.blockers.clear();
        self.talk.plan.risks.clear();
        let (ledger_turn, checkpoint) = self.begin_checkpoint(text).await?;
        desk.begin_turn();
        self.prepare_sandbox();
        self.brief();
        self.choose_tools().await;
        let items = self.talk.history.items().len();
        self.talk.marks.push(TurnMark { text: text.to_owned(), items: Some(items), ledger_turn });
        let (flags, Endpoint { base_url, model, .. }) = (&settings.launch.flags, self.client.endpoint.clone());
        desk.record(Entry::Setup(Setup {
            provider: flags.provider.clone(),
            agent: flags.agent.clone(),
            base_url,
            model,
        }));
        desk.record(Entry::Turn { text: text.to_owned(), checkpoint });
        self.hear(text);
        Some(items)
    }

    /// Has the sandbox ready by the time that the model wants it.
    fn prepare_sandbox(&self) {
        let (desk, rules) = (self.desk.clone(), self.desk.rules.lock().clone());
        tokio::spawn(async move { desk.runner.prepare(&rules).await });
    }

    fn note_halt(&mut self, halt: Option<Halt>) {
        match halt.or_else(|| self.cancelled().err()) {
            Some(Halt::Interrupted) => {
                self.tell("The user interrupted this turn.");
                self.desk.note(Fact::Blocker("Interrupted.".to_owned()));
            }
            Some(Halt::Blocked(why)) => self.desk.note(Fact::ProviderFailed(why)),
            Some(Halt::Limit(why)) => self.desk.note(Fact::Stopped(why)),
            None => {}
        }
    }

    async fn finish_turn(&mut self, has_passed: bool) {
        let desk = self.desk.clone();
        if has_passed && let Some(reflection) = self.reflection() {
            if desk.is_attended() {
                tokio::spawn(reflection);
            } else {
                self.cancel.run_until_cancelled(reflection).await;
            }
        }
        let report = desk.report();
        self.learn_from(&report);
        desk.show(Event::TurnFinished(Box::new(report)));
        if desk.is_attended() && desk.mode() == Mode::Plan && !self.talk.plan.steps.is_empty() {
            desk.notify(Level::Info, "Leave plan mode (Shift+Tab) to carry out the plan.");
        }
        desk.refresh_state();
    }

    pub fn has_plan_to_carry_out(&self) -> bool {
        let is_open =
            self.talk.plan.steps.is_empty() || self.talk.plan.steps.iter().any(|step| step.status != StepStatus::Done);
        self.talk.told_mode == Some(Mode::Plan) && is_open
    }

    pub async fn offer_to_carry_out(&mut self) {
        if self.desk.choose("Carry out the plan?", "", &["Yes", "Not now"], &self.cancel).await == Some(0) {
            self.take_turn("Carry out the plan.".to_owned(), None).await;
        }
    }
}

async fn cancel_after(limit: Duration, cancel: tokio_util::sync::CancellationToken) {
    tokio::time::sleep(limit).await;
    cancel.cancel();
}

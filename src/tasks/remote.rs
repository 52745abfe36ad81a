//! Acts as the front end of a session that works in the background.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::logging::LogError;
use crate::protocol::{Answer, Command, Connection, Event, PromptId, Report};

/// Steers, answers and stops a session. Clones control the same one.
#[derive(Clone, Default)]
pub struct Remote(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// It is there from the session's start until it is told to end.
    commands: Option<mpsc::UnboundedSender<Command>>,
    /// A message that comes too late to steer a turn starts another, which must be waited for.
    has_unheard_message: bool,
    is_stopped: bool,
}

/// How a session begins.
pub enum Opening {
    Message(String),
    /// A message for a stored session, which first replays its events.
    MessageAfterReplay(String),
    /// It starts its work by itself.
    Nothing,
}

impl Remote {
    /// Returns false if the session is not listening.
    pub fn steer(&self, text: &str) -> bool {
        let mut state = self.0.lock();
        let is_sent = state.send(Command::Send(text.to_owned()));
        state.has_unheard_message |= is_sent;
        is_sent
    }

    pub fn answer(&self, prompt: PromptId, answer: Answer) {
        self.0.lock().send(Command::Answer(prompt, answer));
    }

    /// Ends the session, or keeps it from doing anything if it has not started yet.
    pub fn stop(&self) {
        let mut state = self.0.lock();
        state.is_stopped = true;
        state.send(Command::Interrupt);
        state.quit();
    }

    /// Makes this ready for another session.
    pub fn reset(&self) {
        *self.0.lock() = State::default();
    }

    /// Passes a session's events to `observe`, and ends it once its work is done. Returns the report of each turn.
    pub async fn follow(
        &self,
        (connection, session): (Connection, JoinHandle<()>),
        opening: Opening,
        mut observe: impl FnMut(Event),
    ) -> Vec<Report> {
        let Connection { commands, mut events } = connection;
        let mut is_replaying = matches!(opening, Opening::MessageAfterReplay(_));
        self.0.lock().open(commands, opening);
        let mut reports = Vec::new();
        while let Some(event) = events.recv().await {
            match &event {
                Event::Resumed => is_replaying = false,
                _ if is_replaying => {}
                Event::UserMessage(_) => self.0.lock().has_unheard_message = false,
                Event::TurnFinished(report) => {
                    reports.push(Report::clone(report));
                    let mut state = self.0.lock();
                    if !std::mem::take(&mut state.has_unheard_message) {
                        state.quit();
                    }
                }
                _ => {}
            }
            observe(event);
        }
        session.await.log_error("a task's session crashed");
        reports
    }
}

impl State {
    fn open(&mut self, commands: mpsc::UnboundedSender<Command>, opening: Opening) {
        self.commands = Some(commands);
        if self.is_stopped {
            self.quit();
        } else if let Opening::Message(message) | Opening::MessageAfterReplay(message) = opening {
            self.send(Command::Send(message));
        }
    }

    fn send(&self, command: Command) -> bool {
        self.commands.as_ref().is_some_and(|commands| commands.send(command).is_ok())
    }

    fn quit(&mut self) {
        self.send(Command::Quit);
        self.commands = None;
    }
}

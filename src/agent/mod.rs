//! The actor. It owns a [`Session`] and lends it to one cancellable task at a time, so that it can always take commands.

mod aftermath;
mod authorise;
mod briefing;
mod calls;
mod cheats;
mod checks;
mod commands;
mod compact;
mod converse;
mod delegate;
mod desk;
mod edits;
mod format;
mod hooks;
mod invocation;
mod jobs;
mod outside;
mod preview;
mod prompts;
mod recall;
mod request;
mod resume;
mod review;
mod role;
mod rules;
mod session;
mod switch;
mod trust;
mod turn;
mod undo;
mod verify;

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use self::desk::Desk;
use self::session::Session;
use crate::config::Settings;
use crate::edit::Direction;
use crate::protocol::{Command, Connection, Event, Level, Mode};
use crate::store::Stored;

/// As many as the file picker can match between two keys.
const MAX_FILES_OFFERED: usize = 100_000;

/// The task ends once the front end has quit or gone, and nothing is left running.
pub fn start(settings: Settings, stored: Option<Stored>) -> Result<(Connection, JoinHandle<()>)> {
    let (commands, inbox) = mpsc::unbounded_channel();
    let (outbox, events) = mpsc::unbounded_channel();
    let session = Session::open(settings, outbox)?;
    let actor = Actor { desk: session.desk.clone(), idle: Some(Box::new(session)), busy: None };
    Ok((Connection { commands, events }, tokio::spawn(actor.run(inbox, stored))))
}

struct Actor {
    desk: Arc<Desk>,
    idle: Option<Box<Session>>,
    busy: Option<(JoinHandle<Box<Session>>, CancellationToken)>,
}

impl Actor {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Command>, stored: Option<Stored>) {
        if let Some((session, stored)) = self.idle.as_mut().zip(stored) {
            session.restore(stored).await;
        }
        self.desk.greet();
        loop {
            let finished =
                async { if let Some((task, _)) = &mut self.busy { task.await } else { std::future::pending().await } };
            tokio::select! {
                command = inbox.recv() => match command {
                    None | Some(Command::Quit) => break,
                    Some(command) => self.handle(command),
                },
                session = finished => {
                    let was_interrupted = self.busy.take().is_some_and(|(_, cancel)| cancel.is_cancelled());
                    let Ok(session) = session else { break };
                    self.idle = Some(session);
                    self.carry_on(was_interrupted);
                }
            }
        }
        if let Some((task, cancel)) = self.busy.take() {
            cancel.cancel();
            task.await.ok();
        }
        self.desk.close().await;
    }

    fn handle(&mut self, command: Command) {
        let desk = self.desk.clone();
        match command {
            Command::Send(text) if self.busy.is_some() => desk.steer(text),
            Command::Interrupt => {
                if let Some((_, cancel)) = &self.busy {
                    cancel.cancel();
                }
            }
            Command::Answer(id, answer) => desk.answer(id, answer),
            Command::SetMode(mode) if mode != Mode::Bypass => {
                let leaves_plan = desk.set_mode(mode) == Mode::Plan && mode != Mode::Plan;
                if leaves_plan && self.idle.as_ref().is_some_and(|session| session.has_plan_to_carry_out()) {
                    self.lend(Command::SetMode(mode));
                }
            }
            Command::SetMode(_) | Command::Quit => {}
            Command::Jobs => drop(tokio::spawn(jobs::manage(desk))),
            Command::ShowOutput(id) => drop(tokio::task::spawn_blocking(move || jobs::show_output(&desk, id))),
            Command::ListFiles => {
                tokio::task::spawn_blocking(move || desk.show(Event::Files(desk.workspace.files(MAX_FILES_OFFERED))));
            }
            Command::Remember(text) => recall::remember(&desk, &text),
            Command::Permissions(words) => rules::change(&desk, &words),
            _ if self.busy.is_some() => {
                desk.notify(Level::Warning, "Wait for the running work, or interrupt it with Esc.")
            }
            command => self.lend(command),
        }
    }

    fn lend(&mut self, command: Command) {
        let Some(mut session) = self.idle.take() else { return };
        let cancel = CancellationToken::new();
        session.cancel = cancel.child_token();
        let task = tokio::spawn(async move {
            match command {
                Command::Send(text) => session.take_turn(text, None).await,
                Command::Shell(command) => session.run_users_command(command).await,
                Command::SetMode(_) => session.offer_to_carry_out().await,
                Command::Undo => session.reverse(Direction::Undo).await,
                Command::Redo => session.reverse(Direction::Redo).await,
                Command::Rewind => session.rewind().await,
                Command::Diff { whole_session } => session.show_diff(whole_session).await,
                Command::Trust => session.offer_trust().await,
                Command::Resume { fork } => session.pick_session(fork).await,
                Command::Custom(name, arguments) => session.run_slash_command(&name, &arguments).await,
                Command::SwitchModel(words) => session.switch_model(&words).await,
                Command::SwitchEffort(level) => session.switch_effort(&level).await,
                Command::Compact(focus) => session.compact_on_request(focus).await,
                Command::ShowContext => session.show_context(),
                Command::NewConversation => session.start_afresh(),
                _ => {}
            }
            session
        });
        self.busy = Some((task, cancel));
    }

    /// Messages that came too late to steer start the next turn.
    fn carry_on(&mut self, was_interrupted: bool) {
        let waiting = self.desk.take_steering().join("\n\n");
        if waiting.is_empty() {
        } else if was_interrupted {
            self.desk.show(Event::Unsent(waiting))
        } else {
            self.lend(Command::Send(waiting))
        }
    }
}

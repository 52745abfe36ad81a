//! Opens and closes the task of one session.

use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol::v1::{ConnectionTo, Responder, schema};
use agent_client_protocol::{Client, ErrorCode};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::editor::{Editor, refuse, respond};
use super::menus::Menus;
use super::session::{Input, Session};
use crate::logging::LogError;
use crate::protocol::{Command, Connection, Event};

const MAX_SHUTDOWN_WAIT: Duration = Duration::from_secs(5);

/// Whether the editor is sent the conversation of a stored session.
#[derive(Clone, Copy, PartialEq)]
pub enum History {
    Replay,
    Skip,
}

/// The router's hold on a session.
pub struct SessionHandle {
    id: schema::SessionId,
    inputs: mpsc::UnboundedSender<Input>,
    agent: JoinHandle<()>,
}

impl SessionHandle {
    /// Waits until the agent is ready, answers the request that opened the session, and starts the session's task.
    pub async fn open(
        mut connection: Connection,
        agent: JoinHandle<()>,
        client: ConnectionTo<Client>,
        folder: PathBuf,
        history: History,
        responder: Responder,
    ) -> Option<Self> {
        let mut events = opening_events(&mut connection).await;
        let Some(state) = events.iter().rev().find_map(|event| match event {
            Event::State(state) => Some(state.clone()),
            _ => None,
        }) else {
            refuse(responder, ErrorCode::INTERNAL_ERROR, "the agent did not start");
            return None;
        };
        let id = schema::SessionId::new(state.session.as_str());
        let editor = Editor::new(client, id.clone(), folder);
        let menus = Menus::new(editor.clone(), state);
        // The answers to the three requests that open a session have the same fields, but for the id.
        let response = schema::NewSessionResponse::new(id.clone()).modes(menus.modes()).config_options(menus.options());
        let mut session = Session::new(editor, menus, connection.commands);

        let replay_length = events.iter().position(|event| matches!(event, Event::Resumed)).unwrap_or(0);
        let news = events.split_off(replay_length);
        if history == History::Replay {
            session.replay(events);
        }
        // An editor ignores the updates of a new session until it has the id.
        respond(responder, response);
        for event in news.into_iter().filter(|event| !matches!(event, Event::State(_))) {
            session.observe(event);
        }

        let (inputs, receiver) = mpsc::unbounded_channel();
        tokio::spawn(session.run(receiver, connection.events));
        Some(Self { id, inputs, agent })
    }

    pub fn id(&self) -> &schema::SessionId {
        &self.id
    }

    pub fn is_alive(&self) -> bool {
        !self.inputs.is_closed()
    }

    pub fn send(&self, input: Input) {
        // If the task has just ended, the request is dropped, which answers it with an error.
        _ = self.inputs.send(input);
    }

    /// Gives the agent time to stop its commands. If that takes too long, they still end with this process.
    pub async fn close(self) {
        drop(self.inputs);
        tokio::time::timeout(MAX_SHUTDOWN_WAIT, self.agent).await.log_error("the agent did not stop");
    }
}

/// Returns all that the agent says before it first falls idle.
async fn opening_events(connection: &mut Connection) -> Vec<Event> {
    // If the agent has gone, so have its events.
    _ = connection.commands.send(Command::AwaitIdle);
    let mut events = Vec::new();
    while let Some(event) = connection.events.recv().await
        && !matches!(event, Event::Idle)
    {
        events.push(event);
    }
    events
}

//! What the layers share: the state that outlives any one of them, and the way to reach the agent and the terminal.

use std::path::PathBuf;

use tokio::sync::mpsc;

use super::attention::Alert;
use super::composer::Composer;
use super::compositor::{Input, Layer, Request};
use super::hints::Flash;
use super::keys::Keys;
use super::panes::Panes;
use super::rhythm::Rhythm;
use super::slash::SlashCommands;
use super::status::Status;
use super::tasks::Tasks;
use crate::protocol::{Command, PromptId};

/// The parts that every layer can reach. It has no logic of its own.
pub struct Context {
    pub keys: Keys,
    pub status: Status,
    pub panes: Panes,
    pub tasks: Tasks,
    pub composer: Composer,
    pub rhythm: Rhythm,
    pub slash_commands: SlashCommands,
    pub flash: Flash,
    pub outbox: Outbox,
}

/// Something that only the event loop can do, because it owns the terminal.
pub enum Effect {
    Quit,
    Suspend,
    Redraw,
    /// Rings the bell, and asks the terminal for a notification.
    Alert(Alert),
    ToggleMouse,
    Copy(String),
    /// Puts the clipboard's image into the draft.
    PasteImage,
    /// Opens the draft in the user's editor.
    EditDraft,
    /// Opens a file of a review in the user's editor.
    EditFile(PromptId, PathBuf),
    /// Runs a command that the user typed after `!`.
    RunShell(String),
}

impl Effect {
    /// Whether another program gets the terminal.
    pub fn lends_terminal(&self) -> bool {
        matches!(self, Self::Suspend | Self::EditDraft | Self::EditFile(..) | Self::RunShell(_))
    }
}

/// Carries what a layer asks of the agent, the event loop and the compositor.
pub struct Outbox {
    commands: mpsc::UnboundedSender<Command>,
    effects: Vec<Effect>,
    requests: Vec<Request>,
}

impl Outbox {
    pub fn new(commands: mpsc::UnboundedSender<Command>) -> Self {
        Self { commands, effects: Vec::new(), requests: Vec::new() }
    }

    pub fn send(&self, command: Command) {
        // If the agent has gone, the event loop learns of it from the other channel.
        _ = self.commands.send(command);
    }

    pub fn perform(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn open(&mut self, layer: impl Layer + 'static) {
        self.requests.push(Request::Open(Box::new(layer)));
    }

    pub fn dispatch(&mut self, input: Input) {
        self.requests.push(Request::Dispatch(input));
    }

    pub fn will_lend_terminal(&self) -> bool {
        self.effects.iter().any(Effect::lends_terminal)
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.requests)
    }
}

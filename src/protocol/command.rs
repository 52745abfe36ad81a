//! What a front end can ask of the agent.

use super::{Answer, CallId, Mode, PromptId};

/// A request from the user. Most variants stand for the slash command of the same name.
#[derive(Clone, Debug)]
pub enum Command {
    /// Starts a turn with this message, or steers the running turn.
    Send(String),
    /// Runs a command that the user typed after `!`.
    Shell(String),
    Interrupt,
    Answer(PromptId, Answer),
    SetMode(Mode),
    Undo,
    Redo,
    Rewind,
    Diff {
        whole_session: bool,
    },
    /// Shows or changes the rules, given the words that followed `/permissions`.
    Permissions(String),
    Trust,
    Jobs,
    /// Shows the whole stored output of a command.
    ShowOutput(CallId),
    /// Asks for an [`Event::Files`](super::Event::Files).
    ListFiles,
    NewConversation,
    /// Opens the picker of stored sessions.
    Resume {
        fork: bool,
    },
    /// Compacts the conversation. The text, which may be empty, says what the summary should dwell on.
    Compact(String),
    ShowContext,
    /// Changes the model, given the words that followed `/model`.
    SwitchModel(String),
    SwitchEffort(String),
    Remember(String),
    /// Runs one of the commands in [`Event::Commands`](super::Event::Commands), given its name and its arguments.
    Custom(String, String),
    Quit,
}

//! What a front end can ask of the agent.

use std::time::Instant;

use super::{Answer, CallId, MergeRequest, Mode, PromptId, TaskCommand};

/// A request from the user. Most variants stand for the slash command of the same name.
#[derive(Clone, Debug)]
pub enum Command {
    /// Starts a turn with this message, or steers the running turn.
    Send(String),
    /// Tells of a command that the user typed after `!`, and that the front end has run in its terminal.
    Shell(ShellRun),
    Interrupt,
    /// Stops waiting for the running command, which goes on in the background.
    Background,
    /// Asks for the messages that the model has not got yet, as an [`Event::Unsent`](super::Event::Unsent).
    TakeBack,
    Answer(PromptId, Answer),
    SetMode(Mode),
    /// Runs the checks on the session's changes and the user's own. Any other work that is asked for meanwhile comes first.
    Check,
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
    /// Shows the whole stored output of a call.
    ShowOutput(CallId),
    /// Asks for an [`Event::StoredOutput`](super::Event::StoredOutput).
    ReadOutput(CallId),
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
    /// Shows or changes the memory, given the words that followed `/memory`.
    Memory(String),
    /// Runs one of the commands in [`Event::Commands`](super::Event::Commands), given its name and its arguments.
    Custom(String, String),
    /// Asks for one [`Event::Idle`](super::Event::Idle), once all that was asked for before this is done.
    AwaitIdle,
    /// It is for the hub of the tasks, which stands in front of the agent.
    Task(TaskCommand),
    Merge(MergeRequest),
    Quit,
}

/// A command that the user has run.
#[derive(Clone, Debug)]
pub struct ShellRun {
    pub command: String,
    /// What it printed, as plain text and without what the user typed. Its secrets are not masked yet.
    pub output: String,
    pub exit_code: i32,
    pub started: Instant,
}

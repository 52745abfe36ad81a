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
    /// Asks for what was queued last, as an [`Event::Unsent`](super::Event::Unsent).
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

impl Command {
    /// Returns what the user would type for a command that can be queued.
    pub fn as_typed(&self) -> Option<String> {
        let (name, arguments) = match self {
            Self::Send(message) => return Some(message.clone()),
            Self::Check => ("check", ""),
            Self::Undo => ("undo", ""),
            Self::Redo => ("redo", ""),
            Self::Rewind => ("rewind", ""),
            Self::Trust => ("trust", ""),
            Self::NewConversation => ("new", ""),
            Self::Resume { .. } => ("resume", ""),
            Self::Compact(focus) => ("compact", focus.as_str()),
            Self::SwitchModel(words) => ("model", words.as_str()),
            Self::SwitchEffort(level) => ("effort", level.as_str()),
            Self::Merge(request) => ("merge", request.task_name.as_str()),
            Self::Custom(name, arguments) => (name.as_str(), arguments.as_str()),
            _ => return None,
        };
        Some(format!("/{name} {arguments}").trim_end().to_owned())
    }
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

//! What passes between a front end and the agent: [`Command`] in, [`Event`] out.
//! All text in an event is already free of secrets, but may still hold control characters.

mod diff;
mod prompt;
mod report;
mod report_text;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

pub use diff::{DiffLine, FileDiff, FileState, Hunk, Sign, Ticks};
pub use prompt::{Answer, Choice, Grant, Preview, Prompt, PromptId};
pub use report::{CheckReport, CommandRun, RepairAttempt, Report, RunStatus, Status, Usage, Verdict};
pub use report_text::LineKind;

/// A front end's half of the connection. Dropping `commands` ends the session.
pub struct Connection {
    pub commands: mpsc::UnboundedSender<Command>,
    pub events: mpsc::UnboundedReceiver<Event>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Starts a turn, or steers the running one.
    Send(String),
    /// A command that the user typed after `!`.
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
    /// What followed `/permissions`.
    Permissions(String),
    Trust,
    Jobs,
    ShowOutput(CallId),
    ListFiles,
    NewConversation,
    /// Opens the picker.
    Resume {
        fork: bool,
    },
    /// With what the summary should dwell on, if anything.
    Compact(String),
    ShowContext,
    /// What followed `/model`.
    SwitchModel(String),
    SwitchEffort(String),
    Remember(String),
    /// One of those in `Event::Commands`, with what followed it.
    Custom(String, String),
    Quit,
}

/// Numbers the tool calls and checks of a session; a command's stored output has the same number.
pub type CallId = u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    State(SessionState),
    TurnStarted,
    UserMessage(String),
    /// Hands back text that never reached the model, for the composer.
    Unsent(String),
    Requesting,
    ReasoningDelta(String),
    Reasoned {
        millis: u64,
    },
    TextDelta(String),
    /// Slow work beside the model, in a few words; empty once it is over.
    Progress(String),
    /// The model has begun to write a call of this tool.
    Drafting(String),
    /// What streamed since `Requesting` is void; the request is sent again after the wait.
    Retrying {
        attempt: u32,
        of: u32,
        wait_ms: u64,
        reason: String,
    },
    /// The model's finished text, which replaces the deltas.
    Message(String),
    Usage {
        total: Usage,
        context_percent: u64,
    },
    Plan(Plan),
    CallStarted {
        id: CallId,
        kind: CallKind,
        title: String,
    },
    /// The latest lines of a command's output.
    Output {
        id: CallId,
        tail: String,
    },
    CallFinished {
        id: CallId,
        ok: bool,
        summary: String,
        millis: u64,
    },
    Applied(Vec<FileDiff>),
    Prompt(PromptId, Prompt),
    PromptClosed(PromptId),
    Preview(PromptId, Preview),
    /// Asks the front end to open this file in the user's editor, then to answer `Edited`.
    OpenEditor(PromptId, PathBuf),
    Notice(Level, String),
    ShowDiff {
        title: String,
        files: Vec<FileDiff>,
    },
    ShowText {
        title: String,
        text: String,
    },
    Files(Vec<String>),
    /// Further slash commands, each with its description.
    Commands(Vec<(String, String)>),
    /// The conversation now ends before its turn of this index.
    Rewound(usize),
    /// With the context's tokens.
    Compacted {
        before: u64,
        after: u64,
        summary: String,
    },
    /// The events before this were a replay of a stored session.
    Resumed,
    TurnFinished(Box<Report>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionState {
    pub session: String,
    pub folder: String,
    /// With `*` when there are uncommitted changes.
    pub branch: Option<String>,
    pub model: String,
    pub mode: Mode,
    /// Unknown until the sandbox has been tried.
    pub sandboxed: Option<bool>,
    pub background_jobs: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Tool,
    Command,
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

// Ordered from the least authority to the most.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Only read.
    Plan,
    /// Review edits; ask before commands that are not reads or checks.
    #[default]
    Default,
    /// Edit and run sandboxed commands; ask only for what must be confirmed.
    Auto,
    /// Never ask.
    Bypass,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Default => "default",
            Self::Auto => "auto",
            Self::Bypass => "bypass",
        }
    }

    /// The mode after this one on Shift+Tab, which never leads to bypass.
    pub fn next(self) -> Self {
        match self {
            Self::Default => Self::Auto,
            Self::Auto => Self::Plan,
            Self::Plan | Self::Bypass => Self::Default,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub steps: Vec<PlanStep>,
    pub objective: Option<String>,
    pub constraints: Vec<String>,
    pub deliverables: Vec<String>,
    pub checks: Vec<String>,
    pub risks: Vec<String>,
    pub blockers: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanStep {
    pub text: String,
    pub status: StepStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    #[serde(alias = "in_progress")]
    Active,
    #[serde(alias = "completed")]
    Done,
}

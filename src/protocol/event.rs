//! What the agent tells a front end.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    CallId, CallInfo, FileDiff, Mode, PatchLine, Plan, Preview, Prompt, PromptId, Report, ReviewEvidence,
    SessionChanges, TaskEvent, Usage,
};

/// Something that happened, or that the user asked to see.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    State(SessionState),
    TurnStarted,
    UserMessage(String),
    /// The messages and commands that now wait for the running work, in order and as they were typed.
    Queued(Vec<String>),
    /// Hands back text that never reached the model, so that the user can send it again.
    Unsent(String),
    /// A request to the model has been sent.
    Requesting,
    ReasoningDelta(String),
    /// The model has finished reasoning, this long after the request.
    Reasoned {
        millis: u64,
    },
    TextDelta(String),
    /// Names slow work other than the model's in a few words. It is empty once that work is over.
    Progress(String),
    /// The model has begun to write a call of this tool.
    Drafting(String),
    /// The next line of an edit that the model is still writing. It may never be applied.
    PatchLine(PatchLine),
    /// What has streamed since `Requesting` is void, and the request is sent again after the wait.
    Retrying {
        attempt: u32,
        wait_ms: u64,
        reason: String,
    },
    /// The model's finished text, which replaces the deltas.
    Message(String),
    Usage {
        total: Usage,
        context_percent: u64,
    },
    /// How many tokens the next request would have, and how many the model can take.
    ContextUsed {
        tokens: u64,
        window: u64,
    },
    Plan(Plan),
    CallStarted(CallInfo),
    /// The latest lines of a command's output.
    Output {
        id: CallId,
        tail: String,
    },
    /// All that is stored of a call's output. It is empty if nothing is.
    StoredOutput {
        id: CallId,
        text: String,
    },
    CallFinished {
        id: CallId,
        ok: bool,
        summary: String,
        millis: u64,
    },
    /// An edit was written. Its call has no `CallStarted` or `CallFinished`, as only an edit that fails has those.
    Applied {
        call: CallInfo,
        files: Vec<FileDiff>,
    },
    Prompt(PromptId, Prompt),
    PromptClosed(PromptId),
    Preview(PromptId, Preview),
    /// What the tests say of the ticked hunks. It holds until the next `Preview::Running`.
    ReviewEvidence(PromptId, ReviewEvidence),
    /// Asks the front end to open this file in the user's editor, and then to answer `Edited`.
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
    Files(FileList),
    /// The user's and the project's own slash commands, each with its description.
    Commands(Vec<(String, String)>),
    /// The conversation now ends before the turn with this index.
    Rewound(usize),
    /// The history was compacted from `before` to `after` tokens.
    Compacted {
        before: u64,
        after: u64,
        summary: String,
    },
    /// Answers a [`Command::AwaitIdle`](super::Command::AwaitIdle).
    Idle,
    /// The events before this one were a replay of a stored session.
    Resumed,
    TurnFinished(Box<Report>),
    /// Checks have begun or ceased to run outside a turn. They give way to anything that the user asks for.
    BackgroundCheck {
        is_running: bool,
    },
    /// Checks that ran after the latest turn have given this report, which replaces that turn's.
    Rechecked(Box<Report>),
    /// The report of `/check`, which belongs to no turn.
    Checked(Box<Report>),
    Task(TaskEvent),
}

/// What an `@` mention can be completed to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileList {
    pub root: PathBuf,
    /// The files and folders that are not ignored, relative to the root. A folder ends in `/`.
    pub paths: Vec<String>,
    /// The files that were saved last, with the latest first.
    pub recent: Vec<String>,
}

/// What the status line shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionState {
    pub session: String,
    pub folder: String,
    /// It ends in `*` when there are uncommitted changes.
    pub branch: Option<String>,
    pub model: String,
    pub effort: String,
    /// The models and efforts that can be chosen without asking the server, for an editor's menus.
    pub known_models: Vec<String>,
    pub known_efforts: Vec<String>,
    pub mode: Mode,
    /// This is `None` until the sandbox has been tried.
    pub sandboxed: Option<bool>,
    /// What the project's checks can reach although they are sandboxed, such as "the network".
    #[serde(default)]
    pub open_to_checks: Option<String>,
    pub background_jobs: usize,
    pub changes: SessionChanges,
}

/// How much a notice matters. The names are public through `exec --events`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

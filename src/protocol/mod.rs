//! What passes between a front end and the agent: a [`Command`] goes in, and [`Event`]s come out.
//!
//! All text in an event is already free of secrets, but may still hold control characters. These types may change
//! freely, as the journal has record types of its own. The exception is the report, whose JSON is a public interface.

mod call;
mod command;
mod diff;
mod event;
mod evidence;
mod mode;
mod plan;
mod prompt;
mod report;
mod report_text;
mod session_changes;
mod task;

use tokio::sync::mpsc;

pub use call::{CallClass, CallId, CallInfo, CallKind};
pub use command::{Command, ShellRun};
pub use diff::{DiffLine, DiffText, FileDiff, FileState, Hunk, LabelledDiff, PatchLine, Sign, Ticks};
pub use event::{Event, FileList, Level, SessionState};
pub use evidence::{Evidence, HunkEvidence, HunkState, NewTest, ReviewEvidence};
pub use mode::Mode;
pub use plan::{Plan, PlanStep, StepStatus};
pub use prompt::{Answer, Choice, Grant, HunkComment, Preview, Prompt, PromptId};
pub use report::{
    AttemptReport, CheckReport, CommandRun, RepairAttempt, Report, RunStatus, Status, StopReason, Usage, Verdict,
};
pub use report_text::LineKind;
pub use session_changes::{SessionChanges, Standing};
pub use task::{MergeOutcome, MergeRequest, TaskCommand, TaskEvent, TaskState, TaskSummary};

/// A front end's half of the connection. Dropping `commands` ends the session.
pub struct Connection {
    pub commands: mpsc::UnboundedSender<Command>,
    pub events: mpsc::UnboundedReceiver<Event>,
}

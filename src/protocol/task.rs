//! Background tasks: what a front end asks of them, and what it is told.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::{Event, Usage, Verdict};

/// A request about tasks. The first four hold the words that followed the slash command.
#[derive(Clone, Debug)]
pub enum TaskCommand {
    Spawn(String),
    /// `/tasks`, which opens, stops or discards one.
    Manage(String),
    Merge(String),
    RunFeatures(String),
    /// A message for the open task.
    Steer(String),
    /// Goes back from the open task to the main conversation.
    Close,
}

/// News of the tasks.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskEvent {
    /// All the tasks, oldest first.
    List(Vec<TaskSummary>),
    /// The user has opened the task of this name. Its conversation follows as [`Self::Shown`], from the start.
    Opened(String),
    Shown(Box<Event>),
    Closed,
}

/// A task's row in the list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskSummary {
    pub name: String,
    pub state: TaskState,
    /// What it is doing, or what came of it.
    pub detail: String,
    pub usage: Usage,
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Running,
    NeedsAnswer,
    /// An attempt that has ended while others have not.
    Waiting,
    Merging,
    Done,
    /// It ended before the model was done: by the user's wish, a limit, a fault or a crash.
    Stopped,
}

impl TaskState {
    pub fn words(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::NeedsAnswer => "needs an answer",
            Self::Waiting => "waiting",
            Self::Merging => "merging",
            Self::Done => "done",
            Self::Stopped => "stopped",
        }
    }
}

/// Asks a session to bring a task's changes into its workspace, as one turn.
#[derive(Clone, Debug)]
pub struct MergeRequest {
    pub task_name: String,
    /// The folder that holds the task's copy.
    pub folder: PathBuf,
    /// What stands for the user's message in that turn.
    pub message: String,
    /// The task's last answer.
    pub summary: String,
    /// It is dropped without an outcome if the changes were not merged.
    pub reply: mpsc::UnboundedSender<MergeOutcome>,
}

/// What the user made of a task's changes.
#[derive(Clone, Debug, PartialEq)]
pub enum MergeOutcome {
    /// They have taken all that they want, so the task can go.
    Merged,
    /// They took nothing, and want the task to revise its work as this says.
    Revise(String),
}

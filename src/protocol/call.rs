//! How a tool call, or a check that the program runs, is described to a front end.

use serde::{Deserialize, Serialize};

/// Numbers the calls of a session. A command's stored output has the number of its call.
pub type CallId = u64;

/// Identifies a call in the events and prompts that belong to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallInfo {
    pub id: CallId,
    /// The tool's name as the model knows it, or `check` for one of the program's own checks.
    pub tool: String,
    pub kind: CallKind,
    /// One line for the user, such as `read cart.py`.
    pub title: String,
    /// The files and folders that the call is known to work on, relative to the workspace if they are inside it.
    pub paths: Vec<String>,
}

/// What a call does, in terms broad enough for a front end to choose an icon by. The names are public through
/// `exec --events`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Read,
    Search,
    Edit,
    /// It gets something from the network.
    Fetch,
    /// A shell command of the model's or the user's.
    Command,
    /// A command that the program runs to reach its verdict.
    Check,
    /// A sub-agent's whole task.
    Agent,
    #[default]
    Other,
}

/// The coarser grouping that `exec --events` and journals have had from the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallClass {
    Tool,
    Command,
    Check,
}

impl CallKind {
    pub fn class(self) -> CallClass {
        match self {
            Self::Command => CallClass::Command,
            Self::Check => CallClass::Check,
            _ => CallClass::Tool,
        }
    }

    /// Whether the call runs in a shell, and so has output that streams and is stored.
    pub fn runs_in_shell(self) -> bool {
        self.class() != CallClass::Tool
    }
}

//! The kinds of record in a journal.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Shown, StoredItem};
use crate::llm::Omission;
use crate::protocol::{CheckReport, CommandRun, Evidence, Mode, RepairAttempt, StopReason, Usage, Verdict};
use crate::store::Hash;

/// One thing that happened in a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The first record of every journal.
    Session {
        format: u32,
        id: String,
        root: String,
        model: String,
    },
    /// Something that the user was shown.
    Shown(Shown),
    /// The user's answer to the prompt with this id. It is kept for people to read, and is never interpreted.
    Answered(u64, Value),
    /// An item was added to the model's history.
    Item(StoredItem),
    /// The `Delegated` item that follows is this sub-agent's. Releases up to 0.2.0 did not store this.
    SubAgent {
        id: u64,
        profile: String,
    },
    /// An item was added to a sub-agent's history.
    Delegated(StoredItem),
    /// The model's history was cut back to this many items.
    Truncated(usize),
    /// The model's history was rewritten as this, by a compaction or after a crash.
    Replaced(Vec<StoredItem>),
    Setup(Setup),
    /// The session is in this mode from here on.
    Mode(Mode),
    /// The user has agreed to these tests' being deleted, skipped or emptied.
    WeakeningsApproved(Vec<String>),
    /// A turn begins. `checkpoint` names its record in the undo store.
    Turn {
        text: String,
        checkpoint: String,
    },
    /// The model knows the file with this content.
    Knows {
        path: String,
        hash: Hash,
    },
    Fact(Fact),
    /// The server, which is named by its model and its address, refused this, so it is left out of later requests.
    Omitted {
        server: String,
        omission: Omission,
    },
}

/// The provider, model and profile of the turn that follows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub provider: Option<String>,
    pub agent: Option<String>,
    pub base_url: String,
    pub model: String,
    /// The workspace, repeated here so that a session whose first record is damaged can still be listed.
    pub root: Option<String>,
}

/// Something that the turn's report is computed from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Usage(Usage),
    Command(CommandRun),
    EditApplied,
    EditFailed,
    FilesChanged(Vec<String>),
    /// The rules refused a call, or nobody was there to approve it. A person's own "no" is only an answer.
    Refused(String),
    /// A turn in plan mode has ended with its plan, so what was refused on the way has not blocked it.
    PlanDelivered,
    Risk(String),
    Blocker(String),
    ProviderFailed(String),
    /// A patch from a profile that may only propose edits.
    Proposed(String),
    /// A limit ran out, or the model was stopped in a loop.
    Stopped(String),
    /// Why the turn was cut short. Another fact has the words for the user.
    StopReason(StopReason),
    Repair(RepairAttempt),
    Evidence {
        evidence: Evidence,
        /// Whether only the tests near the change have run.
        is_partial: bool,
    },
    Validated {
        verdict: Verdict,
        explanation: String,
        checks: Vec<CheckReport>,
    },
}
